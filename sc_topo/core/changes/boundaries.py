"""How strongly each position insulates: the contacts beside it against those across it.

Position `p` lies between the bins `p - 1` and `p`.
"""

from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d

from sc_topo.core.changes.background import Measured, common_background, distance_steps, fit_sample
from sc_topo.core.types import Bools, Floats, Floats32, Ints

#: Nearer pixels hold mostly fragments that were never cut, or that closed on themselves.
FIRST_DIAGONAL = 2
#: Coverage is fitted to the contacts within this many windows.
REACH = 4
#: A boundary has about a tenth fewer contacts across it than beside it, or less,
MIN_STRENGTH = 0.1
#: and they fall short by this many standard errors.
MIN_Z = 3.0
#: Peaks within this many bins are one boundary.
SLACK = 2


def add_band(rows: Ints, columns: Ints, values: Floats, band: Floats32) -> None:
    """Add the pixels that lie within a band of diagonals by bins."""
    near = columns - rows < len(band)
    flat = (columns - rows)[near].astype(np.int64) * band.shape[1] + rows[near]
    np.add.at(band.reshape(-1), flat, values[near].astype(np.float32))


class Bands:
    """One region of every sample near the diagonal: `[sample, d, i]` joins bins `i` and `i + d`."""

    def __init__(self, bands: Floats32, usable: Bools) -> None:
        self._bands, steps = bands, distance_steps(FIRST_DIAGONAL, min(bands.shape[1:]))
        # A gap in one sample would shift the coverage fitted beside it, so all samples get the gap.
        fits = (fit_sample(by_step(band, steps, usable), steps) for band in bands)
        usable = np.all([usable, *(fit.coverage > 0 for fit in fits if fit.decay.any())], axis=0)
        contacts = [by_step(band, steps, usable) for band in bands]
        self._shared, self._weights = common_background(contacts, steps, usable)

    def measure(self, positions: Ints, low: Ints, high: Ints) -> Measured:
        """Count the contacts beside and across each position, among the bins `low:high`."""
        shared, size = self._shared, len(self._shared.coverage)
        coverage, decay = map(np.array, zip(*self._weights, strict=True))
        sums = np.zeros((3, len(coverage), 2, len(positions)))
        for d in range(FIRST_DIAGONAL, min(len(shared.decay), int((high - low).max(initial=0)))):
            mean = shared.coverage[:-d] * shared.coverage[d:] * shared.decay[d]
            weight = coverage[:, :-d] * coverage[:, d:] * decay[:, d, None]
            running = np.zeros((3, len(coverage), size + 1))
            running[0, :, 1:-d] = weight * self._bands[:, d, :-d]
            running[1, :, 1:-d], running[2, :, 1:-d] = mean, weight * mean
            running.cumsum(axis=2, out=running)
            # A pixel is named by its first bin. Those from `top` to `bottom` cross the position.
            stop = np.maximum(low, high - d)
            top, bottom = (positions - d).clip(low, stop), positions.clip(low, stop)
            first, top, bottom, last = (running.take(k, axis=2) for k in (low, top, bottom, stop))
            sums[:, :, 0] += (top - first) + (last - bottom)
            sums[:, :, 1] += bottom - top
        return Measured.of(*sums)


def by_step(band: Floats32, steps: Ints, usable: Bools) -> Floats:
    """Return the contacts between usable bins, for each step of distance and each bin."""
    contacts = np.zeros((len(steps) - 1, band.shape[1]))
    for row, (near, far) in zip(contacts, pairwise(steps), strict=True):
        for d in range(near, far):
            kept = band[d, :-d] * (usable[:-d] & usable[d:])
            row[:-d] += kept
            row[d:] += kept
    return contacts


def windows(positions: Ints, window: int, walls: Ints, slack: int = 0) -> tuple[Ints, Ints]:
    """Return the bins within `window` of each position, as far as the sorted `walls` around it.

    A wall within `slack` of a position is taken for that position. The first and last always hold.
    """
    before = walls[(walls.searchsorted(positions - slack) - 1).clip(min=0)]
    after = walls[walls.searchsorted(positions + slack, "right").clip(max=len(walls) - 1)]
    return np.maximum(positions - window, before), np.minimum(positions + window, after)


def clear_peaks(positions: Ints, strength: Floats, variance: Floats) -> Bools:
    """Return at which positions the strength has a peak that noise does not explain."""
    is_clear = (strength > MIN_STRENGTH) & (strength > MIN_Z * np.sqrt(variance))
    return is_clear & highest_nearby(positions, strength, SLACK)


def highest_nearby(positions: Ints, values: Floats, radius: int) -> Bools:
    """Return which positions have a positive value that no other within the radius exceeds."""
    along = np.zeros(positions.max() + 1)
    along[positions] = values
    return np.asarray((values > 0) & (values == maximum_filter1d(along, 2 * radius + 1)[positions]))
