"""Taking cells out of a finished tree, and putting a new branch into it."""

from typing import NamedTuple

import numpy as np

from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.cells.tree import node_sums, rename, split_order, with_ancestors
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


class Graft(NamedTuple):
    """A hierarchy in which some cells have moved to a new branch."""

    hierarchy: Hierarchy
    from_old: Ints  #: for each node of the old tree, the node that now stands for it, or -1
    from_branch: Ints  #: the same for each node of the branch


def graft(
    old: Hierarchy, kept_sizes: Ints, site: int, branch: Hierarchy, answer: Bools, n_parts: int
) -> Graft:
    """Hang `branch` beside the node `site`, and shrink the old clubs to `kept_sizes`.

    Where the branch has all the cells of `site`, it takes that node's place. The splits of the cut
    `answer` stay first, then come those that divide the branch into `n_parts`, and the later splits
    of the two trees take turns in proportion to their cells.
    """
    leaves = old.n_clubs + branch.n_clubs
    of_branch = np.arange(len(branch.sizes)) + old.n_clubs
    of_old = np.arange(len(old.sizes))
    of_old[old.n_clubs :] += len(branch.sizes)
    # The joint above `site` and the branch comes after both, and before the splits above `site`.
    joint = max(of_old[site], of_branch[-1]) + 1
    of_old[of_old >= joint] += 1
    children = np.empty((leaves - 1, 2), np.int64)
    children[joint - leaves] = of_old[site], of_branch[-1]
    children[of_branch[branch.n_clubs :] - leaves] = of_branch[branch.children]
    old_splits = of_old[old.n_clubs :] - leaves
    of_old[site] = joint
    children[old_splits] = of_old[old.children]

    turn, support = np.zeros(leaves - 1), np.full(leaves - 1, np.nan)
    first, new_splits = np.zeros(leaves - 1, bool), of_branch[branch.n_clubs :] - leaves
    turn[old_splits] = np.arange(old.n_clubs - 1, 0, -1)
    rank = np.arange(branch.n_clubs - 1, 0, -1)
    later = np.maximum(rank - n_parts + 1, 0) * old.sizes[-1] / branch.sizes[-1]
    turn[new_splits] = answer.sum() + later + rank / branch.n_clubs
    turn[joint - leaves] = answer.sum()
    support[old_splits], support[new_splits] = old.support, branch.support
    first[old_splits], first[new_splits], first[joint - leaves] = answer, rank < n_parts, True
    first = with_ancestors(children, first)

    # Costs on the branch's own graph do not compare with the old ones, so its splits gain nothing.
    costs = np.empty(2 * leaves - 1)
    costs[of_branch] = old.node_entropy[site] * branch.sizes / branch.sizes[-1]
    costs[of_old], costs[children[joint - leaves, 0]] = old.node_entropy, old.node_entropy[site]
    nodes = np.concatenate([np.arange(leaves), leaves + split_order(children, -turn, first)[::-1]])
    club_sizes = np.concatenate([kept_sizes, branch.sizes[: branch.n_clubs]])
    joined = Hierarchy(
        children=rename(children, nodes),
        sizes=node_sums(children, club_sizes)[nodes].astype(np.int64),
        node_entropy=costs[nodes],
        support=support[nodes[leaves:] - leaves],
        auto_clusters=int(first.sum()) + 1,
        nested=True,
    )
    hierarchy, _, image = shrink(joined, club_sizes)
    image = image[np.argsort(nodes)]
    return Graft(hierarchy, image[of_old], image[of_branch])
