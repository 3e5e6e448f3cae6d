"""Where each cell's map comes from, and how it is put on the bins that all cells share."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from sc_topo._genome.bins import (
    chromosomes,
    contact_matrix,
    require_far_contacts,
    stated_lengths,
    usable_bins,
)
from sc_topo._genome.maps import LoadedMap, load_map
from sc_topo._genome.regions import View
from sc_topo._io.errors import naming
from sc_topo._io.stored import Options
from sc_topo._logging import listing
from sc_topo.core.chroms import chrom_key, natural_order
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Bools

Map: TypeAlias = str | os.PathLike[str] | AnnData
Source: TypeAlias = str | os.PathLike[str] | Iterable[Map] | Mapping[str, Map]

_COMPRESSED = {".gz", ".bgz", ".bz2", ".xz", ".zst"}
_SUFFIXES = _COMPRESSED | {".txt", ".tsv", ".pairs", ".cool", ".mcool", ".hic"}


class Cell(NamedTuple):
    """What a worker needs to read one cell."""

    map: str | AnnData
    member: str | None = None  # its name inside an .scool

    def load(self, resolution: int | None, regions: View | None) -> LoadedMap:
        """Return the cell's map."""
        if isinstance(self.map, str):
            return load_map(self.map, Options(resolution, self.member), regions, "auto")
        require_far_contacts(self.map, "Calling compartments")
        chromosomes(self.map)
        bins = replace(Intervals.of(self.map.obs), value=usable_bins(self.map))
        return LoadedMap(bins, contact_matrix(self.map), stated_lengths(self.map), {})

    def table(self, resolution: int | None, regions: View | None) -> AnnData:
        """Return the cell's bin table."""
        loaded = self.load(resolution, regions)
        return loaded.table() if isinstance(self.map, str) else self.map


def list_cells(source: Source) -> dict[str, Cell]:
    """Name the cells of a source, in its order."""
    if isinstance(source, Mapping):
        named = [(str(name), Cell(_located(each))) for name, each in source.items()]
    elif isinstance(source, str | os.PathLike):
        named = _members(_located(source))
        if not named:
            raise ValueError(
                f"{source} is not an .scool file with cells. Give one, or a list of files."
            )
    elif isinstance(source, AnnData) or not isinstance(source, Iterable):
        raise ValueError(
            f"Give an .scool file, or a list of files or bin tables; got {type(source).__name__}."
        )
    else:
        maps = [_located(each) for each in source]
        named = []
        for name, each in zip(_names(maps), maps, strict=True):
            is_scool = isinstance(each, str) and each.endswith(".scool")
            prefix = f"{name.removesuffix('.scool')}:" if len(maps) > 1 else ""
            inside = (
                [(prefix + member, cell) for member, cell in _members(each)] if is_scool else []
            )
            named += inside or [(name, Cell(each))]
    if not named:
        raise ValueError("There are no cells. Check the pattern that listed the files.")
    if repeated := [name for name, n in Counter(name for name, _ in named).items() if n > 1]:
        raise ValueError(f"The cell {listing(repeated)} is listed twice. List each cell once.")
    return dict(named)


def pool_cells(cells: dict[str, Cell], groups: Any) -> dict[str, list[Cell]]:
    """Return the cells of each label, leaving out those that have none."""
    if not isinstance(groups, pd.Series | Mapping):
        raise ValueError("groups must map cell names to labels, as a column of obs does.")
    labels = pd.Series(groups).dropna().rename(index=str)
    if unknown := [name for name in labels.index if name not in cells]:
        raise KeyError(
            f"groups names {listing(unknown, 5)}, but the cells are {listing(cells, 5)}."
        )
    if labels.empty or not labels.index.is_unique:
        raise ValueError("groups must label at least one cell, and no cell twice.")
    members = labels.groupby(labels, observed=True).groups
    return {str(label): [cells[name] for name in names] for label, names in members.items()}


def _located(source: object) -> Any:
    """Make a path absolute, since a worker may have started in another folder."""
    if isinstance(source, AnnData):
        return source
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"A cell is a file or a bin table; got {type(source).__name__}.")
    path, separator, group = os.fspath(source).partition("::")
    return f"{Path(path).expanduser().absolute()}{separator}{group}"


def _members(path: str) -> list[tuple[str, Cell]]:
    if not Path(path.partition("::")[0]).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if not h5py.is_hdf5(path):
        return []
    with naming(path), h5py.File(path) as file:
        return [(name, Cell(path, name)) for name in natural_order(file.get("cells", ()))]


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


def union_of(sets: Iterable[Intervals]) -> Intervals:
    """Return every bin that any of the sets has, with each chromosome as it is first spelt."""
    sets = list(sets)
    spelling = {chrom_key(name): name for each in sets[::-1] for name in each.names[::-1]}
    names = natural_order(spelling.values())
    sets = [each.numbered_as(names, (spelling[chrom_key(n)] for n in each.names)) for each in sets]
    every = Intervals(names, *np.hstack([(each.codes, each.start, each.end) for each in sets]))
    every = every[np.lexsort((every.end, every.start, every.codes))]
    return every[np.append((np.diff(every.codes) != 0) | (np.diff(every.start) != 0), True)]


def placed(cell: LoadedMap, shared: Intervals) -> tuple[csr_matrix, Bools]:
    """Return a cell's contacts and usable bins, matched to the `shared` bins by coordinates."""
    bins, matrix = cell.bins, cell.contacts
    usable = np.ones(len(bins), bool) if bins.value is None else bins.value > 0
    if bins.same_places(shared):
        return matrix, usable
    own, wanted = bins.widths.max(), shared.widths.max()
    if own != wanted:
        raise ValueError(
            f"Its bins are {own:,} bp wide, and the first cell's {wanted:,}. Give a resolution."
        )
    rows = shared.find(bins.spelt_as(shared.names), "start")
    foreign = (rows < 0) & (np.diff(matrix.indptr) > 0)
    if cell.lengths:  # then its last bins end where the assembly does
        foreign |= (rows >= 0) & (bins.end != shared.end[rows])
    for row in np.flatnonzero(foreign)[:1]:
        raise ValueError(
            f"Its bin {bins.label(row)} is not among the first cell's. Check the assembly, or "
            "name the regions that all cells share."
        )
    pixels, shared_usable = matrix.tocoo(), np.ones(len(shared), dtype=bool)
    shared_usable[rows[(rows >= 0) & ~usable]] = False
    moved = csr_matrix((pixels.data, (rows[pixels.row], rows[pixels.col])), (len(shared),) * 2)
    return moved, shared_usable
