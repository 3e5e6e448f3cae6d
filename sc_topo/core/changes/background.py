"""Putting samples on one background, so that depth, decay and coverage are not changes.

Without domains or compartments, a sample would have `coverage[i] * coverage[j] * decay[j - i]`
contacts between two bins. Each contact is weighted by the background that all samples share over
the sample's own. Every sample then expects the same map, and differs only in its noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sc_topo.core.compartments.background import fit_background
from sc_topo.core.compartments.caller import gaps
from sc_topo.core.compartments.decay import by_separation
from sc_topo.core.types import Bools, Floats, Ints

#: A bin is left out if one sample covers it less than this, beside its typical bin.
MIN_COVERAGE = 0.1
#: Decay is fitted in steps of distance that grow by this factor.
STEP = 1.15
ROUNDS = 3


class Expected(NamedTuple):
    """The contacts that each pair of bins in a region expects."""

    coverage: Floats  #: For each bin; 0 masks it.
    decay: Floats  #: For each distance in bins, from 0.

    def at(self, rows: slice) -> "Expected":
        """Return one region, if the arrays hold several."""
        return Expected(self.coverage[rows], self.decay[rows])


class Measured(NamedTuple):
    """The contacts in two sets of pixels, for each place. Both arrays end in (2, places).

    The counts are effective ones: they have the Poisson noise of the weighted sums.
    """

    observed: Floats
    expected: Floats

    @classmethod
    def of(cls, weighted: Floats, mean: Floats, variance: Floats) -> "Measured":
        """Convert weighted sums, given their mean and variance under the background."""
        scale = ratio(mean, variance)
        return cls(weighted * scale, mean * scale)


def ratio(above: Floats, below: Floats) -> Floats:
    """Divide, with 0 where there is nothing to divide by."""
    result = np.zeros(np.broadcast_shapes(above.shape, below.shape))
    np.divide(above, below, out=result, where=below > 0)
    return result


def distance_steps(first: int, stop: int) -> Ints:
    """Return the edges of the steps in which decay is fitted, over the distances `first:stop`."""
    count = 2 + int(np.log(stop / first) / np.log(STEP))
    return np.unique(np.geomspace(first, stop, count).round().astype(np.int64))


def fit_sample(contacts: Floats, steps: Ints) -> Expected:
    """Fit one map's background, given its `contacts` for each step of distance and each bin."""
    degree, diagonals = contacts.sum(axis=0), np.zeros(steps[-1])
    if not degree.any():
        return Expected(degree, diagonals)
    diagonals[steps[:-1]] = contacts.sum(axis=1) / 2
    fitted = fit_background(degree, diagonals, ~gaps(degree), steps)
    typical = np.median(fitted.coverage[degree > 0])
    coverage = np.where(fitted.coverage > MIN_COVERAGE * typical, fitted.coverage / typical, 0)
    return Expected(coverage, by_separation(fitted.decay, steps) * typical**2)


def common_background(
    contacts: Sequence[Floats], steps: Ints, usable: Bools
) -> tuple[Expected, list[Expected]]:
    """Return a region's shared background, and the weights that move each sample onto it.

    A bin's fitted coverage takes up some of the structure around it, and how much depends on the
    decay. So the samples are fitted again once their decays agree, and all take up the same.
    """
    factors = np.ones((len(contacts), steps[-1]))
    for _ in range(ROUNDS):
        scaled = (own * by[steps[:-1], None] for own, by in zip(contacts, factors, strict=True))
        coverage, decay = map(np.array, zip(*(fit_sample(x, steps) for x in scaled), strict=True))
        present = decay.any(axis=1) | ~decay.any()  # a sample without contacts here has no say
        shared = Expected(
            _harmonic_mean(coverage[present]) * usable, _harmonic_mean(decay[present])
        )
        factors *= ratio(shared.decay, decay)
    return shared, list(map(Expected, ratio(shared.coverage, coverage), factors))


def _harmonic_mean(rows: Floats) -> Floats:
    """Return a mean that gives little weight to what any one sample covers poorly."""
    with np.errstate(divide="ignore"):
        return np.asarray(1 / np.mean(1 / rows, axis=0))
