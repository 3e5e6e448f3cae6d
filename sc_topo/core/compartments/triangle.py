"""The upper triangle of a contact matrix, and fast products with the symmetric whole."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from sc_topo.core.jit import kernel, vector_kernel
from sc_topo.core.types import Bools, Floats, Floats32, Ints, Ints32

# A dense product takes about a fifth of the time per entry that a sparse one does.
DENSE_SHARE = 0.2


class Triangle(NamedTuple):
    """Contacts `i < j` in compressed rows."""

    indptr: Ints
    columns: Ints32
    values: Floats32


def in_contacts(matrix: csr_matrix) -> tuple[csr_matrix, bool]:
    """Return a map in units of one contact, and whether it held raw counts already.

    A normalised map is scaled so that its small entries, probably single contacts, are about 1.
    """
    if matrix.dtype.kind in "iu" or np.array_equal(matrix.data, np.rint(matrix.data)):
        return matrix, True
    sample = matrix.data[:: 1 + matrix.nnz // 100_000]
    sample = sample[sample > 0]
    return matrix / np.quantile(sample, 0.1) if len(sample) else matrix, False


def upper_triangle(matrix: csr_matrix, min_separation: int, usable: Bools) -> Triangle:
    """Copy out the contacts between usable bins that lie at least `min_separation` apart."""
    indptr = np.zeros(len(usable) + 1, dtype=np.int64)
    columns, values = np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz, np.float32)
    whole = Triangle(
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
    )
    _copy_upper(whole, min_separation, usable, Triangle(indptr, columns, values))
    return Triangle(indptr, columns[: indptr[-1]], values[: indptr[-1]])


@kernel
def _copy_upper(whole: Triangle, min_separation: int, usable: Bools, upper: Triangle) -> None:
    kept = 0
    for i in range(len(usable)):
        if usable[i]:
            for entry in range(whole.indptr[i], whole.indptr[i + 1]):
                j, value = whole.columns[entry], whole.values[entry]
                if j - i >= min_separation and usable[j] and value > 0:
                    upper.columns[kept], upper.values[kept] = j, value
                    kept += 1
        upper.indptr[i + 1] = kept


def margins(upper: Triangle) -> tuple[Floats, Floats]:
    """Return the contacts of each bin, and those at each separation."""
    degree, diagonals = np.zeros((2, len(upper.indptr) - 1))
    _add_margins(upper, degree, diagonals)
    return degree, diagonals


@kernel
def _add_margins(upper: Triangle, degree: Floats, diagonals: Floats) -> None:
    for i in range(len(degree)):
        row_sum = 0.0
        for entry in range(upper.indptr[i], upper.indptr[i + 1]):
            j, value = upper.columns[entry], upper.values[entry]
            row_sum += value
            degree[j] += value
            diagonals[j - i] += value
        degree[i] += row_sum


@kernel
def signed_diagonals(upper: Triangle, sign: Floats) -> Floats:
    """Return three sums for each separation.

    They are of the contacts, of the contacts times `sign[i] * sign[j]`, and of the squares of that.
    """
    sums = np.zeros((len(sign), 3))
    for i in range(len(sign)):
        for entry in range(upper.indptr[i], upper.indptr[i + 1]):
            j, value = upper.columns[entry], upper.values[entry]
            signed = value * sign[i] * sign[j]
            sums[j - i, 0] += value
            sums[j - i, 1] += signed
            sums[j - i, 2] += signed * signed
    return sums.T


@kernel
def cap(upper: Triangle, coverage: Floats, ceiling: Floats) -> None:
    """Lower each count to `coverage[i] * coverage[j] * ceiling[j - i]`, but not below 1."""
    for i in range(len(coverage)):
        for entry in range(upper.indptr[i], upper.indptr[i + 1]):
            j = upper.columns[entry]
            most = max(1.0, coverage[i] * coverage[j] * ceiling[j - i])
            upper.values[entry] = min(upper.values[entry], most)


class Packed(NamedTuple):
    """A symmetric matrix with its crowded diagonals stored densely, and the rest sparsely."""

    near: Floats32  # near[i, s] is the entry (i, i + s)
    far: Triangle


def dense_width(upper: Triangle) -> int:
    """Return how many diagonals to store densely for the fastest products."""
    n = len(upper.indptr) - 1
    saving = np.cumsum(_diagonal_entries(upper) - DENSE_SHARE * np.arange(n, 0, -1))
    return int(saving.argmax()) + 1 if saving.max() > 8 * n else 0


@kernel
def _diagonal_entries(upper: Triangle) -> Floats:
    entries = np.zeros(len(upper.indptr) - 1)
    for i in range(len(entries)):
        for entry in range(upper.indptr[i], upper.indptr[i + 1]):
            entries[upper.columns[entry] - i] += 1
    return entries


def pack(upper: Triangle, weights: Floats, width: int) -> Packed:
    """Lay out the matrix for `multiply`, with each entry times the weight of its separation."""
    far = Triangle(*(np.empty_like(part) for part in upper))  # type: ignore[arg-type]
    packed = Packed(np.zeros((len(weights), width), np.float32), far)
    _fill(upper, weights, packed)
    return packed


@kernel
def _fill(upper: Triangle, weights: Floats, packed: Packed) -> None:
    near, far = packed
    kept = far.indptr[0] = 0
    for i in range(len(weights)):
        for entry in range(upper.indptr[i], upper.indptr[i + 1]):
            j = upper.columns[entry]
            value = upper.values[entry] * weights[j - i]
            if j - i < near.shape[1]:
                near[i, j - i] += value
            else:
                far.columns[kept], far.values[kept] = j, value
                kept += 1
        far.indptr[i + 1] = kept


@vector_kernel
def multiply(packed: Packed, x: Floats) -> Floats:
    """Return the symmetric matrix times `x`."""
    near, (indptr, columns, values) = packed
    n = len(x)
    product = np.zeros(n)
    for i in range(n):
        own, row_sum = x[i], 0.0
        if near.shape[1]:
            row, partners, below = near[i], x[i:], product[i:]
            for s in range(min(near.shape[1], n - i)):
                row_sum += row[s] * partners[s]
                below[s] += row[s] * own
        # Unsigned indices spare the check for a negative one.
        for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            j = np.uint32(columns[entry])
            row_sum += values[entry] * x[j]
            product[j] += values[entry] * own
        product[i] += row_sum
    return product
