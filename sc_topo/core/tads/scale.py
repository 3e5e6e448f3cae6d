"""The length at which a map's domain structure sets in.

Take four neighbouring blocks of bins, A, B, C and D. The cross ratio `AB·CD / (AC·BD)` of their
contacts is high where a boundary lies between B and C, and the coverage of the blocks cancels in
it. Its spread along the chromosome grows with the blocks until they are as long as the domains.
Counting noise is taken off, so the curve is the same at every depth and bin size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sc_topo.core.tads.band import Band, mean_contacts
from sc_topo.core.tads.evidence import dispersion_of
from sc_topo.core.tads.squares import square_sums, unmasked_runs
from sc_topo.core.types import Floats, Ints

#: A block length is measured on the regions that hold this many such blocks.
MIN_BLOCKS = 25
#: Blocks that share fewer than about ten contacts are too noisy to be corrected.
MAX_NOISE = 0.1
#: A map whose spread averages less than this has no structure to measure, as in a gene desert.
MIN_SPREAD = 0.008


class Onset(NamedTuple):
    """Where the spread rises, and how far."""

    #: In bins: the place of a sharp step with the same area as the rise, on a log scale of length.
    length: float
    #: The spread at the top of the rise.
    spread: float


def onset_of_structure(bands: Sequence[Band]) -> Onset | None:
    """Measure the rise of the spread in these regions together; `None` if it cannot be seen."""
    lengths, spread = spread_by_length(bands)
    if len(spread) < 2 or spread.mean() < MIN_SPREAD:
        return None
    peak = int(spread.argmax())
    # Going down from the peak, a renewed rise comes from single restriction fragments.
    rise = np.minimum.accumulate(spread[peak::-1]).clip(0) / spread[peak]
    area = (rise[1:] + rise[:-1]) / 2 @ -np.diff(np.log(lengths[peak::-1]))
    # Below the shortest block, the spread is taken to be proportional to the length.
    return Onset(float(lengths[peak] * np.exp(-area - rise[-1])), float(spread[peak]))


def spread_by_length(bands: Sequence[Band]) -> tuple[Ints, Floats]:
    """Return block lengths in bins, and the variance of half the log cross ratio beyond noise."""
    longest = max(min(band.reach // 3, len(band.weights) // MIN_BLOCKS) for band in bands)
    lengths = np.unique(np.rint(2 ** np.arange(0, 12, 0.5)).astype(np.int64))
    lengths = lengths[lengths <= longest]
    measured = [_log_cross_ratios(band, lengths) for band in bands]
    spread = np.full(len(lengths), np.nan)
    for k, parts in enumerate(zip(*measured, strict=True)):
        ratios, variances = np.concatenate(parts, axis=1)
        if len(ratios) >= MIN_BLOCKS and (noise := np.median(variances)) <= MAX_NOISE:
            # The mean deviation, unlike the variance, is not led by a few strong boundaries.
            spread[k] = np.pi / 2 * np.mean(abs(ratios - np.median(ratios))) ** 2 - noise
    return lengths[np.isfinite(spread)], spread[np.isfinite(spread)]


def _log_cross_ratios(band: Band, lengths: Ints) -> list[Floats]:
    """Return for each length two rows: half the log cross ratios, and their sampling variances."""
    size, decay, dispersion = len(band.weights), mean_contacts(band), dispersion_of(band)
    over_expected = np.divide(1, decay, out=np.zeros(len(decay)), where=decay > 0)

    def log_contacts(length: int, shift: int) -> Floats:
        """Return log observed over expected between blocks `shift` apart, and its variance."""
        unmasked = unmasked_runs(band, length)[length - 1 : size]
        unmasked[unmasked <= length / 2] = np.nan
        pixels = unmasked[:-shift] * unmasked[shift:]
        sums, variances = square_sums(band, over_expected, length, shift)
        inside = slice(length - 1, size - shift)
        half_contact = dispersion * variances.sum() / sums.sum() / 2
        total = sums[inside] + half_contact
        noise = (dispersion * variances[inside] + 2 * half_contact**2) / total**2
        return np.array([np.log(total / pixels), noise])

    results = [np.empty((2, 0))] * len(lengths)
    for k, length in enumerate(lengths[lengths * MIN_BLOCKS <= size].tolist()):
        with np.errstate(divide="ignore", invalid="ignore"):
            near, far = log_contacts(length, length), log_contacts(length, 2 * length)
            beside = near[:, : -2 * length] + near[:, 2 * length :]
            across = far[:, :-length] + far[:, length:]
            both = np.array([(beside[0] - across[0]) / 2, (beside[1] + across[1]) / 4])
        results[k] = both[:, np.isfinite(both).all(axis=0)]
    return results
