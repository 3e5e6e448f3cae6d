"""A bin table from a matrix in memory."""

from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse

from sc_topo._text import sparse_rows
from sc_topo.core.pixels import storage_dtype
from sc_topo.core.types import Bools
from sc_topo.hic._bins import UNPLACED, bin_table
from sc_topo.hic._genome import base_pairs
from sc_topo.hic._intervals import Intervals, grid

#: How far the two triangles may differ, as after rounding to five digits.
_TOLERANCE = 1e-4


def from_matrix(
    matrix: ArrayLike | sparse.spmatrix | sparse.sparray,
    *,
    chrom: str | None = None,
    resolution: int = 1,
    start: int = 0,
) -> AnnData:
    """Make a bin table from the contact matrix of one chromosome or region.

    Parameters
    ----------
    matrix
        A square array, data frame or sparse matrix: symmetric, or with one triangle filled.
        NaN counts as no contact, so a row of NaN is a gap. It is copied, and never changed.
    chrom
        The chromosome. Without it the map is unplaced: it can be analysed and drawn, but not
        exported or joined with a track.
    resolution
        The size of a bin in base pairs. It is needed with `chrom`.
    start
        Where the first bin starts, in base pairs from 0.

    Returns
    -------
    A bin table, with one observation per bin.

    `obs["chrom"]`, `obs["start"]`, `obs["end"]`
        Each bin's half-open interval.
    `obsp["contacts"]`
        The symmetric sparse matrix.
    `uns["hic"]`
        `placed` and `resolution`.

    Examples
    --------
    >>> bins = st.hic.from_matrix(counts, chrom="chr19", resolution=25_000, start=30_000_000)
    """
    resolution, start = base_pairs(resolution, "resolution"), base_pairs(start, "start", minimum=0)
    contacts = symmetric(matrix)
    bins = placed_bins(contacts.shape[0], chrom, resolution, start)
    return bin_table(bins, contacts, placed=chrom is not None, resolution=resolution)


def placed_bins(count: int, chrom: str | None, size: int, start: int) -> Intervals:
    """Return the bins of a matrix that has no coordinates, where the caller put them."""
    if chrom is not None and size == 1:
        raise ValueError(f"To place the matrix on {chrom}, give its bin size as resolution.")
    name = UNPLACED if chrom is None else str(chrom)
    return grid([name], np.array([start]), np.array([start + count * size]), size)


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
