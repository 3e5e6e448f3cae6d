"""Which side each bin is on: its distant contacts with A bins against those with B bins.

Pixels stream past, so that no sample is ever held. Arrays span the whole genome, and the value for
distance `d` in a region is stored at the region's first row plus `d`.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sc_topo.core.changes.background import Expected, Measured, common_background, distance_steps
from sc_topo.core.compartments.decay import band_product
from sc_topo.core.jit import kernel
from sc_topo.core.pixels import block_diagonal
from sc_topo.core.types import Bools, Floats, Floats32, Ints

#: Contacts are distant beyond this share of their region's length, and so outside most domains,
DISTANT_SHARE = 0.01
#: and beyond this many bins.
DISTANT_BINS = 3
#: The pooled map is dense. Its bins are merged into loci until the longest region has at most this
#: many, and all regions together at most this many pixels.
MAX_LOCI, MAX_PIXELS = 2500, 60_000_000


class Layout(NamedTuple):
    """Where each bin lies. All values are 0 for a bin outside the regions."""

    first: Ints  #: The first row of its region,
    stop: Ints  #: and the row after the last.
    step: Ints  #: By distance: its step of decay, or -1 if it is not distant.
    locus: Ints  #: Its column in the region's square of the pooled map.
    row_start: Ints  #: Where its row of that square starts. The squares are flat, in one array.
    pooled_size: int

    @classmethod
    def of(cls, regions: Sequence[slice], n_bins: int) -> "Layout":
        """Lay out the regions, which are rows among `n_bins`."""
        sizes = np.array([rows.stop - rows.start for rows in regions])
        merged = ceil(max(sizes.max(initial=1) / MAX_LOCI, np.sqrt(sizes @ sizes / MAX_PIXELS)))
        first, stop, step, locus, row_start = np.zeros((5, n_bins), np.int64)
        filled = 0
        for rows, size in zip(regions, sizes.tolist(), strict=True):
            first[rows], stop[rows] = rows.start, rows.stop
            step[rows] = _steps(size).searchsorted(np.arange(size), "right") - 1
            locus[rows], side = np.arange(size) // merged, ceil(size / merged)
            row_start[rows] = filled + side * locus[rows]
            filled += side**2
        return cls(first, stop, step, locus, row_start, filled)

    def matrix(self, pooled: Floats32, regions: Sequence[slice]) -> sparse.csr_matrix:
        """Return the pooled map as one symmetric matrix over the loci of all regions."""
        blocks = []
        for rows in regions:
            start, side = self.row_start[rows.start], self.locus[rows.stop - 1] + 1
            upper = pooled[start : start + side**2].reshape(side, side)
            blocks.append(sparse.csr_matrix(upper + np.triu(upper, 1).T))
        return block_diagonal(blocks)


def _steps(size: int) -> Ints:
    return distance_steps(max(DISTANT_BINS, round(DISTANT_SHARE * size)), size)


@kernel
def add_margins(
    rows: Ints,
    columns: Ints,
    values: Floats,
    layout: Layout,
    contacts: Floats,
    pooled: Floats32,
) -> None:
    """Add contacts to the pooled map, and the distant ones to `contacts`, by step and bin."""
    for k in range(len(rows)):
        i, j = rows[k], columns[k]
        if j < layout.stop[i]:
            pooled[layout.row_start[i] + layout.locus[j]] += values[k]
            step = layout.step[layout.first[i] + j - i]
            if step >= 0:
                contacts[step, i] += values[k]
                contacts[step, j] += values[k]


def fit_regions(
    contacts: Floats, regions: Sequence[slice], usable: Bools
) -> tuple[Expected, list[Expected]]:
    """Return `common_background` for all regions, given each sample's sums from `add_margins`."""
    fitted = np.zeros((1 + len(contacts), 2, len(usable)))
    for rows in regions:
        steps = _steps(rows.stop - rows.start)
        own = [each[: len(steps) - 1, rows] for each in contacts]
        shared, weights = common_background(own, steps, usable[rows])
        fitted[..., rows] = [shared, *weights]
    return Expected(*fitted[0]), [Expected(*each) for each in fitted[1:]]


@kernel
def add_sides(
    rows: Ints,
    columns: Ints,
    values: Floats,
    layout: Layout,
    weights: Expected,
    lean: Floats,
    sums: Floats,
) -> None:
    """Add each weighted contact to both of its bins, in the row of the other bin's side.

    `lean` runs from -1 in B to 1 in A. A partner counts as far as its side is clear.
    """
    for k in range(len(rows)):
        i, j = rows[k], columns[k]
        if j < layout.stop[i]:
            decay = weights.decay[layout.first[i] + j - i]
            value = values[k] * weights.coverage[i] * weights.coverage[j] * decay
            sums[int(lean[j] < 0), i] += value * abs(lean[j])
            sums[int(lean[i] < 0), j] += value * abs(lean[i])


def measure_sides(
    sums: Floats, weights: Sequence[Expected], shared: Expected, lean: Floats, rows: slice
) -> Measured:
    """Set each sample's sums from `add_sides` against the background, in one region."""
    shared, steps = shared.at(rows), _steps(rows.stop - rows.start)
    partners = np.maximum([lean[rows], -lean[rows]], 0)

    def by_side(coverage: Floats, decay: Floats, sides: Floats) -> Floats:
        products = [band_product(decay[steps[:-1]], steps, coverage * side) for side in sides]
        return coverage * np.array(products)

    squared = (np.multiply(shared, each.at(rows)) for each in weights)
    variances = [by_side(coverage, decay, partners**2) for coverage, decay in squared]
    return Measured.of(sums[..., rows], by_side(*shared, partners), np.array(variances))
