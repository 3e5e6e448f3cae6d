"""How well each node of the tree comes back when the cells are resampled."""

import re
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from anndata import AnnData

from sc_topo._cells.blocks import embedding_blocks
from sc_topo._cells.clusters import Clusters, load_clusters
from sc_topo._cells.graph_choice import choose_graph
from sc_topo._cells.node_results import node_result
from sc_topo._cells.recipe import run_recipe
from sc_topo._cells.tree import CellTree
from sc_topo._logging import log, progress
from sc_topo._slots import check_count, copy_of, params, write_slots
from sc_topo.core.cells.graph import Graph, as_graph
from sc_topo.core.cells.neighbors import own_graph
from sc_topo.core.cells.sketch import draw_sketch
from sc_topo.core.cells.stability import best_matches, subgraph
from sc_topo.core.cells.tree import node_sums
from sc_topo.core.parallel import one_blas_thread, thread_map, worker_count
from sc_topo.core.types import Bools, Floats, Floats32, Ints

DOUBTFUL = 0.6  # below this, Hennig (2007) advises against trusting a cluster


def stability(
    adata: AnnData,
    groupby: str | None = None,
    *,
    n_resamples: int = 20,
    fraction: float = 0.8,
    adjacency: Any = None,
    key: str = "tec_u",
    random_state: int | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Measure how well each cluster and each branch comes back when the cells are resampled.

    TEC-U runs again, with its recorded options, on random subsamples of the cells. A node's
    stability is its mean Jaccard index with its best match in those runs. A cluster that
    :func:`~sc_topo.tl.tec_u` chose is matched among the clusters of each run. A branch, or a
    cluster that you made, is matched among all nodes of each run's tree.

    Above 0.85 a node nearly always comes back, and below 0.6 it should not be trusted.
    :func:`~sc_topo.get.hierarchy`, :func:`~sc_topo.get.newick` and :func:`~sc_topo.pl.tec_tree`
    show the result.

    The runs use the embedding on which the tree was first built. Subtypes that only
    :func:`~sc_topo.tl.refine` could separate are therefore more stable than their figures say.

    Parameters
    ----------
    adata
        Cells with a tree.
    groupby
        The column whose labels are the leaves. By default it is `key`.
    n_resamples
        The number of runs.
    fraction
        The share of the cells that each run gets, drawn without replacement.
    adjacency
        The graph, if it was passed to :func:`~sc_topo.tl.tec_u` in this way and so is not stored.
    key
        The key of the tree.
    random_state
        The seed.
    n_jobs
        Threads; `None` is every available core. The result does not depend on it.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with this slot written:

    `uns["tec_u_stability"]`
        The `table` behind the column `stability` of :func:`~sc_topo.get.hierarchy`, and `params`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata)
    >>> st.tl.stability(adata)
    >>> table = st.get.hierarchy(adata)
    >>> doubtful = table.query("stability < 0.6")["cluster"].dropna()
    """
    check_count("n_resamples", n_resamples)
    check_count("random_state", random_state, 0, optional=True)
    if not (isinstance(fraction, Real) and 0 < fraction < 1):
        raise ValueError(f"fraction must lie between 0 and 1; got {fraction!r}.")
    tree, clusters = load_clusters(adata, key, groupby)
    options, workers = dict(adata.uns[key]["params"]), worker_count(n_jobs)
    rng = np.random.default_rng(random_state)
    graph, points, rows, weights = _cells_to_resample(adata, tree, options, adjacency, rng, workers)
    leaves, is_cluster = clusters.codes[rows], _chosen_by_tec_u(tree, clusters, options)
    size = max(round(fraction * len(rows)), 1)
    if "n_clusters" in options:
        options["n_clusters"] = min(options["n_clusters"], size)

    def resample(rng: np.random.Generator) -> Floats:
        kept = rng.permutation(len(rows)) < size
        own = None if weights is None else weights[kept]
        run = run_recipe(subgraph(graph, kept), points[kept], options, rng, 1, own)
        return best_matches(clusters.children, leaves[kept], is_cluster, run[:3], own)

    with one_blas_thread():
        runs = thread_map(resample, rng.spawn(n_resamples), workers)
        matches = list(progress(runs, total=n_resamples, label="resampling"))
    with warnings.catch_warnings(action="ignore"):  # a node that no run had a cell of stays NaN
        values = np.nanmean(matches, axis=0)
    recorded = params(n_resamples=n_resamples, fraction=fraction, random_state=random_state)
    adata = copy_of(adata) if copy else adata
    write_slots(adata, uns=node_result(key, "stability", clusters, {"stability": values}, recorded))
    doubtful = np.sum(values[: len(clusters.names)] < DOUBTFUL)
    log.info(f"{doubtful} of {len(clusters.names)} clusters have a stability below {DOUBTFUL}.")
    return adata if copy else None


def _cells_to_resample(
    adata: AnnData,
    tree: CellTree,
    options: Mapping[str, Any],
    adjacency: Any,
    rng: np.random.Generator,
    workers: int,
) -> tuple[Graph, Floats32, Ints, Floats | None]:
    """Return the graph, the points, their rows in `adata`, and the cells that each stands for."""
    inside, use_rep, n_pcs = tree.clubs >= 0, options.get("use_rep"), options.get("n_pcs")
    rows, is_paper = np.flatnonzero(inside), options.get("recipe") == "paper"
    if "sketch" in options:  # a new one, so that luck in drawing the first counts against a node
        blocks = embedding_blocks(adata, options["use_rep"], n_pcs, workers)._replace(inside=inside)
        sketch = draw_sketch(blocks.scan, len(rows), int(options["sketch"]), rng)
        return own_graph(sketch.points, workers), sketch.points, rows[sketch.rows], sketch.weights

    named = re.fullmatch(r"obsp\['(.*)'\]", options["graph"])
    obsp = named[1] if named and named[1] in adata.obsp and adjacency is None else None
    if obsp is None and adjacency is None and not (named and use_rep):
        raise ValueError(
            f"The tree was built on {options['graph']}, a graph that adata does not hold. Pass it "
            "as adjacency."
        )
    choice = choose_graph(
        adata, workers, use_rep=use_rep, n_pcs=n_pcs, obsp=obsp, adjacency=adjacency
    )
    graph = as_graph(choice.for_paper() if is_paper else choice.matrix, choice.name, workers)
    embedding = choice.embedding if use_rep else None
    points = embedding.points if embedding else np.empty((adata.n_obs, 0), np.float32)
    return subgraph(graph, inside), points[inside], rows, None


def _chosen_by_tec_u(tree: CellTree, clusters: Clusters, options: Mapping[str, Any]) -> Bools:
    """Mark the labels that are clusters of the cut that a fresh run is asked for."""
    hierarchy = tree.hierarchy
    count = options.get("n_clusters") or hierarchy.choose(options.get("max_clusters"))
    nodes = hierarchy.clusters(hierarchy.cut(min(count, hierarchy.n_clubs)))[1]
    unrefined = tree.numbers[: hierarchy.n_clubs] < options.get("unrefined_clubs", np.inf)
    nodes = nodes[node_sums(hierarchy.children, unrefined)[nodes] > 0]
    is_label = np.arange(len(clusters.nodes)) < len(clusters.names)
    chosen: Bools = is_label & clusters.is_stored & np.isin(clusters.nodes, nodes)
    return chosen
