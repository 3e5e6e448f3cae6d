"""Tables in text files: finding where one starts, and parsing its rows with Arrow."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy import sparse

from sc_topo._io.names import compression_of
from sc_topo._logging import log, progress
from sc_topo.core.parallel import map_ahead
from sc_topo.core.types import Floats, Ints

Result = TypeVar("Result")

#: What a column may hold: one of a few names, any text, a whole number, or a number or NaN.
NAME, TEXT = pa.dictionary(pa.int32(), pa.string()), pa.string()
POSITION, NUMBER = pa.int64(), pa.float64()

BLOCK_SIZE = 1 << 21
MISSING = ("", ".", "NA", "N/A", "n/a", "#N/A", "na", "nan", "NaN", "NAN", "-nan", "NULL", "None")
#: The label of a spreadsheet's row or column of sums.
TOTAL = r"(?i:(grand |sub)?(total|sum)s?:?)"
_DIGITS = r"(?i:[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity))"
_THOUSANDS = "-?[1-9][0-9]{0,2}([.,' \xa0\u202f][0-9]{3})+"
_SUMS = rf'[ \t"]*{TOTAL}[\t,; "]+-?\d'
_REMARK = r'[ \t"]*#|(track|browser) +[A-Za-z]'
#: How a line starts that may be blank, a remark or a row of sums.
_DOUBTFUL = rf"[\t,; #]|track|browser|{TOTAL}"
_BLANK = r'[\t,; "]*(\n|$)'
# A spreadsheet's errors start like remarks, but stand in rows of data.
_ERROR = r'[ \t"]*#(N/A|NAME\?|(DIV/0|REF|VALUE|NUM|NULL|SPILL)!)'
_NUMBERS = r'.*?([\t,; ]"?-?\d[\d.e+-]*"?){2}([\t,; ]|$)'


@lru_cache(1 << 12)
def kind(field: str) -> int:
    """Return 1 for a number, 0 for a missing value and -1 for text.

    A number with thousands separators counts as one, so that it is refused and not set aside.
    """
    is_number = re.fullmatch(rf"{_DIGITS}|{_THOUSANDS}([.,]\d+)?", field, re.ASCII)
    return 0 if field in MISSING else 1 if is_number else -1


def as_floats(fields: Sequence[str]) -> Floats:
    """Return the fields of a sample as numbers, with NaN for all that are not plain ones."""
    return np.asarray(pd.to_numeric(np.array(fields, object), errors="coerce"), float)


def rises(fields: Sequence[str]) -> bool:
    """Return whether fields are rising whole numbers, as labels are and measurements are not."""
    numbers = as_floats(fields)
    return len(fields) >= 3 and bool(
        ((np.diff(numbers) > 0) & (np.modf(numbers[1:])[0] == 0)).all()
    )


@dataclass(frozen=True)
class Table:
    """How a file's table is written. `open_table` finds out."""

    path: Path
    separator: str  #: Any of these characters. A space stands for a run of blanks.
    remarks: list[str]  #: The `#` lines above the table.
    header: list[str]  #: Empty if there is none. A missing corner is "".
    sample: list[list[str]]  #: The first rows of data.
    lines: list[int]  #: Their line numbers.
    slope: int  #: 1 or -1 if each row has a field more or fewer than the one above it.
    free_names: bool  #: Whether a row's name may start with `#`.

    @cached_property
    def width(self) -> int:
        """The number of fields in a row."""
        return _width(self.sample) if self.sample and not self.slope else len(self.header)

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        """The sample's values in each column."""
        return list(zip_longest(*self.sample, fillvalue=""))

    @cached_property
    def numeric(self) -> list[bool]:
        """Whether most of each column is numbers, so that a stray word is an error later."""
        return [sum(map(kind, column)) >= 0 for column in self.columns]

    @cached_property
    def used(self) -> list[int]:
        """The columns, without the empty ones that pad either side."""
        filled = [any(each) for each in zip_longest(self.header, *self.sample)][: self.width]
        return list(range(filled.index(True), len(filled) - filled[::-1].index(True)))

    @cached_property
    def decimal(self) -> str:
        """The decimal mark. A number such as 1,234 alone does not show that it is a comma."""
        marked = {f for row in self.sample for f in row if ("," in f or "." in f) and kind(f) > 0}
        # Among whole numbers such as 998, the mark in 1.002 and 1.010 may part thousands.
        alike = [each for each in self.columns[:50] if self.width > 9 or marked & {*each}]
        mixed = {field for each in alike for field in each if kind(field) > 0}
        digits = max(map(len, mixed - marked), default=0) if len(mixed) > 3 else 0
        grouped = [re.fullmatch(_THOUSANDS, field) for field in mixed & marked]
        if digits == 3 and grouped and all(grouped):
            raise ValueError(
                f"{min(mixed & marked)!r} seems to have a thousands separator. Remove them all or, "
                "if it is a decimal mark, write every number with one."
            )
        commas = any("," in field and not re.fullmatch(_THOUSANDS, field) for field in marked)
        return "," if commas and all("." not in field for field in marked) else "."

    def without_row_names(self) -> list[int]:
        """Return the used columns, less the one without a title that R and pandas put first."""
        first, *rest = self.used
        return rest if self.header and self.header[first] in ("", "Unnamed: 0") else self.used

    def under_first_row(self) -> "Table":
        """Take the first row for the header, where a format can tell that its numbers are names."""
        return replace(self, header=self.sample[0], sample=self.sample[1:], lines=self.lines[1:])

    def read(self, types: dict[int, pa.DataType]) -> Iterator[dict[int, pa.Array]]:
        """Yield some columns, block by block, each as a `NAME`, `TEXT`, `POSITION` or `NUMBER`."""

        def parse(first: int, text: str) -> dict[int, pa.Array]:
            if columns := self._tidy_columns(text, types):
                return columns
            block = self._block(first, text)  # slower, but it cleans rows and names faults
            return {index: block.column(index, type) for index, type in types.items()}

        return self._parsed(parse)

    def matrix(self, labels: Sequence[int]) -> tuple[sparse.csr_matrix, list[Any], Ints]:
        """Return the numbers in their columns, each row's `labels`, and its number of fields.

        A row that repeats the labels and numbers of an earlier one is left out.
        """
        parts = list(self._parsed(lambda first, text: self._block(first, text).matrix(labels)))
        values = sparse.vstack([part[0] for part in parts], "csr")
        names, lengths = [row for p in parts for row in p[1]], np.concatenate([p[2] for p in parts])
        values.resize(len(lengths), max(self.width, lengths.max()))
        if not len(names) / 2 < len(set(names)) < len(names):
            return values, names, lengths
        first: dict[object, int] = {}
        for row, part in enumerate(map(slice, values.indptr, values.indptr[1:])):
            numbers = hash((values.data[part].tobytes(), values.indices[part].tobytes()))
            first.setdefault((names[row], numbers), row)
        if repeats := len(names) - len(kept := list(first.values())):
            log.warning(f"{self.path}: {repeats:,} rows repeat an earlier one, and are read once.")
        return values[kept], [names[row] for row in kept], lengths[kept]

    def _parsed(self, parse: Callable[[int, str], Result]) -> Iterator[Result]:
        """Yield `parse(first line, text)` for each block. Blocks bound memory and heed Ctrl-C."""
        texts = _texts(self.path, self.lines[0]) if self.sample else iter(())
        blocks = map_ahead(lambda item: parse(*item), texts)
        return progress(blocks, total=0, label="Reading", unit="block")

    def _tidy_columns(self, text: str, types: dict[int, pa.DataType]) -> dict[int, pa.Array] | None:
        """Have Arrow parse the rows as they are. `None` means that one is untidy or wrong."""
        gaps = ("  ", " \n", "\t") if self.separator == " " else ()  # Arrow knows no runs of blanks
        if '"' in text or text.endswith(" ") or any(gap in text for gap in gaps):
            return None
        whole = pa.scalar("\n" + text.replace(self.separator[-1], self.separator[0]))
        # A remark or a row of sums may have the fields of a row, so its start must give it away.
        is_unchecked = types.get(0) not in (POSITION, NAME)
        if is_unchecked and pc.match_substring_regex(whole, rf"\n({_DOUBTFUL})").as_py():
            return None
        keys = [str(index) for index in range(self.width)]
        wanted = {keys[index]: type for index, type in types.items()}
        try:
            rows = pa.csv.read_csv(
                data := whole.as_buffer()[1:],
                pa.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=keys),
                pa.csv.ParseOptions(
                    delimiter=self.separator[0], quote_char=False, ignore_empty_lines=False
                ),
                pa.csv.ConvertOptions(
                    column_types=wanted,
                    include_columns=wanted,
                    null_values=MISSING,
                    decimal_point=self.decimal if NUMBER in types.values() else ".",
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {index: rows[keys[index]].chunk(0) for index in types}
        for column in columns.values():
            names = column.dictionary.to_pylist() if column.type == NAME else []
            if any(not name or name != name.strip() or re.match(_DOUBTFUL, name) for name in names):
                return None
            if column.type == POSITION and column.null_count:
                return None
        return columns

    def _block(self, first: int, text: str) -> "_Block":
        """Cut any rows into fields of text, leaving out the lines that hold no data."""
        mark, quoted = self.separator[0], "".join(text.split('"')[1::2] if '"' in text else "")
        plain = text.replace('"', "").replace(self.separator[-1], mark).removesuffix("\n")
        title = r"[\t,; ]+".join(map(re.escape, [*filter(None, self.header)][:4])) or _BLANK
        odd = rf'\n({_BLANK}|{_REMARK}|{_SUMS}|[\t,; "]*{title})'
        if mark in quoted or '""' in text or pc.match_substring_regex("\n" + plain, odd).as_py():
            found = _lines(self.path, text, first, self.free_names)
            cut = ((number, split(line, self.separator)) for number, line in found)
            # Files that were joined end to end repeat the header.
            kept = {n: row for n, row in cut if self.header not in (row, ["", *row])}
            rows, lines = pa.array(kept.values(), pa.list_(pa.string())), np.array(list(kept))
        else:
            rows = pc.split_pattern([plain], "\n").flatten()
            if mark == " ":
                rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(rows))
            else:
                rows = pc.split_pattern(rows, mark)
            lines = np.arange(first, first + len(rows))
        block = _Block(self, rows.flatten(), rows.offsets.to_numpy(), lines)
        for k in () if self.slope else np.flatnonzero(np.diff(block.starts) != self.width):
            if len(row := rows[k].as_py()) <= self.used[-1] or any(row[self.width :]):
                raise ValueError(
                    f"Line {lines[k]} has {len(row)} fields, but the table has {self.width}: "
                    f"{mark.join(row)[:60]!r}. If the file is not truncated, correct that line."
                )
        return block


