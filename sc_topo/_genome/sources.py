"""Naming many maps, be they cells or samples, without reading them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import h5py
import pandas as pd
from anndata import AnnData

from sc_topo._io.errors import naming
from sc_topo._io.names import file_of
from sc_topo._logging import listing
from sc_topo.core.chroms import natural_order

Map: TypeAlias = str | os.PathLike[str] | AnnData
Source: TypeAlias = str | os.PathLike[str] | Iterable[Map] | Mapping[str, Map]
Labels: TypeAlias = pd.Series | Mapping[str, Any]

_COMPRESSED = {".gz", ".bgz", ".bz2", ".xz", ".zst"}
_SUFFIXES = _COMPRESSED | {".txt", ".tsv", ".pairs", ".cool", ".mcool", ".hic"}


class MapRef(NamedTuple):
    """What a worker needs to find one map."""

    map: str | AnnData
    member: str | None = None  #: The cell's name inside an .scool.


def list_cells(source: Source) -> dict[str, MapRef]:
    """Name the cells of a source, in its order."""
    if isinstance(source, str | os.PathLike):
        named = _members(_located(source))
        if not named:
            raise ValueError(
                f"{source} is not an .scool file with cells. Give one, or a list of files."
            )
    elif isinstance(source, AnnData) or not isinstance(source, Iterable):
        raise ValueError(
            f"Give an .scool file, or a list of files or bin tables; got {type(source).__name__}."
        )
    elif isinstance(source, Mapping):
        named = name_maps(source)
    else:
        maps, named = name_maps(source), []
        for name, each in maps:
            is_scool = isinstance(each.map, str) and each.map.endswith(".scool")
            prefix = f"{name.removesuffix('.scool')}:" if len(maps) > 1 else ""
            inside = _members(each.map) if is_scool else []
            named += [(prefix + member, cell) for member, cell in inside] or [(name, each)]
    if not named:
        raise ValueError("There are no cells. Check the pattern that listed the files.")
    if repeated := [name for name, n in Counter(name for name, _ in named).items() if n > 1]:
        raise ValueError(f"The cell {listing(repeated)} is listed twice. List each cell once.")
    return dict(named)


def name_maps(maps: Iterable[Map] | Mapping[str, Map]) -> list[tuple[str, MapRef]]:
    """Name each map by its key, by its file, or else by its position."""
    if isinstance(maps, Mapping):
        return [(str(name), MapRef(_located(each))) for name, each in maps.items()]
    located = [_located(each) for each in maps]
    return list(zip(_names(located), map(MapRef, located), strict=True))


def cell_labels(cells: Mapping[str, MapRef], labels: object, option: str) -> pd.Series:
    """Check the labels that `option` gives to cells, and return those that are not missing."""
    if not isinstance(labels, pd.Series | Mapping):
        raise ValueError(f"{option} must map cell names to labels, as a column of obs does.")
    known = pd.Series(labels).dropna().rename(index=str)
    if unknown := [name for name in known.index if name not in cells]:
        raise KeyError(
            f"{option} names {listing(unknown, 5)}, but the cells are {listing(cells, 5)}."
        )
    if known.empty or not known.index.is_unique:
        raise ValueError(f"{option} must label at least one cell, and no cell twice.")
    return known


def members_of(labels: pd.Series) -> dict[str, list[str]]:
    """Return the names of each label's cells, in the order of the labels."""
    groups = labels.groupby(labels, observed=True).groups
    return {str(label): list(names) for label, names in groups.items()}


def _located(source: object) -> Any:
    """Make a path absolute, since a worker may have started in another folder."""
    if isinstance(source, AnnData):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"A map is a file or a bin table; got {type(source).__name__}.")
    path, separator, group = os.fspath(source).partition("::")
    return f"{Path(path).expanduser().absolute()}{separator}{group}"


def _members(path: str) -> list[tuple[str, MapRef]]:
    if not file_of(path).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if not h5py.is_hdf5(path):
        return []
    with naming(path), h5py.File(path) as file:
        return [(name, MapRef(path, name)) for name in natural_order(file.get("cells", ()))]


def _names(maps: list[str | AnnData]) -> list[str]:
    """Name files by as much of their paths as tells them apart, and tables by their position."""
    parts = [_parts(each) if isinstance(each, str) else (str(k),) for k, each in enumerate(maps)]
    for depth in range(1, max(map(len, parts), default=0) + 1):
        names = ["/".join(each[-depth:]) for each in parts]
        if len(set(names)) == len(names):
            return names
    return [each if isinstance(each, str) else str(k) for k, each in enumerate(maps)]


def _parts(uri: str) -> tuple[str, ...]:
    name, _, group = uri.partition("::")
    path = Path(name)
    while path.suffix.lower() in _SUFFIXES:
        path = path.with_suffix("")
    member = group.partition("cells/")[2]
    return (*path.parts, member) if member else path.parts
