"""What a track such as GC content adds: the names A and B and, on a thin map, part of the score."""

import numpy as np
from scipy.special import stdtr

from sc_topo.core.compartments.decay import lagged_products
from sc_topo.core.compartments.lanczos import dot
from sc_topo.core.compartments.smooth import Residual, smooth
from sc_topo.core.types import Bools, Floats

TRACK_ROUNDS = 5
#: A track names the sides if its correlation with the score is this large, and this unlikely.
MIN_AGREEMENT, MAX_CHANCE = 0.2, 0.01
#: Trends over this share of the region are left out of that test: any two trends correlate.
TREND = 0.05
#: A track must lead this many shifted copies of itself by this many standard deviations.
SHIFTS, MIN_LEAD = 24, 4.0


def standardise(x: Floats, unmasked: Bools) -> Floats:
    """Scale to mean 0 and variance 1 over the unmasked bins; 0 where masked, NaN or constant."""
    known = unmasked & ~np.isnan(x)
    if not known.any():
        return np.zeros(len(x))
    mean = x[known].mean()
    centred = np.where(known, x - mean, 0.0)
    spread = np.sqrt(dot(centred, centred) / np.count_nonzero(unmasked))
    return centred / spread if spread > 1e-9 * abs(mean) else np.zeros(len(x))


def correlation(x: Floats, y: Floats, unmasked: Bools) -> float:
    """Return the correlation of two standardised vectors."""
    return float(dot(x, y) / np.count_nonzero(unmasked))


def agree(score: Floats, guide: Floats, unmasked: Bools) -> bool:
    """Tell whether a standardised score and track correlate beyond chance, in either direction."""
    x, y = _without_trend(score[unmasked]), _without_trend(guide[unmasked])
    agreement = correlation(score, guide, unmasked) * np.sign(dot(x, y))
    return bool(agreement >= MIN_AGREEMENT) and _chance(x, y) < MAX_CHANCE


def _without_trend(x: Floats) -> Floats:
    length = TREND * len(x)
    return x - smooth(x, length) / smooth(np.ones(len(x)), length)


def _chance(x: Floats, y: Floats) -> float:
    """Return the p-value of a correlation between two series whose neighbours are alike.

    Their likeness lowers the number of independent bins (Clifford et al. 1989).
    """
    own_x, own_y = lagged_products(x), lagged_products(y)
    norm = own_x[0] * own_y[0]
    freedom = max(len(x) / max(2 * dot(own_x, own_y) / norm - 1, 1) - 1, 1)
    explained = min(dot(x, y) ** 2 / norm, 1 - 1e-12)
    return float(2 * stdtr(freedom, -np.sqrt(freedom * explained / (1 - explained))))


def contacts_follow(guide: Floats, residual: Residual) -> bool:
    """Tell whether like values of a track meet more often than those of its shifted copies do."""
    unmasked = residual.background.unmasked
    values, shifted, fits = guide[unmasked], np.zeros(len(guide)), []
    for shift in np.linspace(0, len(values), SHIFTS + 1, endpoint=False):
        shifted[unmasked] = np.roll(values, round(shift))
        fits.append(dot(shifted, residual.times(shifted)))
    return bool(fits[0] > np.mean(fits[1:]) + MIN_LEAD * np.std(fits[1:]))


def guided(score: Floats, guide: Floats, residual: Residual, length: float) -> tuple[Floats, float]:
    """Mix in the pattern that a track leads to, as far as the map alone fails to find it.

    Also return the track's share of the mix.
    """
    unmasked, precision = residual.background.unmasked, residual.precision(length) ** 2
    led = guide
    for _ in range(TRACK_ROUNDS):
        response = standardise(precision * smooth(residual.times(led), length), unmasked)
        led = response + guide
    agreement = correlation(response, score, unmasked)
    trust = agreement**4
    mixed = np.sign(agreement) * trust * score + (1 - trust) * standardise(led, unmasked)
    return standardise(mixed, unmasked), 1 - trust
