"""Where contacts across a position are fewer than sampling noise can explain."""

import math
from collections.abc import Callable

import numpy as np

from sc_topo.core.jit import kernel
from sc_topo.core.tads.band import Band, strip
from sc_topo.core.types import Bools, Floats, Ints

#: The second window, in units of the first. It finds on a shallow map what the first cannot.
WIDE = 4
#: The least share of contacts that a boundary blocks. On a deep map any ripple is significant.
MIN_DEPLETION = 0.1
#: Pixels held densely at a time.
_STRIP_CELLS = 1 << 18


def supported_cuts(
    band: Band, walls: Ints, window: int, min_z: float, checkpoint: Callable[[], None]
) -> tuple[Bools, Floats]:
    """Return whether a boundary may lie before each bin, and the z score there.

    It may where the score peaks, if the peak is significant or lies at a significant peak of the
    wide window. No window looks past the `walls`, which are sorted and include 0 and the end.
    """
    (depletion, z), wide = contrasts(band, walls, (window, WIDE * window), checkpoint)
    peaks = _is_peak(z, window)
    significant = (z > min_z) & (depletion > MIN_DEPLETION)
    wide_peaks = _is_peak(wide[1], WIDE * window) & (wide[1] > min_z) & (wide[0] > MIN_DEPLETION)
    near_wide = _running_max(wide_peaks.astype(np.float64), window // 2) > 0
    return peaks & (z > 0) & (significant | near_wide), z


def contrasts(
    band: Band, walls: Ints, windows: tuple[int, ...], checkpoint: Callable[[], None]
) -> list[tuple[Floats, Floats]]:
    """Return for each window the share of contacts missing across each position, and its z.

    Pixels that cross the position are compared with those on either side of it, at equal
    distances from the diagonal, so that the decay with distance cancels.
    """
    size, width = len(band.weights), max(windows)
    sums = np.zeros((len(windows), size + 1, 3))
    squares = expected = 0.0
    step = max(_STRIP_CELLS // width, 8 * width)
    for first in range(0, size, step):
        checkpoint()
        stop = min(first + step, size)
        low, high = max(0, first - width - 1), min(size, stop + width + 1)
        dense = strip(band, low, high, width)
        weights = np.append(band.weights[low:high], np.zeros(width))
        totals = _running_totals(dense, weights)
        for window, out in zip(windows, sums, strict=True):
            _compare(totals, low, walls, window, first, stop, out)
        roughness = _roughness(dense, weights, first - low, stop - low)
        squares, expected = squares + roughness[0], expected + roughness[1]

    # A map without noise still has rounding errors.
    dispersion = max(squares / expected, 1e-9) if expected else 1.0
    results = []
    for across, beside, variance in sums.transpose(0, 2, 1):
        tested = beside > 0
        missing, zeros = beside - across, np.zeros(size + 1)
        z = np.divide(missing, np.sqrt(dispersion * variance), out=zeros.copy(), where=tested)
        results.append((np.divide(missing, beside, out=zeros, where=tested), z))
    return results


def _is_peak(z: Floats, window: int) -> Bools:
    # Ties must not hang on rounding, or a mirrored map could give other peaks.
    return z >= _running_max(z, max(1, window // 4)) - 1e-9 * abs(z)  # type: ignore[no-any-return]


@kernel
def _running_max(values: Floats, radius: int) -> Floats:
    highest = np.empty(len(values))
    for centre in range(len(values)):
        best = values[centre]
        for other in range(max(0, centre - radius), min(len(values), centre + radius + 1)):
            best = max(best, values[other])
        highest[centre] = best
    return highest


@kernel
def _running_totals(dense: Floats, weights: Floats) -> Floats:
    """Sum, down each diagonal: unmasked pixels, their contacts, and their Poisson variances."""
    rows, width = dense.shape
    totals = np.zeros((rows + 1, width, 3))
    for row in range(rows):
        for d in range(1, width):
            weight = weights[row] * weights[row + d]
            totals[row + 1, d, 0] = totals[row, d, 0] + (weight > 0)
            totals[row + 1, d, 1] = totals[row, d, 1] + dense[row, d]
            totals[row + 1, d, 2] = totals[row, d, 2] + dense[row, d] * weight
    return totals


@kernel
def _compare(
    totals: Floats, offset: int, walls: Ints, window: int, first: int, stop: int, out: Floats
) -> None:
    """Pool the diagonals' mean contacts across and beside each position, as Cochran's test does."""
    wall = 0
    for position in range(first, stop):
        while walls[wall + 1] <= position:
            wall += 1
        if min(position - walls[wall], walls[wall + 1] - position) < 2:
            continue
        cut = position - offset
        low = max(walls[wall], position - window - 1) - offset
        high = min(walls[wall + 1], position + window + 1) - offset
        across = beside = variance = 0.0
        for d in range(1, min(window + 1, high - low)):
            top, bottom = max(cut - d, low), min(cut, high - d)
            pixels = totals[high - d, d, 0] - totals[low, d, 0]
            crossing = totals[bottom, d, 0] - totals[top, d, 0]
            if crossing == 0 or crossing == pixels:
                continue
            contacts = totals[high - d, d, 1] - totals[low, d, 1]
            crossed = totals[bottom, d, 1] - totals[top, d, 1]
            # Far diagonals hold few contacts, but a boundary blocks a larger share of them.
            emphasis = math.sqrt(d) / pixels
            across += emphasis * (pixels - crossing) * crossed
            beside += emphasis * crossing * (contacts - crossed)
            noise = totals[high - d, d, 2] - totals[low, d, 2]
            variance += emphasis**2 * crossing * (pixels - crossing) * noise
        out[position, 0], out[position, 1], out[position, 2] = across, beside, variance


@kernel
def _roughness(dense: Floats, weights: Floats, first: int, stop: int) -> tuple[float, float]:
    """Return the squared checkerboard contrasts of 2 × 2 pixels, and what Poisson noise gives.

    The contrast cancels straight edges and smooth trends, so the ratio of the two calibrates
    the noise of a map whose values are not counts.
    """
    rows, width = dense.shape
    squares = expected = 0.0
    for row in range(first, min(stop, rows - 1)):
        upper, lower = weights[row], weights[row + 1]
        for d in range(width // WIDE + 1, min(width // 2 + 1, width - 1)):
            left, right = weights[row + d], weights[row + d + 1]
            if min(upper, lower, left, right) > 0:
                a, b = dense[row, d], dense[row, d + 1]
                c, e = dense[row + 1, d - 1], dense[row + 1, d]
                squares += (a - b - c + e) ** 2
                expected += upper * (a * left + b * right) + lower * (c * left + e * right)
    return squares, expected
