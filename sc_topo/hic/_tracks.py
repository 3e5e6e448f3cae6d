"""Genomic tracks: reading one, and averaging it over the bins of a table."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._logging import log
from sc_topo._text import Layout, layout_of, naming, read_all
from sc_topo.core.types import Floats, Ints
from sc_topo.hic._bins import chromosomes, require_placed
from sc_topo.hic._genome import listing, match_chroms, natural_order

Track: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_COORDINATES = (
    ("chrom", "chr", "chromosome", "seqnames", "seqname", "contig"),
    ("start", "chromstart", "begin"),
    ("end", "chromend", "stop"),
)
_TRACK_COLUMNS = ["chrom", "start", "end", "value"]
_NOT_VALUES = ("width", "length", "index", "")
_FASTA = {".fa", ".fasta", ".fna"}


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
    if isinstance(source, pd.DataFrame):
        return _tidy(_from_frame(source))
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"A track is a file or a table; got {type(source).__name__}.")
    path = Path(source).expanduser()
    with naming(path):
        if path.suffix.lower() in (".bw", ".bigwig"):
            raise ValueError("bigWig is not read. Convert it with bigWigToBedGraph.")
        return _tidy(_from_text(layout_of(path)))


def track_on_bins(bins: AnnData, track: Track) -> Floats:
    """Return one value per bin, NaN where the track has none.

    `track` is an `obs` column, a table, a bedGraph file, or a FASTA file for GC content.
    Intervals are matched by their coordinates, and averaged by their overlap with each bin.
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
    if isinstance(track, str | os.PathLike) and _FASTA & set(Path(str(track).lower()).suffixes):
        from sc_topo.hic._fasta import gc_content

        return gc_content(bins, Path(track).expanduser())

    table = read_track(track)
    if "value" not in table:
        raise ValueError(
            "The track needs one column of values: a bedGraph's fourth, or one named 'value'."
        )
    table = table[np.isfinite(table["value"]) & (table["end"] > table["start"])]
    for row in table[table.duplicated(["chrom", "start", "end"])].head(1).itertuples():
        raise ValueError(
            f"The track has two values for {row.chrom}:{row.start}-{row.end}. Keep one of them."
        )
    rows = table.groupby("chrom", observed=True).indices
    found = chromosomes(bins)
    spelling = match_chroms((each.chrom for each in found), rows)
    left, right, value = (table[name].to_numpy() for name in ("start", "end", "value"))
    start, end = bins.obs["start"].to_numpy(np.int64), bins.obs["end"].to_numpy(np.int64)
    lengths = _true_lengths(bins)
    result = np.full(bins.n_obs, np.nan)
    for each in found:
        if each.chrom in spelling:
            mine, span = rows[spelling[each.chrom]], slice(each.first, each.stop)
            length = lengths.get(each.chrom, 0)
            _check_assembly(each.chrom, length, left[mine], right[mine], end[each.stop - 1])
            result[span] = _average(left[mine], right[mine], value[mine], start[span], end[span])
    if np.isnan(result).all():
        raise ValueError(
            f"The track has no value for any bin. It covers {listing(rows) or 'nothing'}, and the "
            f"map {listing(each.chrom for each in found)}. Check the names and the assembly."
        )
    return result


def _average(left: Ints, right: Ints, value: Floats, start: Ints, end: Ints) -> Floats:
    """Average intervals over sorted bins, weighing each by its overlap."""
    first = end.searchsorted(left, "right")
    counts = np.maximum(start.searchsorted(right) - first, 0)
    interval = np.repeat(np.arange(len(left)), counts)
    row = np.arange(len(interval)) + (first - counts.cumsum() + counts)[interval]
    overlap = np.minimum(right[interval], end[row]) - np.maximum(left[interval], start[row])
    covered = np.bincount(row, overlap, len(start))
    mean = np.bincount(row, overlap / covered[row] * value[interval], len(start))
    return np.where(covered > 0, mean, np.nan)


def _true_lengths(bins: AnnData) -> dict[str, int]:
    """Return the chromosomes' lengths, but not round ones: those were cut or made up."""
    sizes = bins.uns.get("hic", {}).get("chromsizes")
    if sizes is None:
        return {}
    pairs = zip(sizes["chrom"].tolist(), sizes["length"].tolist(), strict=True)
    return {chrom: length for chrom, length in pairs if not _is_round(length)}


