"""Clubs: small groups of neighbouring cells, which become the leaves of the tree."""

import heapq
import math

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from sc_topo._logging import log
from sc_topo.core.cells.graph import Graph, collapse, group, part_means, renumber, to_matrix
from sc_topo.core.cells.hierarchy import Hierarchy, finish
from sc_topo.core.cells.louvain import follow_strongest, lightest_first, louvain, masses, move
from sc_topo.core.cells.neighbors import nearest_of
from sc_topo.core.types import Bools, Floats32, Ints, Ints32

FIRST_RESOLUTION = 0.5  #: times the root of the number of cells
#: Above this, the graph outgrows the processor's cache. Cells then start by joining their strongest
#: neighbour, and are visited row by row.
MANY_CELLS = 25_000
FIRST_SWEEPS = 2  #: these take most of the time, and the cells move again at the end
#: Parts are joined, at falling resolutions down to this one, until so many are left.
N_CLUBS, LOWEST_RESOLUTION = 400, 3.0
#: Types that hardly touch may keep a club each, unless there are more than this many.
MANY_CLUBS, LAST_RESOLUTION = 1000, 0.1
MAX_CLUBS = 4000  #: the model looks at every pair of clubs


def visiting_order(graph: Graph) -> Ints:
    """Return an order of the cells that follows the graph or, if they are many, the rows."""
    size = len(graph.volume)
    return lightest_first(graph.volume) if size <= MANY_CELLS else np.arange(size)


def find_clubs(
    graph: Graph, points: Floats32, order: Ints, min_size: int, workers: int
) -> tuple[Ints32, Graph]:
    """Return each cell's club, and the graph between the clubs."""
    first = FIRST_RESOLUTION * math.sqrt(len(order))
    if len(order) <= MANY_CELLS:
        clubs = renumber(move(graph, masses(graph, first), order, sweeps=FIRST_SWEEPS))
        coarse = collapse(graph, clubs, workers)
    else:
        clubs = follow_strongest(graph, workers)
        coarse = collapse(graph, clubs, workers)
        mass, rows = masses(coarse, min(first, N_CLUBS / 3)), np.arange(len(coarse.volume))
        joined = renumber(move(coarse, mass, rows, sweeps=FIRST_SWEEPS))
        clubs, coarse = joined.take(clubs), collapse(coarse, joined, workers)
    resolution = N_CLUBS / 3
    stops = (N_CLUBS, LOWEST_RESOLUTION), (MANY_CLUBS, LAST_RESOLUTION)
    while any(len(coarse.volume) > most and resolution > lowest for most, lowest in stops):
        joined = louvain(coarse, masses(coarse, resolution))
        clubs, coarse, resolution = joined.take(clubs), collapse(coarse, joined), 0.7 * resolution
    sizes = np.bincount(clubs)
    stray = (sizes < min_size) & (np.diff(coarse.indptr) == 0)
    # Equal sizes are drawn by lot, since cells often come type by type.
    lots = np.random.default_rng(0).random(len(sizes))
    stray[np.argsort(lots - sizes)[MAX_CLUBS:]] = True
    if stray.any():
        joined = _place_strays(clubs, stray, points)
        clubs, coarse = joined.take(clubs), collapse(coarse, joined)
    return clubs, coarse


def _place_strays(parts: Ints32, stray: Bools, points: Floats32) -> Ints32:
    """Join each stray part to the nearest other one. Without an embedding, pool them."""
    joined = np.arange(len(stray), dtype=np.int32)
    if points.shape[1]:
        centres = part_means(points, parts)
        # Where nearly all parts are stray, some of them must stand in for clubs.
        kept = (
            np.flatnonzero(~stray)
            if stray[parts].mean() < 0.5
            else joined[:: 1 + len(stray) // N_CLUBS]
        )
        joined[stray] = kept[nearest_of(centres[kept], centres[stray])]
    else:
        joined[stray] = stray.argmax()
        log.warning(
            f"{stray[parts].sum():,} cells lie in small pieces of the graph that no edge joins to "
            "the rest, so they are kept together. Use more neighbours, or pass use_rep."
        )
    return renumber(joined)


def halve_clubs(
    hierarchy: Hierarchy, clubs: Ints32, graph: Graph, n_clubs: int
) -> tuple[Hierarchy, Ints32]:
    """Halve the largest club until there are `n_clubs`. The new splits come last, with no support.

    A club is halved along an order in which neighbours lie close together.
    """
    along = reverse_cuthill_mckee(to_matrix(graph), symmetric_mode=True)
    members, starts = group(clubs[along])
    old, added = hierarchy.n_clubs, n_clubs - hierarchy.n_clubs
    # Leaves are numbered last. Until then, a node is its place in these lists.
    entropy, cells = hierarchy.node_entropy.tolist(), along[members]
    waiting = [(starts[club] - starts[club + 1], starts[club], club) for club in range(old)]
    heapq.heapify(waiting)
    splits = [(old + row, *sides) for row, sides in enumerate(hierarchy.children.tolist())][::-1]
    for _ in range(added):
        minus_size, start, node = heapq.heappop(waiting)
        half = -minus_size // 2
        splits.append((node, len(entropy), len(entropy) + 1))
        for first, size in ((start, half), (start + half, -minus_size - half)):
            heapq.heappush(waiting, (-size, first, len(entropy)))
            entropy.append(entropy[node] * size / -minus_size)
    minus_sizes, _, leaves = np.array(sorted(waiting, key=lambda entry: entry[1])).T
    halved = np.empty_like(clubs)
    halved[cells] = np.repeat(np.arange(n_clubs), -minus_sizes)
    table = np.array(splits[::-1])
    nodes = np.concatenate([leaves, table[:, 0]])
    return finish(
        np.argsort(nodes)[table[:, 1:]],
        halved,
        np.arange(n_clubs - 2, -1, -1),
        np.array(entropy)[nodes],
        np.concatenate([np.zeros(added), hierarchy.support]),
        hierarchy.cut(hierarchy.auto_clusters),
        nested=True,
    )
