"""How well the nodes of a tree come back in the tree of a subsample."""

import numpy as np
from scipy import sparse

from sc_topo.core.cells.graph import Graph
from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.cells.tree import node_sums
from sc_topo.core.types import Bools, Floats, Ints, Ints32


def best_matches(
    children: Ints,
    leaves: Ints32,
    is_cluster: Bools,
    fresh: tuple[Hierarchy, Ints32, Bools],
    weights: Floats | None,
) -> Floats:
    """Return each node's Jaccard index with its best match, or NaN if it has none of these cells.

    `leaves` gives each cell's leaf in the tree `children`, or -1, and `fresh` its club in another
    hierarchy, with that hierarchy's cut. A node that `is_cluster` is matched among the clusters of
    the cut, and any other among all the nodes.
    """
    hierarchy, clubs, answer = fresh
    shape = len(children) + 1, hierarchy.n_clubs
    labelled = leaves >= 0
    pairs = np.ravel_multi_index((leaves[labelled], clubs[labelled]), shape)
    counts = np.bincount(pairs, None if weights is None else weights[labelled], np.prod(shape))
    shared = node_sums(children, node_sums(hierarchy.children, counts.reshape(shape).T).T)
    sizes, fresh_sizes = shared[:, -1], shared[-1]
    with np.errstate(invalid="ignore"):
        jaccard = np.nan_to_num(shared / (sizes[:, None] + fresh_sizes - shared))
    among_clusters = jaccard[:, hierarchy.clusters(answer)[1]].max(axis=1)
    return np.where(sizes > 0, np.where(is_cluster, among_clusters, jaccard.max(axis=1)), np.nan)


def subgraph(graph: Graph, kept: Bools) -> Graph:
    """Return the graph between some of the cells."""
    if kept.all():
        return graph
    size = len(kept)
    matrix = sparse.csr_matrix((graph.weights, graph.indices, graph.indptr), (size, size))
    matrix = matrix[kept][:, kept]
    indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    volume = matrix @ np.ones(len(indptr) - 1)
    return Graph(indptr, indices, matrix.data, np.zeros(len(volume)), volume)
