"""The scores that scanpy's `rank_genes_groups` gives for one set of cells against another.

Scanpy takes about 25 ms a call even on few cells, and a tree needs one call for each split.
"""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse, stats

from sc_topo.core.types import Floats, Ints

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
    parts = (slice(start, start + step) for start in range(0, genes, step))
    wins = [_wins(first[:, part], second[:, part]) for part in parts]
    pairs = size * other_size
    z: Floats = (np.concatenate(wins) - pairs / 2) / np.sqrt(pairs * (size + other_size + 1) / 12)
    return z


def _wins(first: Any, second: Any) -> Floats:
    """Count the pairs in which `first` is higher, and half the ties, without sorting zeros."""
    genes, ours, theirs = first.shape[1], _sorted_keys(first), _sorted_keys(second)
    gene, zero_keys = (ours + 2**31) >> 32, np.arange(genes + 1) << 32
    starts = theirs.searchsorted(zero_keys - 2**31)
    their_zeros = second.shape[0] - np.diff(starts)
    their_negatives = (theirs.searchsorted(zero_keys) - starts)[:-1]
    below = (theirs.searchsorted(ours) + theirs.searchsorted(ours, "right")) / 2 - starts[gene]
    below += (ours > zero_keys[gene]) * their_zeros[gene]
    our_zeros = first.shape[0] - np.bincount(gene, minlength=genes)
    wins: Floats = np.bincount(gene, below, genes) + our_zeros * (their_negatives + their_zeros / 2)
    return wins


def _sorted_keys(cells: Any) -> Ints:
    """Return each value but 0 as `gene * 2**32` plus its float32 bits, which sort as it does."""
    entries = sparse.coo_array(cells)
    values = entries.data.astype(np.float32)
    bits = np.abs(values).view(np.int32)
    keys: Ints = (entries.col.astype(np.int64) << 32) + np.where(values < 0, -bits, bits)
    return np.sort(keys.compress(bits > 0))
