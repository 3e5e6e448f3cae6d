"""Averaging a track over the bins of a table."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo.core.types import Floats
from sc_topo.hic._assembly import check_assembly
from sc_topo.hic._bins import chromosomes, require_placed
from sc_topo.hic._fasta import gc_content, is_fasta
from sc_topo.hic._genome import listing, match_chroms
from sc_topo.hic._intervals import Intervals, overlaps
from sc_topo.hic._read_track import Track, load_track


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
