"""Contact decay P(s) as a step function over bands of separation that widen geometrically.

Products with a step function need only running sums, so they are exact and cost one pass over the
bins per band.
"""

from math import ceil

import numpy as np
from scipy import fft

from sc_topo.core.jit import kernel, vector_kernel
from sc_topo.core.types import Floats, Ints

BAND_RATIO = 1.4
GAP_BINS = 5  # this many empty bins in a row are a gap in the assembly


def band_edges(first: int, n_bins: int) -> Ints:
    """Return `edges` such that band `k` holds the separations `edges[k] <= s < edges[k + 1]`."""
    edges = [first]
    while edges[-1] < n_bins:
        edges.append(min(ceil(BAND_RATIO * edges[-1]), n_bins))
    return np.array(edges, dtype=np.int64)


def by_separation(levels: Floats, edges: Ints) -> Floats:
    """Spread one value per band over all separations, with 0 below the first band."""
    return np.concatenate([np.zeros(edges[0]), np.repeat(levels, np.diff(edges))])


def fit_levels(observed: Floats, pairs: Floats) -> Floats:
    """Return contacts per pair in each band, and 0 in a band without pairs."""
    return np.divide(observed, pairs, out=np.zeros(len(pairs)), where=pairs > 1e-6)


def lagged_products(x: Floats) -> Floats:
    """Sum `x[i] * x[i + s]` for each separation `s`."""
    size = fft.next_fast_len(2 * len(x), real=True)
    return np.asarray(fft.irfft(abs(fft.rfft(x, size)) ** 2, size)[: len(x)])


def empty_runs(degree: Floats) -> Floats:
    """Return, for each bin without contacts, the length of its run of such bins; 0 elsewhere."""
    empty = degree == 0
    run = np.cumsum(~empty)
    lengths: Floats = np.bincount(run, empty)[run] * empty
    return lengths


@kernel
def _running_sum(x: Floats) -> Floats:
    """Return `total` with `total[n + i] = x[:i].sum()`, continued flat for `n` on either side."""
    n = len(x)
    total = np.zeros(3 * n + 1)
    so_far = 0.0
    for i in range(n):
        so_far += x[i]
        total[n + i + 1] = so_far
    for i in range(n):
        total[2 * n + 1 + i] = so_far
    return total


@vector_kernel
def band_pairs(x: Floats, edges: Ints) -> Floats:
    """Sum `x[i] * x[j]` over the pairs `i < j` of each band."""
    n, total = len(x), _running_sum(x)
    sums = np.zeros(len(edges) - 1)
    for band in range(len(sums)):
        near, far = total[n + edges[band] :], total[n + edges[band + 1] :]
        so_far = 0.0
        for i in range(n - edges[band]):
            so_far += x[i] * (far[i] - near[i])
        sums[band] = so_far
    return sums


@vector_kernel
def band_product(levels: Floats, edges: Ints, x: Floats) -> Floats:
    """Multiply `x` by the symmetric matrix that holds `levels[k]` on the diagonals of band `k`."""
    n, total = len(x), _running_sum(x)
    product = np.zeros(n)
    for band in range(len(levels)):
        level, low, high = levels[band], edges[band], edges[band + 1]
        right_near, right_far = total[n + low :], total[n + high :]
        left_near, left_far = total[n + 1 - low :], total[n + 1 - high :]
        for i in range(n):
            product[i] += level * (right_far[i] - right_near[i] + left_near[i] - left_far[i])
    return product