class _Block(NamedTuple):
    """Some rows of a table. Row `i` is `fields[starts[i] : starts[i + 1]]`."""

    table: Table
    fields: pa.Array
    starts: Ints
    lines: Ints

    def column(self, index: int, type: pa.DataType) -> pa.Array:
        """Return a column as a `NAME`, `TEXT`, `POSITION` or `NUMBER`."""
        at = self.starts[:-1] + index
        if type in (POSITION, NUMBER):
            return pa.array(self._positions(at) if type == POSITION else self._numbers(at))
        fields = pc.utf8_trim_whitespace(self.fields.take(at))
        if type == NAME and (row := fields.index("").as_py()) >= 0:
            raise self._error(at[row], "a name")
        return fields.dictionary_encode() if type == NAME else fields

    def matrix(self, labels: Sequence[int]) -> tuple[sparse.csr_matrix, list[Any], Ints]:
        """Return the numbers in their columns, each row's `labels`, and its number of fields."""
        at = np.flatnonzero(pc.not_equal(self.fields, "0"))
        columns = at - np.repeat(self.starts[:-1], np.diff(at.searchsorted(self.starts)))
        kept, count = ~np.isin(columns, labels), len(self.lines)
        entries = self._numbers(at[kept]), columns[kept], at[kept].searchsorted(self.starts)
        values = sparse.csr_matrix(entries, (count, 2**31 - 1), copy=True)
        values.eliminate_zeros()
        texts = [self.column(index, TEXT).to_pylist() for index in labels]
        return values, list(zip(*texts, strict=True)) or [()] * count, np.diff(self.starts)

    def _positions(self, at: Ints) -> Ints:
        fields = self.fields.take(at)
        with suppress(pa.ArrowInvalid):
            return np.asarray(fields.cast(POSITION))
        values = self._numbers(at)  # R may write 1e+05
        is_grouped = np.asarray(pc.match_substring_regex(fields, f"^ *{_THOUSANDS} *$"))
        for row in np.flatnonzero(~(abs(values) < 2**53) | (values != values.round()) | is_grouped):
            raise self._error(at[row], "a position: a whole, plain number")
        return values.astype(np.int64)

    def _numbers(self, at: Ints) -> Floats:
        fields = self.fields.take(at)
        if self.table.decimal == ".":
            with suppress(pa.ArrowInvalid):
                return np.asarray(fields.cast(NUMBER))
        fields = pc.utf8_trim_whitespace(fields)
        fields = pc.if_else(pc.is_in(fields, pa.array(MISSING)), "nan", fields)
        number = _DIGITS.replace(".,", self.table.decimal)
        if (
            k := pc.index(pc.match_substring_regex(fields, f"^(nan|{number})$"), False).as_py()
        ) >= 0:
            raise self._error(at[k], "a plain number, such as 1234.5, with no thousands separator")
        return np.asarray(pc.replace_substring(fields, ",", ".").cast(NUMBER))

    def _error(self, field: int, wanted: str) -> ValueError:
        row = self.starts.searchsorted(field, "right") - 1
        place = f"Line {self.lines[row]}, column {field - self.starts[row] + 1}"
        return ValueError(f"{place}: {self.fields[field].as_py()!r} is not {wanted}.")


