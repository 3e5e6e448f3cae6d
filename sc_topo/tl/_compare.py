"""TEC-U beside other clustering methods, on the user's own cells."""

import time
import warnings
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from statistics import median_low
from typing import Any

import igraph
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from sc_topo._cells.graph_choice import GraphChoice, choose_graph
from sc_topo._cells.tree import obs_column
from sc_topo._logging import progress
from sc_topo._slots import check_count
from sc_topo.core.cells.graph import as_graph, to_matrix
from sc_topo.core.parallel import worker_count
from sc_topo.datasets import simulate_blobs
from sc_topo.tl._peers import METHODS, SWEEP, Method, Task, run_tec_u
from sc_topo.tl._tec_u import tec_u

COLUMNS = ["method", "clusters", "ARI", "NMI", "seconds", "skipped", "ARI_std", "seed_agreement"]


def compare(
    adata: AnnData,
    *,
    reference: str | None = None,
    methods: Sequence[str] | None = None,
    columns: Sequence[str] = (),
    n_seeds: int = 3,
    n_clusters: int | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    neighbors_key: str | None = None,
    obsp: str | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Run TEC-U and other clustering methods on the same graph, and score them.

    `adata` is left alone. :func:`sc_topo.pl.compare` draws the result.

    Parameters
    ----------
    adata
        Cells by features.
    reference
        An `obs` column of known labels to score against. Cells without one are not scored.
    methods
        By default all. These choose their own number of clusters: `"tec_u"`, `"tec_u_modularity"`,
        `"tec_u_structural"`, `"tec_u_paper"`, `"leiden"` (igraph's), `"leidenalg"`,
        `"leiden_sweep"` (a row for each of ten resolutions), `"louvain"`, `"infomap"`,
        `"walktrap"`, `"label_propagation"` and `"affinity_propagation"`. These are given
        `n_clusters`: `"tec_u_predefined"`, `"kmeans"`, `"ward"`, `"birch"` and `"spectral"`.
    columns
        `obs` columns with clusterings of your own, which are scored as they are. A cell without a
        label counts as one more cluster. With `methods=[]`, only these are scored.
    n_seeds
        How often to run each method that draws random numbers, with the seeds `random_state`,
        `random_state + 1`, ….
    n_clusters
        By default the reference's number of labels or, without one, TEC-U's choice.
    use_rep, n_pcs, neighbors_key, obsp, random_state, n_jobs
        As in :func:`~sc_topo.tl.tec_u`.

    Returns
    -------
    A table with a row for each method and each of `columns`:

    `method`, `clusters`
        Its name, and its median number of clusters.
    `ARI`, `NMI`, `ARI_std`
        The adjusted Rand index and the normalised mutual information with the reference, as means
        over the seeds, and the standard deviation of the first. Both are 1 for a perfect match.
    `seed_agreement`
        The mean ARI between the run of each seed and that of the next, which needs no reference.
    `seconds`
        The median time of a run, not counting the graph.
    `skipped`
        The reason, if the method was not run.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> table = st.tl.compare(
    ...     adata, reference="bulk_labels", methods=["tec_u", "leiden"], columns=["louvain"]
    ... )
    >>> list(table["method"])
    ['tec_u', 'leiden', "obs['louvain']"]
    """
    columns = [columns] if isinstance(columns, str) else list(columns)
    names = _method_names(methods, may_be_empty=bool(columns))
    check_count("n_seeds", n_seeds)
    check_count("random_state", random_state, 0)
    check_count("n_clusters", n_clusters, optional=True)
    truth = np.full(adata.n_obs, -1)
    if reference is not None:
        truth = pd.factorize(obs_column(adata, reference))[0]
        if truth.max() < 0:
            raise ValueError(f"obs[{reference!r}] holds no labels.")
    n_clusters = n_clusters or int(truth.max()) + 1
    if n_clusters > adata.n_obs:
        raise ValueError(f"Cannot make n_clusters={n_clusters} clusters of {adata.n_obs} cells.")

    own = [
        {"method": f"obs[{name!r}]", **_score([pd.factorize(obs_column(adata, name))[0]], truth)}
        for name in columns
    ]
    rows = []
    if names:
        graph = {"use_rep": use_rep, "n_pcs": n_pcs, "neighbors_key": neighbors_key, "obsp": obsp}
        choice = choose_graph(adata, worker_count(n_jobs), **graph)  # type: ignore[arg-type]
        task = _task(choice, n_clusters, random_state, n_jobs)
        if n_clusters and any(name.startswith("tec_u") for name in names):
            _load_kernels()
        for name in progress(names, total=len(names), label="methods", unit="method"):
            rows.append({"method": name, **_run(METHODS[name], task, n_seeds, truth)})
    return pd.DataFrame(rows + own, columns=COLUMNS).astype({"clusters": "Int64"})


def _task(choice: GraphChoice, n_clusters: int, seed: int, n_jobs: int | None) -> Task:
    """Give the graph the form that each library needs. For 0 clusters, TEC-U chooses how many."""
    matrix = to_matrix(as_graph(choice.matrix, choice.name))
    upper = sparse.triu(matrix, format="coo")
    network = igraph.Graph(matrix.shape[0])
    edges = zip(upper.row.tolist(), upper.col.tolist(), strict=True)
    network.add_edges(edges, {"weight": upper.data.tolist()})
    task = Task(choice._replace(matrix=matrix), network, n_clusters, seed, n_jobs)
    return task._replace(n_clusters=n_clusters or int(run_tec_u(task).max()) + 1)


@cache
def _load_kernels() -> None:
    """Run TEC-U once, so that loading its compiled code does not count as its time."""
    tec_u(simulate_blobs(3, 50))


def _method_names(methods: Sequence[str] | None, *, may_be_empty: bool) -> list[str]:
    asked = list(METHODS) if methods is None else [methods] if isinstance(methods, str) else methods
    names = [name for item in asked for name in (SWEEP if item == "leiden_sweep" else [item])]
    if not (names or may_be_empty) or set(names) - set(METHODS):
        known = [*(name for name in METHODS if name not in SWEEP), "leiden_sweep"]
        raise ValueError(
            f"methods must be among {known}; got {methods!r}. Pass labels of your own as columns."
        )
    return list(dict.fromkeys(names))


def _run(method: Method, task: Task, n_seeds: int, truth: np.ndarray) -> dict[str, Any]:
    if len(truth) > method.most_cells:
        return {"skipped": f"too slow above {method.most_cells:,} cells"}
    if method.takes == "embedding" and task.points is None:
        return {"skipped": "needs an embedding: pass use_rep"}
    runs, seconds = [], []
    for seed in range(task.seed, task.seed + (n_seeds if method.is_random else 1)):
        start = time.perf_counter()
        # The peers warn of disconnected graphs and slow convergence, which their scores will show.
        with warnings.catch_warnings(action="ignore"):
            runs.append(np.asarray(method.run(task._replace(seed=seed))))
        seconds.append(time.perf_counter() - start)
    return {**_score(runs, truth), "seconds": np.median(seconds)}


def _score(runs: list[np.ndarray], truth: np.ndarray) -> dict[str, Any]:
    row: dict[str, Any] = {
        "clusters": median_low(len(pd.unique(run)) for run in runs),
        "skipped": "",
    }
    if len(runs) > 1:
        row["seed_agreement"] = np.mean([adjusted_rand_score(*two) for two in pairwise(runs)])
    if (known := truth >= 0).any():
        aris = pd.Series([adjusted_rand_score(truth[known], run[known]) for run in runs])
        nmis = [normalized_mutual_info_score(truth[known], run[known]) for run in runs]
        row |= {"ARI": aris.mean(), "ARI_std": aris.std(), "NMI": np.mean(nmis)}
    return row
