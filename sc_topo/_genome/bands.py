"""The contacts near a bin table's diagonal, and the scale of the domains that they show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from sc_topo._genome.bins import Region, bin_size, block_of, contact_matrix, is_placed, max_distance
from sc_topo._genome.weights import Balance, region_weights
from sc_topo.core.tads.band import Band, band_of
from sc_topo.core.tads.scale import onset_of_structure
from sc_topo.core.types import Floats

#: The scale over the length at which a map's structure sets in.
SCALE_OVER_ONSET = 90
#: Faint edges need more bins between them to make a domain. So the scale is at least this many
#: bins over the structure's spread, which is 35 in a fly, but that floor never exceeds 130 bins.
FLOOR_BINS, MAX_FLOOR_BINS = 7, 130
#: The scale of mammalian TADs; larger structures are compartments. The gene-rich parts of a
#: mammal measure down to half of it and are given it too, so that all windows are called alike.
MAX_SCALE = 5_000_000
#: The longest blocks that are measured, in base pairs and, without coordinates, in bins.
LONGEST_BLOCK, LONGEST_UNPLACED_BLOCK = 400_000, 64
#: The scale is measured on the longest regions, until they hold this many bins.
SAMPLE_BINS = 10_000


def main_bin_size(bins: AnnData, regions: Sequence[Region]) -> int:
    """Return the typical width of the bins of the longest region."""
    return bin_size(bins, max(regions, key=lambda region: region.stop - region.first))


class Scale(NamedTuple):
    """The scale of a map's domains."""

    length: int  #: In base pairs, or in bins for a map without coordinates.
    finer_than_bins: bool = False  #: Whether the structure sets in below the size of a bin.


class Bands:
    """Gives the balanced contacts near the diagonal of any region, and balances each only once."""

    def __init__(self, bins: AnnData, balance: Balance) -> None:
        self.bins, self.balance, self.matrix = bins, balance, contact_matrix(bins)
        self._weights: dict[Region, Floats] = {}

    def of(self, region: Region, reach: int) -> Band:
        """Return a region's contacts that are 1 to `reach` bins apart."""
        block = block_of(self.matrix, region)
        if region not in self._weights:
            self._weights[region] = region_weights(self.bins, region, block, self.balance)
        return band_of(block, self._weights[region], min(reach, region.stop - region.first))

    def scale(self, regions: Sequence[Region]) -> Scale:
        """Measure one scale for all these regions."""
        longest = sorted(regions, key=lambda region: region.first - region.stop)
        total = np.cumsum([region.stop - region.first for region in longest])
        size, placed = main_bin_size(self.bins, regions), is_placed(self.bins)
        reach = 3 * (LONGEST_BLOCK // size if placed else LONGEST_UNPLACED_BLOCK)
        if (held := max_distance(self.bins)) is not None:
            reach = min(reach, held // size)
        sample = longest[: total.searchsorted(SAMPLE_BINS) + 1]
        onset = onset_of_structure([self.of(region, reach) for region in sample])
        if onset is None:
            return Scale(MAX_SCALE if placed else SCALE_OVER_ONSET * size)
        measured = SCALE_OVER_ONSET * onset.length
        least = min(FLOOR_BINS / onset.spread, MAX_FLOOR_BINS)
        length = 5 * round(max(measured, least) / 5) * size
        if placed and (measured * size >= MAX_SCALE / 2 or length > MAX_SCALE):
            length = MAX_SCALE
        return Scale(length, finer_than_bins=onset.length < 0.5)
