"""Testing, place by place, whether two groups of samples differ beyond their overall strength.

The spread between replicates is moderated as in limma (Smyth 2004).
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from sc_topo.core.changes.background import Measured, ratio
from sc_topo.core.types import Bools, Floats, Ints

#: A sample has no value at a place where it expects fewer contacts in either set of pixels.
MIN_EXPECTED = 2.0
#: A trend over fewer places than this would follow the changes themselves.
MIN_PLACES = 10
#: When structure strengthens everywhere, places scatter around that change by this share of it.
SCATTER = 0.25
#: Coverage is taken out to about this share, which limits what the deepest maps can show.
FIT_ERROR = 0.01
_BISQUARE, _MAD, _ROUNDS = 4.685, 0.6745, 10


class Values(NamedTuple):
    """A value for each sample (a row) and place. It is 0 where its weight is 0."""

    value: Floats
    weight: Floats  #: The inverse of the variance that counting gives.

    def at(self, places: Bools | Ints | slice) -> "Values":
        """Return some of the places."""
        return Values(self.value[:, places], self.weight[:, places])

    def in_both(self, is_second: Bools) -> Bools:
        """Return which places have a value in both groups."""
        return np.asarray(self.weight[is_second].any(axis=0) & self.weight[~is_second].any(axis=0))

    def by_group(self, is_second: Bools) -> tuple[Floats, Floats]:
        """Return each group's weighted mean and its variance, NaN where it has no value."""
        member = np.array([~is_second, is_second], dtype=float)
        total = member @ self.weight
        variance = 1 / np.where(total > 0, total, np.nan)
        return member @ (self.weight * self.value) * variance, variance


class Noise(NamedTuple):
    """How the samples differ everywhere."""

    strength: Floats  #: Each sample's slope against the mean of all.
    offset: Floats  #: For each sample and place, what it adds throughout that place's region.
    scale: Floats  #: For each place, its variance over that of counting. NaN if it is unknown.
    freedom: Floats  #: The degrees of freedom of that.
    spread: float  #: The mean square of the places' values.
    scatter: float = SCATTER

    def at(self, places: Ints) -> "Noise":
        """Return the noise at some of the places."""
        return self._replace(
            offset=self.offset[:, places], scale=self.scale[places], freedom=self.freedom[places]
        )


def log_ratios(measured: Measured) -> Values:
    """Return the log of observed over expected in the first set of pixels, less the second's."""
    observed, expected = measured
    logs = np.log((observed + 0.5) / np.maximum(expected, MIN_EXPECTED))
    # The variance of a log count is best matched halfway between the count and its fitted mean.
    fitted = expected * ratio(observed.sum(axis=0), expected.sum(axis=0))
    variance = (1 / np.sqrt((fitted + 0.5) * (observed + 0.5))).sum(axis=1)
    known = (expected >= MIN_EXPECTED).all(axis=1)
    return Values((logs[:, 0] - logs[:, 1]) * known, known / variance)


def fit_noise(values: Values, region: Ints, is_second: Bools, *, is_counted: bool) -> Noise:
    """Fit each sample's strength, its offset in each `region`, and the spread that is left.

    Counts are never taken to vary less than counting makes them. Other values have no known noise.
    """
    value, weight = values
    mean = ratio((weight * value).sum(axis=0), weight.sum(axis=0))
    lines = [_line(mean, *each, region) for each in zip(value, weight, strict=True)]
    strength, offset = map(np.array, zip(*lines, strict=True))
    residual, spread = value - offset - np.outer(strength, mean), float(np.mean(mean**2))
    centres, variances = Values(residual, weight).by_group(is_second)
    squares = (weight * (residual - centres[is_second.astype(int)]) ** 2).sum(axis=0)
    freedom = np.count_nonzero(weight, axis=0) - 2.0
    replicated = (freedom > 0) & (squares > 0)
    if replicated.sum() < MIN_PLACES:
        scale = np.full(len(mean), 1 if is_counted else np.nan)
        noise = Noise(strength, offset, scale, np.full(len(mean), np.inf), spread)
        return noise._replace(scatter=_fit_scatter(values, is_second, noise))

    squares, freedom = np.where(replicated, squares, 0), np.where(replicated, freedom, 0)
    prior, prior_freedom = _prior(squares, freedom, np.log(variances.sum(axis=0)))
    freedom += prior_freedom
    scale = np.maximum((prior_freedom * prior + squares) / freedom, is_counted)
    return Noise(strength, offset, scale, freedom, spread)