def _check_assembly(chrom: str, length: int, left: Ints, right: Ints, map_end: int) -> None:
    """Compare where a track's sorted intervals end with the true `length` of their chromosome."""
    if length < 1_000_000:  # the mitochondrion differs even between releases of one assembly
        return
    widths, end = right - left, int(right.max())
    # Even windows that end on a shorter one were cut where their chromosome ends.
    even = len(widths) >= 10 and (widths[:-1] == widths[0]).all()
    cut = even and widths[-1] < widths[0] and not _is_round(end)
    if left[-1] > length or (cut and abs(end - length) > 1):
        raise ValueError(
            f"The track's {chrom} ends at {end:,}, but the map's at {length:,}. "
            "Use a track from the map's assembly."
        )
    if even and map_end - end > max(length // 50, 1_000_000):
        log.warning(
            f"The track's {chrom} ends at {end:,}, well before the map's at {length:,}. "
            "Is it of the map's assembly?"
        )


def _is_round(position: int) -> bool:
    return position % 1000 in (0, 1, 999)


def _named_coordinates(names: list[str]) -> list[int] | None:
    found = [[names.index(name) for name in known if name in names] for known in _COORDINATES]
    return [each[0] for each in found] if all(found) else None


def _named_value(names: list[str], numeric: list[int]) -> list[int]:
    if "value" in names:
        return [names.index("value")]
    candidates = [index for index in numeric if names[index] not in _NOT_VALUES]
    return candidates if len(candidates) == 1 else []


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    names = [str(name).lower().lstrip("#") for name in frame.columns]
    columns = _named_coordinates(names)
    if columns is None:
        raise ValueError(f"A track needs chrom, start and end; it has {listing(frame.columns)}.")
    numeric = [i for i, kind in enumerate(frame.dtypes) if kind.kind in "iuf" and i not in columns]
    columns += _named_value(names, numeric)
    table = frame.iloc[:, columns].set_axis(_TRACK_COLUMNS[: len(columns)], axis=1)
    try:
        numbers = table.drop(columns="chrom").astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A track's start, end and value must be numbers: {error}.") from None
    if table["chrom"].isna().any() or (numbers[["start", "end"]] % 1 != 0).any(axis=None):
        raise ValueError("Every row of a track needs a chrom, and whole numbers as start and end.")
    numbers.insert(0, "chrom", table["chrom"].astype(str).to_numpy())
    return numbers.astype({"start": np.int64, "end": np.int64})


def coordinate_columns(layout: Layout) -> list[int]:
    """Return the columns of a BED-like file that hold chrom, start and end."""
    if not layout.sample:
        raise ValueError("There are no intervals. Expected rows of chrom, start and end.")
    columns = _named_coordinates(layout.names()) or layout.data_columns()[:3]
    if len(columns) < 3 or not all(map(layout.is_numeric, columns[1:])):
        raise ValueError(f"Expected rows of chrom, start and end; found {layout.sample[0][:5]}.")
    return columns


def _from_text(layout: Layout) -> pd.DataFrame:
    columns, names = coordinate_columns(layout), layout.names()
    others = [index for index in layout.data_columns() if index not in columns]
    numeric = [index for index in others if layout.is_numeric(index)]
    if _named_coordinates(names):
        columns += _named_value(names, numeric)
    elif len(others) == 1 or (numeric == others[:1] and numeric and layout.column(numeric[0])):
        columns += numeric
    kinds = dict(zip(columns, (str, int, int, float), strict=False))
    chrom, *numbers = read_all(layout, kinds)
    return pd.DataFrame(dict(zip(_TRACK_COLUMNS, (chrom, *numbers), strict=False)), copy=False)


def _tidy(table: pd.DataFrame) -> pd.DataFrame:
    wrong = (table["start"] < 0) | (table["end"] < table["start"])
    for row in table[wrong].head(1).itertuples():
        raise ValueError(
            f"{row.chrom}:{row.start}-{row.end} is not an interval. The columns must be chrom, "
            "start and end, with 0 <= start <= end."
        )
    chrom = pd.Categorical(table["chrom"])
    chrom = chrom.reorder_categories(natural_order(chrom.categories))
    table = table.assign(chrom=chrom)
    step = np.diff(chrom.codes)
    if not ((step > 0) | (step == 0) & (np.diff(table["start"]) > 0)).all():
        table = table.sort_values(list(table.columns)).drop_duplicates()
    return table.reset_index(drop=True)
