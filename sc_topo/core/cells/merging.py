"""The paper's merging: vertices move between neighbouring parts while that lowers the cost."""

import numpy as np

from sc_topo.core.cells.graph import Graph, add_links, renumber
from sc_topo.core.jit import lean_kernel
from sc_topo.core.objective import MODULARITY, Objective, part_cost
from sc_topo.core.types import Floats, Ints32

RUN = 64  # vertices are visited in runs, so that their edges are read in order
RUNS_PER_CALL = 2048  # returning to Python now and then lets Ctrl-C through


def move_vertices(
    graph: Graph, objective: Objective, rng: np.random.Generator, sweeps: int
) -> Ints32:
    """Start from one part per vertex, and sweep until none moves or `sweeps` are done."""
    size = len(graph.volume)
    labels = np.arange(size, dtype=np.int32)
    inner, volume = graph.inner.copy(), graph.volume.copy()
    scratch = np.zeros(size), np.empty(size + 1, np.int32)
    run = min(RUN, 1 + size // 1024)
    starts = rng.permutation(np.arange(0, size, run, dtype=np.int32))
    batches = np.array_split(starts, 1 + len(starts) // RUNS_PER_CALL)
    total = float(volume.sum())
    for _ in range(sweeps if total else 0):
        state = labels, inner, volume
        if not sum(
            _sweep(graph, objective, total, batch, run, state, scratch) for batch in batches
        ):
            break
        # Dropping the emptied parts keeps the rest in the processor's cache.
        used = np.bincount(labels, minlength=len(volume)) > 0
        labels, inner, volume = renumber(labels, used), inner[used], volume[used]
    return labels


@lean_kernel
def _join_cost(
    objective: Objective, inner: float, volume: float, added: float, degree: float, total: float
) -> float:
    """Return how a part's cost changes when it gains `added` inner weight and `degree` volume."""
    before = part_cost(objective, inner, volume, total)
    return part_cost(objective, inner + added, volume + degree, total) - before


@lean_kernel
def _sweep(
    graph: Graph,
    objective: Objective,
    total: float,
    starts: Ints32,
    run: int,
    state: tuple[Ints32, Floats, Floats],
    scratch: tuple[Floats, Ints32],
) -> int:
    labels, inner, volume = state
    links, linked = scratch
    moves = 0
    for start in starts:
        for vertex in range(start, min(start + run, len(labels))):
            count = add_links(graph, vertex, labels, links, linked, 0)
            home, degree, own = np.uint32(labels[vertex]), graph.volume[vertex], graph.inner[vertex]
            inner[home] -= 2 * links[home] + own
            volume[home] -= degree
            best = home
            if objective.kind == MODULARITY:
                # The same choice as below, less the terms that all parts share.
                price = objective.alpha1 * degree / total
                lowest = price * volume[home] - links[home] - 1e-9 * degree
                for position in range(count):
                    part = np.uint32(linked[position])
                    cost = price * volume[part] - links[part]
                    best = part if cost < lowest else best
                    lowest = min(cost, lowest)
            else:
                added = 2 * links[home] + own
                lowest = _join_cost(objective, inner[home], volume[home], added, degree, total)
                lowest -= 1e-9 * degree / total  # rounding must not move a vertex back and forth
                for position in range(count):
                    part = np.uint32(linked[position])
                    added = 2 * links[part] + own
                    cost = _join_cost(objective, inner[part], volume[part], added, degree, total)
                    if cost < lowest:
                        best, lowest = part, cost
            inner[best] += 2 * links[best] + own
            volume[best] += degree
            labels[vertex] = best
            moves += best != home
            for position in range(count):
                links[np.uint32(linked[position])] = 0
    return moves
