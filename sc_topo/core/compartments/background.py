"""The map that a region would have without compartments: coverage times coverage times decay."""

from typing import NamedTuple

import numpy as np

from sc_topo.core.compartments.decay import band_pairs, band_product, by_separation, fit_levels
from sc_topo.core.compartments.triangle import Triangle, cap, margins
from sc_topo.core.types import Bools, Floats, Ints

PSEUDOCOUNT = 2.0  # keeps the coverage of a thin map near 1
BALANCING_ROUNDS = 10
CAP_OVER_EXPECTED = 2.0


class Background(NamedTuple):
    """Bins `i` and `j` expect `coverage[i] * coverage[j] * decay[band of |i - j|]` contacts."""

    unmasked: Bools
    coverage: Floats
    edges: Ints
    decay: Floats
    observed: Floats  # contacts in each band
    pairs: Floats  # products of coverage in each band


def fit_background(degree: Floats, diagonals: Floats, unmasked: Bools, edges: Ints) -> Background:
    """Fit coverage and decay to the contacts of each bin and of each separation."""
    observed = np.add.reduceat(diagonals, edges[:-1])
    coverage = unmasked.astype(np.float64)
    decay = fit_levels(observed, band_pairs(coverage, edges))
    for _ in range(BALANCING_ROUNDS):
        expected = band_product(decay, edges, coverage)
        coverage = np.sqrt(coverage * (degree + PSEUDOCOUNT) / (expected + PSEUDOCOUNT))
    pairs = band_pairs(coverage, edges)
    return Background(unmasked, coverage, edges, fit_levels(observed, pairs), observed, pairs)


def cap_and_refit(upper: Triangle, background: Background) -> Background:
    """Cap outlying counts in place, which binarises one cell but keeps a deep map's contrast."""
    ceiling = CAP_OVER_EXPECTED * by_separation(background.decay, background.edges)
    cap(upper, background.coverage, ceiling)
    return fit_background(*margins(upper), background.unmasked, background.edges)
