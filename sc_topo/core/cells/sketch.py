"""A small, weighted set of cells that stands for a whole atlas, drawn in two passes over it.

A cell's chance is decided by a hash of its coordinates. So the sketch is the same whatever the
order of the cells, the size of the blocks, or the workers that read them.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from sc_topo.core.cells.neighbors import k_means, nearest_of
from sc_topo.core.jit import lean_kernel
from sc_topo.core.types import Bools, Floats, Floats32, Ints, Ints32

Result = TypeVar("Result")
Hashes = NDArray[np.uint64]

LEAST_SIZE = 20_000
UNIFORM_SHARE = 0.8  # of the sketch; the rest tops up the smallest strata
MOST_CENTRES = 128
MOST_TOPPED_UP = 64  # cells in a stratum
#: Where the distance bands begin: squared distances to a centre, over the median for that centre.
BANDS = 1.5 * 2.0 ** np.arange(5)


class Scan(Protocol):
    """One pass over all cells."""

    def __call__(self, work: Callable[[Floats32], Result], label: str) -> Iterator[Result]:
        """Yield `work(block)` for each block of cells in turn. `label` names the pass."""


class Sketch(NamedTuple):
    """Some cells, in an order that does not depend on the file's."""

    rows: Ints
    points: Floats32
    weights: Floats  #: the number of cells that each stands for


class _Drawn(NamedTuple):
    """Cells with their hashes and strata."""

    rows: Ints
    points: Floats32
    hashes: Hashes
    strata: Ints32

    def take(self, chosen: Any) -> "_Drawn":
        return _Drawn(*(field[chosen] for field in self))


class _Strata(NamedTuple):
    """Divides the space by the nearest of some centres, and by the distance from it.

    A rare type lies far from every centre, or has one to itself. Either way its stratum is small.
    """

    centres: Floats32
    radii: Floats  #: squared

    @property
    def size(self) -> int:
        return len(self.centres) * (len(BANDS) + 1)

    def of(self, points: Floats32) -> Ints32:
        nearest = nearest_of(self.centres, points)
        distances = _squared_distances(points, self.centres, nearest)
        bands = np.searchsorted(BANDS, distances / self.radii[nearest])
        return (nearest * (len(BANDS) + 1) + bands).astype(np.int32)


def default_size(n_cells: int) -> int:
    """Return how many cells to sketch: 30,000 of a million, and 300,000 of a hundred million."""
    return max(round(30 * math.sqrt(n_cells)), LEAST_SIZE)