def open_table(path: Path, separator: str = "", *, free_names: bool = False) -> Table:
    """Find a table's separator, header and first row, from the first lines of its file."""
    start, head = "", dict[int, str]()
    for first, text in _texts(path, 1, 1 << 16):
        start += text
        head.update(islice(_lines(None, text, first, free_names), 100 - len(head)))
        if len(head) >= (100 if len(start) < 1 << 18 else 12) or "\0" in text:
            break
    if "\0" in start:
        raise UnicodeError
    separator = separator or _separator([line[:500] for line in head.values()][-10:])
    rows, lines = [split(line, separator) for line in head.values()], list(head)
    first, slope = _triangle(rows) or (_first_row(rows), 0)
    above = start.split("\n")[: lines[first] - 1 if rows[first:] else None]
    remarks = [line for line in above if line.startswith("#")]
    width = len(rows[-1] if slope > 0 else rows[first]) if slope else _width(rows[first:] or rows)
    wide = [row for row in rows[:first] if 2 * sum(map(bool, row)) > width <= len(row) + 1]
    named = [row for row in wide if slope or not any(row[width:])]
    noted = [row for r in remarks[-1:] if len(row := split(r.lstrip("# "), separator)) == width]
    # The last row of names is the header, but names differ, unlike those in a row of units.
    header = max(named[::-1] or noted, key=lambda row: len(set(row)), default=[])
    for line, row in zip(lines, rows[:first], strict=False):
        if row is not header and (row in wide or max(map(kind, row)) > 0):
            log.warning(f"{path}: line {line} is taken for a title: {head[line][:60]!r}")
    if header and not slope:  # R leaves the corner out
        header = ([""] * (len(header) < width and rows[-1][-1] != "") + header + [""])[:width]
    return Table(path, separator, remarks, header, rows[first:], lines[first:], slope, free_names)


