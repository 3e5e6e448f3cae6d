"""Cells in an .h5ad or .zarr whose matrices stay on disk, and are only ever read in parts."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py
import zarr
from anndata import AnnData
from anndata.experimental import write_dispatched
from anndata.io import read_elem, sparse_dataset

from sc_topo._io.errors import expecting, naming
from sc_topo._io.names import kind_of
from sc_topo._logging import progress

COPIED_VALUES = 2**24  # at a time


@contextmanager
def open_cells(
    path: Path, least_cells: int, say: Callable[[str], object]
) -> Iterator[AnnData | None]:
    """Yield the cells with their tables read and their matrices unread.

    Yield `None` if there are fewer than `least_cells`, or if the file is of another kind or from
    before anndata 0.8. The ordinary readers take such files, or say what is wrong with them.
    """
    with ExitStack() as stack:
        with naming(path), expecting("AnnData"):
            root: Any = None
            if kind_of(path) == ".h5ad" and h5py.is_hdf5(path):
                root = stack.enter_context(h5py.File(path))
            elif kind_of(path) == ".zarr" and path.is_dir():
                root = zarr.open(path, mode="r")
            is_current = root is not None and root.attrs.get("encoding-type") == "anndata"
            adata = None
            if is_current and (n_cells := _count_cells(root)) >= least_cells:
                say(f"Reading the annotations of {n_cells:,} cells. Their genes stay on disk.")
                adata = _unread(root)
        yield adata


def _count_cells(root: Any) -> int:
    names = root["obs"][root["obs"].attrs["_index"]]
    return int((names if hasattr(names, "shape") else names["mask"]).shape[0])


def _unread(root: Any) -> AnnData:
    parts = {name: read_elem(root[name]) for name in ("obs", "var", "uns", "varm") if name in root}
    for slot in ("obsm", "obsp", "varp", "layers"):
        if slot in root:
            parts[slot] = {name: _matrix(root[slot][name]) for name in root[slot]}
    if "X" in root:
        parts["X"] = _matrix(root["X"])
    if "raw" in root and not hasattr(raw := root["raw"], "shape") and "X" in raw:
        parts["raw"] = {name: _matrix(raw[name]) for name in raw}
    return AnnData(**parts)


def _matrix(element: Any) -> Any:
    """Return a handle on a matrix of numbers, or else the element itself."""
    encoding = element.attrs.get("encoding-type")
    if encoding in ("csr_matrix", "csc_matrix"):
        return sparse_dataset(element)
    is_matrix = encoding == "array" and element.ndim == 2 and element.dtype.kind in "biuf"
    return element if is_matrix else read_elem(element)


def write_cells(adata: AnnData, file: h5py.File) -> None:
    """Write the cells as an .h5ad file, copying each matrix that lies on disk piece by piece."""

    def write(
        default: Any, group: Any, name: str, elem: Any, *, iospec: Any, **options: Any
    ) -> None:
        stored = getattr(elem, "group", elem) if hasattr(elem, "to_memory") else elem
        if isinstance(stored, h5py.Dataset | h5py.Group):
            group.copy(stored, name)  # as it is stored, so a compressed matrix stays compressed
        elif isinstance(stored, zarr.Array | zarr.Group):
            _copy_zarr(stored, group, name)
        else:
            default(group, name, elem, **options)

    write_dispatched(file, "/", adata, write)


def _copy_zarr(source: Any, group: h5py.Group, name: str) -> None:
    if isinstance(source, zarr.Group):
        target = group.create_group(name)
        for part in source:
            _copy_zarr(source[part], target, part)
    else:
        target = group.create_dataset(name, source.shape, source.dtype)
        step = max(1, COPIED_VALUES * source.shape[0] // max(source.size, 1))
        starts = range(0, source.shape[0], step)
        for start in progress(starts, total=len(starts), label=f"copying {name}", unit="block"):
            target[start : start + step] = source[start : start + step]
    target.attrs.update(source.attrs)
