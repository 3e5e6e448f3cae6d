"""Nearest neighbours through an inverted file: cells are searched only in nearby k-means lists.

Each list is scanned for many cells at once by one matrix product, which is what makes this faster
than the libraries that scan cell by cell.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from sc_topo._logging import progress
from sc_topo.core.cells.graph import group, part_means, renumber
from sc_topo.core.jit import lean_kernel
from sc_topo.core.parallel import thread_map
from sc_topo.core.types import Floats, Floats32, Ints, Ints32

EXACT_WORK = 10_000**2 * 50  # pairs times dimensions, up to which every list is searched
RECALL = 0.985  # on a sample of cells, which sets how many lists are searched
SAMPLE = 256
CELLS_PER_TASK = 4096
BLOCK = 2**18  # distances held at once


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
    with threadpool_limits(1, "blas"):
        index, list_of_cell = _build_index(points, rng, workers)
        probes = len(index.centres)
        if not _is_small(points):
            sample = rng.choice(size, SAMPLE, replace=False).astype(np.int32)
            found = list_of_cell[_search(index, points, sample, k, probes)[0]]
            ranks = _list_scores(index.centres, points[sample]).argsort(axis=1).argsort(axis=1)
            needed = np.take_along_axis(ranks, found, axis=1)
            probes = min(probes, max(int(np.quantile(needed, RECALL)) + 1, 4))

        def search(cells: Ints32) -> None:
            neighbors[cells], distances[cells] = _search(index, points, cells, k, probes)

        tasks = np.array_split(index.cells, math.ceil(size / CELLS_PER_TASK))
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


def _is_small(points: Floats32) -> bool:
    return len(points) <= 4 * SAMPLE or len(points) ** 2 * max(points.shape[1], 50) <= EXACT_WORK


def _list_scores(centres: Floats32, points: Floats32) -> Floats32:
    """Return squared distances to the centres, less a constant for each point."""
    origin = centres.mean(axis=0)
    centres = centres - origin
    scores: Floats32 = (points - origin) @ (-2 * centres.T)
    scores += np.einsum("ij,ij->i", centres, centres)
    return scores


def nearest_of(centres: Floats32, points: Floats32, workers: int = 1) -> Ints32:
    """Return the centre that is nearest to each point."""
    step = 1 + 8 * BLOCK // len(centres)
    chunks = (points[start : start + step] for start in range(0, len(points), step))
    nearest = thread_map(lambda chunk: _list_scores(centres, chunk).argmin(axis=1), chunks, workers)
    return np.concatenate(list(nearest), dtype=np.int32)


def _build_index(points: Floats32, rng: np.random.Generator, workers: int) -> tuple[Index, Ints32]:
    def assign(centres: Floats32, points: Floats32) -> tuple[Floats32, Ints32]:
        labels = renumber(nearest_of(centres, points, workers))
        return part_means(points, labels), labels

    size = len(points)
    # Short lists waste the matrix product, the more so in many dimensions.
    length = max(512 if _is_small(points) else math.sqrt(size) / 1.5, points.shape[1] / 4)
    lists = 1 + int(size / length)
    sample = points[rng.permutation(size)[: 48 * lists]]
    centres = sample[:lists]
    for _ in range(6):
        centres = assign(centres, sample)[0]
    centres, labels = assign(centres, points)
    cells, starts = group(labels)
    offsets = points[cells]
    for centre, start, stop in zip(centres, starts, starts[1:], strict=False):
        offsets[start:stop] -= centre
    return Index(centres, starts, cells, offsets, np.einsum("ij,ij->i", offsets, offsets)), labels


def _search(
    index: Index, points: Floats32, cells: Ints32, k: int, probes: int
) -> tuple[Ints32, Floats32]:
    queries, lists = points[cells], len(index.centres)
    found = np.zeros((len(cells), k), np.int32)
    squares = np.full((len(cells), k), np.inf, np.float32)
    nearest = np.argpartition(_list_scores(index.centres, queries), probes - 1, axis=1)[:, :probes]
    visits, starts = group(nearest.ravel().astype(np.int32))
    # The busiest lists hold most neighbours, and meeting those first saves later insertions.
    for visited in np.argsort(-np.diff(starts), kind="stable")[: np.count_nonzero(np.diff(starts))]:
        members = slice(index.starts[visited], index.starts[visited + 1])
        offsets, step = index.offsets[members], 1 + BLOCK // (members.stop - members.start)
        for first in range(starts[visited], starts[visited + 1], step):
            rows = visits[first : min(first + step, starts[visited + 1])] // probes
            shifted = queries[rows] - index.centres[visited]
            products = shifted @ offsets.T
            norms = np.einsum("ij,ij->i", shifted, shifted), index.norms[members]
            _keep_nearest(products, norms, rows, cells, index.cells[members], found, squares)
    short = np.isinf(squares[:, -1])
    if short.any() and probes < lists:  # their lists held fewer than k cells
        found[short] = _search(index, points, cells[short], k, lists)[0]
    for column in range(k):  # exact, which the products are not
        steps = points[found[:, column]] - queries
        squares[:, column] = np.einsum("ij,ij->i", steps, steps)
    return found, np.sqrt(squares)


@lean_kernel
def _keep_nearest(
    products: Floats32,
    norms: tuple[Floats32, Floats32],
    rows: Ints32,
    cells: Ints32,
    members: Ints32,
    found: Ints32,
    squares: Floats32,
) -> None:
    query_norms, member_norms = norms
    last = found.shape[1] - 1
    for query in range(len(rows)):
        row, own = rows[query], query_norms[query]
        limit, closer = squares[row, last], 0
        for member in range(len(members)):  # this vectorises, and most lists offer nothing
            product = products[query, member]
            products[query, member] = square = own + member_norms[member] - (product + product)
            closer += square < limit
        for member in range(len(members) if closer else 0):
            square = products[query, member]
            if square < limit and members[member] != cells[row]:
                at = last
                while at and squares[row, at - 1] > square:
                    squares[row, at], found[row, at] = squares[row, at - 1], found[row, at - 1]
                    at -= 1
                squares[row, at], found[row, at] = square, members[member]
                limit = squares[row, last]
