"""Passing over a matrix of cells a block at a time: in memory, on disk, or in Dask."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import sparse_dataset
from scipy import sparse

from sc_topo._cells.embedding import as_points, embedding_values, in_memory
from sc_topo._logging import progress
from sc_topo.core.parallel import one_blas_thread, spread, thread_map
from sc_topo.core.types import Bools, Floats32

Result = TypeVar("Result")

#: A matrix is divided into this many blocks, unless they would hold too few or too many values.
BLOCKS, FEWEST_VALUES, MOST_VALUES = 16, 2**19, 2**22
#: A sparse matrix of genes holds about this many values for each cell, however wide it is.
SPARSE_WIDTH = 512


class Blocks(NamedTuple):
    """The rows of a matrix as coordinates, which are read anew in each pass."""

    matrix: Any
    to_points: Callable[[Any], Floats32]  #: turns a block in memory into its coordinates
    workers: int
    executor: Any = None
    inside: Bools | None = None  #: the rows to keep, if not all

    @property
    def n_cells(self) -> int:
        """The number of rows that a pass meets."""
        return int(self.matrix.shape[0] if self.inside is None else self.inside.sum())

    def scan(self, work: Callable[[Floats32], Result], label: str) -> Iterator[Result]:
        """Yield `work(points)` for each block in turn, with a progress bar."""
        executor = self.executor or _default_client(self.matrix)
        blocks = _unread_blocks(self.matrix, self.inside, is_sent=executor is not None)
        task = partial(_read_and_work, self.to_points, work)
        if executor is None:
            # Spare threads keep the cores busy while others wait for the disk.
            spare = 0 if self.workers == 1 or is_in_memory(self.matrix) else 2
            results = thread_map(task, blocks, self.workers + spare)
        else:
            results = spread(task, blocks, executor, None, is_brief=False)
        with one_blas_thread(), closing(results):
            yield from progress(results, total=len(blocks), label=label, unit="block")

    def read(self) -> Floats32:
        """Return all the coordinates."""
        return np.concatenate(list(self.scan(np.asarray, "reading cells")))


def embedding_blocks(
    adata: AnnData, use_rep: str, n_pcs: int | None, workers: int, executor: Any = None
) -> Blocks:
    """Return the blocks of `obsm[use_rep]`, or of `X`. Nothing is read yet."""
    values, name = embedding_values(adata, use_rep, n_pcs)
    return Blocks(values, partial(as_points, name=name, n_pcs=n_pcs), workers, executor)


def is_in_memory(matrix: Any) -> bool:
    """Return whether a matrix is neither on disk nor in Dask."""
    held = isinstance(matrix, np.ndarray | pd.DataFrame) or sparse.issparse(matrix)
    return held and not isinstance(matrix, np.memmap)


def _is_dask(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__")


def _default_client(matrix: Any) -> Any:
    """Return the client that Dask itself would use for this matrix, whose chunks it may hold."""
    # Asking Dask would import `distributed`, which takes as long as reading a million cells.
    if not _is_dask(matrix) or "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "submit") else None


def _bounds(matrix: Any) -> list[int]:
    """Return where the blocks begin and end. No stored chunk is shared between two."""
    length, width = matrix.shape
    if hasattr(getattr(matrix, "_meta", matrix), "format"):  # sparse, wherever it lies
        width = min(width, SPARSE_WIDTH)
    step = math.ceil(np.clip(length * width / BLOCKS, FEWEST_VALUES, MOST_VALUES) / width)
    chunk = (getattr(matrix, "chunks", None) or [1])[0]
    if isinstance(chunk, int):
        return [*range(0, length, chunk * math.ceil(step / chunk)), length]
    ends = np.cumsum(chunk)
    return [
        0,
        *np.unique([*ends[np.searchsorted(ends, range(step, length, step))], length]).tolist(),
    ]


def _unread_blocks(matrix: Any, inside: Bools | None, *, is_sent: bool) -> list[Any]:
    """Return the blocks as Dask tasks or as calls, so that each is read where it is worked on."""
    bounds = _bounds(matrix)
    spans = [slice(*span) for span in pairwise(bounds)]
    masks = [slice(None) if inside is None else inside[span] for span in spans]
    blocks: list[Any]
    if _is_dask(matrix):
        import dask

        chunks = matrix.rechunk((tuple(np.diff(bounds)), -1), method="tasks")
        # Optimising would lose the chunks that a cluster already holds, in some releases of Dask.
        chunks = chunks.to_delayed(optimize_graph=False).ravel()
        blocks = list(map(dask.delayed(_read), chunks, masks))
    elif is_in_memory(matrix) or isinstance(matrix, np.memmap):
        matrix = matrix.tocsr() if sparse.issparse(matrix) else np.asarray(matrix)
        blocks = [partial(_read, matrix[s], mask) for s, mask in zip(spans, masks, strict=True)]
    else:
        matrix = _sendable(matrix) if is_sent else matrix
        blocks = [partial(_read, matrix, mask, s) for s, mask in zip(spans, masks, strict=True)]
    return [
        b for b, span in zip(blocks, spans, strict=True) if inside is None or inside[span].any()
    ]


def _read(matrix: Any, mask: Any, span: slice | None = None) -> Any:
    return in_memory(matrix if span is None else matrix[span])[mask]


def _read_and_work(
    to_points: Callable[[Any], Floats32], work: Callable[[Floats32], Result], block: Any
) -> Result:
    if _is_dask(block):  # a Dask client would have computed it already
        block = block.compute(scheduler="synchronous")
    return work(to_points(block() if callable(block) else block))


class _Hdf5Element:
    """A matrix in an HDF5 file, by its address, since an open file cannot be sent to a worker."""

    def __init__(self, element: h5py.Dataset | h5py.Group) -> None:
        self.path, self.name = Path(element.file.filename).resolve(), element.name

    def __getitem__(self, span: slice) -> Any:
        with h5py.File(self.path) as file:
            element = file[self.name]
            return (sparse_dataset(element) if isinstance(element, h5py.Group) else element)[span]


def _sendable(matrix: Any) -> Any:
    element = getattr(matrix, "group", matrix)
    return _Hdf5Element(element) if isinstance(element, h5py.Dataset | h5py.Group) else matrix
