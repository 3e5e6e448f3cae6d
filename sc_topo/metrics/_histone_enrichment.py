"""Histone marks inside domains."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.bins import require_placed
from sc_topo._genome.domain_overlap import by_chromosome
from sc_topo._genome.domains import Domains, require_domains
from sc_topo._genome.tracks import Track, track_for
from sc_topo._slots import check_count
from sc_topo.core.intervals import Intervals, runs
from sc_topo.core.types import Floats

#: Added to each mark, in units of its mean, so that an empty interval has a logarithm.
PSEUDOCOUNT = 0.1


def histone_enrichment(
    bins: AnnData,
    h3k27me3: Track,
    h3k36me3: Track,
    domains: Domains = "tec_o",
    *,
    level: int = 1,
    n_shuffles: int = 1000,
    fdr: float = 0.1,
    random_state: int = 0,
) -> pd.DataFrame:
    """Test whether each domain favours the repressive mark H3K27me3 or the active H3K36me3.

    Domains are cut into intervals of about a tenth of their mean length. A domain's score is the
    mean, over its intervals, of the log10 ratio of the two marks, each scaled to a mean of 1.
    Shuffling the intervals gives a two-sided p-value.

    Parameters
    ----------
    bins
        A bin table with genomic coordinates.
    h3k27me3, h3k36me3
        Each an `obs` column, or a bedGraph file, bigWig file or table of signal, which is 0 where
        it has no value; or a BED file or table of peaks, whose coverage is the signal.
    domains
        The `key_added` of :func:`~sc_topo.hic.tec_o`, or domains in any form that
        :func:`overlapping_ratio` takes.
    level
        Test the domains of this level, with the unsplit ones above it.
    n_shuffles
        How many times to shuffle.
    fdr
        The false discovery rate, by Benjamini and Hochberg, up to which a domain is enriched.
    random_state
        The seed.

    Returns
    -------
    A table of `chrom`, `start`, `end`, `level`, `log_ratio`, `pvalue`, `fdr` and `enriched`,
    which is `"H3K27me3"`, `"H3K36me3"` or `"neither"`. Chromosomes that either track lacks are
    left out.

    Examples
    --------
    >>> bins = st.hic.from_matrix(np.ones((40, 40)), chrom="chr1", resolution=50_000)
    >>> bins.obs["k27"], bins.obs["k36"] = np.repeat([[9, 1], [1, 9]], 20, axis=1)
    >>> table = st.metrics.histone_enrichment(bins, "k27", "k36", [0, 1_000_000, 2_000_000])
    >>> table["enriched"].tolist()
    ['H3K27me3', 'H3K36me3']
    """
    from scipy.stats import false_discovery_control  # slow to import

    require_placed(bins, "Histone enrichment")
    check_count("n_shuffles", n_shuffles)
    if not 0 < fdr < 1:
        raise ValueError(f"fdr must be between 0 and 1; got {fdr!r}.")
    found = require_domains(domains, bins, level)
    marks = [_signal(bins, mark) for mark in (h3k27me3, h3k36me3)]
    for mark in marks:
        found = found[np.r_[tuple(rows for rows, _ in by_chromosome(found, mark))]]
    lengths = found.widths
    counts = np.maximum(1, np.rint(10 * lengths / lengths.mean())).astype(np.int64)
    owner, place = runs(np.zeros_like(counts), counts)
    width = (lengths / counts)[owner]
    start = found.start[owner] + place * width
    pieces = np.column_stack([start, start + width])
    repressive, active = (_relative(found[owner], pieces, mark) for mark in marks)
    ratios = np.log10((repressive + PSEUDOCOUNT) / (active + PSEUDOCOUNT))

    rng, firsts = np.random.default_rng(random_state), counts.cumsum() - counts
    observed, above, below = np.add.reduceat(ratios, firsts), *np.ones((2, len(found)))
    for _ in range(n_shuffles):
        excess = np.add.reduceat(rng.permutation(ratios), firsts) - observed
        above += excess >= -1e-9
        below += excess <= 1e-9
    pvalue = np.minimum(1, 2 * np.minimum(above, below) / (n_shuffles + 1))
    adjusted = false_discovery_control(pvalue)
    codes = np.where(adjusted > fdr, 2, above > below)
    return found.table(
        "level",
        log_ratio=observed / counts,
        pvalue=pvalue,
        fdr=adjusted,
        enriched=pd.Categorical.from_codes(codes, ["H3K27me3", "H3K36me3", "neither"]),
    )


def _signal(bins: AnnData, mark: Track) -> Intervals:
    if isinstance(mark, str) and mark in bins.obs:
        mark = bins.obs[["chrom", "start", "end"]].assign(value=bins.obs[mark])
    track = track_for(bins, mark)
    signal = np.ones(len(track)) if track.value is None else track.value
    if (signal < 0).any() or np.isinf(signal).any():
        raise ValueError("A mark has negative or infinite values. Give signal, not its logarithm.")
    return replace(track, value=np.nan_to_num(signal))


def _relative(owners: Intervals, pieces: Floats, mark: Intervals) -> Floats:
    """Return the mean signal in each piece of a domain, over the mean of them all."""
    means = np.zeros(len(pieces))
    ends, values = np.column_stack([mark.start, mark.end]), np.asarray(mark.value)
    for rows, theirs in by_chromosome(owners, mark):
        # The signal steps up where an interval of the track starts, and down where it ends.
        at = ends[theirs].ravel()
        order = at.argsort(kind="stable")
        height = np.outer(values[theirs], [1, -1]).ravel()[order].cumsum()
        area = np.append(0, (height[:-1] * np.diff(at[order])).cumsum())
        covered = np.diff(np.interp(pieces[rows], at[order], area))
        means[rows] = (covered / np.diff(pieces[rows])).ravel()
    if means.max() <= 0:
        raise ValueError("A mark has no signal in any domain. Check the track and its assembly.")
    return means / float(means.mean())
