"""Coolers: .cool, .mcool, .scool and URIs into them.

The tables are read with h5py, by the published schema. That skips the `bin1_id` column, which
the index implies, and the listing of every cell that cooler does on opening an .scool.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from sc_topo._io.atomic import atomic_path
from sc_topo._io.hdf5 import writing_hdf5
from sc_topo._io.stored import (
    CHUNK,
    DIVISIVE,
    Options,
    Pixels,
    StoredMap,
    choose_resolution,
    inverse,
)
from sc_topo._logging import listing, progress
from sc_topo.core.intervals import Intervals
from sc_topo.core.symmetry import cis_triangle
from sc_topo.core.types import Floats, Ints

_TABLES = ("chroms", "bins", "pixels", "indexes")
#: The key in a cooler's metadata under which we note that it holds only a band.
_BAND = "sc_topo_max_distance"
_PACKING = {"compression": "gzip", "compression_opts": 1, "shuffle": True}


def open_cooler(file: h5py.File, uri: str, options: Options) -> StoredMap:
    """Open the cooler at `uri`, or the resolution or cells that the options pick there."""
    if uri not in file:
        raise ValueError(f"There is no group {uri}. The file has {listing(_coolers(file))}.")
    group = file[uri]
    if "pixels" not in group and "cells" not in group:
        # An .mcool names its coolers by their resolutions, or in early versions by zoom levels.
        levels = group.get("resolutions", group)
        by_size = {_size(levels[name]): name for name in levels if name.isdigit()}
        if sizes := list(filter(None, by_size)):
            group = levels[by_size[choose_resolution(sizes, options.resolution)]]
    cells: list[str] = []
    if "cells" in group:
        folder = group["cells"]
        cells = _choose_cells(folder, options.cell)
        group = folder[cells[0]]
    elif options.cell is not None:
        raise ValueError("cell picks from an .scool file, and this holds a single map.")
    if not all(name in group for name in _TABLES):
        found = listing(_coolers(file))
        remedy = f"Add :: and one of {found} to the path." if found else "It holds no contact map."
        raise ValueError(f"This HDF5 file is not a cooler. {remedy}")

    table = group["bins"]
    names = [_text(name) for name in group["chroms/name"][:]]
    codes = np.repeat(np.arange(len(names)), np.diff(group["indexes/chrom_offset"][:]))
    bins = Intervals(names, codes, *(table[side][:].astype(np.int64) for side in ("start", "end")))
    assembly = _text(group.attrs.get("genome-assembly", "unknown"))
    stored = StoredMap(
        bins,
        _size(group),
        partial(_single, group),
        lengths=dict(zip(names, group["chroms/length"][:].tolist(), strict=True)),
        assembly=None if assembly == "unknown" else assembly,
    )
    if band := re.search(rf'"{_BAND}": (\d+)', _text(group.attrs.get("metadata"))):
        stored.max_distance = int(band[1])
    if len(cells) > 1:
        stored.pixels = partial(_pooled, folder, cells)
    else:
        columns = [name for name in table if name not in ("chrom", "start", "end")]
        stored.weights = {name: partial(_weights, group, name) for name in columns}
    return stored


def _choose_cells(folder: h5py.Group, cell: str | Sequence[str] | None) -> list[str]:
    if cell is None:
        names = list(folder)
    else:
        asked = [cell] if isinstance(cell, str | Integral) else cell
        # cooler lists cells as /cells/NAME.
        names = list(dict.fromkeys(str(name).removeprefix("/cells/") for name in asked))
        if unknown := [name for name in names if not name.strip("./") or name not in folder]:
            raise ValueError(f"There is no cell {listing(unknown)}. There are {listing(folder)}.")
    if not names:
        raise ValueError("There are no cells to read. Name at least one.")
    return names


def _coolers(file: h5py.File) -> list[str]:
    paths: list[str] = []
    file.visit(paths.append)
    return [
        "/" + path.removesuffix("pixels").rstrip("/") for path in paths if path[-6:] == "pixels"
    ]


def _size(group: h5py.Group) -> int | None:
    size = _text(group.attrs.get("bin-size")).removesuffix(".0")
    return int(size) or None if size.isdigit() else None


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _weights(group: h5py.Group, name: str) -> Floats:
    column = group["bins"][name]
    # hic2cool turned Juicer's divisors into factors before its version 0.5.
    turned = re.match(r"hic2cool-0\.[0-4]\b", _text(group.attrs.get("generated-by")))
    is_juicers = name.removeprefix("GW_").removeprefix("INTER_") in DIVISIVE
    values: Floats = column[:].astype(np.float64)
    divides = column.attrs.get("divisive_weights", is_juicers and not turned)
    return inverse(values) if divides else values


def _single(group: h5py.Group, runs: list[tuple[int, int]], reach: Ints) -> Iterator[Pixels]:
    return progress(pixels_of(group, runs, reach), total=0, label="Reading", unit="block")


def _pooled(
    folder: h5py.Group, cells: list[str], runs: list[tuple[int, int]], reach: Ints
) -> Iterator[Pixels]:
    for cell in progress(cells, total=len(cells), label="Pooling", unit="cell"):
        yield from pixels_of(folder[cell], runs, reach)


def pixels_of(group: h5py.Group, runs: list[tuple[int, int]], reach: Ints) -> Iterator[Pixels]:
    """Yield the pixels in these runs of rows of one cooler, or of one cell of an .scool."""
    table = group["pixels"]
    fields = ["count"] if "count" in table else set(table) - {"bin1_id", "bin2_id"}
    if len(fields) != 1:
        raise ValueError(f"The pixels have no count column; they have {listing(table)}.")
    offsets = group["indexes/bin1_offset"][:].astype(np.int64)
    columns, counts = table["bin2_id"], table[min(fields)]
    if len(offsets) != len(reach) + 1 or offsets[-1] > min(len(columns), len(counts)):
        raise OSError("the index does not match the bins and pixels")

    def strips(first: int, stop: int) -> Iterator[tuple[Ints, Ints, NDArray[Any]]]:
        while first < stop:
            fitting = int(offsets.searchsorted(offsets[first] + CHUNK, "right")) - 1
            end = min(stop, max(first + 1, fitting))
            part = slice(offsets[first], offsets[end])
            rows = np.repeat(np.arange(first, end), np.diff(offsets[first : end + 1]))
            yield rows, columns[part], counts[part]
            first = end

    if _text(group.attrs.get("storage-mode")) != "square":
        for run in runs:
            yield from strips(*run)
        return
    # Both triangles are stored, and can be compared only once both are in memory.
    rows, others, values = map(np.concatenate, zip(*strips(0, len(reach)), strict=True))
    firsts = group["indexes/chrom_offset"][:]
    yield cis_triangle(rows, others, values, firsts.searchsorted(np.arange(len(reach)), "right"))


def write_cooler(
    path: str | os.PathLike[str],
    bins: Intervals,
    pixels: Iterable[Pixels],
    dtype: np.dtype[Any],
    assembly: str | None,
    max_distance: int | None,
) -> None:
    """Write sorted pixels. The bins cover whole chromosomes, and their values are the weights.

    This follows schema 3. cooler's own writer takes only a path, and crashes if the disk fills.
    """
    firsts, per_row = bins.first_rows(), np.zeros(len(bins) + 1, np.int64)
    lengths = bins.end[firsts[1:] - 1]
    size = bins.widths.max()
    is_fixed = ((bins.widths == size) | (bins.end == lengths[bins.codes])).all()
    tables = {
        "chroms/name": np.char.encode(bins.names),
        "chroms/length": lengths,
        "bins/chrom": bins.codes.astype(np.int32),
        "bins/start": bins.start,
        "bins/end": bins.end,
        "indexes/chrom_offset": firsts,
    } | ({} if bins.value is None else {"bins/weight": bins.value})
    with atomic_path(path) as scratch, writing_hdf5(scratch) as file:
        columns = [
            file.create_dataset(
                f"pixels/{name}", (0,), kind, maxshape=(None,), chunks=(1 << 14,), **_PACKING
            )
            for name, kind in (("bin1_id", np.int64), ("bin2_id", np.int64), ("count", dtype))
        ]
        total = 0
        for strip in pixels:
            per_row[1:] += np.bincount(strip[0], minlength=len(bins))
            total += strip[2].sum()
            for column, values in zip(columns, strip, strict=True):
                column.resize(len(column) + len(values), 0)
                column[len(column) - len(values) :] = values
        for name, values in (tables | {"indexes/bin1_offset": per_row.cumsum()}).items():
            file.create_dataset(name, data=values, **_PACKING)
        file["bins/chrom"].attrs["enum_path"] = "/chroms/name"
        file.attrs.update(
            {
                "format": "HDF5::Cooler",
                "format-version": 3,
                "storage-mode": "symmetric-upper",
                "bin-type": "fixed" if is_fixed else "variable",
                "bin-size": size if is_fixed else "null",
                "nchroms": len(lengths),
                "nbins": len(bins),
                "nnz": per_row.sum(),
                "sum": total,
                "genome-assembly": assembly or "unknown",
                "generated-by": "sc_topo",
                "metadata": json.dumps({} if max_distance is None else {_BAND: max_distance}),
            }
        )
