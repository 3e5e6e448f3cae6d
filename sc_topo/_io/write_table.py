"""Writing a table with a row for each of millions of cells.

`DataFrame.to_csv` takes longer than clustering them does. Arrow's writer is fast, but quotes all
text, which trips up `cut` and `awk`. So Arrow's string functions build the lines.
"""

from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sc_topo._io.names import compression_of, kind_of
from sc_topo._logging import progress

ROWS = 250_000  # at a time


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a .csv or else a TSV, with the index as its first column."""
    separator = "," if kind_of(path) == ".csv" else "\t"
    lines, starts = partial(_lines, separator=separator), range(0, len(table), ROWS)
    with pa.output_stream(str(path), compression_of(path)) as file:
        file.write(lines([pa.array([name]) for name in (table.index.name, *table)]))
        for start in progress(starts, total=len(starts), label="writing rows", unit="block"):
            rows = table.iloc[start : start + ROWS].rename_axis(None)
            *columns, index = pa.Table.from_pandas(rows, preserve_index=True).columns
            file.write(lines([column.combine_chunks() for column in (index, *columns)]))


def _lines(columns: list[pa.Array], separator: str) -> pa.Buffer:
    fields = [_as_text(column, separator) for column in columns]
    lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace")
    lines = pc.binary_join_element_wise(lines, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _as_text(column: pa.Array, separator: str) -> pa.Array:
    """Return the values as text, in quotes only where they need them."""
    if isinstance(column, pa.DictionaryArray):
        return _as_text(column.dictionary, separator).take(column.indices)
    text = column.cast(pa.string())
    if pa.types.is_primitive(column.type):
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'[{separator}"\r\n]'), quoted, text)