def draw_sketch(scan: Scan, n_cells: int, size: int, rng: np.random.Generator) -> Sketch:
    """Return up to `size` cells: most of them at random, and the rare ones."""
    size, salt = min(size, n_cells), rng.integers(2**64, dtype=np.uint64)
    uniform = _uniform_sample(scan, n_cells, size, salt)
    strata = _fit_strata(uniform.points)
    uniform = uniform._replace(strata=strata.of(uniform.points))
    certain = math.ceil(UNIFORM_SHARE * size)
    uniform, spare = uniform.take(slice(certain)), uniform.take(slice(certain, None))

    is_short = np.bincount(uniform.strata, minlength=strata.size) < MOST_TOPPED_UP
    rare, counts = uniform.take([]), np.zeros(strata.size, np.int64)
    for found, in_block in scan(partial(_rare_cells, strata, is_short, salt), "finding rare cells"):
        rare = _first_in_strata(_joined([rare, found._replace(rows=found.rows + counts.sum())]))
        counts += in_block
    rare = rare.take(np.argsort(_ranks(rare.strata), kind="stable"))

    drawn = _joined([uniform, rare, spare])
    drawn = _distinct(drawn.take(np.sort(np.unique(drawn.hashes, return_index=True)[1])[:size]))
    weights = counts[drawn.strata] / np.bincount(drawn.strata)[drawn.strata]
    # A tiny sketch may miss strata, and rounding may put a cell into two.
    weights = np.maximum(weights, 1)
    weights *= n_cells / weights.sum()
    # If all distinct cells are too few, copies fill the sketch, so that each can form a club.
    copies = np.maximum(weights * size // n_cells, 1).astype(int) if len(weights) < size else 1
    cells = np.arange(len(weights)).repeat(copies)
    return Sketch(drawn.rows[cells], drawn.points[cells], (weights / copies)[cells])


def _uniform_sample(scan: Scan, n_cells: int, size: int, salt: np.uint64) -> _Drawn:
    """Return the `size` distinct cells of the lowest hashes."""
    share = (size + 5 * math.sqrt(size)) / n_cells
    while True:
        limit = np.uint64(min(int(share * 2**64), 2**64 - 1))
        parts, start = [], 0
        for found, length in scan(partial(_cells_below, limit, salt), "sampling cells"):
            parts.append(found._replace(rows=found.rows + start))
            start += length
        drawn = _distinct(_joined(parts))
        if len(drawn.rows) >= size or share >= 1:
            return drawn.take(slice(size))
        share *= 2 * size / max(len(drawn.rows), 1)  # many cells are copies of others


def _cells_below(limit: np.uint64, salt: np.uint64, points: Floats32) -> tuple[_Drawn, int]:
    hashes = _hashes(points, salt)
    rows = np.flatnonzero(hashes <= limit)
    drawn = _Drawn(rows, points[rows], hashes[rows], np.zeros(len(rows), np.int32))
    return _distinct(drawn), len(points)


def _fit_strata(points: Floats32) -> _Strata:
    count = min(math.ceil(math.sqrt(len(points)) / 1.5), MOST_CENTRES)
    points = points[: 128 * count]
    centres, nearest = k_means(points, points[:count], rounds=4)
    distances = _squared_distances(points, centres, nearest)
    order = np.lexsort((distances, nearest))
    sizes = np.bincount(nearest)
    radii = distances[order[np.cumsum(sizes) - (sizes + 1) // 2]].astype(float)
    return _Strata(centres, np.where(radii > 0, radii, np.median(distances) or 1))


def _rare_cells(
    strata: _Strata, is_short: Bools, salt: np.uint64, points: Floats32
) -> tuple[_Drawn, Ints]:
    """Return a block's first cells in each stratum that is short, and its counts in all strata."""
    found = strata.of(points)
    rows = np.flatnonzero(is_short[found])
    drawn = _Drawn(rows, points[rows], _hashes(points[rows], salt), found[rows])
    return _first_in_strata(drawn), np.bincount(found, minlength=strata.size)


def _joined(parts: list[_Drawn]) -> _Drawn:
    return _Drawn(*map(np.concatenate, zip(*parts, strict=True)))


def _distinct(drawn: _Drawn) -> _Drawn:
    """Sort cells by their hashes, and drop the copies."""
    return drawn.take(np.unique(drawn.hashes, return_index=True)[1])


def _first_in_strata(drawn: _Drawn) -> _Drawn:
    distinct = np.unique(drawn.hashes, return_index=True)[1]
    return drawn.take(distinct[_ranks(drawn.strata[distinct]) < MOST_TOPPED_UP])


def _ranks(strata: Ints32) -> Ints:
    """Count the earlier cells in each cell's stratum."""
    order = np.argsort(strata, kind="stable")
    ranks = np.empty(len(strata), np.int64)
    ranks[order] = np.arange(len(strata)) - np.searchsorted(strata[order], strata[order])
    return ranks


def _hashes(points: Floats32, salt: np.uint64) -> Hashes:
    hashes = np.empty(len(points), np.uint64)
    factors = np.random.default_rng(salt).integers(2**64, size=points.shape[1], dtype=np.uint64)
    _hash_rows(points.view(np.uint32), np.bitwise_or(factors, np.uint64(1)), hashes)
    return hashes


@lean_kernel
def _hash_rows(bits: Any, factors: Hashes, hashes: Hashes) -> None:
    for row in range(len(bits)):
        total = factors[0]
        for column in range(len(factors)):
            total += factors[column] * bits[row, column]
        for _ in range(2):  # spreads every bit over all the others
            total = (total ^ total >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
        hashes[row] = total


def _squared_distances(points: Floats32, centres: Floats32, nearest: Ints32) -> Floats32:
    offsets = centres.take(nearest, axis=0)
    offsets -= points
    distances: Floats32 = np.einsum("ij,ij->i", offsets, offsets)
    return distances
