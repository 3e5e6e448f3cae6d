"""BED and bedGraph files."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sc_topo._io.atomic import atomic_path
from sc_topo._io.text import Layout, read_all
from sc_topo._logging import listing
from sc_topo.core.intervals import Intervals

_COORDINATES = (
    ("chrom", "chr", "chromosome", "seqnames", "seqname", "contig"),
    ("start", "chromstart", "begin"),
    ("end", "chromend", "stop"),
)
_NOT_VALUES = ("width", "length", "index", "")
_BREAKS = re.compile(r"[\t\r\n]")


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


def intervals_of(frame: pd.DataFrame, value: str) -> Intervals:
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


def read_bed(layout: Layout) -> Intervals:
    columns, names = coordinate_columns(layout), layout.names()
    others = [index for index in layout.data_columns() if index not in columns]
    numeric = [index for index in others if layout.is_numeric(index)]
    if _named_coordinates(names):
        columns += _named_value(names, numeric)
    elif len(others) == 1 or (numeric == others[:1] and numeric and layout.column(numeric[0])):
        columns += numeric
    chrom, *numbers = read_all(layout, dict(zip(columns, (str, int, int, float), strict=False)))
    return Intervals(chrom.names, chrom.codes, *numbers)


def write_rows(
    path: str | os.PathLike[str], columns: list[Any], header: Sequence[str] = ()
) -> None:
    """Write columns between tabs. Arrow formats numbers ten times faster than pandas."""
    fields = [each if isinstance(each, str) else _as_text(each) for each in columns]
    lines = pc.binary_join_element_wise(
        *fields, "\t", null_handling="replace", null_replacement="NA"
    )
    text = ["#" + "\t".join(header)] if header else []
    with atomic_path(path) as scratch, pa.output_stream(scratch) as file:
        file.write("\n".join([*text, *lines.to_pylist(), ""]).encode())


def _as_text(column: Any) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column, from_pandas=True).cast(pa.string())
    codes, names = pd.factorize(column)
    # A tab or line break in a name would start another field or row.
    safe = [_BREAKS.sub(lambda match: f"%{ord(match[0]):02X}", str(name)) for name in names]
    return pa.array(safe, pa.string()).take(pa.array(codes, mask=codes < 0))
