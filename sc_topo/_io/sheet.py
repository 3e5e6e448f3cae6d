"""Small tables of text, such as a sample sheet."""

from pathlib import Path

import pandas as pd

from sc_topo._io.errors import naming
from sc_topo._io.text import open_text, split


def read_sheet(path: Path) -> pd.DataFrame:
    """Return a table that has a header, with every field as text, and "" where it is empty."""
    with naming(path), open_text(path) as file:
        lines = {n: line for n, line in enumerate(file, 1) if line.strip('\t,; "\n')}
        if not lines:
            raise ValueError("The file is empty.")
        separator = next((mark for mark in "\t;, " if mark in lines[max(lines)].strip()), "\t")
        rows = {number: split(line.rstrip("\n"), separator) for number, line in lines.items()}
        last = rows[max(rows)]
        # A title or a remark has fewer fields than the rows, or fills only one.
        is_full = {
            n: len(row) >= len(last) and sum(map(bool, row)) >= min(2, len(last))
            for n, row in rows.items()
        }
        first = next((number for number in rows if is_full[number]), min(rows))
        header = [name.lstrip("#") for name in rows[first]]
        body = {
            n: row for n, row in rows.items() if n > first and (is_full[n] or row[0][:1] != "#")
        }
        for number, row in body.items():
            if any(row[len(header) :]):
                raise ValueError(
                    f"Line {number} has more fields than the header, {lines[first].strip()!r}."
                )
        padded = [(row + [""] * len(header))[: len(header)] for row in body.values()]
        return pd.DataFrame(padded, columns=header, dtype=str)
