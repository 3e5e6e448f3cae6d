"""Reading a track, and averaging it over the bins of a table."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.assembly import check_assembly
from sc_topo._genome.bins import chromosomes, require_placed
from sc_topo._genome.fasta import gc_content, is_fasta
from sc_topo._io.bed import intervals_of, read_bed
from sc_topo._io.errors import naming
from sc_topo._io.text import layout_of
from sc_topo._logging import listing
from sc_topo.core.chroms import match_chroms, natural_order
from sc_topo.core.intervals import Intervals, overlaps
from sc_topo.core.types import Floats

Track: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def track_on_bins(bins: AnnData, track: Track) -> Floats:
    """Return one value per bin, NaN where the track has none.

    `track` is an `obs` column, a table, a bedGraph file, or a FASTA file for GC content.
    """
    if isinstance(track, str) and track in bins.obs:
        if not pd.api.types.is_numeric_dtype(bins.obs[track]):
            raise ValueError(f"A track holds numbers, but obs[{track!r}] does not.")
        values = bins.obs[track].to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    if isinstance(track, str) and not Path(track).suffix and not Path(track).expanduser().exists():
        raise KeyError(
            f"The track {track!r} is neither a file nor a column of obs ({listing(bins.obs)})."
        )
    require_placed(bins, "Matching a track to the bins")
    if isinstance(track, str | os.PathLike) and is_fasta(Path(track)):
        return gc_content(bins, Path(track).expanduser())
    return average_on_bins(bins, track_for(bins, track))


def track_for(bins: AnnData, source: Track) -> Intervals:
    """Read a track that is to be joined with these bins."""
    track = load_track(source)
    check_assembly(bins, track)
    return track


def average_on_bins(bins: AnnData, track: Intervals) -> Floats:
    """Match intervals to bins by their coordinates, and weigh each by its overlap."""
    if track.value is None:
        raise ValueError(
            "The track needs one column of values: a bedGraph's fourth, or one named 'value'."
        )
    known = np.isfinite(track.value) & (track.end > track.start)
    values, track = track.value[known], track[known]
    same = (np.diff(track.codes) == 0) & (np.diff(track.start) == 0) & (np.diff(track.end) == 0)
    for row in np.flatnonzero(same)[:1]:
        raise ValueError(f"The track has two values for {track.label(row)}. Keep one of them.")

    found, covered = chromosomes(bins), track.by_chrom()
    spelling = match_chroms((each.chrom for each in found), covered)
    start, end = bins.obs["start"].to_numpy(np.int64), bins.obs["end"].to_numpy(np.int64)
    result = np.full(bins.n_obs, np.nan)
    for each in (each for each in found if each.chrom in spelling):
        own, size = covered[spelling[each.chrom]], each.stop - each.first
        intervals, rows, shared = overlaps(
            track.start[own], track.end[own], start[each.rows], end[each.rows]
        )
        total = np.bincount(rows, shared, size)
        mean = np.bincount(rows, shared / total[rows] * values[own][intervals], size)
        result[each.rows] = np.where(total > 0, mean, np.nan)
    if np.isnan(result).all():
        raise ValueError(
            f"The track has no value for any bin. It covers {listing(covered) or 'nothing'}, and "
            f"the map {listing(each.chrom for each in found)}. Check the names and the assembly."
        )
    return result


def load_track(source: Track, value: str = "value") -> Intervals:
    """Return what `read_track` does, as arrays. A table's values may be named `value` instead."""
    if isinstance(source, pd.DataFrame):
        return _tidy(intervals_of(source, value))
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"A track is a file or a table; got {type(source).__name__}.")
    path = Path(source).expanduser()
    with naming(path):
        if path.suffix.lower() in (".bw", ".bigwig"):
            raise ValueError("bigWig is not read. Convert it with bigWigToBedGraph.")
        return _tidy(read_bed(layout_of(path)))


def _tidy(track: Intervals) -> Intervals:
    """Check the intervals, sort them, and drop the repeats."""
    for row in np.flatnonzero((track.start < 0) | (track.end < track.start))[:1]:
        raise ValueError(
            f"{track.label(row)} is not an interval. The columns must be chrom, start and end, "
            "with 0 <= start <= end."
        )
    track = track.numbered_as(natural_order(set(track.names)), track.names)
    codes, start = track.codes, track.start
    if ((codes[1:] > codes[:-1]) | (codes[1:] == codes[:-1]) & (start[1:] > start[:-1])).all():
        return track
    keys = [codes, start, track.end, *([] if track.value is None else [track.value])]
    order, repeated = np.lexsort(keys[::-1]), np.ones(len(track) - 1, bool)
    for key in keys:
        before, after = key[order[:-1]], key[order[1:]]
        repeated &= (before == after) | np.isnan(before) & np.isnan(after)
    return track[order[np.append(True, ~repeated)]]
