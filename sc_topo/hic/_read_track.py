"""Intervals and tracks, from BED and bedGraph files and from tables."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from sc_topo._text import Layout, layout_of, naming, read_all
from sc_topo.hic._genome import listing, natural_order
from sc_topo.hic._intervals import Intervals

Track: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_COORDINATES = (
    ("chrom", "chr", "chromosome", "seqnames", "seqname", "contig"),
    ("start", "chromstart", "begin"),
    ("end", "chromend", "stop"),
)
_NOT_VALUES = ("width", "length", "index", "")


def read_track(source: Track) -> pd.DataFrame:
    """Read intervals, such as peaks or domains, or a track of values, such as GC content.

    Parameters
    ----------
    source
        A BED or bedGraph file, which may be compressed, or a table with `chrom`, `start` and
        `end` columns. Coordinates count from 0 and are half-open.

    Returns
    -------
    A table of `chrom`, `start` and `end`, sorted and without repeated rows. It also has `value`
    if the source has a column of that name, or just one other column of numbers. In a file
    without a header, that must be the fourth.

    Examples
    --------
    >>> gc = st.hic.read_track("hg38_gc.bedGraph.gz")
    """
    return load_track(source).table()


def load_track(source: Track, value: str = "value") -> Intervals:
    """Return what `read_track` does, as arrays. A table's values may be named `value` instead."""
    if isinstance(source, pd.DataFrame):
        return _tidy(_from_frame(source, value))
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"A track is a file or a table; got {type(source).__name__}.")
    path = Path(source).expanduser()
    with naming(path):
        if path.suffix.lower() in (".bw", ".bigwig"):
            raise ValueError("bigWig is not read. Convert it with bigWigToBedGraph.")
        return _tidy(_from_text(layout_of(path)))


def coordinate_columns(layout: Layout) -> list[int]:
    """Return the columns of a BED-like file that hold chrom, start and end."""
    if not layout.sample:
        raise ValueError("There are no intervals. Expected rows of chrom, start and end.")
    columns = _named_coordinates(layout.names()) or layout.data_columns()[:3]
    if len(columns) < 3 or not all(map(layout.is_numeric, columns[1:])):
        raise ValueError(
            f"Expected rows of chrom, start and end; found {layout.sample[0][:5]}. "
            "Positions are plain numbers, with no thousands separator."
        )
    return columns


def _named_coordinates(names: list[str]) -> list[int] | None:
    found = [[names.index(name) for name in known if name in names] for known in _COORDINATES]
    return [each[0] for each in found] if all(found) else None


def _named_value(names: list[str], numeric: list[int], value: str = "value") -> list[int]:
    if value in names:
        return [names.index(value)]
    candidates = [index for index in numeric if names[index] not in _NOT_VALUES]
    return candidates if len(candidates) == 1 else []


def _from_frame(frame: pd.DataFrame, value: str) -> Intervals:
    names = [str(name).lower().lstrip("#") for name in frame.columns.tolist()]
    columns = _named_coordinates(names)
    if columns is None:
        raise ValueError(f"A track needs chrom, start and end; it has {listing(frame.columns)}.")
    numeric = [i for i, kind in enumerate(frame.dtypes) if kind.kind in "iuf" and i not in columns]
    chrom, *others = (frame.iloc[:, i] for i in columns + _named_value(names, numeric, value))
    try:
        start, end, *values = (column.astype(np.float64).to_numpy(copy=True) for column in others)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A track's start, end and value must be numbers: {error}.") from None
    codes, spelt = chrom.array.factorize()
    with np.errstate(invalid="ignore"):
        left, right = start.astype(np.int64), end.astype(np.int64)
    if (codes < 0).any() or (left != start).any() or (right != end).any():
        raise ValueError("Every row of a track needs a chrom, and whole numbers as start and end.")
    return Intervals([str(name) for name in spelt], codes, left, right, *values)


def _from_text(layout: Layout) -> Intervals:
    columns, names = coordinate_columns(layout), layout.names()
    others = [index for index in layout.data_columns() if index not in columns]
    numeric = [index for index in others if layout.is_numeric(index)]
    if _named_coordinates(names):
        columns += _named_value(names, numeric)
    elif len(others) == 1 or (numeric == others[:1] and numeric and layout.column(numeric[0])):
        columns += numeric
    chrom, *numbers = read_all(layout, dict(zip(columns, (str, int, int, float), strict=False)))
    return Intervals(chrom.names, chrom.codes, *numbers)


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
