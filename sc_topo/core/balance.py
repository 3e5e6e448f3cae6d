"""Matrix balancing: the weights that give every bin of a contact map the same coverage."""

import numpy as np
from scipy.sparse import csr_matrix

from sc_topo._logging import log
from sc_topo.core.jit import kernel
from sc_topo.core.types import Floats, Ints

IGNORE_DIAGS = 2
MIN_PARTNERS = 10
MAD_MAX = 5
TOLERANCE = 1e-3
MAX_ROUNDS = 200
UNEVEN = 0.05
SAMPLE = 2000


def balancing_weights(matrix: csr_matrix, name: str = "the map") -> Floats:
    """Return `w` such that the rows of `w[i]·matrix[i, j]·w[j]` sum to 1; NaN masks a bin.

    As in cooler, the first two diagonals do not count, and a bin is masked if it
    touches fewer than 10 others or its log coverage is 5 median deviations below the median.
    Some matrices have no such weights. Then the bins that stay uneven are masked too, with a
    warning about `name`. The symmetric `matrix` is not copied.
    """

    def product(vector: Floats) -> tuple[Floats, Ints]:
        sums, terms = np.empty(len(vector)), np.empty(len(vector), np.int64)
        _product(matrix.indptr, matrix.indices, matrix.data, vector, sums, terms)
        return sums, terms

    coverage, partners = product(np.ones(matrix.shape[0]))
    valid = partners >= MIN_PARTNERS
    if valid.any():
        logs = np.log(coverage[valid])
        median = np.median(logs)
        # On a very even map the deviation is tiny, but half the usual coverage is no outlier.
        valid[valid] = logs >= median - max(MAD_MAX * np.median(abs(logs - median)), np.log(2))

    weights = valid.astype(np.float64)
    for _ in range(MAX_ROUNDS):
        sums = weights * product(weights)[0]
        valid = sums > 0
        # The root damps the step: a full one oscillates on a matrix that is nearly a band.
        weights[valid] /= np.sqrt(sums[valid])
        if np.all(abs(sums[valid] - 1) < TOLERANCE):
            break
    else:
        uneven = valid & (abs(sums - 1) > UNEVEN)
        log.warning(
            f"Balancing did not converge in {name}. {uneven.sum():,} bins whose coverage stays "
            f"over {UNEVEN:.0%} off are masked. Coarser bins usually balance."
        )
        valid &= ~uneven
    return np.where(valid, weights, np.nan)


def coverage_spreads(
    matrix: csr_matrix, weights: Floats, chrom: Ints
) -> tuple[float, float, float]:
    """Return the variance of log coverage within chromosomes: raw, times `weights`, and over them.

    A sample of the bins is enough. All three are 0 if too few of them have contacts to tell.
    """
    rows = np.flatnonzero((weights > 0) & (np.diff(matrix.indptr) >= MIN_PARTNERS))
    rows = rows[:: len(rows) // SAMPLE + 1]
    pixels = matrix[rows].tocoo()
    counted = (abs(pixels.col - rows[pixels.row]) >= IGNORE_DIAGS) & (weights[pixels.col] > 0)
    coverage = np.bincount(pixels.row, pixels.data * counted, len(rows))
    rows, coverage = rows[coverage > 0], coverage[coverage > 0]
    groups = np.unique(chrom[rows], return_inverse=True)[1]
    if len(rows) - groups.max(initial=0) < 15:
        return 0.0, 0.0, 0.0
    own, weight = (
        logs - (np.bincount(groups, logs) / np.bincount(groups))[groups]
        for logs in (np.log(coverage), np.log(weights[rows]))
    )
    return float(own.var()), float((own + weight).var()), float((own - weight).var())


def needs_balancing(matrix: csr_matrix) -> bool:
    """Tell whether `matrix` holds raw counts, and enough of them to estimate each bin's bias."""
    partners = np.diff(matrix.indptr)
    if not partners.any() or np.median(partners[partners > 0]) < 4 * MIN_PARTNERS:
        return False
    sample = matrix.data[:: max(1, len(matrix.data) // 100_000)]
    # A graph of zeros and ones, or a sum of a few, has no coverage to correct.
    return bool(sample.max() > 4 and np.all(sample % 1 == 0))


@kernel
def _product(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    vector: Floats,
    sums: Floats,
    terms: Ints,
) -> None:
    """Multiply without the central diagonals, and count each row's positive terms."""
    for row in range(len(vector)):
        total, count = 0.0, 0
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[entry]
            if abs(column - row) >= IGNORE_DIAGS:
                term = data[entry] * vector[column]
                total += term
                count += term > 0
        sums[row], terms[row] = total, count
