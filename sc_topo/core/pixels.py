"""Symmetric contact matrices: building one from pixels, and cutting blocks out of it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sc_topo.core.jit import vector_kernel

_INT32_MAX = np.iinfo(np.int32).max


def storage_dtype(values: NDArray[Any]) -> type:
    """Return int32 for integers that fit in it, and float64 for everything else."""
    if values.dtype.kind not in "biu":
        return np.float64
    fits = np.can_cast(values.dtype, np.int32) or (
        values.max(initial=0) <= _INT32_MAX and values.min(initial=0) >= -_INT32_MAX
    )
    return np.int32 if fits else np.float64


def wrap_csr(indptr: NDArray[Any], indices: NDArray[Any], data: NDArray[Any]) -> sparse.csr_matrix:
    """Return a square matrix over canonical CSR arrays; scipy's constructor would copy slices."""
    size = len(indptr) - 1
    matrix = sparse.csr_matrix((size, size), dtype=data.dtype)
    index = np.int32 if len(data) <= _INT32_MAX else np.int64
    matrix.indptr = indptr.astype(index, copy=False)
    matrix.indices = indices.astype(index, copy=False)
    matrix.data = data
    matrix.has_canonical_format = True
    return matrix


def diagonal_block(matrix: sparse.csr_matrix, first: int, stop: int) -> sparse.csr_matrix:
    """Return `matrix[first:stop, first:stop]`, sharing the values if those rows hold no more."""
    indptr = matrix.indptr[first : stop + 1]
    indices, data = matrix.indices[indptr[0] : indptr[-1]], matrix.data[indptr[0] : indptr[-1]]
    indptr = indptr - indptr[0]
    filled = indptr[:-1] < indptr[1:]
    lowest, highest = indices[indptr[:-1][filled]], indices[indptr[1:][filled] - 1]
    if (lowest < first).any() or (highest >= stop).any():
        block = matrix[first:stop, first:stop]
        return wrap_csr(block.indptr, block.indices, block.data)
    return wrap_csr(indptr, indices - first if first else indices, data)


@vector_kernel
def inspect(indptr: NDArray[Any], indices: NDArray[Any], data: NDArray[Any]) -> tuple[bool, bool]:
    """Return whether all values are finite and not negative, and whether the sides balance.

    Each value is weighed by its signed distance from the diagonal. That sum is zero in a
    symmetric matrix, and not in a triangle or a matrix scaled by rows. It needs no transpose.
    """
    invalid, moment, scale = 0, 0.0, 0.0
    for row in range(len(indptr) - 1):
        columns, values = (
            indices[indptr[row] : indptr[row + 1]],
            data[indptr[row] : indptr[row + 1]],
        )
        for k in range(len(values)):
            value = float(values[k])
            invalid += not (0 <= value < np.inf)
            term = value * (columns[k] - row)
            moment += term
            scale += abs(term)
    return invalid == 0, abs(moment) <= 1e-6 * scale


def block_diagonal(blocks: list[sparse.csr_matrix]) -> sparse.csr_matrix:
    """Join the blocks, and free each as it is copied: scipy's function needs far more room."""
    indptr = np.append(0, np.concatenate([np.diff(block.indptr) for block in blocks]).cumsum())
    dtype = np.result_type(*{block.dtype for block in blocks})
    indices, data, first = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], dtype), 0
    blocks.reverse()
    while blocks:
        block = blocks.pop()
        entries = slice(indptr[first], indptr[first + block.shape[0]])
        indices[entries], data[entries] = block.indices + first, block.data
        first += block.shape[0]
    return wrap_csr(indptr, indices, data)
