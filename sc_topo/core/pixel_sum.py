"""Gathering a stream of pixels into a symmetric matrix, in little more than its own memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sc_topo.core.jit import kernel
from sc_topo.core.pixels import storage_dtype, wrap_csr
from sc_topo.core.types import Ints, Ints32

_MERGE_AT = 1 << 22
#: Pieces are joined to this size, as only large arrays go back to the system when freed.
_SLAB = 1 << 24


class PixelSum:
    """Adds up pixels of the upper triangle.

    Stored bin `i` becomes row `target[i]`, or is dropped if that is -1. Row `r` keeps the columns
    below `reach[r]`. Pixels that arrive in order, as a cooler's do, are never sorted.
    """

    def __init__(self, target: Ints, reach: Ints) -> None:
        self._target, self._reach = target.astype(np.int32), reach.astype(np.int32)
        # What is in order: the pixels in each row, and their columns and values piece by piece.
        self._lengths = np.zeros(len(reach), np.int64)
        self._pieces: list[tuple[Ints32, NDArray[Any]]] = []
        self._slabs = self._loose = 0  # the joined pieces, and the pixels after them
        self._last = (-1, -1)
        self._pending: list[tuple[Ints32, Ints32, NDArray[Any]]] = []
        self._room = _MERGE_AT

    def add(self, rows: Ints, columns: Ints, values: NDArray[Any]) -> None:
        """Add pixels with `0 <= row <= column < len(target)` and int32 or float64 values."""
        i, j, x, ordered = select_pixels(rows, columns, values, self._target, self._reach)
        if len(i) == 0:
            return
        if ordered and not self._pending and (i[0], j[0]) > self._last:
            edges = i.searchsorted(np.arange(i[0], i[-1] + 2, dtype=np.int32))
            self._lengths[i[0] : i[-1] + 1] += np.diff(edges)
            self._append(j, x)
            self._last = (i[-1], j[-1])
            return
        self._pending.append((i, j, x))
        self._room -= len(i)
        if self._room < 0:
            self._merge()

    def symmetric(self) -> sparse.csr_matrix:
        """Return the whole matrix. Each piece is freed once copied, so this works once."""
        if self._pending:
            self._merge()
        dtype = np.result_type(np.int32, *{values.dtype for _, values in self._pieces})
        ends, lengths = self._lengths.cumsum(), self._lengths.copy()
        done = 0
        for columns, _ in self._pieces:
            _count_mirrored(ends, done, int(ends.searchsorted(done, "right")), columns, lengths)
            done += len(columns)
        indptr = np.append(0, lengths.cumsum())
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], dtype)
        cursor, done = indptr[:-1].copy(), 0
        self._pieces.reverse()
        while self._pieces:
            columns, values = self._pieces.pop()
            row, values = int(ends.searchsorted(done, "right")), values.astype(dtype, copy=False)
            _scatter(ends, done, row, columns, values, cursor, indices, data)
            done += len(columns)
        return wrap_csr(indptr, indices, data)

    def _append(self, columns: Ints32, values: NDArray[Any]) -> None:
        self._pieces.append((columns, values))
        self._loose += len(columns)
        if self._loose >= _SLAB:
            columns, values = map(np.concatenate, zip(*self._pieces[self._slabs :], strict=True))
            self._pieces[self._slabs :] = [(columns, values)]
            self._slabs, self._loose = self._slabs + 1, 0

    def _merge(self) -> None:
        """Sort the pending pixels in. Waiting until they match the rest keeps the work linear."""
        shape = (len(self._reach),) * 2
        rows, columns, values = map(np.concatenate, zip(*self._pending, strict=True))
        self._pending.clear()
        wide = values.astype(np.result_type(values, np.int64))
        total = sparse.csr_matrix((wide, (rows, columns)), shape)
        if self._pieces:
            columns, values = map(np.concatenate, zip(*self._pieces, strict=True))
            total = total + wrap_csr(np.append(0, self._lengths.cumsum()), columns, values)
        self._lengths = np.diff(total.indptr).astype(np.int64)
        values = total.data.astype(storage_dtype(total.data), copy=False)
        self._pieces = [(total.indices.astype(np.int32, copy=False), values)]
        self._slabs, self._loose = 1, 0
        self._last = (int(np.flatnonzero(self._lengths)[-1]), int(total.indices[-1]))
        self._room = max(_MERGE_AT, total.nnz // 2)


def select_pixels(
    rows: Ints, columns: Ints, values: NDArray[Any], target: Ints32, reach: Ints32
) -> tuple[Ints32, Ints32, NDArray[Any], bool]:
    """Renumber and filter pixels as `PixelSum` does. Also return whether they strictly rise."""
    kept = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32), np.empty_like(values)
    pixels = _plain(rows, np.int64), _plain(columns, np.int64), _plain(values, values.dtype)
    count, ordered = _select(*pixels, target, reach, *kept)
    if count < 0:
        raise ValueError("A pixel lies outside the bins, or below the diagonal.")
    i, j, x = (each if count == len(each) else each[:count].copy() for each in kept)
    return i, j, x, ordered


def _plain(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """Return a read-only, contiguous view, so that a kernel compiles once whoever made it."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@kernel
def _select(
    rows: Ints,
    columns: Ints,
    values: NDArray[Any],
    target: Ints32,
    reach: Ints32,
    new_rows: Ints32,
    new_columns: Ints32,
    new_values: NDArray[Any],
) -> tuple[int, bool]:
    """Renumber the wanted pixels. Return their count, or -1, and whether they strictly rise."""
    count, ordered, before = 0, True, -1
    for k in range(len(rows)):
        if not 0 <= rows[k] <= columns[k] < len(target):
            return -1, False
        row, column = target[rows[k]], target[columns[k]]
        if row >= 0 and 0 <= column < reach[row] and values[k] != 0:
            new_rows[count], new_columns[count], new_values[count] = row, column, values[k]
            count += 1
            place = row * len(reach) + column
            ordered &= place > before
            before = place
    return count, ordered


@kernel
def _count_mirrored(ends: Ints, done: int, row: int, columns: Ints32, lengths: Ints) -> None:
    """Count each pixel off the diagonal in its column's row too."""
    for k in range(len(columns)):
        while ends[row] <= done + k:
            row += 1
        lengths[columns[k]] += columns[k] != row


@kernel
def _scatter(
    ends: Ints,
    done: int,
    row: int,
    columns: Ints32,
    values: NDArray[Any],
    cursor: Ints,
    indices: Ints32,
    data: NDArray[Any],
) -> None:
    """Append each pixel to its row and its column's row; in this order, both stay sorted."""
    first = 0
    while first < len(columns):
        stop = min(ends[row] - done, len(columns))
        others, counts = columns[first:stop], values[first:stop]
        own_indices, own_data = indices[cursor[row] :], data[cursor[row] :]
        cursor[row] += len(others)
        for k in range(len(others)):
            own_indices[k], own_data[k] = others[k], counts[k]
        for k in range(len(others)):
            column = np.uint32(others[k])  # unsigned, which spares the test for a negative index
            if column != row:
                place = np.uint64(cursor[column])
                indices[place], data[place] = row, counts[k]
                cursor[column] += 1
        first, row = stop, row + 1
