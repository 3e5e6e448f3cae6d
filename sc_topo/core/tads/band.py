"""A balanced contact map near its diagonal, read in place from the symmetric sparse matrix."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from sc_topo.core.jit import kernel
from sc_topo.core.tads.partition import Chain
from sc_topo.core.types import Bools, Floats, Ints


class Band(NamedTuple):
    """The contacts above the diagonal: row `i` holds the entries `begin[i]:end[i]`."""

    begin: Ints
    end: Ints
    indices: NDArray[Any]
    data: NDArray[Any]
    weights: Floats  # 0 for a bin that is masked or has no contact in the band


def band_of(matrix: csr_matrix, weights: Floats, reach: int) -> Band:
    """Return the contacts that are 1 to `reach` bins apart. A NaN weight masks its bin."""
    weights = np.where(weights > 0, weights, 0.0)
    begin, end, touched = _limits(matrix.indptr, matrix.indices, matrix.data, weights, reach)
    return Band(begin, end, matrix.indices, matrix.data, weights * touched)


def chain_of(band: Band, cuts: Ints, ramp: float) -> Chain:
    """Return the graph whose vertices are the runs of bins between consecutive `cuts`.

    A contact over `d` bins counts `min(1, d / ramp)` times. Contacts that leave
    `cuts[0]:cuts[-1]` do not count.
    """
    return Chain(*_contract(band, cuts, float(ramp)))


@kernel
def contact_densities(band: Band, firsts: Ints, stops: Ints) -> Floats:
    """Return the contacts inside each interval of bins, every pair once, over its length."""
    sums = np.zeros(len(firsts))
    for interval in range(len(firsts)):
        stop = stops[interval]
        for row in range(firsts[interval], stop):
            total = 0.0
            for entry in range(band.begin[row], band.end[row]):
                if band.indices[entry] >= stop:
                    break
                total += band.data[entry] * band.weights[band.indices[entry]]
            sums[interval] += total * band.weights[row]
        sums[interval] /= stop - firsts[interval]
    return sums


@kernel
def strip(band: Band, first: int, stop: int, width: int) -> Floats:
    """Return rows `first:stop` as a dense array, whose `[i, d]` lies `d` bins off the diagonal."""
    dense = np.zeros((stop - first, width + 1))
    for row in range(first, stop):
        for entry in range(band.begin[row], band.end[row]):
            column = band.indices[entry]
            if column - row > width:
                break
            value = band.data[entry] * band.weights[row] * band.weights[column]
            dense[row - first, column - row] = value
    return dense


@kernel
def _first_above(indices: NDArray[Any], low: int, high: int, column: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if indices[middle] > column:
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def _limits(
    indptr: NDArray[Any], indices: NDArray[Any], data: NDArray[Any], weights: Floats, reach: int
) -> tuple[Ints, Ints, Bools]:
    """Return where each row's part of the band begins and ends, and which bins have a contact."""
    size = len(weights)
    begin, end = np.empty(size, np.int64), np.empty(size, np.int64)
    touched = np.empty(size, np.bool_)
    for row in range(size):
        low, high = int(indptr[row]), int(indptr[row + 1])
        begin[row] = _first_above(indices, low, high, row)
        end[row] = _first_above(indices, low, high, row + reach)
        touched[row] = False
        for entry in range(_first_above(indices, low, high, row - reach - 1), end[row]):
            if indices[entry] != row and data[entry] * weights[indices[entry]] > 0:
                touched[row] = True
                break
    return begin, end, touched


@kernel
def _contract(band: Band, cuts: Ints, ramp: float) -> tuple[Ints, Ints, Floats, Floats]:
    size, first, stop = len(cuts) - 1, cuts[0], cuts[-1]
    vertex_of, room = np.empty(stop - first, np.int64), 0
    for vertex in range(size):
        for row in range(cuts[vertex], cuts[vertex + 1]):
            vertex_of[row - first] = vertex
            room += band.end[row] - band.begin[row]
    room = min(room, size * (size + 1) // 2)  # an upper bound: pages left untouched cost nothing
    indptr, indices, links = np.zeros(size + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    volume, sums, filled, slope = np.zeros(size), np.zeros(size), 0, 1 / ramp
    for vertex in range(size):
        last = vertex
        for row in range(cuts[vertex], cuts[vertex + 1]):
            for entry in range(band.begin[row], band.end[row]):
                column = band.indices[entry]
                if column >= stop:
                    break
                other = vertex_of[column - first]
                factor = band.weights[row] * band.weights[column] * min(1.0, (column - row) * slope)
                sums[other] += band.data[entry] * factor
                last = max(last, other)
        for other in range(vertex, last + 1):
            if sums[other] > 0:
                indices[filled], links[filled] = other, sums[other]
                volume[vertex] += sums[other]
                volume[other] += sums[other]
                sums[other] = 0.0
                filled += 1
        indptr[vertex + 1] = filled
    return indptr, indices[:filled], links[:filled], volume
