"""Parsing a table's rows, a block at a time, so that memory stays small and Ctrl-C is heard."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv
from scipy import sparse

from sc_topo._io.text.layout import (
    MISSING,
    TOTAL,
    Layout,
    blocks,
    holds_data,
    is_number,
    split,
    to_number,
)
from sc_topo._logging import log, progress
from sc_topo.core.parallel import map_ahead
from sc_topo.core.symmetry import sparse_rows
from sc_topo.core.types import Ints

BLOCK_BYTES = 1 << 20
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
_NOT_PLAIN = "is not a plain number. Write numbers as 1234.5, with no thousands separator"
_ARROW_TYPES: dict[type, Any] = {
    str: pa.dictionary(pa.int32(), pa.string()),
    bytes: pa.binary(),
    float: pa.float64(),
}


class Names(NamedTuple):
    """A column of text: row `i` holds `names[codes[i]]`."""

    names: list[str]
    codes: Ints


class Matrix(NamedTuple):
    """A table of numbers, with the text that labels each row. NaN stands for a missing value."""

    values: sparse.csr_matrix
    row_labels: list[list[str]]
    column_labels: list[str] | None
    titles: list[str]  #: The header above the rows' labels.

    def without_repeats(self) -> "Matrix":
        """Drop the rows that repeat both the labels and the numbers of an earlier one."""
        values, labels = self.values, self.row_labels
        if not labels[0] or len(set(map(tuple, labels))) == len(labels):
            return self
        first: dict[object, int] = {}
        for row, label in enumerate(labels):
            part = slice(*values.indptr[row : row + 2])
            numbers = values.indices[part].tobytes(), values.data[part].tobytes()
            first.setdefault((*label, *numbers), row)
        keep = list(first.values())
        return self._replace(values=values[keep], row_labels=[labels[row] for row in keep])


def read_columns(layout: Layout, kinds: Mapping[int, type]) -> Iterator[list[Any]]:
    """Yield the columns that `kinds` names, a block of rows at a time.

    An `int` column is an int64 array, and may be written as 1e+05. A `float` column has NaN where
    a value is missing. A `str` column is `Names`, and a `bytes` column stays an Arrow array.
    """
    for index in (index for index, kind in kinds.items() if kind is int):
        for field in filter(_THOUSANDS.fullmatch, layout.column(index)):
            raise ValueError(f"Column {index + 1}: {field!r} {_NOT_PLAIN}.")
    # Integers parse faster, but R writes 1e+05 among them.
    number_types = [pa.int64(), pa.float64()]

    def parse(item: tuple[int, bytes]) -> tuple[int, bytes, list[Any] | None]:
        nonlocal number_types
        block = item[1]
        commented = b"#" in block and (block.startswith(b"#") or b"\n#" in block)
        for int_as in () if commented else number_types:
            if columns := _parse_columns(block, layout, kinds, layout.separator, int_as):
                return *item, columns
            number_types = [pa.float64()]
        return *item, None

    for line, block, columns in map_ahead(parse, _body(layout)):
        if columns is None:  # Arrow knows neither comments nor runs of blanks, so tidy up first
            rows = list(_rows(layout, line, block))
            if not rows:
                continue
            tidy = "".join("\x1f".join(fields) + "\n" for _, fields in rows).encode()
            columns = _parse_columns(tidy, layout, kinds, "\x1f", pa.float64())
            if columns is None:
                raise _bad_value(layout, rows, kinds)
        yield columns


def read_all(layout: Layout, kinds: Mapping[int, type]) -> list[Any]:
    """Return whole columns, as `read_columns` gives them."""
    columns: list[Any] = []
    for parts in zip(*read_columns(layout, kinds), strict=True):
        if not isinstance(parts[0], Names):
            columns.append(np.concatenate(parts))
            continue
        code_of: dict[str, int] = {}
        codes = [
            np.array([code_of.setdefault(name, len(code_of)) for name in names], np.int64)[old]
            for names, old in parts
        ]
        columns.append(Names(list(code_of), np.concatenate(codes)))
    return columns


def read_matrix(layout: Layout, *, lead: int = 0) -> Matrix:
    """Read a table of numbers. Its first `lead` columns, and text near either side, are labels."""
    if layout.slope:
        raise ValueError("The rows differ in length. Fill in the short ones.")
    if layout.header is not None and layout.header[0] == "":
        lead = max(lead, 1)
    every = range(layout.width)
    sides = sorted({*every[:8], *every[-8:]})
    labels = [index for index in sides if index < lead or not layout.is_numeric(index)]
    numeric = [index for index in every if index not in labels]
    if not numeric:
        raise ValueError("No column holds plain numbers.")

    def parse(item: tuple[int, bytes]) -> tuple[list[list[str]], sparse.csr_matrix]:
        names, cells = _cut_labels(layout, *item, labels, numeric)
        values = _parse_numbers(b"\n".join([*cells, b""]), layout.decimal) if names else np.empty(0)
        if values is None or len(values) != len(names) * len(numeric):
            raise _bad_value(layout, _rows(layout, *item), dict.fromkeys(numeric, float))
        return names, sparse_rows(values.reshape(-1, len(numeric)))

    row_labels, strips = [], []
    for names, strip in map_ahead(parse, _body(layout)):
        row_labels += names
        strips.append(strip)
    titles = [layout.header[index] if layout.header else "" for index in labels]
    header = None if layout.header is None else [layout.header[index] for index in numeric]
    return Matrix(sparse.vstack(strips, format="csr"), row_labels, header, titles)


def read_triangle(layout: Layout) -> Matrix:
    """Read rows that each end or start on the diagonal, as a matrix with zeros on the other side.

    Text before the numbers is a row's label.
    """
    lead = next((i for i in range(layout.width) if layout.is_numeric(i)), layout.width)
    labels, rows = [], []
    for line, block in _body(layout):
        for number, fields in _fields(layout, line, block):
            if not layout.sample[0][-1]:  # each row ends with a separator
                fields.pop()
            values = _parse_numbers("\n".join([*fields[lead:], ""]).encode(), layout.decimal)
            if len(fields) > lead and values is None:
                kinds = dict.fromkeys(range(lead, len(fields)), float)
                raise _bad_value(layout, [(number, fields)], kinds)
            labels.append(fields[:lead])
            rows.append(sparse_rows(np.zeros((1, 0)) if values is None else values[None]))
    size = len(rows)
    if [row.shape[1] for row in rows][:: layout.slope] != list(range(1, size + 1)):
        raise ValueError(
            f"The rows differ in length, but do not make a triangle: {size:,} rows run from "
            f"{rows[0].shape[1]:,} to {rows[-1].shape[1]:,} numbers. If the file is not "
            "truncated, keep the diagonal and remove any title."
        )
    for index, row in enumerate(rows):
        row.resize(1, size)
        row.indices += index if layout.slope < 0 else 0
    names = [name for name in layout.header or () if name]
    header = names[-size:] if size <= len(names) <= size + lead else None
    return Matrix(sparse.vstack(rows, format="csr"), labels, header, [""] * lead)


def _body(layout: Layout) -> Iterator[tuple[int, bytes]]:
    """Yield the blocks below the header, each with the number of its first line."""
    line = 0
    stream = blocks(layout.path, BLOCK_BYTES) if layout.sample else ()
    for block in progress(stream, total=0, label="Reading", unit="block"):
        lines = _count(block, b"\n")
        if line >= layout.skip:
            yield line + 1, block
        elif line + lines > layout.skip:
            yield layout.skip + 1, block.split(b"\n", layout.skip - line)[-1]
        line += lines


def _count(text: bytes, byte: bytes) -> int:
    """Count a byte that is frequent, on which `bytes.count` is slow."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == byte[0]))


