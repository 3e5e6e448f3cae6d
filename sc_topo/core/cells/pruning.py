"""Taking cells out of a finished tree, and putting a new branch into it."""

import numpy as np

from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.cells.tree import node_sums
from sc_topo.core.types import Bools, Ints


def keep_leaves(children: Ints, kept: Bools) -> tuple[Ints, Ints, Ints]:
    """Drop the other leaves, and with them every split that is left with one side.

    Returns the new tree, the old number of each new node, and for each old node the new node that
    holds the same kept leaves, or -1. Leaves and splits stay in their order.
    """
    leaves = len(kept)
    sides_alive = node_sums(children, kept)[children] > 0
    nodes = np.flatnonzero(np.concatenate([kept, sides_alive.all(axis=1)]))
    image = np.full(2 * leaves - 1, -1)
    image[nodes] = np.arange(len(nodes))
    for split in np.flatnonzero(sides_alive.sum(axis=1) == 1).tolist():
        image[leaves + split] = max(image[children[split, 0]], image[children[split, 1]])
    return image[children[nodes[nodes >= leaves] - leaves]], nodes, image


def shrink(hierarchy: Hierarchy, club_sizes: Ints) -> tuple[Hierarchy, Ints, Ints]:
    """Return the hierarchy of the cells that are left, and the two maps of `keep_leaves`.

    Each split keeps the support and the cost that it had among all the cells.
    """
    children, nodes, image = keep_leaves(hierarchy.children, club_sizes > 0)
    splits = nodes[len(children) + 1 :] - hierarchy.n_clubs
    smaller = hierarchy._replace(
        children=children,
        sizes=node_sums(children, club_sizes[club_sizes > 0]).astype(np.int64),
        node_entropy=hierarchy.node_entropy[nodes],
        support=hierarchy.support[splits],
        auto_clusters=int(hierarchy.cut(hierarchy.auto_clusters)[splits].sum()) + 1,
    )
    return smaller, nodes, image
