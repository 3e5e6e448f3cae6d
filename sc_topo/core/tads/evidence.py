"""Where contacts across a position are fewer than sampling noise can explain."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from sc_topo.core.jit import kernel
from sc_topo.core.parallel import thread_map
from sc_topo.core.tads.band import Band, strip
from sc_topo.core.tads.partition import Checkpoint
from sc_topo.core.types import Bools, Floats, Ints

MIN_WINDOW = 4
#: Further windows, in units of the first. They find on a shallow map what the first cannot.
WIDER = (2, 4)
#: The least share of contacts that a boundary blocks. On a deep map any ripple is significant,
#: and balancing, which brightens a domain's edges, leaves one of about 0.1 in its middle.
MIN_DEPLETION = 0.15
#: Pixels held densely at a time.
_STRIP_CELLS = 1 << 18


def supported_cuts(
    band: Band, walls: Ints, window: int, min_z: float, checkpoint: Checkpoint, workers: int
) -> tuple[Bools, Floats]:
    """Return whether a boundary may lie before each bin, and the z score there.

    It may where the score peaks, if that peak or one of a wider window nearby is significant.
    No window looks past the `walls`, which are sorted and include 0 and the end.
    """
    windows = (window, *(factor * window for factor in WIDER))
    scores = contrasts(band, walls, windows, checkpoint, workers)
    # Smaller bins put more positions in a window, and so give noise more chances.
    min_z = math.sqrt(min_z**2 + 2 * math.log(window / MIN_WINDOW))
    peaks = [_is_peak(z, width) for (_, z), width in zip(scores, windows, strict=True)]
    narrow, *wide = (
        peak & (z > min_z) & (depletion > MIN_DEPLETION)
        for peak, (depletion, z) in zip(peaks, scores, strict=True)
    )
    near_wide = _running_max(np.any(wide, axis=0), window // 2)
    z = scores[0][1]
    return narrow | (peaks[0] & (z > 0) & near_wide), z


def contrasts(
    band: Band, walls: Ints, windows: tuple[int, ...], checkpoint: Checkpoint, workers: int = 1
) -> list[tuple[Floats, Floats]]:
    """Return for each window the share of contacts missing across each position, and its z.

    Pixels that cross the position are compared with those on either side of it, at equal
    distances from the diagonal, so that the decay with distance cancels.
    """
    size, width = len(band.weights), max(windows)
    positions = np.arange(size + 1)
    left = walls[np.searchsorted(walls, positions, side="right") - 1]
    right = walls[np.searchsorted(walls, positions)]
    reaches = np.array(windows)[:, None] + 1
    lows, highs = np.maximum(left, positions - reaches), np.minimum(right, positions + reaches)
    sums = np.zeros((len(windows), 3, size + 1))
    step = math.ceil(size / math.ceil(size / max(_STRIP_CELLS // width, 8 * width)))

    def compare_strip(first: int) -> tuple[float, float]:
        checkpoint()
        stop = min(first + step, size)
        low, high = max(0, first - width - 1), min(size, stop + width + 1)
        dense = strip(band, low, high, width)
        weights = np.append(band.weights[low:high], np.zeros(width))
        _compare(dense, weights, low, first, stop, reaches[:, 0] - 1, lows, highs, sums)
        return _roughness(dense, weights, first - low, stop - low)

    squares, expected = np.sum(list(thread_map(compare_strip, range(0, size, step), workers)), 0)
    dispersion = squares / expected if expected else 1.0
    results = []
    for across, beside, variance in sums:
        tested = (beside > 0) & (np.minimum(positions - left, right - positions) >= 2)
        missing, zeros = beside - across, np.zeros(size + 1)
        z = np.divide(missing, np.sqrt(dispersion * variance), out=zeros.copy(), where=tested)
        results.append((np.divide(missing, beside, out=zeros, where=tested), z))
    return results


def _is_peak(z: Floats, window: int) -> Bools:
    # Ties must not hang on rounding, or a mirrored map could give other peaks.
    highest: Floats = _running_max(z, window // 4)
    return np.asarray(z >= highest - 1e-9 * abs(z))


def _running_max(values: NDArray[Any], radius: int) -> NDArray[Any]:
    return np.asarray(maximum_filter1d(values, 2 * radius + 1, mode="nearest"))


@kernel
def _compare(
    dense: Floats,
    weights: Floats,
    offset: int,
    first: int,
    stop: int,
    windows: Ints,
    lows: Ints,
    highs: Ints,
    sums: Floats,
) -> None:
    """Pool the diagonals' contacts across and beside each position, as Cochran's test does.

    Window `w` of position `p` covers the bins `lows[w, p]:highs[w, p]`. The strip `dense` and
    its `weights` start at the bin `offset`.
    """
    width, rows = dense.shape
    # Running totals down a diagonal: unmasked pixels, contacts, and their Poisson variance.
    pixels, contacts, noise = np.zeros(rows + 1), np.zeros(rows + 1), np.zeros(rows + 1)
    for d in range(1, width):
        diagonal, partners = dense[d], weights[d:]
        count = total = variance = 0.0
        for row in range(rows):
            weight = weights[row] * partners[row]
            count += weight > 0
            total += diagonal[row]
            variance += diagonal[row] * weight
            pixels[row + 1], contacts[row + 1], noise[row + 1] = count, total, variance
        # Far diagonals hold few contacts, but a boundary blocks a larger share of them.
        emphasis = math.sqrt(d)
        for w in range(len(windows)):
            if d > windows[w]:
                continue
            starts, ends = lows[w, first:stop], highs[w, first:stop]
            across, beside = sums[w, 0, first:stop], sums[w, 1, first:stop]
            variances = sums[w, 2, first:stop]
            for p in range(stop - first):
                start, end, cut = starts[p] - offset, ends[p] - offset - d, first + p - offset
                if start >= cut - d and end <= cut:
                    continue  # no pixel of this diagonal lies beside the cut
                # Unsigned indices spare numba its check for negative ones.
                low, high = np.uint64(start), np.uint64(end)
                top, bottom = np.uint64(max(cut - d, start)), np.uint64(min(cut, end))
                count, crossing = pixels[high] - pixels[low], pixels[bottom] - pixels[top]
                if 0 < crossing < count:
                    crossed, share = contacts[bottom] - contacts[top], emphasis / count
                    on_crossing, on_rest = share * (count - crossing), share * crossing
                    across[p] += on_crossing * crossed
                    beside[p] += on_rest * (contacts[high] - contacts[low] - crossed)
                    variances[p] += on_crossing * on_rest * (noise[high] - noise[low])


@kernel
def _roughness(dense: Floats, weights: Floats, first: int, stop: int) -> tuple[float, float]:
    """Return the squared checkerboard contrasts of 2 × 2 pixels, and what Poisson noise gives.

    The contrast cancels straight edges and smooth trends, so the ratio of the two calibrates
    the noise of a map whose values are not counts.
    """
    width, rows = dense.shape
    squares = expected = 0.0
    for d in range(width // 4 + 1, min(width // 2 + 1, width - 1)):
        for row in range(first, min(stop, rows - 1)):
            upper, lower = weights[row], weights[row + 1]
            left, right = weights[row + d], weights[row + d + 1]
            if min(upper, lower, left, right) > 0:
                a, b = dense[d, row], dense[d + 1, row]
                c, e = dense[d - 1, row + 1], dense[d, row + 1]
                # The second term keeps z finite on a map without noise.
                squares += (a - b - c + e) ** 2 + 1e-9 * (a + b + c + e) ** 2
                expected += upper * (a * left + b * right) + lower * (c * left + e * right)
    return squares, expected
