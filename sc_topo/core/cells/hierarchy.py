"""A finished tree over clubs of cells, and its cuts."""

from typing import NamedTuple

import numpy as np

from sc_topo.core.cells.contraction import best_cuts, cheapest_cut, split_gains
from sc_topo.core.cells.tree import cluster_nodes, last_splits, node_sums, rename
from sc_topo.core.types import Bools, Floats, Ints, Ints32

MAX_LEVELS = 6
#: Times the answer's number of clusters. The later ones serve where the earlier ones coincide.
LEVEL_STEPS = (1 / 4, 1 / 2, 3 / 4, 4 / 3, 2, 3, 4, 6, 10)
LONGEST_CURVE = 1024  # the table behind the best cuts grows with the square of this


class Hierarchy(NamedTuple):
    """A tree whose leaves are the clubs, largest first, and whose last splits matter most."""

    children: Ints
    sizes: Ints  #: the cells in each node
    node_entropy: Floats  #: the cost of each node as one cluster
    support: Floats  #: of each split
    auto_clusters: int  #: the number of clusters that auto mode chooses
    nested: bool  #: whether each cut adds a split to the one before, or is the cheapest of its size

    @property
    def n_clubs(self) -> int:
        """The number of leaves."""
        return len(self.children) + 1

    def cut(self, n_clusters: int) -> Bools:
        """Return the splits that make `n_clusters` clusters."""
        if self.nested:
            return last_splits(self.children, int(n_clusters))
        return cheapest_cut(self.children, self.node_entropy, n_clusters)

    def choose(self, most: int | None) -> int:
        """Return auto mode's number of clusters, if it may be no more than `most`."""
        if most is None or most >= self.auto_clusters:
            return self.auto_clusters
        return most if self.nested else int(self.entropy()[:most].argmin()) + 1

    def entropy(self) -> Floats:
        """Return the cost of the cuts into 1, 2, … clusters."""
        if self.nested:
            gains = split_gains(self.children, self.node_entropy)[::-1]
            curve: Floats = self.node_entropy[-1] - np.concatenate([[0], np.cumsum(gains)])
            return curve
        most = max(LONGEST_CURVE, self.auto_clusters)
        table, starts = best_cuts(self.children, self.node_entropy, most)
        return table[starts[-2] :].copy()

    def heights(self) -> Floats:
        """Return each node's height: 0 for a club, and log2(clubs / K) for the K-th split."""
        ranks = np.arange(self.n_clubs - 1, 0, -1)
        return np.concatenate([np.zeros(self.n_clubs), np.log2(self.n_clubs / ranks)])

    def clusters(self, cut: Bools) -> tuple[Ints32, Ints]:
        """Return each club's cluster in a cut, and each cluster's node, largest cluster first."""
        nodes, labels = np.unique(cluster_nodes(self.children, cut), return_inverse=True)
        order = np.argsort(-self.sizes[nodes], kind="stable")
        return np.argsort(order).astype(np.int32)[labels], nodes[order]

    def levels(self, answer: Bools) -> list[Bools]:
        """Return a few nested cuts, coarse to fine, of which `answer` is one."""
        chosen = int(answer.sum()) + 1
        counts = {min(max(round(chosen * step), 2), self.n_clubs) for step in LEVEL_STEPS}
        sequence = np.lexsort((-np.arange(len(answer)), ~answer))
        rank = np.argsort(sequence)
        return [rank < count - 1 for count in sorted({chosen, *counts})[:MAX_LEVELS]]


def with_cells(hierarchy: Hierarchy, clubs: Ints32) -> tuple[Hierarchy, Ints32]:
    """Return the same nested tree over other cells, with its clubs numbered by their new sizes."""
    order, cut = np.arange(hierarchy.n_clubs - 1)[::-1], hierarchy.cut(hierarchy.auto_clusters)
    return finish(
        hierarchy.children,
        clubs,
        order,
        hierarchy.node_entropy,
        hierarchy.support,
        cut,
        nested=True,
    )


def finish(
    children: Ints,
    clubs: Ints32,
    order: Ints,
    node_entropy: Floats,
    support: Floats,
    auto_cut: Bools,
    *,
    nested: bool,
) -> tuple[Hierarchy, Ints32]:
    """Return the hierarchy and the cells' clubs, with clubs by size and splits by `order`."""
    sizes = np.bincount(clubs)
    by_size = np.argsort(-sizes, kind="stable")
    nodes = np.concatenate([by_size, len(sizes) + order[::-1]])
    hierarchy = Hierarchy(
        rename(children, nodes),
        node_sums(children, sizes)[nodes].astype(np.int64),
        node_entropy[nodes],
        support[order[::-1]],
        int(auto_cut.sum()) + 1,
        nested,
    )
    return hierarchy, np.argsort(by_size).astype(np.int32).take(clubs)
