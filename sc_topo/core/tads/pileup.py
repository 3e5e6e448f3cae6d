"""Observed over expected contacts, averaged over windows on the diagonal."""

from functools import lru_cache

import numpy as np

from sc_topo.core.tads.band import Band, mean_contacts, strip
from sc_topo.core.types import Floats, Ints


def pileup_sums(band: Band, firsts: Ints, stops: Ints, side: int) -> Floats:
    """Return two images of `side` pixels: the sum of observed over expected, and its weight.

    Each window of bins `first:stop` is stretched over the image. It may reach past the region's
    ends, which count as masked.
    """
    size, widest = len(band.weights), int((stops - firsts).max())
    decay = np.pad(mean_contacts(band), (0, widest))
    over_expected = np.divide(1, decay, out=np.zeros(len(decay)), where=decay > 0)
    sums = np.zeros((2, side, side))
    for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True):
        low, high = max(first, 0), min(stop, size)
        distance, row = _diagonals(high - low)
        ratios = (strip(band, low, high, high - low - 1).T * over_expected[: high - low]).T
        both = np.array([ratios[distance, row], decay[distance] > 0])
        shares = _shares(stop - first, side)[:, low - first : high - first]
        shares = shares * (band.weights[low:high] > 0)
        sums += shares @ both @ shares.T
    return sums


@lru_cache(maxsize=1)
def _diagonals(size: int) -> tuple[Ints, Ints]:
    """Return each pixel's distance from the diagonal, and the first of its two bins."""
    bins = np.arange(size)
    return abs(bins[:, None] - bins), np.minimum(bins[:, None], bins)


@lru_cache(maxsize=1)
def _shares(length: int, side: int) -> Floats:
    """Return the share of each of `side` pixels that each of `length` bins covers."""
    bin_starts = np.arange(length + 1) * side / length
    covered = (bin_starts - np.arange(side)[:, None]).clip(0, 1)
    return np.diff(covered, axis=1)
