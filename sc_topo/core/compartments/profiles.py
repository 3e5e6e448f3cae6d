"""Contacts summed up by separation, and by the scores of their two bins."""

import numpy as np
from scipy.sparse import csr_matrix

from sc_topo.core.compartments.background import fit_background
from sc_topo.core.compartments.decay import (
    GAP_BINS,
    band_edges,
    band_pairs,
    band_product,
    by_separation,
    empty_runs,
)
from sc_topo.core.compartments.triangle import (
    Triangle,
    in_contacts,
    margins,
    upper_triangle,
)
from sc_topo.core.jit import kernel
from sc_topo.core.types import Bools, Floats, Ints

SADDLE_SEPARATION = 3


def decay_sums(matrix: csr_matrix, usable: Bools) -> tuple[Ints, Floats, Floats]:
    """Return the edges of the bands of separation, and the contacts and pairs of bins in each."""
    degree, diagonals = margins(upper_triangle(matrix, 1, usable))
    unmasked = usable & (empty_runs(degree) < GAP_BINS)
    edges = band_edges(1, len(usable))
    pairs = band_pairs(unmasked.astype(np.float64), edges)
    return edges, np.add.reduceat(diagonals, edges[:-1]), pairs


def saddle_sums(matrix: csr_matrix, groups: Ints, n_groups: int) -> tuple[Floats, Floats]:
    """Sum observed over expected contacts, and count the pairs of bins, between any two groups.

    Bins of group -1 are left out.
    """
    n, usable = len(groups), groups >= 0
    upper = upper_triangle(in_contacts(matrix)[0], SADDLE_SEPARATION, usable)
    if len(upper.values) == 0:
        return np.zeros((n_groups, n_groups)), np.zeros((n_groups, n_groups))
    edges = band_edges(SADDLE_SEPARATION, n)
    background = fit_background(*margins(upper), usable, edges)
    decay = by_separation(background.decay, edges)
    ratios = _ratio_sums(upper, background.coverage, decay, groups, n_groups)
    expects_some = (background.decay > 0).astype(np.float64)
    partners = (band_product(expects_some, edges, 1.0 * (groups == k)) for k in range(n_groups))
    pairs = np.array([np.bincount(groups[usable], each[usable], n_groups) for each in partners])
    return ratios + ratios.T, pairs.astype(np.float64)


@kernel
def _ratio_sums(
    upper: Triangle, coverage: Floats, decay: Floats, groups: Ints, n_groups: int
) -> Floats:
    sums = np.zeros((n_groups, n_groups))
    for i in range(len(groups)):
        for entry in range(upper.indptr[i], upper.indptr[i + 1]):
            j = upper.columns[entry]
            expected = coverage[i] * coverage[j] * decay[j - i]
            if expected > 0:
                sums[groups[i], groups[j]] += upper.values[entry] / expected
    return sums
