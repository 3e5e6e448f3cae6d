"""Where contacts across a position are fewer than sampling noise can explain."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from sc_topo.core.jit import kernel
from sc_topo.core.parallel import thread_map
from sc_topo.core.tads.band import Band, strip
from sc_topo.core.tads.partition import Checkpoint
from sc_topo.core.types import Bools, Floats, Ints

MIN_WINDOW = 4
#: The windows of the test, in units of the first. On a shallow map the wider ones find more.
WIDTHS = (1, 2, 4)
#: The least share of contacts that a boundary blocks. On a deep map any ripple is significant,
#: and balancing, which brightens a domain's edges, leaves one of about 0.1 in its middle.
MIN_DEPLETION = 0.15
#: Pixels held densely at a time.
_STRIP_CELLS = 1 << 18


class Contrast(NamedTuple):
    """The contacts across the position before each bin, and those beside it, in one window."""

    across: Floats
    beside: Floats  #: 0 where nothing can be compared.
    variance: Floats  #: Of their difference, from sampling noise.

    @property
    def z(self) -> Floats:
        """The contacts that are missing across each position, in standard errors."""
        return self._where_tested(self.beside - self.across, np.sqrt(self.variance), 0.0)

    @property
    def depletion(self) -> Floats:
        """The share of the contacts that is missing."""
        return self._where_tested(self.beside - self.across, self.beside, 0.0)

    @property
    def error(self) -> Floats:
        """The standard error of `depletion`."""
        return self._where_tested(np.sqrt(self.variance), self.beside, np.inf)

    @property
    def strength(self) -> Floats:
        """The log2 of the contacts beside each position over those across it."""
        # Half a contact on both sides keeps a boundary that nothing crosses finite.
        half = self._where_tested(self.variance, 2 * (self.beside + self.across), np.nan)
        return np.log2((self.beside + half) / (self.across + half))

    def _where_tested(self, above: Floats, below: Floats, otherwise: float) -> Floats:
        ratio = np.full(len(above), otherwise)
        np.divide(above, below, out=ratio, where=self.beside > 0)
        return ratio


def supported_cuts(scores: list[Contrast], window: int, min_z: float) -> Bools:
    """Return whether a boundary may lie before each bin, given the `contrasts` of a `window`.

    It may where the score peaks, if that peak or one of a wider window nearby is significant.
    """
    # Smaller bins put more positions in a window, and so give noise more chances.
    min_z = math.sqrt(min_z**2 + 2 * math.log(window / MIN_WINDOW))
    z = [score.z for score in scores]
    peaks = [_is_peak(each, factor * window) for each, factor in zip(z, WIDTHS, strict=True)]
    narrow, *wide = (
        peak & (each > min_z) & (score.depletion > MIN_DEPLETION)
        for peak, each, score in zip(peaks, z, scores, strict=True)
    )
    near_wide = _running_max(np.any(wide, axis=0), window // 2)
    supported: Bools = narrow | (peaks[0] & (z[0] > 0) & near_wide)
    return supported


def contrasts(
    band: Band, walls: Ints, window: int, checkpoint: Checkpoint, workers: int = 1
) -> list[Contrast]:
    """Compare the contacts across and beside each position, in each of the `WIDTHS` of a window.

    Pixels that cross the position are compared with those on either side of it, at equal
    distances from the diagonal, so that the decay with distance cancels. No window looks past the
    `walls`, which are sorted and include 0 and the end.
    """
    windows = [factor * window for factor in WIDTHS]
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
    tested = np.minimum(positions - left, right - positions) >= 2
    return [Contrast(across, beside * tested, dispersion * noise) for across, beside, noise in sums]


def dispersion_of(band: Band) -> float:
    """Return the variance of the pixels near the diagonal, over that of Poisson counts."""
    width = WIDTHS[-1] * MIN_WINDOW
    dense, weights = strip(band, 0, len(band.weights), width), np.pad(band.weights, (0, width))
    squares, expected = _roughness(dense, weights, 0, len(band.weights))
    return squares / expected if expected else 1.0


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
