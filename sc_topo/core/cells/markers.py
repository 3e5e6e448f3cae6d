"""The scores that scanpy's `rank_genes_groups` gives for one set of cells against another.

Scanpy takes about 25 ms a call whatever the size, and a tree needs one call for each split.
"""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse, stats

from sc_topo.core.types import Floats

Method: TypeAlias = Literal["t-test", "t-test_overestim_var", "wilcoxon"]

RANKED_AT_ONCE = 2**22  # stored values


class Contrast(NamedTuple):
    """For each gene, how much higher it is in the first set of cells."""

    score: Floats
    logfoldchange: Floats
    pval_adj: Floats


def contrast(first: Any, second: Any, method: Method, log_base: float = np.e) -> Contrast:
    """Compare two dense or sparse matrices of cells by genes, of logarithms to `log_base`."""
    (mean, spread), (other_mean, other_spread) = _moments(first), _moments(second)
    other_mean = np.where(np.isclose(mean, other_mean, rtol=1e-12, atol=0), mean, other_mean)
    with np.errstate(all="ignore"):  # genes that are constant, or not logarithms
        if method == "wilcoxon":
            score = _rank_sum_scores(first, second)
            pvalue = 2 * stats.norm.sf(np.abs(score))
        else:
            size = first.shape[0]
            other_size = second.shape[0] if method == "t-test" else size
            score, pvalue = stats.ttest_ind_from_stats(
                mean, spread, size, other_mean, other_spread, other_size, equal_var=False
            )
        high, low = (np.expm1(each * np.log(log_base)) + 1e-9 for each in (mean, other_mean))
        change = np.log2(high / low)
    adjusted = stats.false_discovery_control(np.nan_to_num(pvalue, nan=1))
    return Contrast(np.where(np.isnan(score), 0, score), change, adjusted)


def _moments(cells: Any) -> tuple[Floats, Floats]:
    """Return each gene's mean and standard deviation."""
    size = cells.shape[0]
    if not sparse.issparse(cells):
        return cells.mean(axis=0, dtype=float), cells.std(axis=0, dtype=float, ddof=1)
    cells = sparse.csr_array(cells)
    values, places = cells.data.astype(float), (cells.indices, cells.indptr)
    mean, square = (
        np.ones(size) @ sparse.csr_array((each, *places), cells.shape) / size
        for each in (values, values * values)
    )
    return mean, np.sqrt(np.maximum(square - mean**2, 0) * size / (size - 1))


def _rank_sum_scores(first: Any, second: Any) -> Floats:
    """Return Wilcoxon's z, with no correction for ties."""
    (size, genes), other_size = first.shape, second.shape[0]
    step = max(1, RANKED_AT_ONCE * genes // max(1, first.size + second.size))
    wins = [
        _wins(first[:, at : at + step], second[:, at : at + step]) for at in range(0, genes, step)
    ]
    pairs = size * other_size
    z: Floats = (np.concatenate(wins) - pairs / 2) / np.sqrt(pairs * (size + other_size + 1) / 12)
    return z


def _wins(first: Any, second: Any) -> Floats:
    """Count the pairs in which `first` is higher, and half the ties, without sorting zeros."""
    genes = first.shape[1]
    # Complex numbers sort by their real part, the gene, and then by the value.
    ours, theirs = (
        np.sort((each.col + 1j * each.data.astype(float))[each.data != 0])
        for each in map(sparse.coo_array, (first, second))
    )
    gene, every = ours.real.astype(np.int64), np.arange(genes + 1)
    starts = theirs.real.searchsorted(every)
    their_zeros = second.shape[0] - np.diff(starts)
    their_negatives = theirs.searchsorted(every[:-1] + 0j) - starts[:-1]
    below = (theirs.searchsorted(ours) + theirs.searchsorted(ours, "right")) / 2 - starts[gene]
    below += (ours.imag > 0) * their_zeros[gene]
    our_zeros = first.shape[0] - np.bincount(gene, minlength=genes)
    wins: Floats = np.bincount(gene, below, genes) + our_zeros * (their_negatives + their_zeros / 2)
    return wins