def _fields(layout: Layout, first_line: int, block: bytes) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the fields of each row. This is the slow, thorough way."""
    for number, line in enumerate(block.splitlines(), first_line):
        if not holds_data(line):
            continue
        fields = split(line.decode(), layout.separator)
        if TOTAL.fullmatch(fields[0]):
            log.warning(f"{layout.path}: line {number}, {fields[0]!r}, is skipped as sums.")
        # Files that were joined end to end repeat the header.
        elif layout.header not in (fields, ["", *fields]):
            yield number, fields


def _rows(layout: Layout, first_line: int, block: bytes) -> Iterator[tuple[int, list[str]]]:
    """Like `_fields`, with every row as wide as the table."""
    needed = max(layout.data_columns(), default=0) + 1
    for number, fields in _fields(layout, first_line, block):
        if len(fields) < needed or any(fields[layout.width :]):
            raise ValueError(
                f"Line {number} has {len(fields)} of the table's {layout.width} fields: "
                f"{layout.separator.join(fields)[:60]!r}. If the file is not truncated, "
                "remove that line or fill it in."
            )
        yield number, (fields + [""] * layout.width)[: layout.width]


def _parse_columns(
    block: bytes, layout: Layout, kinds: Mapping[int, type], separator: str, int_as: pa.DataType
) -> list[Any] | None:
    """Return a block's columns, or `None` if it is not a plain table of those kinds."""
    arrow = _ARROW_TYPES | {int: int_as}
    types = {str(index): arrow[kind] for index, kind in kinds.items()}
    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            _read_options([str(index) for index in range(layout.width)]),
            csv.ParseOptions(delimiter=separator, quote_char=separator != "\x1f" and '"'),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=list(MISSING),
                decimal_point=layout.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns: list[Any] = []
    for chunks, kind in zip(table.columns, kinds.values(), strict=True):
        column = chunks.combine_chunks()
        if kind is str:
            names = [name.strip() for name in column.dictionary.to_pylist()]
            if not all(names) or any(map(TOTAL.fullmatch, names)):
                return None
            column = Names(names, column.indices.to_numpy())
        elif kind is not bytes:
            column = column.to_numpy(zero_copy_only=False)
        if kind is int and column.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                written, column = column, column.astype(np.int64)
            if (column != written).any():
                return None
        columns.append(column)
    return columns


