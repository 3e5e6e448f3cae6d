"""Reading BED and bedGraph files, and tables like them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sc_topo._io.errors import naming
from sc_topo._io.text import NAME, NUMBER, POSITION, Table, kind, open_table, open_text
from sc_topo._logging import listing
from sc_topo.core.intervals import Intervals

Lengths: TypeAlias = str | os.PathLike[str] | Mapping[str, int]

_COORDINATES = (
    ("chrom", "chr", "chromosome", "seqnames", "seqname", "contig"),
    ("start", "chromstart", "begin"),
    ("end", "chromend", "stop"),
)
#: Numbers that are no track. Balancing weights are low where coverage is high, as in A.
_NOT_VALUES = ("width", "length", "index", "", "weight", "kr", "vc", "vc_sqrt", "scale")


def read_bed(path: Path, column: str = "") -> Intervals:
    """Return a file's intervals, with the values of `column`: its name, or its number from 0."""
    table = open_table(path)
    names, place, others = _columns(table)
    numeric = [index for index in others if table.numeric[index]]
    if column:
        numbers = [str(index) for index in range(table.width)]
        found = [each.index(column.lower()) for each in (names, numbers) if column.lower() in each]
        if not found or found[0] in place:
            known = listing(table.header[i] if table.header else i for i in others) or "none"
            raise ValueError(f"There is no column {column} of values. The file has {known}.")
        return _read(table, place, found[:1])
    if _named_coordinates(names):
        return _read(table, place, _named_value(names, numeric))
    # BED's fourth column is a name, and bedGraph's a value.
    fourth = [kind(field) for index in others[:1] for field in table.columns[index]]
    is_graph = 4 * fourth.count(1) > fourth.count(-1) and numeric[-1:] in ([], others[:1])
    is_empty = len(others) == 1 and not any(fourth) and "." not in table.columns[others[0]]
    return _read(table, place, others[:1] if is_graph or is_empty else [])


def read_bin_ids(source: Any) -> Intervals:
    """Return the bins of HiC-Pro's BED file or table, sorted, with their ids as values."""
    if isinstance(source, pd.DataFrame):
        names = ["chrom", "start", "end", "value"][: source.shape[1]]
        bins = intervals_of(source.iloc[:, :4].set_axis(names, axis=1), "value")
    else:
        with naming(path := Path(source).expanduser()):
            _, place, others = _columns(table := open_table(path))
            bins = _read(table, place, others[:1])
    if bins.value is None or (bins.value % 1 != 0).any():
        raise ValueError("bins needs four columns: chrom, start, end and a whole number as id.")
    rows = np.unique([bins.value, bins.codes, bins.start], return_index=True, axis=1)[1]
    if (np.diff(bins.value[rows]) == 0).any():
        raise ValueError("The table of bins gives one id to two bins.")
    return replace(bins[rows], value=bins.value[rows].astype(np.int64))


def read_lengths(source: Lengths) -> dict[str, int]:
    """Return the chromosomes' lengths, from a mapping or a file such as `hg38.chrom.sizes`."""
    if not isinstance(source, str | os.PathLike):
        return {str(name): int(length) for name, length in dict(source).items()}
    with naming(path := Path(source).expanduser()):
        table = open_table(path)
        if not table.sample or len(present := table.without_row_names()) < 2:
            raise ValueError("Expected rows of a chromosome's name and its length.")
        name, length = present[:2]
        _check_titles(table, table.columns[name])
        rows = _read(table, [name, length, length], [])
    return {rows.names[code]: int(end) for code, end in zip(rows.codes, rows.end, strict=True)}


def _check_titles(table: Table, chroms: Sequence[str]) -> None:
    """Refuse a line above the lengths that may be a chromosome's, with a mistake in its length."""
    shapes = {re.sub(r"\d+", "0", chrom) for chrom in chroms}
    with open_text(table.path) as file:
        for number, line in enumerate(islice(file, table.lines[0] - 1), 1):
            name, *rest = re.findall(r'[^\s,;"]+', line) or ["#"]
            has_length = len(rest) == 1 and re.match(r"\d\d", rest[0]) and name[0] != "#"
            if has_length or re.sub(r"\d+", "0", name) in shapes:
                raise ValueError(
                    f"Line {number}: the length in {line.strip()!r} is not a plain number. "
                    "Correct it or, if that line is a title, remove it."
                )


def _columns(table: Table) -> tuple[list[str], list[int], list[int]]:
    """Return the columns' names, which of them hold chrom, start and end, and the others."""
    if not table.sample:
        raise ValueError("There are no intervals. Expected rows of chrom, start and end.")
    names, present = [name.lower() for name in table.header], table.without_row_names()
    place = _named_coordinates(names) or present[:3]
    if len(place) < 3 or not all(table.numeric[index] for index in place[1:]):
        raise ValueError(
            f"Expected rows of chrom, start and end; found {table.sample[0][:5]}. "
            "Positions are plain numbers, with no thousands separator."
        )
    return names, place, [index for index in present if index not in place]


def _read(table: Table, place: list[int], value: list[int]) -> Intervals:
    chrom, start, end = place
    types = {chrom: NAME, start: POSITION, end: POSITION} | dict.fromkeys(value, NUMBER)
    parts, code_of = [], dict[str, int]()
    for block in table.read(types):
        names = block[chrom].dictionary.to_pylist()
        codes = np.array([code_of.setdefault(name, len(code_of)) for name in names], int)
        numbers = (np.asarray(block[index]) for index in (start, end, *value))
        parts.append((codes.take(block[chrom].indices), *numbers))
    return Intervals(list(code_of), *map(np.concatenate, zip(*parts, strict=True)))


def _named_coordinates(names: list[str]) -> list[int] | None:
    found = [[names.index(name) for name in known if name in names] for known in _COORDINATES]
    return [each[0] for each in found] if all(found) else None


def _named_value(names: list[str], numeric: list[int], value: str = "value") -> list[int]:
    if value in names:
        return [names.index(value)]
    others = (*_NOT_VALUES, "score" if "strand" in names else "")  # as in a BED file of genes
    candidates = [index for index in numeric if names[index] not in others]
    return candidates if len(candidates) == 1 else []


def intervals_of(frame: pd.DataFrame, value: str) -> Intervals:
    """Return a table's intervals, with the column `value` or else its only other numbers."""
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
