"""Louvain's method: vertices move between neighbouring parts while modularity rises.

A vertex's *mass* is its volume times ``sqrt(resolution / total volume)``. Joining a part then
gains the weight of the edges to it, less the product of the two masses.
"""

import numpy as np

from sc_topo.core.cells.graph import (
    AHEAD,
    Graph,
    add_links,
    collapse,
    renumber,
    row_blocks,
    send_for_edges,
)
from sc_topo.core.jit import lean_kernel
from sc_topo.core.parallel import thread_map
from sc_topo.core.types import Bools, Floats, Ints, Ints32

SWEEPS = 3


def masses(graph: Graph, resolution: float) -> Floats:
    """Return each vertex's mass at a resolution."""
    mass: Floats = graph.volume * np.sqrt(resolution / (graph.volume.sum() or 1))
    return mass


def lightest_first(mass: Floats) -> Ints:
    """Return an order of the vertices that follows their edges, and not their numbers."""
    # One integer holds the mass and the number, since sorting integers is several times faster.
    packed = mass.astype(np.float32).view(np.int32).astype(np.int64) << 32 | np.arange(len(mass))
    return np.sort(packed) & 0xFFFFFFFF


def move(
    graph: Graph,
    mass: Floats,
    order: Ints,
    start: Ints32 | None = None,
    *,
    waiting: Bools | None = None,
    sweeps: int | None = None,
) -> Ints32:
    """Return each vertex's part after a few sweeps in `order`, from `start` or from one part each.

    Only the `waiting` vertices are visited at first. The parts keep their numbers.
    """
    labels = np.empty(len(mass), np.int32)
    labels[order] = np.arange(len(mass)) if start is None else start[order]
    totals = np.bincount(labels, mass)
    waiting = np.ones(len(mass), bool) if waiting is None else waiting
    links, linked = np.zeros(len(totals)), np.empty(len(totals) + 1, np.int32)
    for _ in range(sweeps or SWEEPS):
        if not _sweep(graph, mass, order, labels, totals, waiting, links, linked):
            break
    return labels


def louvain(graph: Graph, mass: Floats, rng: np.random.Generator | None = None) -> Ints32:
    """Move the vertices, then whole parts, then the vertices again. Without `rng`, light first."""
    order = lightest_first(mass) if rng is None else rng.permutation(len(mass))
    parts = renumber(move(graph, mass, order))
    if parts.max() + 1 == len(parts):
        return parts
    joined = louvain(collapse(graph, parts), np.bincount(parts, mass), rng)
    return renumber(move(graph, mass, order, joined.take(parts)))


def louvain_runs(graph: Graph, resolutions: Floats, rng: np.random.Generator) -> Ints32:
    """Return a row of labels for each resolution, from one run on as many copies of the graph."""
    size, edges, copies = len(graph.volume), len(graph.indices), np.arange(len(resolutions))
    stacked = Graph(
        np.append(graph.indptr[:-1] + edges * copies[:, None], edges * len(copies)),
        (graph.indices + size * copies[:, None].astype(np.int32)).ravel(),
        np.tile(graph.weights, len(copies)),
        np.tile(graph.inner, len(copies)),
        np.tile(graph.volume, len(copies)),
    )
    mass = np.outer(np.sqrt(resolutions), masses(graph, 1)).ravel()
    return louvain(stacked, mass, rng).reshape(len(copies), size)


def follow_strongest(graph: Graph, workers: int) -> Ints32:
    """Return the parts that form when every vertex joins its strongest neighbour."""
    leaders = np.empty(len(graph.volume), np.int32)
    list(
        thread_map(
            lambda rows: _strongest(graph, *rows, leaders), row_blocks(graph.indptr), workers
        )
    )
    # Each part has one pair of vertices that follow each other. The first of them leads it.
    own = np.arange(len(leaders), dtype=np.int32)
    leaders = np.where(leaders.take(leaders) == own, np.minimum(own, leaders), leaders)
    for _ in range(len(leaders).bit_length()):
        if np.array_equal(leaders, leaders := leaders.take(leaders)):
            break
    return renumber(leaders)


@lean_kernel
def _strongest(graph: Graph, first: int, stop: int, leaders: Ints32) -> None:
    for vertex in range(first, stop):
        best, most, highest = np.int32(vertex), np.float32(0), np.uint32(0)
        for edge in range(np.uint64(graph.indptr[vertex]), np.uint64(graph.indptr[vertex + 1])):
            if graph.weights[edge] >= most:
                # Equal weights are decided by a lot that both ends of the edge draw alike.
                other = graph.indices[edge]
                lot = np.uint32((other + vertex) * (other ^ vertex) * 2654435761 >> 16)
                if graph.weights[edge] > most or lot > highest:
                    best, most, highest = other, graph.weights[edge], lot
        leaders[vertex] = best


@lean_kernel
def _sweep(
    graph: Graph,
    mass: Floats,
    order: Ints,
    labels: Ints32,
    totals: Floats,
    waiting: Bools,
    links: Floats,
    linked: Ints32,
) -> int:
    """Move each waiting vertex to its best part, and wake the neighbours that it leaves."""
    moves = 0
    for place in range(len(order)):
        soon = order[min(place + AHEAD, len(order) - 1)]
        if waiting[soon]:
            send_for_edges(graph, soon)
        vertex = order[place]
        if not waiting[vertex]:
            continue
        waiting[vertex] = False
        count = add_links(graph, vertex, labels, links, linked, np.int64(0))
        best = home = np.uint32(labels[vertex])
        own = mass[vertex]
        totals[home] -= own
        most = links[home] - own * totals[home] + 1e-9 * links[home]
        for position in range(count):
            part = np.uint32(linked[position])
            gain, links[part] = links[part] - own * totals[part], 0
            if gain > most or (gain == most and part < best):
                best, most = part, gain
        totals[best] += own
        if best != home:
            labels[vertex], moves = best, moves + 1
            for edge in range(np.uint64(graph.indptr[vertex]), np.uint64(graph.indptr[vertex + 1])):
                other = np.uint32(graph.indices[edge])
                waiting[other] |= labels[other] != best
    return moves
