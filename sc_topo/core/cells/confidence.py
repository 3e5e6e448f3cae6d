"""How surely each cell belongs to its cluster.

A doublet, or a cell between two types, often has all its neighbours in one cluster. It gives itself
away by lying part of the way from that cluster's centre to another's.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sc_topo.core.cells.graph import Graph, group, row_blocks
from sc_topo.core.cells.placing import trimmed_means, whitening_of
from sc_topo.core.jit import lean_kernel
from sc_topo.core.parallel import one_blas_thread, thread_map
from sc_topo.core.types import Floats32, Ints32

MEASURED_CELLS = 300  # of each cluster
CELLS_PER_TASK = 8192
MOST_RIVALS = 256  # only the first clusters, which are the largest, are compared with


class Centres(NamedTuple):
    """The clusters' centres, with distances measured against the spread within clusters."""

    means: Floats32
    whitening: Floats32

    @classmethod
    def of(cls, points: Floats32, clusters: Ints32) -> "Centres":
        """Measure the clusters of some cells."""
        # The last bits of a coordinate are a random lot that does not depend on the cells' order.
        lots, sizes = points[:, 0].view(np.uint32) % 4096, np.bincount(clusters)
        some = lots < (4096 * MEASURED_CELLS / sizes)[clusters]
        some |= (np.bincount(clusters[some], minlength=len(sizes)) == 0)[clusters]
        points, clusters = points[some], clusters[some]
        means = trimmed_means(points, clusters)
        residuals = points - means[clusters]
        return cls(means, whitening_of(residuals, len(residuals)).astype(np.float32))

    def purity(self, points: Floats32, clusters: Ints32, workers: int = 1) -> Floats32:
        """Return 1 at the centre of a cell's cluster, falling to 0 halfway to any other centre."""
        members, starts = group(clusters)
        mixed = np.empty(len(points), np.float32)
        whitened = (self.means - np.median(self.means, axis=0)) @ self.whitening

        def measure(task: tuple[int, int]) -> None:
            cluster, first = task
            ways = whitened[:MOST_RIVALS] - whitened[cluster]
            ways /= np.maximum((ways**2).sum(axis=1, keepdims=True), np.float32(1e-12))
            cells = members[first : min(first + CELLS_PER_TASK, starts[cluster + 1])]
            offsets = points.take(cells, axis=0)
            offsets -= self.means[cluster]
            mixed[cells] = (ways @ self.whitening.T @ offsets.T).max(axis=0)

        tasks = [
            (cluster, first)
            for cluster, span in enumerate(pairwise(starts))
            for first in range(*span, CELLS_PER_TASK)
        ]
        list(thread_map(measure, tasks, workers if len(points) > CELLS_PER_TASK else 1))
        purity: Floats32 = (1 - 2 * mixed).clip(0, 1)
        return purity


def cell_confidence(
    graph: Graph, points: Floats32, clubs: Ints32, cluster_of_club: Ints32, workers: int
) -> Floats32:
    """Return the share of each cell's edge weight that lies in its cluster, times its purity.

    Without an embedding, `points` has no columns. The result is then the chance that two steps in
    the graph stay in the cluster, which reaches further in from its border than one step does.
    """
    clusters = cluster_of_club.take(clubs)
    share = share_at_home(graph, clusters, np.ones(len(clubs), np.float32), workers)
    if not points.shape[1]:
        return share_at_home(graph, clusters, share, workers)
    with one_blas_thread():
        return share * Centres.of(points, clusters).purity(points, clusters, workers)


def share_at_home(graph: Graph, clusters: Ints32, values: Floats32, workers: int) -> Floats32:
    """Return the mean value of each cell's neighbours, counting 0 for those in other clusters."""
    means = np.empty_like(values)

    def step_block(rows: tuple[int, int]) -> None:
        _neighbor_means(graph, *rows, clusters, values, means)

    list(thread_map(step_block, row_blocks(graph.indptr), workers))
    return means


@lean_kernel
def _neighbor_means(
    graph: Graph, first: int, stop: int, clusters: Ints32, values: Floats32, means: Floats32
) -> None:
    for cell in range(first, stop):
        home, total = clusters[cell], 0.0
        for edge in range(np.uint64(graph.indptr[cell]), np.uint64(graph.indptr[cell + 1])):
            other = np.uint32(graph.indices[edge])
            total += graph.weights[edge] * values[other] * (clusters[other] == home)
        means[cell] = min(total / graph.volume[cell], 1.0) if total > 0 else 0
