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
    reach: int


def band_of(matrix: csr_matrix, weights: Floats, reach: int) -> Band:
    """Return the contacts that are 1 to `reach` bins apart. A NaN weight masks its bin."""
    weights = np.where(weights > 0, weights, 0.0)
    begin, end, touched = _limits(matrix.indptr, matrix.indices, matrix.data, weights, reach)
    return Band(begin, end, matrix.indices, matrix.data, weights * touched, reach)


def chain_of(band: Band, cuts: Ints, stops: Ints, ramp: Floats) -> Chain:
    """Return the graph whose vertices are the runs of bins between consecutive `cuts`.

    A contact over `d` bins counts `ramp[d]` times, and not at all if it reaches the bin
    `stops[v]` from the vertex `v`.
    """
    return Chain(*_contract(band, cuts, stops, ramp))


def mean_contacts(band: Band) -> Floats:
    """Return the mean contact between two unmasked bins at each distance, up to the reach."""
    size = 1 << (len(band.weights) + band.reach).bit_length()
    spectrum = np.fft.rfft(band.weights > 0, size)
    pairs = np.rint(np.fft.irfft(abs(spectrum) ** 2)[: band.reach + 1])
    return np.asarray(_diagonal_sums(band) / np.maximum(pairs, 1))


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
    """Return rows `first:stop` as a dense array, whose `[d, i]` lies `d` bins off the diagonal."""
    dense = np.zeros((width + 1, stop - first))
    for row in range(first, stop):
        for entry in range(band.begin[row], band.end[row]):
            column = band.indices[entry]
            if column - row > width:
                break
            value = band.data[entry] * band.weights[row] * band.weights[column]
            dense[column - row, row - first] = value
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
def _diagonal_sums(band: Band) -> Floats:
    sums = np.zeros(band.reach + 1)
    for row, weight in enumerate(band.weights):
        for entry in range(band.begin[row], band.end[row]):
            column = band.indices[entry]
            sums[column - row] += band.data[entry] * weight * band.weights[column]
    return sums


@kernel
def _contract(
    band: Band, cuts: Ints, stops: Ints, ramp: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    size, room = len(cuts) - 1, 0
    for row in range(cuts[0], cuts[-1]):
        room += band.end[row] - band.begin[row]
    room = min(room, size * (size + 1) // 2)  # an upper bound: pages left untouched cost nothing
    indptr, indices, links = np.zeros(size + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    volume, columns, filled = np.zeros(size), np.zeros(cuts[-1] - cuts[0]), 0
    for vertex in range(size):
        stop = min(stops[vertex], cuts[vertex + 1] + band.reach)
        for row in range(cuts[vertex], cuts[vertex + 1]):
            weight = band.weights[row]
            for entry in range(band.begin[row], band.end[row]):
                column = band.indices[entry]
                if column >= stop:
                    break
                columns[column - cuts[0]] += band.data[entry] * weight * ramp[column - row]
        for other in range(vertex, size):
            if cuts[other] >= stop:
                break
            link = 0.0
            for column in range(cuts[other], cuts[other + 1]):
                link += columns[column - cuts[0]] * band.weights[column]
                columns[column - cuts[0]] = 0.0
            if link > 0:
                indices[filled], links[filled] = other, link
                volume[vertex] += link
                volume[other] += link
                filled += 1
        indptr[vertex + 1] = filled
    return indptr, indices[:filled], links[:filled], volume
