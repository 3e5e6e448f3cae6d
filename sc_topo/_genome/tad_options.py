"""The options of TEC-O, and what their defaults come to on a given map."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from anndata import AnnData

from sc_topo._genome.bands import Bands, main_bin_size
from sc_topo._genome.bins import Region, bin_size, is_placed, max_distance
from sc_topo._genome.regions import base_pairs
from sc_topo._logging import log
from sc_topo._slots import check_count
from sc_topo.core.objective import Objective
from sc_topo.core.tads.nesting import Settings
from sc_topo.core.tads.partition import check_table

MAX_LEVELS = 20
MIN_Z = 3.5
#: Larger bins cannot show TADs: even a mammal's would span fewer than three of them.
MAX_BIN_SIZE = 250_000
#: Where domains are asked of such bins all the same, the scale is this many bins.
COARSE_SCALE_BINS = 50
#: A matrix without coordinates of up to this many bins is its own scale, as in the paper.
SMALL_MATRIX = 300
#: The default longest domain, in base pairs and at least in bins.
MAX_SIZE, MAX_SIZE_BINS = 3_000_000, 30
#: No domain bridges a masked run of this share of the scale, or of 10 bins if that is longer.
LONG_GAP, LONG_GAP_BINS = 0.05, 10
#: A masked run of this many base pairs is a long gap in any map, if it is also three bins long.
ALWAYS_LONG_GAP = 250_000


@dataclass(frozen=True)
class TadOptions:
    """Checked options of `tec_o`."""

    levels: int
    n_domains: int | None
    max_domains: int | None
    scale: int | Literal["auto"] | None
    max_size: int | Literal["auto"] | None
    min_z: float | Literal["auto"] | None

    def __post_init__(self) -> None:
        check_count("levels", self.levels, 1, MAX_LEVELS)
        check_count("n_domains", self.n_domains, optional=True)
        check_count("max_domains", self.max_domains, optional=True)
        if self.n_domains is not None and self.max_domains is not None:
            raise ValueError("Give n_domains or max_domains, not both.")
        z: object = self.min_z
        if z not in ("auto", None) and not (isinstance(z, Real) and 0 <= float(z) < math.inf):
            raise ValueError(f"min_z must be 'auto', None or a number, at least 0; got {z!r}.")

    def resolve_scale(self, bands: Bands, regions: list[Region]) -> int | None:
        """Return the scale to use. `None` is the paper's: the length of each region."""
        size, placed = main_bin_size(bands.bins, regions), is_placed(bands.bins)
        if self.scale != "auto":
            return None if self.scale is None else base_pairs(self.scale, "scale", minimum=2 * size)
        if size > MAX_BIN_SIZE:
            return COARSE_SCALE_BINS * size
        if not placed and all(each.stop - each.first <= SMALL_MATRIX for each in regions):
            return None
        length, finer_than_bins = bands.scale(regions)
        log.info(f"The map's scale is {length:,} {'bp' if placed else 'bins'}.")
        if finer_than_bins and placed:
            log.warning(
                f"Bins of {size:,} bp are too coarse for this map's smallest domains, so the "
                "called ones may each join several. Finer bins would tell them apart."
            )
        return length

    def plan(
        self, bins: AnnData, region: Region, objective: Objective, scale: int | None
    ) -> tuple[Settings, int]:
        """Return the settings for one region, and how many of its diagonals to use."""
        size, length = bin_size(bins, region), region.stop - region.first
        if self.n_domains is not None and self.n_domains <= length:
            check_table(length, self.n_domains)
        count, longest = self.n_domains or self.max_domains, self._longest(bins, region, scale)
        gap = max(LONG_GAP * (scale or 0) / size, LONG_GAP_BINS)
        if scale is None and is_placed(bins):
            gap = math.inf
        settings = Settings(
            objective,
            self.levels,
            scale=None if scale is None else scale / size,
            max_size=longest,
            long_gap=math.ceil(min(gap, max(ALWAYS_LONG_GAP / size, 3))),
            min_z=self._thresholds(scale),
            n_domains=None if count is None else int(count),
            at_most=self.max_domains is not None,
        )
        return settings, length if longest is None else min(length, longest // size)

    def _longest(self, bins: AnnData, region: Region, scale: int | None) -> int | None:
        size, held = bin_size(bins, region), max_distance(bins)
        if self.max_size == "auto":
            longest = max(MAX_SIZE, MAX_SIZE_BINS * size) if is_placed(bins) else scale
            if longest is not None and (count := self.n_domains or self.max_domains):
                longest = max(longest, 3 * (region.stop - region.first) * size // count)
            return longest if held is None else min(longest or held, held)
        given = self.max_size
        longest = None if given is None else base_pairs(given, "max_size", minimum=2 * size)
        if held is not None and (longest is None or longest > held):
            raise ValueError(
                f"max_size={given} needs contacts that this table, read with "
                f"max_distance={held:,}, does not hold. Lower it, or read the map again."
            )
        return longest

    def _thresholds(self, scale: int | None) -> tuple[float | None, float | None]:
        """Return the z score that a boundary needs at the top level, and below it."""
        if self.min_z is not None and self.min_z != "auto":
            return float(self.min_z), float(self.min_z)
        if self.min_z is None or self.scale is None:
            return None, None
        return MIN_Z if scale is not None and self.n_domains is None else None, MIN_Z