def _read_options(names: list[str]) -> Any:
    # Whole blocks go to our threads, and pieces that fit in the cache are parsed faster.
    return csv.ReadOptions(column_names=names, block_size=1 << 19, use_threads=False)


def _cut_labels(
    layout: Layout, first_line: int, block: bytes, labels: list[int], numeric: list[int]
) -> tuple[list[list[str]], list[bytes]]:
    """Return each row's labels, and its numbers written one to a line."""
    mark = layout.separator.encode()
    label = rb'(?:"[^"]*"|[^"%b]*)%b' % (mark, mark)
    prefix = re.compile(b"(?:%b){%d}" % (label, numeric[0]))
    header = layout.header and layout.header[-1].encode()
    names, cells, to_lines = [], [], bytes.maketrans(mark, b"\n")
    for number, line in enumerate(block.splitlines(), first_line):
        match = prefix.match(line)
        numbers = line[match.end() :] if match else b""
        plain = (
            len(labels) == numeric[0]
            and _count(numbers, mark) == len(numeric) - 1
            and b'"' not in numbers
            and not (header and line.endswith(header))
            and holds_data(line)
            and not TOTAL.fullmatch(line.partition(mark)[0].decode().strip(' "'))
        )
        if match and plain:
            names.append(
                split(match[0].decode(), layout.separator)[: len(labels)] if labels else []
            )
            cells.append(numbers.translate(to_lines))
            continue
        for _, fields in _rows(layout, number, line):
            names.append([fields[index] for index in labels])
            cells.append("\n".join([fields[index] for index in numeric]).encode())
    return names, cells


def _parse_numbers(lines: bytes, decimal: str) -> NDArray[np.float64] | None:
    """Parse one number per line: Arrow is far quicker on one long column than on thousands."""
    try:
        table = csv.read_csv(
            pa.BufferReader(lines),
            _read_options(["value"]),
            csv.ParseOptions(delimiter="\x1f", quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types={"value": pa.float64()},
                null_values=[pad + word for word in MISSING for pad in ("", " ")],
                decimal_point=decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return np.asarray(table["value"].to_numpy())


def _bad_value(
    layout: Layout, rows: Iterable[tuple[int, list[str]]], kinds: Mapping[int, type]
) -> ValueError:
    """Return the error for the first field that is not of its column's kind."""
    for number, fields in rows:
        for index, kind in kinds.items():
            if fault := _fault(fields[index], kind, layout.decimal):
                return ValueError(f"Line {number}, column {index + 1}: {fields[index]!r} {fault}.")
    return ValueError("This is not a table of numbers.")


def _fault(field: str, kind: type, decimal: str) -> str | None:
    if kind in (str, bytes):
        return "is not a name" if kind is str and not field else None
    if field in MISSING:
        return "is not a position. Remove that row" if kind is int else None
    if not is_number(field) or ("," if decimal == "." else ".") in field:
        return _NOT_PLAIN
    value = to_number(field)
    if kind is int and not (value.is_integer() and abs(value) < 2**63):
        return "is not a whole number"
    return None
