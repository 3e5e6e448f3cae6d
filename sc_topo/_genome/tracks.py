"""Reading a track, and averaging it over the bins of a table."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.assembly import check_assembly, check_lengths
from sc_topo._genome.bins import chromosomes, require_placed
from sc_topo._genome.fasta import gc_content, is_fasta
from sc_topo._io.bed import intervals_of, read_bed
from sc_topo._io.errors import naming
from sc_topo._io.names import BIGWIG, file_of
from sc_topo._logging import listing
from sc_topo.core.chroms import match_chroms, natural_order
from sc_topo.core.intervals import Intervals, overlaps
from sc_topo.core.types import Floats

Track: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_GOOD_TRACKS = "GC content, genes and peaks make good tracks."


def track_on_bins(bins: AnnData, track: Track) -> Floats:
    """Return one value per bin, NaN where the track has none.

    `track` is an `obs` column, a table, a bedGraph or bigWig file, or a FASTA file for GC content.
    Intervals without values, such as genes or peaks, give the share of each bin that they cover.
    """
    if isinstance(track, str) and track in bins.obs:
        if track == "weight":
            raise ValueError(f"Balancing weights are no track. {_GOOD_TRACKS}")
        if not pd.api.types.is_numeric_dtype(bins.obs[track]):
            raise ValueError(f"A track holds numbers, but obs[{track!r}] does not.")
        values = bins.obs[track].to_numpy(np.float64, na_value=np.nan)
        return np.where(np.isfinite(values), values, np.nan)
    if isinstance(track, str) and not file_of(track).suffix and not file_of(track).exists():
        raise KeyError(
            f"The track {track!r} is neither a file nor a column of obs ({listing(bins.obs)})."
        )
    require_placed(bins, "Matching a track to the bins")
    if isinstance(track, str | os.PathLike) and is_fasta(Path(track)):
        return gc_content(bins, Path(track).expanduser())
    if _is_bigwig(track):
        return _bigwig_on_bins(bins, file_of(track))
    found = track_for(bins, track)
    return _covered_share(bins, found) if found.value is None else average_on_bins(bins, found)


def track_for(bins: AnnData, source: Track) -> Intervals:
    """Read a track that is to be joined with these bins."""
    if _is_bigwig(source):
        from sc_topo._io.bigwig import read_bigwig

        with naming(path := file_of(source)):
            return _tidy(read_bigwig(path, list(_bigwig_chroms(bins, path).values())))
    track = load_track(source)
    check_assembly(bins, track)
    return track


def load_track(source: Track, value: str = "value") -> Intervals:
    """Return what `read_track` does, as arrays. A table's values may be named `value` instead."""
    if isinstance(source, pd.DataFrame):
        return _tidy(intervals_of(source, value))
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"A track is a file or a table; got {type(source).__name__}.")
    with naming(path := file_of(source)):
        if not _is_bigwig(source):
            return _tidy(read_bed(path, os.fspath(source).partition("::")[2]))
        from sc_topo._io.bigwig import bigwig_lengths, read_bigwig

        return _tidy(read_bigwig(path, list(bigwig_lengths(path))))


def _is_bigwig(source: Track) -> bool:
    return isinstance(source, str | os.PathLike) and file_of(source).suffix.lower() in BIGWIG


def _bigwig_chroms(bins: AnnData, path: Path) -> dict[str, str]:
    """Return the file's name for each of the map's chromosomes that it has."""
    from sc_topo._io.bigwig import bigwig_lengths

    lengths, own = bigwig_lengths(path), [each.chrom for each in chromosomes(bins)]
    check_lengths(bins, lengths)
    if not (spelling := match_chroms(own, lengths)):
        raise _no_value(lengths, own)
    return spelling


def _bigwig_on_bins(bins: AnnData, path: Path) -> Floats:
    from sc_topo._io.bigwig import bigwig_means

    with naming(path):
        spelling, own = _bigwig_chroms(bins, path), Intervals.of(bins.obs)
        own = own.numbered_as(list(spelling.values()), map(spelling.get, own.names))
        result = np.full(bins.n_obs, np.nan)
        result[own.codes >= 0] = bigwig_means(path, own[own.codes >= 0])
    return np.where(np.isfinite(result), result, np.nan)


def _covered_share(bins: AnnData, track: Intervals) -> Floats:
    """Return how much of each bin the intervals cover; NaN on the chromosomes that they lack."""
    if 10 * (track.start[1:] == track.end[:-1]).sum() > 9 * max(len(track) - len(track.names), 1):
        raise ValueError(
            "The track has windows, but not just one column of values besides any balancing "
            f"weights. Name the column, as in track.tsv::GC, or call it 'value'. {_GOOD_TRACKS}"
        )
    covered, found = track.by_chrom(), chromosomes(bins)
    if not (spelling := match_chroms((each.chrom for each in found), covered)):
        raise _no_value(covered, (each.chrom for each in found))
    sides, result = bins.obs[["start", "end"]].to_numpy(), np.full(bins.n_obs, np.nan)
    for each in (each for each in found if each.chrom in spelling):
        own = track[covered[spelling[each.chrom]]]
        # Each interval adds what lies past those before it.
        end = np.maximum.accumulate(own.end)
        start = np.maximum(own.start, np.append(0, end[:-1]))
        total = (end - start).cumsum()
        steps = np.column_stack([start, end]), np.column_stack([total - (end - start), total])
        before = np.interp(sides[each.rows], steps[0].ravel(), steps[1].ravel())
        result[each.rows] = np.ravel(np.diff(before) / np.diff(sides[each.rows]))
    return result


def _no_value(covered: Iterable[str], chroms: Iterable[str]) -> ValueError:
    return ValueError(
        f"The track has no value for any bin. It covers {listing(covered) or 'nothing'}, and "
        f"the map {listing(chroms)}. Check the names and the assembly."
    )


def average_on_bins(bins: AnnData, track: Intervals) -> Floats:
    """Match intervals to bins by their coordinates, and weigh each by its overlap."""
    assert track.value is not None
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
        raise _no_value(covered, (each.chrom for each in found))
    return result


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
