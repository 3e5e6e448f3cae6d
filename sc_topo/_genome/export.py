"""What the writers take from a bin table: intervals that end within their chromosomes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.bins import chromosomes, require_placed, stated_lengths
from sc_topo._logging import listing
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Ints


def chromosome_ends(bins: AnnData) -> dict[str, int]:
    """Return how far each chromosome is known to reach, which no export may pass.

    That is its stated length, else the last contact of read pairs, else the end of its last bin.
    """
    found, lengths = chromosomes(bins), stated_lengths(bins)
    start, end = bins.obs["start"].to_numpy(), bins.obs["end"].to_numpy()
    last = bins.uns.get("hic", {}).get("last_contacts")
    reached = {} if last is None else dict(zip(last["chrom"], last["length"], strict=True))
    ends = {}
    for each in found:
        low, high = int(start[each.stop - 1]), int(end[each.stop - 1])
        # What is stored outlives a change of coordinates, and then describes nothing.
        if lengths.get(each.chrom, 0) > low:
            high = int(lengths[each.chrom])
        elif low < reached.get(each.chrom, 0) < high:
            # A round end shows whoever reads the export that it is not the true length.
            high = max(low + 1, int(reached[each.chrom]) // 1000 * 1000)
        ends[each.chrom] = high
    return ends


def within_chromosomes(bins: AnnData, chrom: Any, end: Ints) -> Ints:
    """Return the ends of intervals, cut where their chromosomes may end."""
    codes, names = pd.factorize(chrom)
    ends = chromosome_ends(bins)
    return end.clip(max=np.array([ends[str(name)] for name in names], np.int64)[codes])


def scored_bins(bins: AnnData, key: str) -> Intervals:
    """Return the bins that have a finite value in `obs[key]`, for export as a track."""
    chromosomes(bins)
    require_placed(bins, "Writing a track")
    if key not in bins.obs:
        raise KeyError(f"There is no obs[{key!r}]. The columns are {listing(bins.obs)}.")
    column = bins.obs[key]
    if not pd.api.types.is_numeric_dtype(column):
        if f"{key}_score" not in bins.obs:
            raise ValueError(f"obs[{key!r}] holds labels, not numbers. Write it with write_bed.")
        column = bins.obs[f"{key}_score"]
    values = column.to_numpy(
        np.float32 if column.dtype == np.float32 else np.float64, na_value=np.nan
    )
    own = Intervals.of(bins.obs)
    end = within_chromosomes(bins, bins.obs["chrom"], own.end)
    return replace(own, end=end, value=values)[np.isfinite(values)]
