"""Telling compartments from TADs, which a two-state chain would fit as gladly.

Compartments keep their contrast between distant bins. TADs lose it.
"""

from typing import NamedTuple

import numpy as np

from sc_topo.core.compartments.background import Background
from sc_topo.core.compartments.chain import CONTRAST_RANGE
from sc_topo.core.compartments.decay import band_pairs, fit_levels
from sc_topo.core.compartments.triangle import Triangle, signed_diagonals
from sc_topo.core.types import Floats

KEPT_SHARE = 0.7
MARGIN_OVER_CHANCE = 0.04
MIN_CONTRAST = CONTRAST_RANGE[0]  # balancing turns large TADs into a checkerboard fainter than this


class Checkerboard(NamedTuple):
    """What distant bins say of a pattern."""

    far_contrast: float  # NaN if there is next to nothing to measure it on
    confirmed: bool  # they show it, beyond chance
    refuted: bool  # they should have shown it, and do not


def checkerboard(
    upper: Triangle, background: Background, state: Floats, far: float
) -> Checkerboard:
    """Compare the contrast of `state` at separations from `far` up with that at shorter ones."""
    _, coverage, edges, decay, observed, pairs = background
    # Regress the contacts on state[i] * state[j], with an intercept for each band.
    signed_pairs = band_pairs(coverage * state, edges)
    mean = fit_levels(signed_pairs, pairs)
    excess = np.add.reduceat(signed_diagonals(upper, state), edges[:-1]) - mean * observed
    information = decay * (band_pairs(coverage * state**2, edges) - mean * signed_pairs)
    is_far = edges[:-1] >= far
    if information[is_far].sum() < 1:
        return Checkerboard(np.nan, confirmed=False, refuted=False)
    contrast = excess[is_far].sum() / information[is_far].sum()
    error = information[is_far].sum() ** -0.5
    near = excess[~is_far].sum() / max(information[~is_far].sum(), 1)
    # The domains' signs were chosen on these contacts; the best choice gets this much from noise.
    chance = error * np.sqrt(2 * np.log(2) * np.count_nonzero(np.diff(state > 0)))
    at_most = contrast + 2 * error
    confirmed = at_most >= MIN_CONTRAST and contrast - chance >= MARGIN_OVER_CHANCE
    refuted = not confirmed and at_most < max(KEPT_SHARE * near, MIN_CONTRAST)
    return Checkerboard(float(contrast), bool(confirmed), bool(refuted))
