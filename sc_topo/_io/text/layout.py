"""Finding the table in a text file."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from zlib_ng import gzip_ng

from sc_topo._io.errors import NOT_TEXT
from sc_topo._logging import log

MISSING = frozenset(
    ["", ".", "NA", "N/A", "n/a", "#N/A", "na", "nan", "NaN", "NAN", "-nan", "NULL", "None"]
)
_NUMBER = re.compile(
    r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII
)
# 1,234 is left out: its comma may mark thousands.
_DECIMAL_COMMA = re.compile(r"-?(?![1-9]\d{0,2},\d{3}$)\d+,\d+([eE][-+]?\d+)?")
# A spreadsheet's errors start like comments, but stand in rows of data.
_COMMENT = rb'\s*"?#(?!N/A|NAME\?|(DIV/0|REF|VALUE|NUM|NULL|SPILL)!)'
_NO_DATA = re.compile(rb'[\s,;"]*$|%b|(track|browser) +[A-Za-z]' % _COMMENT)
#: The label of a spreadsheet's row or column of sums.
TOTAL = re.compile(r"(grand |sub)?(total|sum)s?:?", re.IGNORECASE)
_SAMPLE_BYTES, _SAMPLE_LINES = 1 << 16, 100


@dataclass(frozen=True)
class Layout:
    """Where a file's table starts, and how it is written."""

    path: Path
    separator: str  #: A space stands for any run of blanks.
    decimal: str
    comments: list[str]  #: The `#` lines above the table.
    header: list[str] | None  #: As wide as the rows; a missing corner is "".
    sample: list[list[str]]  #: The first rows of data.
    width: int
    skip: int  #: The lines above the first row of data.
    #: 1 or -1 in a triangle, where each row has a field more or fewer than the one above it.
    slope: int = 0

    @cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        return list(zip_longest(*self.sample, fillvalue=""))

    def column(self, index: int) -> list[str]:
        """Return the sample's values in a column, without the missing ones."""
        values = self._columns[index] if index < len(self._columns) else ()
        return [value for value in values if value not in MISSING]

    def is_numeric(self, index: int) -> bool:
        """Return whether most of a column is numbers, so that one bad value is reported later."""
        values = self.column(index)[:20]
        return index < self.width and 2 * sum(map(is_number, values)) >= len(values)

    def numbers(self, index: int) -> list[float]:
        """Return the numbers in the sample of a column."""
        return [to_number(value) for value in self.column(index) if is_number(value)]

    def names(self) -> list[str]:
        """Return the columns' names in lower case, from the header or a `#` line above the data."""
        fields = self.header
        if fields is None and self.comments:
            fields = split(self.comments[-1].lstrip("# "), self.separator)
        return [name.lower() for name in fields] if fields and len(fields) == self.width else []

    def data_columns(self) -> list[int]:
        """Return the columns that are neither row names from R or pandas nor empty padding."""
        first = int(self.header is not None and self.header[0] in ("", "Unnamed: 0"))
        columns = list(range(first, self.width))
        for side in (0, -1):
            while columns and not any(any(row[columns[side] :][:1]) for row in self.sample):
                if self.header and self.header[columns[side]]:
                    break
                columns.pop(side)
        return columns


def is_number(field: str) -> bool:
    """Return whether a field is a number, with a decimal point or comma."""
    return _NUMBER.fullmatch(field) is not None


def to_number(field: str) -> float:
    """Return the value of a field that `is_number` accepts."""
    return float(field.replace(",", "."))


def holds_data(line: bytes) -> bool:
    """Return whether a line is more than blanks, separators, a comment or a `track` line."""
    return _NO_DATA.match(line) is None


def split(line: str, separator: str) -> list[str]:
    """Return a line's fields, without their quotes and padding."""
    if '"' not in line:
        return line.split() if separator == " " else [*map(str.strip, line.split(separator))]
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"This is not a table ({error}).") from None
    return [field.strip() for field in fields]


def blocks(path: Path, size: int) -> Iterator[bytes]:
    """Yield a file's bytes in blocks of whole lines, with Unix line ends."""
    opener: Any = gzip_ng.open if path.suffix in (".gz", ".bgz") else pa.input_stream
    with opener(path) as stream:
        rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        while chunk := stream.read(size):
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                yield _unix(rest + memoryview(chunk)[:end])
                rest = b""
            rest += chunk[end:]
        if rest:
            yield _unix(rest + b"\n")


def _unix(block: bytes) -> bytes:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def layout_of(path: Path) -> Layout:
    """Work out a table's layout from its first lines."""
    lines, comments = _head(path)
    separator = _separator([text for _, text in lines])
    lines = [each for each in lines if not _is_sums(each[1], separator)]
    rows = [split(text, separator) for _, text in lines]
    first, slope = _triangle(rows)
    if slope:
        header, width = rows[first - 1] if first else None, len(rows[first])
    else:
        first, header, width = _first_row(rows)
    for (number, text), row in zip(lines[:first], rows, strict=False):
        if row is not header and any(map(is_number, row)):
            log.warning(f"{path}: line {number + 1} is taken for a title: {text[:60]!r}")
    if header is not None and len(header) < width and not slope:
        header = ["", *header] if rows[-1][-1] else [*header, ""]
    sample = rows[first:]
    commas = any(
        _DECIMAL_COMMA.fullmatch(field) for row in sample if "," in "".join(row) for field in row
    )
    points = commas and any("." in field and is_number(field) for row in sample for field in row)
    skip = lines[first][0] if sample else lines[-1][0] + 1 if lines else 0
    decimal = "," if commas and not points else "."
    above = [text for number, text in comments if number < skip or not sample]
    return Layout(path, separator, decimal, above, header, sample, width, skip, slope)


