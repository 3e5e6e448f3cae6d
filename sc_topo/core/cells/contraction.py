"""Contraction: the cut of a tree that gains most, exactly."""

import numpy as np

from sc_topo.core.cells.tree import node_sums
from sc_topo.core.jit import lean_kernel
from sc_topo.core.types import Bools, Floats, Ints


def split_gains(children: Ints, node_costs: Floats) -> Floats:
    """Return by how much each split lowers the cost."""
    gains: Floats = node_costs[len(children) + 1 :] - node_costs[children].sum(axis=1)
    return gains


def best_cut(children: Ints, gains: Floats) -> Bools:
    """Return the cut with the highest total gain; of equal ones, that with the fewest clusters."""
    best, reached = np.zeros(2 * len(children) + 1), np.zeros(2 * len(children) + 1, bool)
    _best_cut(children, gains, best, reached)
    return (reached & (best > 0))[len(children) + 1 :]


@lean_kernel
def _best_cut(children: Ints, gains: Floats, best: Floats, reached: Bools) -> None:
    leaves = len(children) + 1
    for split in range(leaves - 1):
        below = best[children[split, 0]] + best[children[split, 1]]
        best[leaves + split] = max(0.0, gains[split] + below)
    reached[-1] = True
    for split in range(leaves - 2, -1, -1):
        made = reached[leaves + split] and best[leaves + split] > 0
        reached[children[split, 0]] = reached[children[split, 1]] = made


def best_cuts(children: Ints, node_costs: Floats, most: int) -> tuple[Floats, Ints]:
    """Solve ``D(node, k) = min over j of D(left, j) + D(right, k - j)`` for `k` up to `most`.

    Returns one flat table and where each node's row starts: `D(node, k)` is at `start + k - 1`.
    """
    widths = np.minimum(node_sums(children, np.ones(len(children) + 1)), most).astype(np.int64)
    starts = np.concatenate([[0], np.cumsum(widths)])
    table = np.full(starts[-1], np.inf)
    table[starts[:-1]] = node_costs
    _fill(children, starts, table)
    return table, starts


@lean_kernel
def _fill(children: Ints, starts: Ints, table: Floats) -> None:
    for split in range(len(children)):
        node, left, right = len(children) + 1 + split, children[split, 0], children[split, 1]
        width = starts[node + 1] - starts[node]
        for i in range(starts[left + 1] - starts[left]):
            for j in range(min(starts[right + 1] - starts[right], width - i - 1)):
                cost = table[starts[left] + i] + table[starts[right] + j]
                table[starts[node] + i + j + 1] = min(table[starts[node] + i + j + 1], cost)


def cheapest_cut(children: Ints, node_costs: Floats, n_clusters: int) -> Bools:
    """Return the cut into exactly `n_clusters` with the lowest cost."""
    table, starts = best_cuts(children, node_costs, n_clusters)
    leaves = len(children) + 1
    cut, waiting = np.zeros(leaves - 1, bool), [(2 * leaves - 2, n_clusters)]
    while waiting:
        node, count = waiting.pop()
        if count > 1:
            cut[node - leaves] = True
            left, right = children[node - leaves]
            lefts, rights = (table[starts[side] : starts[side + 1]] for side in (left, right))
            options = np.arange(max(1, count - len(rights)), min(count - 1, len(lefts)) + 1)
            chosen = options[np.argmin(lefts[options - 1] + rights[count - options - 1])]
            waiting += [(left, chosen), (right, count - chosen)]
    return cut
