"""Checking a contact matrix, and making it symmetric and sparse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from sc_topo.core.pixels import storage_dtype
from sc_topo.core.types import Bools, Ints

#: How far the two triangles may differ, as after rounding to five digits.
_TOLERANCE = 1e-4


def symmetric(matrix: Any) -> sparse.csr_matrix:
    """Check a square matrix of contacts, and return a symmetric copy without NaN."""
    if isinstance(matrix, np.ma.MaskedArray):
        matrix = matrix.filled(0)
    elif not sparse.issparse(matrix):
        matrix = np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
        raise ValueError(f"A contact matrix must be square and not empty; got {matrix.shape}.")
    if matrix.dtype.kind not in "biuf":
        raise ValueError(f"A contact matrix must hold real numbers; got {matrix.dtype}.")
    if sparse.issparse(matrix):
        # Summed in a wide type, since repeated entries of a COO matrix could overflow a narrow one.
        wide = np.float64 if matrix.dtype.kind == "f" else np.int64
        contacts = sparse.csr_matrix(matrix.astype(wide))
        contacts.sum_duplicates()
    else:
        matrix = matrix.astype(storage_dtype(matrix), copy=False)
        contacts = sparse_rows(matrix)
    contacts.data = checked_counts(contacts.data)
    contacts.eliminate_zeros()

    if not sparse.issparse(matrix) and linalg.issymmetric(matrix):  # spares the transpose
        return contacts
    mirror = contacts.T.tocsr()
    if _same_pixels(contacts, mirror) and np.array_equal(contacts.data, mirror.data):
        return contacts
    upper, lower = sparse.triu(contacts, 1, "csr"), sparse.triu(mirror, 1, "csr")
    if upper.nnz and lower.nnz:
        _require_close(upper, lower)
    side = upper if upper.nnz else lower
    return sparse.csr_matrix(side + side.T + sparse.diags(contacts.diagonal(), dtype=side.dtype))


def cis_triangle(
    rows: Ints, columns: Ints, values: NDArray[Any], chrom: Ints
) -> tuple[Ints, Ints, NDArray[Any]]:
    """Return the upper triangle within chromosomes, from pixels of either triangle or both."""
    cis = chrom[rows] == chrom[columns]
    square = sparse.coo_matrix((values[cis], (rows[cis], columns[cis])), (len(chrom),) * 2)
    upper = sparse.triu(symmetric(square))
    return upper.row, upper.col, upper.data


def checked_counts(values: NDArray[Any]) -> NDArray[Any]:
    """Return values as int32 or float64, with NaN as 0; refuse what cannot be contacts."""
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        if np.isinf(values).any():
            raise ValueError("There are infinite values. Replace them with NaN or 0.")
        values = np.nan_to_num(values)
    if values.min(initial=0) < 0:
        raise ValueError(
            f"There are negative counts, down to {values.min():g}. Give contacts, not their "
            "logarithm, z-scores or correlations."
        )
    return values.astype(storage_dtype(values), copy=False)


def differ(one: NDArray[Any], other: NDArray[Any]) -> Bools:
    """Return where two copies of the same pixels differ by more than rounding."""
    return np.abs(one - other) > _TOLERANCE * np.maximum(one, other)  # type: ignore[no-any-return]


def sparse_rows(dense: NDArray[Any]) -> sparse.csr_matrix:
    """Return a dense array as CSR, several times faster than scipy's route through COO."""
    filled = dense != 0
    columns = np.broadcast_to(np.arange(dense.shape[1], dtype=np.int32), dense.shape)[filled]
    indptr = np.append(0, np.count_nonzero(filled, axis=1).cumsum())
    return sparse.csr_matrix((dense[filled], columns, indptr), shape=dense.shape)


def _same_pixels(one: sparse.csr_matrix, other: sparse.csr_matrix) -> bool:
    return np.array_equal(one.indptr, other.indptr) and np.array_equal(one.indices, other.indices)


def _require_close(upper: sparse.csr_matrix, lower: sparse.csr_matrix) -> None:
    rows, columns = (upper != lower).nonzero()
    if len(rows) == 0:
        return
    above, below = np.ravel(upper[rows, columns]), np.ravel(lower[rows, columns])
    for k in np.flatnonzero(differ(above, below))[:1]:
        raise ValueError(
            f"The matrix is not symmetric: [{rows[k]}, {columns[k]}] is {above[k]:g}, but "
            f"[{columns[k]}, {rows[k]}] is {below[k]:g}. Give a symmetric matrix or one triangle."
        )
