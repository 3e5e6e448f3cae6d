"""Telling compartments from TADs and from arms, which a two-state chain would fit as gladly.

Compartments keep their contrast between distant bins, where TADs lose it. They also alternate
along the chromosome, which arms do not.
"""

from typing import NamedTuple

import numpy as np

from sc_topo.core.compartments.decay import fit_levels, lagged_products
from sc_topo.core.compartments.triangle import Triangle, signed_diagonals
from sc_topo.core.types import Floats

#: A pattern is confirmed if distant bins show this much more contrast than chance would give.
MARGIN_OVER_CHANCE = 0.04
#: Otherwise it is refuted if they keep less than this share of the near contrast, or than this.
KEPT_SHARE, MIN_CONTRAST = 0.7, 0.1
#: Arms make two stretches and an inversion four. A short stretch counts as a fraction.
MIN_STRETCHES = 4
#: Two even sides have a kurtosis of 1, and noise has 3. Above this, a few bins make the pattern.
MAX_KURTOSIS = 4.5


class Checkerboard(NamedTuple):
    """What distant bins say of a pattern."""

    far_contrast: float  # NaN if there is next to nothing to measure it on
    confirmed: bool  # they show it, beyond chance
    refuted: bool  # they should have shown it, and do not


def checkerboard(upper: Triangle, coverage: Floats, state: Floats, far: float) -> Checkerboard:
    """Compare the contrast of `state` at separations from `far` up with that at shorter ones."""
    # Regress the contacts on state[i] * state[j], with an intercept for each separation.
    observed, signed, squares = signed_diagonals(upper, state)
    pairs, signed_pairs = lagged_products(coverage), lagged_products(coverage * state)
    decay, mean = fit_levels(observed, pairs), fit_levels(signed_pairs, pairs)
    excess = signed - mean * observed
    information = decay * (lagged_products(coverage * state**2) - mean * signed_pairs)
    # The pixels of a deep map scatter more than Poisson counts do.
    scatter = squares - decay**2 * lagged_products((coverage * state) ** 2)

    is_far = np.arange(len(state)) >= far
    if (far_information := information[is_far].sum()) < 1:
        return Checkerboard(np.nan, confirmed=False, refuted=False)
    contrast = excess[is_far].sum() / far_information
    error = np.sqrt(max(scatter[is_far].sum(), far_information)) / far_information
    near = excess[~is_far].sum() / max(information[~is_far].sum(), 1)
    # The pattern was chosen on these contacts, and the best choice gets this much from noise.
    chance = 1.2 * error * np.sqrt(np.count_nonzero(np.diff(state > 0)))
    at_most = contrast + 2 * error
    confirmed = at_most >= MIN_CONTRAST and contrast - chance >= MARGIN_OVER_CHANCE
    refuted = not confirmed and at_most < max(KEPT_SHARE * near, MIN_CONTRAST)
    return Checkerboard(float(contrast), bool(confirmed), bool(refuted))


def is_local(score: Floats) -> bool:
    """Tell whether a few bins, such as those at a breakpoint, hold most of a centred `score`."""
    return bool(np.mean(score**4) > MAX_KURTOSIS * np.mean(score**2) ** 2)


def alternates(score: Floats) -> bool:
    """Tell whether the unmasked bins' `score` goes back and forth more often than arms would."""
    stretch = np.cumsum(np.diff(score > 0, prepend=score[0] > 0))
    weights = np.bincount(stretch, abs(score))
    sides = (side for side in (weights[::2], weights[1::2]) if side.any())
    stretches = sum(side.sum() ** 2 / np.sum(side**2) for side in sides)
    return bool(stretches > MIN_STRETCHES)
