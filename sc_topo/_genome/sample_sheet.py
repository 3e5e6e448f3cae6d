"""The tables in which users list their samples, and label their cells."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sc_topo._genome.sources import name_maps
from sc_topo._io.errors import naming
from sc_topo._io.names import file_of, kind_of
from sc_topo._io.sheet import read_sheet
from sc_topo._logging import listing

_PATH, _GROUP, _SAMPLE = ("path", "file"), ("group", "condition"), ("sample", "name")
_CELL = "cell", "barcode"


def read_groups(path: Path) -> dict[str, dict[str, str]]:
    """Return `{group: {sample: path}}`. Relative paths start at the sheet's own folder."""
    sheet, groups = read_sheet(path.expanduser()), {}
    with naming(path):
        paths, labels = _filled(sheet, _PATH), _filled(sheet, _GROUP)
        paths = paths.map(lambda each: str(path.expanduser().parent / Path(each).expanduser()))
        if missing := [each for each in paths if not file_of(each).exists()]:
            raise ValueError(
                f"There is no file {listing(missing, 3)}. Paths start at the sheet's own folder."
            )
        given = _filled(sheet, _SAMPLE) if _named(sheet, _SAMPLE) else None
        for label, own in paths.groupby(labels, sort=False):
            names = [name for name, _ in name_maps(own)] if given is None else given[own.index]
            groups[str(label)] = dict(zip(names, own, strict=True))
            if len(groups[str(label)]) < len(own):
                raise ValueError(
                    f"A sample of {label} is listed twice. Give each a row and a name."
                )
    return groups


def read_labels(path: Path, columns: Sequence[str]) -> list[pd.Series]:
    """Return columns of an .h5ad file, or of a table keyed by `cell` or its first column."""
    if kind_of(path) == ".h5ad":
        import h5py
        from anndata.io import read_elem

        with naming(path), h5py.File(path.expanduser()) as file:
            table = read_elem(file["obs"])
    else:
        table = read_sheet(path.expanduser())
        table = table.set_index([*_named(table, _CELL), *table][0]).replace(["", "NA"], None)
    with naming(path):
        return [_column(table, [name]) for name in columns]


def _named(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return the columns with the first of these names that any has, if need be in another case."""
    for name in names:
        alike = [each for each in table if str(each).lower() == name.lower()]
        if found := [each for each in alike if each == name] or alike:
            return found
    return []


def _column(table: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    if len(found := _named(table, names)) != 1:
        raise ValueError(
            f"Expected one column named {' or '.join(names)}, but the columns are {listing(table)}."
        )
    return table[found[0]]


def _filled(sheet: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    column = _column(sheet, names)
    for _, row in sheet[column == ""].iterrows():
        raise ValueError(f"The row '{listing(row)}' has no {names[0]}. Fill it in.")
    return column
