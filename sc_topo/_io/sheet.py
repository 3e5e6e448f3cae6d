"""Small tables of text, such as a sample sheet."""

from pathlib import Path

import pandas as pd

from sc_topo._io.errors import naming


def read_sheet(path: Path) -> pd.DataFrame:
    """Return a table that has a header, with every field as text, and "" where it is empty."""
    with naming(path):
        options = {"dtype": str, "keep_default_na": False, "encoding": "utf-8-sig"}
        return pd.read_csv(path, sep=None, engine="python", **options)