def _head(path: Path) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """Return the first lines that hold something, and the comments, with their line numbers."""
    lines: list[tuple[int, str]] = []
    comments: list[tuple[int, str]] = []
    size = 0
    every_line = (line for block in blocks(path, _SAMPLE_BYTES) for line in block.splitlines())
    for number, line in enumerate(every_line):
        if b"\0" in line:
            raise ValueError(NOT_TEXT)
        if holds_data(line):
            lines.append((number, line.decode()))
            size += len(line)
            if len(lines) >= _SAMPLE_LINES or (size > _SAMPLE_BYTES and len(lines) >= 10):
                break
        elif line.startswith(b"#"):
            comments.append((number, line.decode(errors="replace")))
    return lines, comments


def _separator(lines: list[str]) -> str:
    """Return the separator that finds the most numbers, but tabs wherever they make a table."""
    starts = [line[:500] for line in lines[-10:]]
    if 2 * sum(line.rstrip().count("\t") >= 2 for line in starts) > len(starts):
        return "\t"
    return max(
        "\t;, ", key=lambda mark: sum(is_number(f) for line in starts for f in split(line, mark))
    )


def _is_sums(line: str, separator: str) -> bool:
    if not TOTAL.match(line[:50].lstrip(' \t"')):
        return False
    label, *rest = split(line[:500], separator)
    return bool(TOTAL.fullmatch(label)) and any(map(is_number, rest))


def _tally(row: list[str]) -> tuple[int, int]:
    """Count the numbers and the words among a row's first fields."""
    filled = [field for field in row[:50] if field]
    numbers = sum(map(_is_value, filled))
    return numbers, len(filled) - numbers


def _is_value(field: str) -> bool:
    return field != "" and (is_number(field) or field in MISSING)


def _triangle(rows: list[list[str]]) -> tuple[int, int]:
    """Return the row from which each has one field more, or fewer, and which; else a slope of 0."""
    steps = np.diff([len(row) for row in rows])
    # The row before the last sets the slope, as the last may be cut short.
    if len(steps) < 3 or abs(slope := int(steps[-2])) != 1:
        return 0, 0
    first = int(np.flatnonzero(steps[:-1] != slope).max(initial=-1)) + 1
    return (first, slope) if len(rows) - first >= max(4, first) else (0, 0)


def _first_row(rows: list[list[str]]) -> tuple[int, list[str] | None, int]:
    """Return where the data start, the header above them if any, and the table's width."""
    numeric = [row for row in rows[:30] if any(map(_is_value, row[:50]))]
    if not numeric and len(rows) > 2:
        raise ValueError(f"No column holds plain numbers. A row reads {rows[2][:8]}.")
    if not numeric:
        return len(rows), (rows[-1] if rows else None), (len(rows[-1]) if rows else 0)
    # On a tie the wider wins, as titles and R's headers are narrow.
    width = max(Counter(map(len, numeric)).items(), key=lambda item: item[::-1])[0]
    usual_numbers, usual_words = _tally([row for row in numeric if len(row) == width][-1])
    header = None
    for index, row in enumerate(rows):
        numbers, words = _tally(row)
        fits, full = len(row) in (width, width - 1), len(row) >= width
        if header is None and fits and len(rows) > index + 1 and _are_numeric_labels(row, width):
            header = row
        # A full row is data even with a mistake in it, or with a label and only empty cells.
        elif (
            2 * numbers + full > usual_numbers
            or (numbers > 1 and not words)
            or (full and words <= usual_words and (numbers or (header and "" in row)))
        ):
            return index, header, width
        # The last row of names is the header, but names differ, unlike those in a row of units.
        elif fits and 2 * sum(map(bool, row)) >= max(width, 3):
            header = row if header is None or len(set(row)) == len(row) else header
    return len(rows), header, width


def _are_numeric_labels(row: list[str], width: int) -> bool:
    """Return whether a row is column numbers or positions, which unlike data rise evenly."""
    if len(row) < width:
        return len(row) >= 3 and is_even_series(row)
    if row[0] == "":
        return width >= 4 and is_even_series(row[1:])
    return width >= 5 and is_even_series(row[1:])


def is_even_series(values: Sequence[str]) -> bool:
    """Return whether fields are numbers that rise in equal steps."""
    try:
        steps = np.diff(np.array(values, dtype=float))
    except ValueError:
        return False
    return bool(len(steps) and steps[0] > 0 and (steps == steps[0]).all())
