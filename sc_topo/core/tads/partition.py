"""The best partition of an ordered graph into intervals, by dynamic programming."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from sc_topo.core.jit import kernel
from sc_topo.core.objective import Objective, part_cost
from sc_topo.core.types import Floats, Ints

#: Cells of the table for a given number of domains. Each takes 16 bytes.
MAX_TABLE_CELLS = 40_000_000
#: Intervals scored in one call of the kernel, which Ctrl-C cannot interrupt.
_BATCH = 5_000_000

#: Called between batches of work. It may raise, to stop a thread that Ctrl-C does not reach.
Checkpoint: TypeAlias = Callable[[], None]


class Chain(NamedTuple):
    """An ordered graph: its upper triangle as CSR, self-loops included, and its degrees."""

    indptr: Ints
    indices: Ints
    links: Floats
    volume: Floats


class Partition(NamedTuple):
    """Domain `k` is the vertices `edges[k]:edges[k + 1]`."""

    edges: Ints
    costs: Floats


class _Table(NamedTuple):
    """The best way to cut up the vertices from `i` on into `k` domains, at `[i, k]`."""

    total: Floats
    first_stop: Ints


def batches(size: int, work: int, checkpoint: Checkpoint) -> Iterator[tuple[int, int]]:
    """Yield the first and stop of short runs of `size` items, each of which takes `work` steps."""
    step = max(1, _BATCH // max(1, work))
    for first in range(0, size, step):
        checkpoint()
        yield first, min(first + step, size)


def check_table(vertices: int, count: int) -> None:
    """Refuse a number of domains whose table would take more than 640 MB."""
    if (vertices + 1) * (count + 1) > MAX_TABLE_CELLS:
        raise ValueError(
            f"Choosing {count:,} domains among {vertices:,} bins needs a table of more than "
            f"{MAX_TABLE_CELLS:,} cells. Leave the number free, or use smaller regions or "
            "larger bins."
        )


def best_partition(
    chain: Chain,
    furthest: Ints,
    objective: Objective,
    total: float,
    count: int | None = None,
    at_most: bool = False,
    checkpoint: Checkpoint = lambda: None,
) -> Partition | None:
    """Return the partition of lowest cost, or `None` if the limits allow none.

    A domain that starts at vertex `i` stops at `furthest[i]` or before, and `furthest` never
    falls. `total` is the objective's `G`. There are `count` domains, or `at_most` that many, or
    any number.
    """
    size = len(furthest)
    if count is not None and at_most:
        free = best_partition(chain, furthest, objective, total, checkpoint=checkpoint)
        if free is None or len(free.costs) <= count:
            return free
    if count is not None:
        check_table(size, count)
    # A free number of domains needs no index: its table has one column, which refers to itself.
    columns = 1 if count is None else count + 1
    table = _Table(np.full((size + 1, columns), np.inf), np.zeros((size, columns), np.int64))
    table.total[size, : columns if at_most else 1] = 0.0
    inner = np.zeros(size)
    work = int((furthest - np.arange(size)).max()) * (1 + columns // 16)
    for first, stop in batches(size, work, checkpoint):
        _sweep(chain, furthest, objective, total, size - stop, size - first, inner, table)
    if table.total[0, -1] == np.inf:
        return None
    edges, costs = np.zeros(size + 1, np.int64), np.zeros(size)
    found = _trace(chain, objective, total, table.first_stop, edges, costs)
    return Partition(edges[: found + 1], costs[:found])


@kernel
def _sweep(
    chain: Chain,
    furthest: Ints,
    objective: Objective,
    total: float,
    first: int,
    stop: int,
    inner: Floats,
    table: _Table,
) -> None:
    """Fill the rows `first:stop` of the table, last row first.

    `inner[j]` carries the weight inside the interval from the current start to `j`.
    """
    columns = table.first_stop.shape[1]
    shift = 0 if columns == 1 else 1
    for start in range(stop - 1, first - 1, -1):
        entry, linked, volume = chain.indptr[start], 0.0, 0.0
        for last in range(start, furthest[start]):
            if entry < chain.indptr[start + 1] and chain.indices[entry] == last:
                linked += 2 * chain.links[entry]
                entry += 1
            inner[last] += linked
            volume += chain.volume[last]
            cost = part_cost(objective, inner[last], volume, total)
            for k in range(shift, columns):
                candidate = cost + table.total[last + 1, k - shift]
                if candidate < table.total[start, k]:
                    table.total[start, k], table.first_stop[start, k] = candidate, last + 1


@kernel
def _trace(
    chain: Chain, objective: Objective, total: float, first_stop: Ints, edges: Ints, costs: Floats
) -> int:
    """Follow the table from the first vertex. Note the edges and costs, and count the domains."""
    (size, columns), count = first_stop.shape, 0
    while edges[count] < size:
        start = edges[count]
        stop = first_stop[start, max(0, columns - 1 - count)]
        inner, volume = 0.0, 0.0
        for vertex in range(start, stop):
            volume += chain.volume[vertex]
            for entry in range(chain.indptr[vertex], chain.indptr[vertex + 1]):
                if chain.indices[entry] < stop:
                    inner += 2 * chain.links[entry]
        costs[count] = part_cost(objective, inner, volume, total)
        count += 1
        edges[count] = stop
    return count
