"""The test of whether the cells thin out between the two sides of a split."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import xlogy

from sc_topo.core.jit import inner_kernel, lean_kernel
from sc_topo.core.parallel import thread_map
from sc_topo.core.types import Bools, Floats, Floats32, Ints, Ints32

Row: TypeAlias = int | np.integer[Any]

FIT_CELLS = 96  # from each side, for each of the two axes
COUNTED_CELLS = 1024  # about this many of the larger side are counted,
SMALL_SIDE_CELLS = 64  # or more, if fewer than this of the smaller side would be
SOLVER_STEPS = 4
BINS = 16  # between the two sides' medians, and half as many beyond each
WINDOW = 4  # bins
GAP_Z = 4.5
GAP_SEPARATION, GAP_CELLS = 6, 4
SPREAD_CELLS = 20  # from so few, a spread is known only to within a factor of two
CELLS_PER_TASK = 20_000
MAX_TASKS = 16  # each takes scratch space of its own


class Valleys(NamedTuple):
    """For each split, the lowest count `v` between its sides against the lower peak `p`."""

    ratio: Floats  #: (v + 1) / (p + 1)
    z: Floats  #: the root of the deviance against v = p, which is about a normal score
    separation: Floats  #: the distance between the sides, in standard deviations of the wider
    sizes: Ints  #: the cells on each side

    def gaps(self) -> Bools:
        """Mark the splits whose sides are apart beyond what chance gives."""
        # A handful of cells cannot reach a high z, but can lie far from the rest.
        few, many = self.sizes.min(axis=1), self.sizes.max(axis=1)
        far = (few >= GAP_CELLS) & (self.separation > GAP_SEPARATION * (1 + SPREAD_CELLS / many))
        return (self.z > GAP_Z) | far


def find_valleys(
    points: Floats32, cells: Ints32, starts: Ints, sizes: Ints, workers: int
) -> Valleys:
    """Project each split's cells onto the axis that best separates its sides, and count them.

    A split's sides are two runs of `cells`, given by a row of `starts` and of `sizes`.
    Half of the cells fit the axis on which the other half is counted, and the other way round, so
    that no valley comes from fitting noise.
    """
    strides = np.minimum(sizes.max(axis=1) // COUNTED_CELLS, sizes.min(axis=1) // SMALL_SIDE_CELLS)
    strides = np.maximum(strides, 1)
    counts, separation = np.zeros((len(sizes), 2 * BINS)), np.zeros(len(sizes))

    def count(splits: Ints) -> None:
        dims, most = points.shape[1], (sizes[splits].max(axis=1) // strides[splits]).max() + 4
        scratch = (
            np.zeros((2 * FIT_CELLS, dims), np.float32),
            np.zeros((6, dims), np.float32),
            np.empty((2, most)),
            np.empty(2, np.int64),
        )
        _count(points, cells, splits, starts, sizes, strides, scratch, counts, separation)

    testable = np.flatnonzero(sizes.min(axis=1) >= 2)
    if len(testable):
        work = (sizes[testable].sum(axis=1) // strides[testable]).sum() * points.shape[1] // 50
        tasks = min(len(testable), 1 + work // CELLS_PER_TASK, MAX_TASKS)
        list(thread_map(count, [testable[i::tasks].copy() for i in range(tasks)], workers))
    return Valleys(*_deepest(counts), separation, sizes)


def _deepest(counts: Floats) -> tuple[Floats, Floats]:
    running = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    inside = running[:, WINDOW:] - running[:, :-WINDOW]
    left = np.maximum.accumulate(inside, axis=1)
    right = np.maximum.accumulate(inside[:, ::-1], axis=1)[:, ::-1]
    between = slice((BINS - WINDOW) // 2, (3 * BINS - WINDOW) // 2 + 1)
    valley, peak = inside[:, between], np.minimum(left, right)[:, between]
    mean = np.maximum((valley + peak) / 2, 0.5)
    deviance = 2 * (xlogy(valley, valley / mean) + xlogy(peak, peak / mean))
    ratio = (valley + 1) / (peak + 1)
    return ratio.min(axis=1), np.sqrt(deviance.max(axis=1).clip(0))


@inner_kernel
def _dot(one: Floats32, row: Row, other: Floats32, other_row: Row) -> float:
    total = np.float32(0)
    for axis in range(one.shape[1]):
        total += one[row, axis] * other[other_row, axis]
    return float(np.float64(total))


@inner_kernel
def _mix(target: Floats32, row: Row, keep: float, source: Floats32, at: Row, add: float) -> None:
    """Set `target[row]` to `keep * target[row] + add * source[at]`."""
    for axis in range(target.shape[1]):
        target[row, axis] = (
            np.float32(keep) * target[row, axis] + np.float32(add) * source[at, axis]
        )


# Rows of the scratch vectors. The first two are the means of the two sides.
# As numpy integers they share one compiled `_mix`, where each literal would get its own.
LOW, HIGH, AXIS, RESIDUAL, DIRECTION, IMAGE = np.arange(6)


@lean_kernel
def _fit_axis(sample: Floats32, rows: Row, vectors: Floats32) -> None:
    """Solve (covariance + ridge)·axis = difference of means, by conjugate gradients.

    A few steps cost time linear in the dimensions, and stopping early shrinks the axis further.
    """
    dims, variance = sample.shape[1], 0.0
    for row in range(rows):
        variance += _dot(sample, row, sample, row) / (rows * dims)
    for axis in range(dims):
        step = vectors[HIGH, axis] - vectors[LOW, axis]
        vectors[RESIDUAL, axis], vectors[DIRECTION, axis], vectors[AXIS, axis] = step, step, 0
    error = initial = _dot(vectors, RESIDUAL, vectors, RESIDUAL)
    ridge = variance * (0.1 + dims / rows) + 1e-6 * initial
    for _ in range(SOLVER_STEPS):
        if error <= 1e-8 * initial:
            break
        _mix(vectors, IMAGE, 0.0, vectors, DIRECTION, ridge)
        for row in range(rows):
            _mix(vectors, IMAGE, 1.0, sample, row, _dot(sample, row, vectors, DIRECTION) / rows)
        length = error / _dot(vectors, DIRECTION, vectors, IMAGE)
        _mix(vectors, AXIS, 1.0, vectors, DIRECTION, length)
        _mix(vectors, RESIDUAL, 1.0, vectors, IMAGE, -length)
        previous, error = error, _dot(vectors, RESIDUAL, vectors, RESIDUAL)
        _mix(vectors, DIRECTION, error / previous, vectors, RESIDUAL, 1.0)


@lean_kernel
def _median(values: Floats, first: Row, stop: Row) -> float:
    """Return the median of `values[first:stop]`, which are reordered. Numba's compiles slowly."""
    middle, low, high = (first + stop) // 2, first, stop - 1
    while low < high:
        pivot, up, down = values[middle], low, high
        while up <= down:
            while values[up] < pivot:
                up += 1
            while values[down] > pivot:
                down -= 1
            if up <= down:
                values[up], values[down] = values[down], values[up]
                up, down = up + 1, down - 1
        low, high = up if down < middle else low, down if middle < up else high
    return float(values[middle])


