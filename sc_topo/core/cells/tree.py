"""Binary trees as flat arrays.

A tree of `m` leaves is an `(m - 1, 2)` array of children, as in scipy's linkage matrices: leaves
are nodes `0 … m - 1`, row `j` makes node `m + j`, and the last row makes the root. A *split* is a
row of that array, and a *cut* is a mask of the splits that are made, closed towards the root.
"""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sc_topo.core.cells.graph import group
from sc_topo.core.jit import lean_kernel
from sc_topo.core.types import Bools, Floats, Ints, Ints32


@lean_kernel
def _add_up(children: Ints, values: Floats) -> None:
    leaves = len(children) + 1
    for split in range(len(children)):
        left, right = children[split, 0], children[split, 1]
        for column in range(values.shape[1]):
            values[leaves + split, column] += values[left, column] + values[right, column]


def node_sums(children: Ints, leaf_values: NDArray[Any], split_values: Any = 0) -> Floats:
    """Return, for every node, the sum of the values of the leaves and splits in its subtree."""
    leaves = len(children) + 1
    sums = np.empty((2 * leaves - 1, *leaf_values.shape[1:]))
    sums[:leaves], sums[leaves:] = leaf_values, split_values
    _add_up(children, sums.reshape(len(sums), -1))
    return sums


def with_ancestors(children: Ints, marked: Bools) -> Bools:
    """Return the smallest cut that makes all the marked splits."""
    leaves = len(children) + 1
    return node_sums(children, np.zeros(leaves), marked)[leaves:] > 0


def mixed_splits(children: Ints, leaf_labels: NDArray[Any]) -> Bools:
    """Return the smallest cut in each of whose clusters all leaves have the same label."""
    starts, stops = spans(children, np.ones(len(leaf_labels)))
    in_order = leaf_labels[np.argsort(starts[: len(leaf_labels)])]
    changes = np.concatenate([[0], np.cumsum(in_order[1:] != in_order[:-1])])
    mixed: Bools = (changes[stops - 1] > changes[starts])[len(leaf_labels) :]
    return mixed


@lean_kernel
def _hand_down(children: Ints, made: Bools, widths: Floats, tops: Ints, starts: Floats) -> None:
    leaves = len(children) + 1
    for split in range(len(children) - 1, -1, -1):
        node, left, right = leaves + split, children[split, 0], children[split, 1]
        starts[left], starts[right] = starts[node], starts[node] + widths[left]
        if not made[split]:
            tops[left] = tops[right] = tops[node]


def cluster_nodes(children: Ints, cut: Bools) -> Ints:
    """Return, for every leaf, the node that is its cluster in a cut."""
    tops = np.arange(2 * len(children) + 1)
    _hand_down(children, cut, np.zeros(len(tops)), tops, np.zeros(len(tops)))
    return tops[: len(children) + 1]


def spans(children: Ints, leaf_widths: NDArray[Any]) -> tuple[Ints, Ints]:
    """Lay the leaves side by side in tree order, and return where each node starts and stops."""
    widths = node_sums(children, leaf_widths)
    starts = np.zeros(len(widths))
    _hand_down(children, np.ones(len(children), bool), widths, np.arange(len(widths)), starts)
    return starts.astype(np.int64), (starts + widths).astype(np.int64)


def sort_cells(children: Ints, leaf_of_cell: Ints32) -> tuple[Ints32, Ints, Ints]:
    """Return the cells in tree order, and where each node's cells start and stop in it."""
    starts, stops = spans(children, np.bincount(leaf_of_cell))
    place = np.argsort(np.argsort(starts[: len(children) + 1])).astype(np.int32)
    return group(place.take(leaf_of_cell))[0], starts, stops


def last_splits(children: Ints, n_clusters: int) -> Bools:
    """Return the cut that undoes the last joins."""
    return np.arange(len(children)) > len(children) - n_clusters


def rename(children: Ints, nodes: Ints) -> Ints:
    """Return the tree made of these nodes, leaves first, numbered in the order given."""
    number = np.empty(2 * len(children) + 1, np.int64)
    number[nodes] = np.arange(len(nodes))
    return number[children[nodes[(len(nodes) + 1) // 2 :] - len(children) - 1]]


def prune(children: Ints, cut: Bools) -> tuple[Ints, Ints, Ints32]:
    """Make a cut's clusters the leaves.

    Returns the new tree, the old number of each of its nodes, and each old leaf's new leaf.
    """
    clusters, new_leaf = np.unique(cluster_nodes(children, cut), return_inverse=True)
    nodes = np.concatenate([clusters, len(children) + 1 + np.flatnonzero(cut)])
    return rename(children, nodes), nodes, new_leaf.astype(np.int32)


def split_order(children: Ints, priority: Floats, first: Bools) -> Ints:
    """Return the splits from the root down: those of the cut `first`, then the others.

    Among the splits whose parent is made, the one of the highest priority comes next.
    """
    leaves, rows = len(children) + 1, children.tolist()
    entries = list(zip((~first).tolist(), (-priority).tolist(), range(leaves - 1), strict=True))
    waiting, order = entries[-1:], []
    while waiting:
        order.append(heapq.heappop(waiting)[2])
        for child in rows[order[-1]]:
            if child >= leaves:
                heapq.heappush(waiting, entries[child - leaves])
    return np.array(order, np.int64)


def layout(children: Ints) -> Floats:
    """Return each node's place in a drawing: leaves at 0, 1, …, and parents between their sides."""
    leaves = len(children) + 1
    places = spans(children, np.ones(leaves))[0].astype(float).tolist()
    for node, (left, right) in enumerate(children.tolist(), leaves):
        places[node] = (places[left] + places[right]) / 2
    return np.array(places)


def depths(children: Ints) -> Ints:
    """Return the number of splits above each node."""
    found = np.zeros(2 * len(children) + 1, np.int64)
    for split in range(len(children) - 1, -1, -1):
        found[children[split]] = found[len(children) + 1 + split] + 1
    return found
