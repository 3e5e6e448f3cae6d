"""Nearest neighbours through an inverted file: cells are searched only in nearby k-means lists.

Each list is scanned for many cells at once by one matrix product, which is what makes this faster
than the libraries that scan cell by cell.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sc_topo._logging import progress
from sc_topo.core.cells.graph import Graph, as_graph, group, part_means, renumber
from sc_topo.core.jit import lean_kernel
from sc_topo.core.parallel import one_blas_thread, thread_map
from sc_topo.core.types import Floats, Floats32, Ints, Ints32

NEIGHBORS = 14  # scanpy's 15 count the cell itself
EXACT_WORK = 10_000**2 * 50  # pairs times dimensions, up to which every list is searched
RECALL = 0.985  # on a sample of cells, which sets how many lists are searched
SAMPLE = 256
CELLS_PER_TASK = 4096
# K-means cannot divide identical cells. A list this many times too long drops the needless ones.
CROWDED = 8
BLOCK, SCORES = 2**17, 2**19  # distances to cells, and to centres, that are held at once
# A candidate is one integer, which sorts by distance: the square's bits, then the cell's number.
NOTHING = np.int64(np.float32(np.inf).view(np.int32)) << 32


class Index(NamedTuple):
    """Cells sorted by list, as offsets from the list's centre so that float32 stays precise."""

    centres: Floats32
    starts: Ints
    cells: Ints32
    offsets: Floats32
    norms: Floats32


def nearest_neighbors(points: Floats32, k: int, workers: int) -> tuple[Ints32, Floats32]:
    """Return each point's `k` nearest other points, nearest first, and their distances."""
    size = len(points)
    neighbors, distances = np.empty((size, k), np.int32), np.empty((size, k), np.float32)
    rng = np.random.default_rng(0)
    with one_blas_thread():
        index, list_of_cell = _build_index(points, k, rng, workers)
        probes = len(index.centres)
        if not _is_small(points):
            sample = rng.choice(size, SAMPLE, replace=False).astype(np.int32)
            found = list_of_cell[_search(index, points, sample, k, probes)[0]]
            scores = np.vstack(list(Scorer.of(index.centres).blocks(points[sample])))
            ranks = scores.argsort(axis=1).argsort(axis=1)
            needed = np.take_along_axis(ranks, found, axis=1)
            # What an exact search of fewer cells may cost is spent here too.
            affordable = int(probes * EXACT_WORK / _exact_work(points))
            probes = min(probes, max(int(np.quantile(needed, RECALL)) + 1, affordable, 4))

        def search(cells: Ints32) -> None:
            neighbors[cells], distances[cells] = _search(index, points, cells, k, probes)

        # A task that has begun runs on after Ctrl-C, so in many dimensions it gets fewer cells.
        per_task = CELLS_PER_TASK // min(1 + points.shape[1] // 500, 16)
        tasks = np.array_split(group(list_of_cell)[0], 2 * math.ceil(size / (2 * per_task)))
        list(progress(thread_map(search, tasks, workers), total=len(tasks), label="neighbours"))
    return neighbors, distances


def neighbor_matrix(neighbors: Ints32, values: Floats | Floats32) -> sparse.csr_matrix:
    """Return the directed matrix that holds `values` at each point's neighbours."""
    size, k = neighbors.shape
    data = np.broadcast_to(values, (size, k)).astype(np.float32).ravel()
    return sparse.csr_matrix((data, neighbors.flatten(), np.arange(size + 1) * k), (size, size))


def rank_weights(neighbors: Ints32) -> sparse.csr_matrix:
    """Return the union graph in which each end gives its r-th neighbour the weight 1 / (r + 1)."""
    directed = neighbor_matrix(neighbors, 1 / np.arange(2, neighbors.shape[1] + 2))
    directed.sort_indices()
    return directed + directed.T