def split(line: str, separator: str) -> list[str]:
    """Return a line's fields, without their quotes and padding."""
    line = line.replace("\t", " ").strip() if separator == " " else line
    line, mark = line.replace(separator[-1], separator[0]), separator[0]
    return [*map(str.strip, next(csv.reader([line], delimiter=mark, skipinitialspace=True)))]


def open_text(path: Path) -> io.TextIOWrapper:
    """Open UTF-8 text, compressed as its name says."""
    return io.TextIOWrapper(pa.input_stream(path.open("rb"), compression_of(path)), "utf-8-sig")


def _texts(path: Path, first: int, size: int = 0) -> Iterator[tuple[int, str]]:
    """Yield whole lines from line `first` on, in blocks, each with the number of its first."""

    def read() -> tuple[str, int]:
        text = file.read(size or BLOCK_SIZE) + file.readline()
        # NumPy counts the lines several times faster than str.count.
        return text, int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))

    # A thread reads ahead, as unpacking a block takes as long as parsing it.
    with open_text(path) as file, ThreadPoolExecutor(1) as reader:
        for _ in islice(file, first - 1):
            pass
        text, count = read()
        while text:
            ahead = reader.submit(read)
            yield first, text
            first += count
            text, count = ahead.result()


def _lines(path: Path | None, text: str, first: int, free_names: bool) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that hold data. Given `path`, warn of rows of sums."""
    skipped = re.compile(
        rf"(?!{_ERROR}{f'|{_NUMBERS}' * free_names})({_REMARK})|{_BLANK}|(?P<sums>{_SUMS})"
    )
    for number, line in enumerate(text.split("\n"), first):
        if not (match := skipped.match(line)):
            yield number, line
        elif match["sums"] and path:
            log.warning(f"{path}: line {number} is skipped as a row of sums: {line[:30]!r}")


def _separator(lines: list[str]) -> str:
    """Return tabs wherever they make a table, and else the separator that finds most numbers."""
    if 2 * sum(line.rstrip().count("\t") >= 2 for line in lines) > len(lines):
        return "\t"
    return max("\t;, ", key=lambda s: sum(kind(f) > 0 for line in lines for f in split(line, s)))


def _width(rows: list[list[str]]) -> int:
    # The usual one. On a tie the wider wins, as titles and R's headers are narrow.
    return max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=[0])[0]


def _triangle(rows: list[list[str]]) -> tuple[int, int] | None:
    """Return the row from which each has one field more (1) or fewer (-1), and which it is."""
    steps = np.diff([len(row) for row in rows])
    # The row before the last sets the slope, as the last may be cut short.
    if len(steps) < 3 or abs(slope := int(steps[-2])) != 1:
        return None
    first = int(np.flatnonzero(steps[:-1] != slope).max(initial=-1)) + 1
    return (first, slope) if len(rows) - first >= max(4, first) else None


def _first_row(rows: list[list[str]]) -> int:
    """Return the first row that has numbers where most rows have them, even with a mistake."""
    data = [row for row in rows if max(map(kind, row[:50])) > 0 or {"nan", "NaN", "NA"} & {*row}]
    width = _width(data)
    usual = [row[:50] for row in data if len(row) == width][-10:]
    numeric = [i for i, each in enumerate(zip(*usual, strict=True)) if sum(map(kind, each)) >= 0]
    for index, row in enumerate(rows if data else []):
        # Numbers name the columns if the corner beside them is empty or left out.
        names = row if len(row) == width - 1 else row[1:] if not row[0] and usual[-1][0] else []
        if rises(names) or (0 not in numeric and len(set(names)) == len(names) > 2):
            continue
        if len(row) > 1 and min(map(kind, row)) > 0:
            return index
        if len(row) >= width:
            words, values = np.bincount([kind(row[i]) >= 0 for i in numeric if row[i]], None, 2)
            under_header = index > 0 and len(rows[index - 1]) > 1 and all(rows[index - 1][1:])
            if values + (all(row) and values > 0) > words or (under_header and not words):
                return index
    return len(rows)
