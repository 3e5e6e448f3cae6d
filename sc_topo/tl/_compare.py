"""TEC-U beside other clustering methods, on the user's own cells."""

import time
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import igraph
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from sc_topo._cells.graph_choice import choose_graph
from sc_topo._logging import progress
from sc_topo._slots import check_count, lookup
from sc_topo.core.cells.graph import as_graph, to_matrix
from sc_topo.core.parallel import worker_count
from sc_topo.datasets import simulate_blobs
from sc_topo.tl._peers import METHODS, SWEEP, Method, Task, run_tec_u
from sc_topo.tl._tec_u import tec_u


def compare(
    adata: AnnData,
    *,
    reference: str | None = None,
    methods: Sequence[str] | None = None,
    n_clusters: int | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    neighbors_key: str | None = None,
    obsp: str | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Run TEC-U and other clustering methods on the same graph and embedding.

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
    n_clusters
        By default the reference's number of labels or, without one, TEC-U's choice.
    use_rep, n_pcs, neighbors_key, obsp, random_state, n_jobs
        As in :func:`~sc_topo.tl.tec_u`.

    Returns
    -------
    A table with a row per method: `method`, `clusters`, `ARI` and `NMI` (NaN without a reference),
    `seconds` (not counting the graph) and `skipped`, which is the reason if a method was not run.
    """
    names = _method_names(methods)
    check_count("n_clusters", n_clusters, optional=True)
    truth = np.full(adata.n_obs, -1)
    if reference is not None:
        truth = pd.factorize(lookup(adata, "obs", reference))[0]
        if truth.max() < 0:
            raise ValueError(f"obs[{reference!r}] holds no labels.")
    n_clusters = n_clusters or int(truth.max()) + 1
    if n_clusters > adata.n_obs:
        raise ValueError(f"Cannot make n_clusters={n_clusters} clusters of {adata.n_obs} cells.")

    graph = {"use_rep": use_rep, "n_pcs": n_pcs, "neighbors_key": neighbors_key, "obsp": obsp}
    choice = choose_graph(adata, worker_count(n_jobs), **graph)  # type: ignore[arg-type]
    matrix = to_matrix(as_graph(choice.matrix, choice.name))
    upper = sparse.triu(matrix, format="coo")
    network = igraph.Graph(adata.n_obs)
    edges = zip(upper.row.tolist(), upper.col.tolist(), strict=True)
    network.add_edges(edges, {"weight": upper.data.tolist()})
    task = Task(choice._replace(matrix=matrix), network, n_clusters, random_state, n_jobs)
    if not n_clusters:
        task = task._replace(n_clusters=int(run_tec_u(task).max()) + 1)
    elif any(name.startswith("tec_u") for name in names):
        _load_kernels()

    rows = [
        {"method": name, **_score(METHODS[name], task, truth)}
        for name in progress(names, total=len(names), label="methods", unit="method")
    ]
    columns = ["method", "clusters", "ARI", "NMI", "seconds", "skipped"]
    return pd.DataFrame(rows, columns=columns).astype({"clusters": "Int64"})


@cache
def _load_kernels() -> None:
    """Run TEC-U once, so that loading its compiled code does not count as its time."""
    tec_u(simulate_blobs(3, 50))


def _method_names(methods: Sequence[str] | None) -> list[str]:
    asked = list(METHODS) if methods is None else [methods] if isinstance(methods, str) else methods
    names = [name for item in asked for name in (SWEEP if item == "leiden_sweep" else [item])]
    if not names or set(names) - set(METHODS):
        known = [*(name for name in METHODS if name not in SWEEP), "leiden_sweep"]
        raise ValueError(f"methods must be among {known}; got {methods!r}.")
    return list(dict.fromkeys(names))


def _score(method: Method, task: Task, truth: np.ndarray) -> dict[str, Any]:
    if len(truth) > method.most_cells:
        return {"skipped": f"too slow above {method.most_cells:,} cells"}
    if method.takes == "embedding" and task.points is None:
        return {"skipped": "needs an embedding: pass use_rep"}
    start = time.perf_counter()
    # The peers warn of disconnected graphs and slow convergence, which their scores will show.
    with warnings.catch_warnings(action="ignore"):
        labels = np.asarray(method.run(task))
    row = {
        "seconds": time.perf_counter() - start,
        "clusters": len(np.unique(labels)),
        "skipped": "",
    }
    if (known := truth >= 0).any():
        row["ARI"] = adjusted_rand_score(truth[known], labels[known])
        row["NMI"] = normalized_mutual_info_score(truth[known], labels[known])
    return row