@lean_kernel
def _count(
    points: Floats32,
    cells: Ints32,
    splits: Ints,
    starts: Ints,
    sizes: Ints,
    strides: Ints,
    scratch: tuple[Floats32, Floats32, Floats, Ints],
    counts: Floats,
    separation: Floats,
) -> None:
    sample, vectors, positions, placed = scratch
    for split in splits:
        larger = int(sizes[split, 1] > sizes[split, 0])
        placed[0] = placed[1] = 0
        for fold in range(2):
            rows = np.int64(0)
            for side in range(2):
                start, half = starts[split, side] + fold, (sizes[split, side] + 1 - fold) // 2
                taken = min(half, FIT_CELLS)
                for i in range(taken):
                    cell = np.int64(cells[start + 2 * (i * half // taken)])
                    _mix(sample, rows + i, 0.0, points, cell, 1.0)
                    _mix(vectors, side, 1.0 * (i > 0), sample, rows + i, 1 / taken)
                for i in range(taken):
                    _mix(sample, rows + i, 1.0, vectors, side, -1.0)
                rows += taken
            _fit_axis(sample, rows, vectors)
            length = np.sqrt(_dot(vectors, AXIS, vectors, AXIS)) + 1e-30
            # Both folds are measured from the larger side's median, so that their counts line up.
            origin = 0.0
            for side in (larger, 1 - larger):
                first, stop = placed[side], starts[split, side] + sizes[split, side]
                for at in range(starts[split, side] + 1 - fold, stop, 2 * strides[split]):
                    positions[side, placed[side]] = (
                        _dot(points, np.int64(cells[at]), vectors, AXIS) / length
                    )
                    placed[side] += 1
                if side == larger:
                    origin = _median(positions[side], first, placed[side])
                for i in range(first, placed[side]):
                    positions[side, i] -= origin
        distance = _median(positions[1 - larger], np.int64(0), placed[1 - larger])
        if distance * (1 - 2 * larger) <= 0:
            continue  # the axis does not even put the sides in order
        spread = 1e-6
        for side in range(2):
            for i in range(placed[side]):
                position = positions[side, i] / distance
                if -0.5 <= position < 1.5:
                    counts[split, int((position + 0.5) * BINS)] += 1
                positions[side, i] = abs(position - (side != larger))
            # From the median deviation, so that a stray cell or two change nothing.
            spread = max(spread, 1.4826 * _median(positions[side], np.int64(0), placed[side]))
        separation[split] = 1 / spread
