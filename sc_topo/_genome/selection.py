"""From the bins that a file stores to those that were asked for: coarser, fewer, or a band."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from sc_topo._genome.regions import View, as_view, rows_of_regions
from sc_topo._io.stored import DIVISIVE, StoredMap, choose_resolution
from sc_topo._logging import listing, log
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Floats, Ints


class Selection(NamedTuple):
    """The bins to return, and how the stored ones map onto them."""

    bins: Intervals
    size: int | None
    view: pd.DataFrame | None  #: The regions, unless the chromosomes say the same.
    target: Ints  #: The row of each stored bin, or -1.
    reach: Ints  #: The column at which each row stops.

    def stored_runs(self) -> list[tuple[int, int]]:
        """Return the runs of stored bins that are wanted."""
        edges = np.flatnonzero(np.diff(self.target >= 0, prepend=False, append=False)).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def stored_reach(self) -> Ints:
        """Return the stored column at which each stored row stops, 0 if it is not wanted."""
        kept = np.flatnonzero(self.target >= 0)
        reach = np.zeros(len(self.target), np.int64)
        rows = self.target[kept]
        reach[kept] = kept[rows.searchsorted(self.reach)[rows] - 1] + 1
        return reach


def select_bins(
    stored: StoredMap, resolution: int | None, regions: View | None, max_distance: int | None
) -> Selection:
    """Coarsen the stored bins, keep those in `regions`, and limit each row to the band."""
    bins, size, view = stored.bins, stored.size, None
    target = np.arange(len(bins))
    if resolution not in (None, size):
        if size is None or resolution is None:
            raise ValueError("The bins vary in size and cannot be merged. Leave resolution out.")
        choose_resolution([size], resolution)
        (bins, target), size = _coarsen(bins, resolution), resolution
    if regions is not None:
        bins, view, row_of = _restrict(bins, regions)
        target = row_of[target]

    codes, start = bins.codes, bins.start
    reach = bins.first_rows()[1:][codes]
    if max_distance is not None:
        if size is not None and max_distance < size:
            raise ValueError(
                f"max_distance={max_distance} is less than one bin of {size}. Give base pairs."
            )
        span = int(start.max()) + 1
        along = codes * span + start
        reach = np.minimum(reach, along.searchsorted(along + max_distance, "right"))
    return Selection(bins, size, view, target, reach)


def _coarsen(bins: Intervals, size: int) -> tuple[Intervals, Ints]:
    opens = np.append(True, (np.diff(bins.codes) != 0) | (np.diff(bins.start // size) != 0))
    return replace(bins[opens], end=bins.end[np.append(opens[1:], True)]), opens.cumsum() - 1


def _restrict(bins: Intervals, regions: View) -> tuple[Intervals, pd.DataFrame | None, Ints]:
    rows, start, end = bins.by_chrom(), bins.start, bins.end
    view = as_view(regions, list(rows))
    if view.empty:
        raise ValueError("regions is empty. Leave it out to read every chromosome.")
    for region in view.itertuples():
        low, high = start[rows[region.chrom]][0], end[rows[region.chrom]][-1]
        if region.start >= high or region.end <= low:
            raise ValueError(
                f"{region.name} is outside the map, which has {region.chrom}:{low}-{high}."
            )
    wanted = np.zeros(len(bins), bool)
    for *_, first, stop in rows_of_regions(view, rows, start, end):
        wanted[first:stop] = True
    kept = bins[wanted]
    kept = kept.numbered_as(list(kept.by_chrom()), kept.names)
    named = isinstance(regions, pd.DataFrame) and "name" in regions
    needed = named or view["chrom"].duplicated().any()
    return kept, view if needed else None, np.where(wanted, wanted.cumsum() - 1, -1)


def select_weights(stored: StoredMap, selection: Selection, name: str | None) -> Floats | None:
    """Return the stored weights of the selected bins, if there are any to use.

    With "auto", each chromosome takes the first kind that it has: Juicer's KR often fails on some.
    """
    if name not in (None, "auto", *stored.weights):
        found = listing(stored.weights) or "none"
        raise ValueError(f"There are no weights named {name!r}. The file has {found}.")
    kinds = ("weight", "ICE", *DIVISIVE) if name == "auto" else (name,)
    available = [kind for kind in kinds if kind is not None and kind in stored.weights]
    if available and selection.size != stored.size:
        if name != "auto":
            raise ValueError(f"The {name} weights are for bins of {stored.size}, not merged ones.")
        log.info("The stored weights do not apply to merged bins, and are left out.")
        return None
    codes = selection.bins.codes
    weights, missing = np.full(len(codes), np.nan), np.ones(len(codes), bool)
    for kind in available:
        values = stored.weights[kind]()[selection.target >= 0]
        usable = missing & np.isfinite(values) & (values > 0)
        weights[usable] = values[usable]
        missing &= np.bincount(codes, usable)[codes] == 0
        if not missing.any():
            break
    # A named kind or a cooler's own column masks on purpose; a Juicer vector of NaN has failed.
    deliberate = bool(available) and available[0] in ("weight", name)
    return weights if deliberate or not missing.all() else None