def _fit_scatter(values: Values, is_second: Bools, noise: Noise) -> float:
    """Widen the scatter, at most to the overall change itself, until the median place is usual.

    Without replicates, nothing else shows how much of it is particular to two libraries.
    """
    change, variance, trend = _contrast(values, is_second, noise)
    usual = special.ndtri(0.75) ** 2
    shares = np.linspace(SCATTER, 1, 16)
    fitting = (s for s in shares if np.median(change**2 / (variance + s**2 * trend)) <= usual)
    return float(next(fitting, 1))


def local_change(values: Values, is_second: Bools, noise: Noise) -> tuple[Floats, Floats]:
    """Return the second group less the first, beyond what their strengths explain, and its p."""
    change, variance, trend = _contrast(values, is_second, noise)
    error = np.sqrt(variance + noise.scatter**2 * trend)
    return change, 2 * special.stdtr(noise.freedom, -np.abs(change) / error)


def _contrast(values: Values, is_second: Bools, noise: Noise) -> tuple[Floats, Floats, Floats]:
    """Return each local change, its variance, and the square of the overall change around it."""
    value, weight = values.value - noise.offset, values.weight
    _, variances = values.by_group(is_second)
    signed = weight * np.where(is_second[:, None], variances[1], -variances[0])
    share, stronger = ratio(weight, weight.sum(axis=0)), noise.strength @ signed
    # The mean that the strengths multiply is made of the same samples, and has their noise.
    contrast = signed - stronger * share
    change, mean = (contrast * value).sum(axis=0), (share * value).sum(axis=0)
    variance = noise.scale * ratio(contrast**2, weight).sum(axis=0) + FIT_ERROR**2
    return change, variance, stronger**2 * (mean**2 + noise.spread)


def adjusted(pvals: Floats) -> Floats:
    """Return Benjamini and Hochberg's adjustment. Unlike scipy's, it takes weighted p values."""
    order, result = np.argsort(pvals), np.empty(len(pvals))
    scaled = pvals[order] * len(pvals) / np.arange(1, len(pvals) + 1)
    result[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return result


def _line(x: Floats, y: Floats, weight: Floats, region: Ints) -> tuple[float, Floats]:
    """Fit `y = slope * x + offset[region]`; return the slope, and the offset at each place.

    Tukey's bisquare leaves out the places that changed.
    """
    slope, offset, trust = 1.0, np.zeros(len(x)), weight
    for _ in range(_ROUNDS if np.count_nonzero(weight) >= MIN_PLACES else 0):
        total = np.bincount(region, trust)
        x_mean, y_mean = (ratio(np.bincount(region, trust * v), total)[region] for v in (x, y))
        centred = trust * (x - x_mean)
        slope = float(centred @ y) / max(float(centred @ x), 1e-300)
        offset = y_mean - slope * x_mean
        errors = np.abs(y - slope * x - offset) * np.sqrt(weight)
        limit = _BISQUARE * np.median(errors[weight > 0]) / _MAD + 1e-300
        trust = weight * (1 - (np.minimum(errors, limit) / limit) ** 2) ** 2
    return slope, offset


def _prior(squares: Floats, freedom: Floats, level: Floats) -> tuple[Floats, float]:
    """Return the variance to expect at each place, and how many degrees of freedom that is worth.

    It follows the `level` of counting noise: where that is low, biology weighs more.
    """
    known = freedom > 0
    half = freedom[known] / 2
    logs = np.log(squares[known] / 2) - special.digamma(half)
    level = level.clip(*np.quantile(level[known], [0.01, 0.99]))
    design = np.vander(level - level[known].mean(), 3)
    trend = design @ np.linalg.lstsq(design[known], logs)[0]
    excess = np.var(logs - trend[known]) - special.polygamma(1, half).mean()
    # The prior cannot be worth more than all the replicates that it was fitted to.
    low, high = 0.1, half.sum()
    excess = np.clip(excess, *special.polygamma(1, [high, low]) * [1.001, 0.999])
    worth = optimize.brentq(lambda x: special.polygamma(1, x) - excess, low, high)
    return np.exp(trend + special.digamma(worth) - np.log(worth)), 2 * worth
