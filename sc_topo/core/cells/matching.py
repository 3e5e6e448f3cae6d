"""Arranging any labels along a tree, whether or not they are its branches.

Each label walks down from the root, at every split to the side that holds more of its cells. Two
labels part where their walks do. For labels that are branches, this gives the tree above them.
"""

from typing import NamedTuple

import numpy as np

from sc_topo.core.cells.pruning import keep_leaves
from sc_topo.core.cells.tree import node_sums, spans
from sc_topo.core.types import Floats, Ints


class Overlaps(NamedTuple):
    """How many cells each label has in each leaf of the tree. Empty pairs are left out."""

    labels: Ints
    leaves: Ints
    cells: Ints


class Arrangement(NamedTuple):
    """A binary tree whose leaves are the labels."""

    children: Ints
    sizes: Ints
    #: In the whole tree: the node most like each label, and the node at which each split's sides
    #: part. Labels that walk to the same leaf part there, the smallest first.
    nodes: Ints
    jaccard: Floats  #: between the cells of each node here and those of its node there


def arrange(children: Ints, node_sizes: Ints, overlaps: Overlaps) -> Arrangement:
    """Return the tree of the labels. Each label must have a cell."""
    totals = np.bincount(overlaps.labels, overlaps.cells)
    homes, closest, fit, arrived = _walk_down(children, node_sizes, overlaps, totals)

    count = len(totals)
    joins: list[tuple[int, int]] = []
    tied_at: list[int] = []
    top_of_home: dict[int, int] = {}
    for label in np.argsort(-totals, kind="stable").tolist():
        top, home = label, int(homes[label])
        if home in top_of_home:
            top = count + len(joins)
            joins.append((top_of_home[home], label))
            tied_at.append(home)
        top_of_home[home] = top

    above, kept, _ = keep_leaves(children, np.bincount(homes, minlength=len(children) + 1) > 0)
    partings = kept[len(top_of_home) :]
    tops = np.array([top_of_home[home] for home in sorted(top_of_home)])
    renumbered = np.concatenate([tops, count + len(joins) + np.arange(len(partings))])
    tree = np.concatenate([np.array(joins, np.int64).reshape(-1, 2), renumbered[above]])
    sizes = node_sums(tree, totals).astype(np.int64)
    shared = arrived[partings]
    union = sizes[count + len(joins) :] + node_sizes[partings] - shared
    return Arrangement(
        tree,
        sizes,
        np.concatenate([closest, np.array(tied_at, np.int64), partings]),
        np.concatenate([fit, np.zeros(len(joins)), shared / union]),
    )


def _walk_down(
    children: Ints, node_sizes: Ints, overlaps: Overlaps, totals: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    """Walk all labels down together.

    Returns each label's last leaf, the most similar node on its way and their Jaccard index, and
    for each node its cells whose labels walk through it.
    """
    leaves = len(children) + 1
    starts, stops = spans(children, np.ones(leaves))
    # In this order, the cells that one label has in one node are a run.
    keys = overlaps.labels * leaves + starts[overlaps.leaves]
    order = np.argsort(keys)
    keys, running = keys[order], np.concatenate([[0], np.cumsum(overlaps.cells[order])])

    walking = np.arange(len(totals))
    at, held = np.full(len(totals), 2 * leaves - 2), totals.copy()
    closest, fit, arrived = at.copy(), np.zeros(len(totals)), np.zeros(len(node_sizes))
    while len(walking):
        nodes, cells = at[walking], held[walking]
        np.add.at(arrived, nodes, cells)
        jaccard = cells / (totals[walking] + node_sizes[nodes] - cells)
        better = jaccard > fit[walking]
        closest[walking[better]], fit[walking[better]] = nodes[better], jaccard[better]

        walking = walking[nodes >= leaves]
        left, right = children[at[walking] - leaves].T
        low, high = (
            running[keys.searchsorted(walking * leaves + x[left])] for x in (starts, stops)
        )
        on_left, on_right = high - low, held[walking] - (high - low)
        at[walking] = np.where(on_left >= on_right, left, right)
        held[walking] = np.maximum(on_left, on_right)
    return at, closest, fit, arrived
