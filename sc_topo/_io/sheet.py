"""Small tables of text, such as a sample sheet."""

from pathlib import Path

import pandas as pd

from sc_topo._io.errors import naming
from sc_topo._io.text import open_text, split


def read_sheet(path: Path) -> pd.DataFrame:
    """Return a table that has a header, with every field as text, and "" where it is empty."""
    with naming(path), open_text(path) as file:
        lines = [line.rstrip("\n") for line in file if line.strip('\t,; "\n')]
        if not lines:
            raise ValueError("The file is empty.")
        plain = [line for line in lines if not line.startswith("#")] or lines
        usual = max(plain[-3:], key=len)
        separator = next((mark for mark in "\t;, " if mark in usual.strip()), "\t")
        rows, width = [split(line, separator) for line in lines], len(split(usual, separator))
        # A title or a remark has fewer fields than the rows, or fills only one.
        full = [len(row) >= width and sum(map(bool, row)) >= min(2, width) for row in rows]
        first = full.index(True) if any(full) else 0
        header, *body = (
            row
            for k, row in enumerate(rows)
            if k >= first and (full[k] or k == first or row[0][:1] != "#")
        )
        for row in (row for row in body if any(row[len(header) :])):
            raise ValueError(f"The row {row} has more fields than the header, {header}.")
        padded = [(row + [""] * len(header))[: len(header)] for row in body]
        table = pd.DataFrame(padded, columns=[name.lstrip("#") for name in header], dtype=str)
        return table.loc[:, (table != "").any() | (table.columns != "")]