def own_graph(points: Floats32, workers: int) -> Graph:
    """Return the graph of an embedding that `pp.graphs` builds by default."""
    k = max(1, min(NEIGHBORS, (len(points) - 1) // 2))
    return as_graph(rank_weights(nearest_neighbors(points, k, workers)[0]), workers=workers)


def _exact_work(points: Floats32) -> int:
    return int(len(points) ** 2 * max(points.shape[1], 50))


def _is_small(points: Floats32) -> bool:
    return len(points) <= 4 * SAMPLE or _exact_work(points) <= EXACT_WORK


class Scorer(NamedTuple):
    """Scores points against centres: the squared distance, less a constant for each point."""

    origin: Floats32
    factors: Floats32  #: a column for each centre, whose last entry multiplies 1

    @classmethod
    def of(cls, centres: Floats32) -> "Scorer":
        """Prepare the centres, so that one matrix product gives the scores."""
        # The median of a few keeps float32 precise, where one extreme centre would drag a mean.
        few = np.sort(centres[:: 1 + len(centres) // 32], axis=0)
        origin = few[len(few) // 2]
        centres = centres - origin
        return cls(origin, np.vstack([-2 * centres.T, np.einsum("ij,ij->i", centres, centres)]))

    def blocks(self, points: Floats32) -> Iterator[Floats32]:
        """Yield the scores of a few points at a time, which then stay in the cache."""
        step = max(128, SCORES // max(self.factors.shape))
        shifted = np.ones((min(step, len(points)), len(self.factors)), np.float32)
        for start in range(0, len(points), step):
            rows = points[start : start + step]
            np.subtract(rows, self.origin, out=shifted[: len(rows), :-1])
            yield shifted[: len(rows)] @ self.factors


def nearest_of(centres: Floats32, points: Floats32, workers: int = 1) -> Ints32:
    """Return the centre that is nearest to each point."""
    scorer = Scorer.of(centres)

    def nearest(start: int) -> Ints32:
        blocks = scorer.blocks(points[start : start + CELLS_PER_TASK])
        return np.concatenate([scores.argmin(axis=1) for scores in blocks], dtype=np.int32)

    return np.concatenate(list(thread_map(nearest, range(0, len(points), CELLS_PER_TASK), workers)))


def k_means(
    points: Floats32, centres: Floats32, *, rounds: int, workers: int = 1
) -> tuple[Floats32, Ints32]:
    """Move centres to the means of their nearest points. Returns those in use, and the labels."""
    for _ in range(rounds):
        labels = renumber(nearest_of(centres, points, workers))
        centres = part_means(points, labels)
    return centres, labels


def _build_index(
    points: Floats32, k: int, rng: np.random.Generator, workers: int
) -> tuple[Index, Ints32]:
    size = len(points)
    # Short lists waste the matrix product, the more so in many dimensions.
    length = max(512 if _is_small(points) else math.sqrt(size) / 1.5, points.shape[1] / 4)
    lists = 1 + int(size / length)
    sample = points[rng.permutation(size)[: 48 * lists]]
    centres = k_means(sample, sample[:lists], rounds=6, workers=workers)[0]
    centres, labels = k_means(points, centres, rounds=1, workers=workers)
    listed = np.ones(size, bool)
    for crowded in np.flatnonzero(np.bincount(labels) > CROWDED * length):
        listed[labels == crowded] = _earlier_copies(points[labels == crowded]) <= k
    order, starts = group(labels[listed])
    cells = np.flatnonzero(listed).astype(np.int32)[order]
    offsets = points[cells]
    for centre, start, stop in zip(centres, starts, starts[1:], strict=False):
        offsets[start:stop] -= centre
    return Index(centres, starts, cells, offsets, np.einsum("ij,ij->i", offsets, offsets)), labels


def _earlier_copies(points: Floats32) -> Ints:
    """Count the earlier points that equal each one."""
    rows = np.ascontiguousarray(points).view(f"V{points[0].nbytes}").ravel()
    kinds = np.unique(rows, return_inverse=True)[1].astype(np.int32)
    order, starts = group(kinds)
    copies: Ints = np.argsort(order) - starts[kinds]
    return copies


def _search(
    index: Index, points: Floats32, cells: Ints32, k: int, probes: int
) -> tuple[Ints32, Floats32]:
    queries, lists = points[cells], len(index.centres)
    best = np.full((len(cells), k), NOTHING)
    visitors, starts = _visits(index.centres, queries, probes)
    shifted, norms = np.empty_like(queries), np.empty(len(cells), np.float32)
    # The busiest lists hold most neighbours, and meeting those first saves later insertions.
    for visited in np.argsort(-np.diff(starts), kind="stable")[: np.count_nonzero(np.diff(starts))]:
        members = slice(index.starts[visited], index.starts[visited + 1])
        own = visitors[starts[visited] : starts[visited + 1]]
        step = max(points.shape[1] // 4, 1 + BLOCK // (members.stop - members.start))
        for first in range(0, len(own), step):
            rows = own[first : first + step]
            _shift(queries, rows, index.centres[visited], shifted, norms)
            products = shifted[: len(rows)] @ index.offsets[members].T
            both_norms = norms, index.norms[members]
            _keep_nearest(products, both_norms, rows, cells, index.cells[members], best)
    found, squares = best.astype(np.int32), np.empty(best.shape, np.float32)
    short = best[:, -1] == NOTHING
    if short.any() and probes < lists:  # their lists held fewer than k cells
        found[short] = _search(index, points, cells[short], k, lists)[0]
    _measure(points, cells, found, squares)
    return found, np.sqrt(squares)


def _visits(centres: Floats32, queries: Floats32, probes: int) -> tuple[Ints32, Ints]:
    """Return the rows that visit each list, and where each list's begin."""
    # Partitioning values is vectorised, and several times faster than `argpartition`.
    near = [
        scores <= np.partition(scores, probes - 1, axis=1)[:, probes - 1, None]
        for scores in Scorer.of(centres).blocks(queries)
    ]
    rows, lists = np.divmod(np.flatnonzero(np.vstack(near)).astype(np.int32), len(centres))
    order, starts = group(lists)
    return rows[order], starts


@lean_kernel
def _shift(
    queries: Floats32, rows: Ints32, centre: Floats32, shifted: Floats32, norms: Floats32
) -> None:
    """Gather rows as offsets from a centre, times -2, and note the offsets' squared lengths."""
    for at in range(len(rows)):
        row, norm = rows[at], np.float32(0)
        for axis in range(len(centre)):
            step = queries[row, axis] - centre[axis]
            shifted[at, axis] = np.float32(-2) * step
            norm += step * step
        norms[at] = norm


@lean_kernel
def _measure(points: Floats32, cells: Ints32, found: Ints32, squares: Floats32) -> None:
    """Compute the squared distances again, since the products lose digits."""
    for row in range(len(cells)):
        for column in range(found.shape[1]):
            cell, other, square = cells[row], found[row, column], np.float32(0)
            for axis in range(points.shape[1]):
                step = points[other, axis] - points[cell, axis]
                square += step * step
            squares[row, column] = square


@lean_kernel
def _keep_nearest(
    products: Floats32,
    norms: tuple[Floats32, Floats32],
    rows: Ints32,
    cells: Ints32,
    members: Ints32,
    best: Ints,
) -> None:
    query_norms, member_norms = norms
    for query in range(len(rows)):
        line, kept, own = products[query], best[rows[query]], query_norms[query]
        limit = np.int32(kept[-1] >> 32).view(np.float32)
        closer = 0
        for member in range(len(members)):  # this vectorises, and most lists offer nothing
            line[member] = square = abs(line[member] + member_norms[member] + own)
            closer += square < limit
        for member in range(len(members) if closer else 0):
            if line[member] < limit and members[member] != cells[rows[query]]:
                new = np.int64(np.float32(line[member]).view(np.int32)) << 32 | members[member]
                for at in range(len(kept) - 1, 0, -1):  # an insertion without branches
                    kept[at] = max(kept[at - 1], min(kept[at], new))
                kept[0] = min(kept[0], new)
                limit = np.int32(kept[-1] >> 32).view(np.float32)
