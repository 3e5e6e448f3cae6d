"""Sums over a square that slides along the diagonal, and the insulation score that they give."""

import numpy as np

from sc_topo.core.jit import kernel
from sc_topo.core.tads.band import Band
from sc_topo.core.types import Floats

#: Contacts on the first two diagonals are mostly artefacts of ligation. cooltools skips them too.
IGNORE_DIAGS = 2


def square_sums(band: Band, gains: Floats, side: int, shift: int) -> tuple[Floats, Floats]:
    """Return the balanced contacts in a square at each bin, and their Poisson variance.

    The square of bin `i` has the `side` rows that end at `i`, and the `side` columns that end at
    `i + shift`. A contact over `d` bins counts `gains[d]` times.
    """
    steps = np.zeros((2, len(band.weights) + side))
    _add_steps(band, gains, side, shift, steps)
    sums = steps.cumsum(axis=1)[:, :-side]
    # Rounding leaves a trace in a square that holds no contact.
    sums[sums < 1e-11 * sums.max(axis=1, keepdims=True)] = 0
    return sums[0], sums[1]


def unmasked_runs(band: Band, side: int) -> Floats:
    """Count the unmasked bins among the `side` bins that end at each bin, and past the last."""
    total = np.cumsum(np.pad(band.weights > 0, (side, side - 1)), dtype=np.float64)
    return total[side:] - total[:-side]


def insulation_score(band: Band, window: int) -> Floats:
    """Return log2 of the mean contact across each bin, over the median of that (Crane et al. 2015).

    The score is NaN where the window holds no contact between unmasked bins.
    """
    gains = (np.arange(band.reach + 1) >= IGNORE_DIAGS).astype(np.float64)
    contacts, _ = square_sums(band, gains, window, window - 1)
    unmasked, runs = band.weights > 0, unmasked_runs(band, window)
    skipped = unmasked * np.convolve(unmasked, np.ones(3))[1:-1]
    pixels = runs[: len(unmasked)] * runs[window - 1 :] - skipped
    score, known = np.full(len(pixels), np.nan), contacts > 0
    if known.any():
        mean = contacts[known] / pixels[known]
        score[known] = np.log2(mean / np.median(mean))
    return score


@kernel
def _add_steps(band: Band, gains: Floats, side: int, shift: int, steps: Floats) -> None:
    """Add each contact at the first square that holds it, and take it off after the last."""
    for row, weight in enumerate(band.weights):
        for entry in range(band.begin[row], band.end[row]):
            column = band.indices[entry]
            if column - row >= shift + side:
                break
            first, stop = max(row, column - shift), min(row, column - shift) + side
            if first < stop:
                gain = weight * band.weights[column] * gains[column - row]
                value = band.data[entry] * gain
                steps[0, first] += value
                steps[0, stop] -= value
                steps[1, first] += value * gain
                steps[1, stop] -= value * gain
