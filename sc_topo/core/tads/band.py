"""A balanced contact map near its diagonal, read in place from the symmetric sparse matrix."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from sc_topo.core.jit import kernel
from sc_topo.core.tads.partition import Chain, Checkpoint, batches
from sc_topo.core.types import Floats, Ints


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
    begin, end = np.empty((2, len(weights)), np.int64)
    band = Band(begin, end, matrix.indices, matrix.data, np.zeros(len(weights)), reach)
    _locate(band, matrix.indptr, weights)
    return band


def chain_of(band: Band, cuts: Ints, stops: Ints, ramp: Floats, checkpoint: Checkpoint) -> Chain:
    """Return the graph whose vertices are the runs of bins between consecutive `cuts`.

    A contact over `d` bins counts `ramp[d]` times, and not at all if it reaches the bin
    `stops[v]` from the vertex `v`.
    """
    size, rows = len(stops), slice(cuts[0], cuts[-1])
    # An upper bound: pages that are left untouched cost nothing.
    room = min(int((band.end[rows] - band.begin[rows]).sum()), size * (size + 1) // 2)
    indptr, indices, links = np.zeros(size + 1, np.int64), np.empty(room, np.int64), np.empty(room)
    chain, columns = Chain(indptr, indices, links, np.zeros(size)), np.zeros(cuts[-1] - cuts[0])
    for first, stop in batches(size, band.reach, checkpoint):
        _contract(band, cuts, stops, ramp, first, stop, columns, chain)
    return Chain(indptr, indices[: indptr[-1]], links[: indptr[-1]], chain.volume)


def mean_contacts(band: Band) -> Floats:
    """Return the mean contact between two unmasked bins at each distance, up to the reach."""
    size = 1 << (len(band.weights) + band.reach).bit_length()
    spectrum = np.fft.rfft(band.weights > 0, size)
    pairs = np.rint(np.fft.irfft(abs(spectrum) ** 2)[: band.reach + 1])
    sums = np.zeros(band.reach + 1)
    _add_diagonals(band, sums)
    return np.asarray(sums / np.maximum(pairs, 1))


def contact_densities(band: Band, firsts: Ints, stops: Ints) -> Floats:
    """Return the contacts inside each interval of bins, every pair once, over its length."""
    sums = np.zeros(len(firsts))
    _add_inside(band, firsts, stops, sums)
    return sums / np.where(stops > firsts, stops - firsts, np.nan)


def strip(band: Band, first: int, stop: int, width: int) -> Floats:
    """Return rows `first:stop` as a dense array, whose `[d, i]` lies `d` bins off the diagonal."""
    dense = np.zeros((width + 1, stop - first))
    _fill_strip(band, first, stop, width, dense)
    return dense


@kernel
def _add_inside(band: Band, firsts: Ints, stops: Ints, sums: Floats) -> None:
    for interval in range(len(firsts)):
        stop = stops[interval]
        for row in range(firsts[interval], stop):
            total = 0.0
            for entry in range(band.begin[row], band.end[row]):
                if band.indices[entry] >= stop:
                    break
                total += band.data[entry] * band.weights[band.indices[entry]]
            sums[interval] += total * band.weights[row]


@kernel
def _fill_strip(band: Band, first: int, stop: int, width: int, dense: Floats) -> None:
    for row in range(first, stop):
        for entry in range(band.begin[row], band.end[row]):
            column = band.indices[entry]
            if column - row > width:
                break
            value = band.data[entry] * band.weights[row] * band.weights[column]
            dense[column - row, row - first] = value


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
def _locate(band: Band, indptr: NDArray[Any], weights: Floats) -> None:
    """Find each row's part of the band, and copy the weights of the bins that have a contact."""
    indices = band.indices
    for row in range(len(weights)):
        low, high = int(indptr[row]), int(indptr[row + 1])
        band.begin[row] = _first_above(indices, low, high, row)
        band.end[row] = _first_above(indices, low, high, row + band.reach)
        for entry in range(_first_above(indices, low, high, row - band.reach - 1), band.end[row]):
            if indices[entry] != row and band.data[entry] * weights[indices[entry]] > 0:
                band.weights[row] = weights[row]
                break


@kernel
def _add_diagonals(band: Band, sums: Floats) -> None:
    for row, weight in enumerate(band.weights):
        for entry in range(band.begin[row], band.end[row]):
            column = band.indices[entry]
            sums[column - row] += band.data[entry] * weight * band.weights[column]


@kernel
def _contract(
    band: Band,
    cuts: Ints,
    stops: Ints,
    ramp: Floats,
    first: int,
    stop: int,
    columns: Floats,
    chain: Chain,
) -> None:
    """Fill the chain's rows `first:stop`. `columns` is scratch space, and holds zeros."""
    for vertex in range(first, stop):
        limit, filled = min(stops[vertex], cuts[vertex + 1] + band.reach), chain.indptr[vertex]
        for row in range(cuts[vertex], cuts[vertex + 1]):
            weight = band.weights[row]
            for entry in range(band.begin[row], band.end[row]):
                column = band.indices[entry]
                if column >= limit:
                    break
                columns[column - cuts[0]] += band.data[entry] * weight * ramp[column - row]
        for other in range(vertex, len(stops)):
            if cuts[other] >= limit:
                break
            link = 0.0
            for column in range(cuts[other], cuts[other + 1]):
                link += columns[column - cuts[0]] * band.weights[column]
                columns[column - cuts[0]] = 0.0
            if link > 0:
                chain.indices[filled], chain.links[filled] = other, link
                chain.volume[vertex] += link
                chain.volume[other] += link
                filled += 1
        chain.indptr[vertex + 1] = filled
