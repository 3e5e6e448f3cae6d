"""ChIP-seq signal at the boundaries of domains, and inside them."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo.core.types import Floats, Ints
from sc_topo.hic._bins import bin_size, chromosomes, require_placed
from sc_topo.hic._domains import Domains, require_domains
from sc_topo.hic._genome import base_pairs, listing, match_chroms
from sc_topo.hic._tracks import Track, read_track

#: Added to each mark, in units of its mean, so that an empty interval has a logarithm.
PSEUDOCOUNT = 0.1


def boundary_enrichment(
    bins: AnnData,
    peaks: Track,
    domains: Domains = "tec_o",
    *,
    level: int | None = 1,
    window: int | None = None,
    flank: tuple[int, int] = (400_000, 500_000),
) -> float:
    """Compare the density of peaks, such as CTCF's, at boundaries with that further away.

    Parameters
    ----------
    bins
        A placed bin table.
    peaks
        A BED or narrowPeak file, or a table of `chrom`, `start` and `end`. A peak counts at its
        middle. Chromosomes without peaks are left out.
    domains
        The `key_added` of :func:`~sc_topo.hic.tec_o`, or domains in any form that
        :func:`overlapping_ratio` takes.
    level
        Use the boundaries of the levels down to this one. `None` uses all.
    window
        How far from a boundary a peak may lie, in base pairs. By default one bin.
    flank
        The distances from a boundary, on both sides, between which the background lies.

    Returns
    -------
    The fold change of Liang et al. (2025): the ratio of the two densities, minus 1. So 0 is no
    enrichment.

    Examples
    --------
    >>> st.metrics.boundary_enrichment(bins, "CTCF.narrowPeak.gz")
    """
    require_placed(bins, "Peak enrichment")
    table = require_domains(domains, bins, level)
    width = bin_size(bins, chromosomes(bins)[0]) if window is None else base_pairs(window, "window")
    near, far = (base_pairs(distance, "flank") for distance in flank)
    if not width <= near < far:
        raise ValueError(f"flank must be two rising distances beyond the window of {width:,} bp.")
    track, spans, within = read_track(peaks), table[["start", "end"]].to_numpy(), np.zeros(3)
    centres = track[["start", "end"]].to_numpy().mean(axis=1)
    for rows, theirs in _by_chromosome(table, track):
        middles, edges = np.sort(centres[theirs]), np.unique(spans[rows])[:, None]
        reach = np.array([width, near, far])
        counts = middles.searchsorted(edges + reach, "right") - middles.searchsorted(edges - reach)
        within += counts.sum(axis=0)
    if within[2] == within[1]:
        raise ValueError("No peak lies in the flanks, so there is no background. Widen flank.")
    return float(within[0] / width / ((within[2] - within[1]) / (far - near)) - 1)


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
        A placed bin table.
    h3k27me3, h3k36me3
        Each an `obs` column, a bedGraph file or a table of signal, which is 0 where it has no
        value; or a BED file or table of peaks, whose coverage is the signal.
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
    >>> table = st.metrics.histone_enrichment(bins, "H3K27me3.bedGraph", "H3K36me3.bedGraph")
    >>> table["enriched"].value_counts(normalize=True)
    """
    from scipy.stats import false_discovery_control  # slow to import

    require_placed(bins, "Histone enrichment")
    shuffles: object = n_shuffles
    if not isinstance(shuffles, Integral) or n_shuffles < 1 or not 0 < fdr < 1:
        raise ValueError(
            f"n_shuffles must be at least 1, and fdr between 0 and 1; got {n_shuffles}, {fdr}."
        )
    table = require_domains(domains, bins, level)
    marks = [_signal(bins, mark) for mark in (h3k27me3, h3k36me3)]
    for mark in marks:
        table = table.iloc[np.sort(np.concatenate([r for r, _ in _by_chromosome(table, mark)]))]
    lengths = (table["end"] - table["start"]).to_numpy()
    counts = np.maximum(1, np.rint(10 * lengths / lengths.mean())).astype(np.int64)
    firsts, owner = counts.cumsum() - counts, np.repeat(np.arange(len(table)), counts)
    width = (lengths / counts)[owner]
    start = table["start"].to_numpy()[owner] + (np.arange(len(owner)) - firsts[owner]) * width
    intervals = pd.DataFrame({"chrom": table["chrom"].array[owner], "start": start})
    repressive, active = (_relative(intervals.assign(end=start + width), mark) for mark in marks)
    ratios = np.log10((repressive + PSEUDOCOUNT) / (active + PSEUDOCOUNT))

    rng, observed = np.random.default_rng(random_state), np.add.reduceat(ratios, firsts)
    above, below = np.ones(len(table)), np.ones(len(table))
    for _ in range(n_shuffles):
        excess = np.add.reduceat(rng.permutation(ratios), firsts) - observed
        above += excess >= -1e-9
        below += excess <= 1e-9
    pvalue = np.minimum(1, 2 * np.minimum(above, below) / (n_shuffles + 1))
    adjusted = false_discovery_control(pvalue)
    codes = np.where(adjusted > fdr, 2, above > below)
    return table.reset_index(drop=True).assign(
        log_ratio=observed / counts,
        pvalue=pvalue,
        fdr=adjusted,
        enriched=pd.Categorical.from_codes(codes, ["H3K27me3", "H3K36me3", "neither"]),
    )


def _by_chromosome(table: pd.DataFrame, track: pd.DataFrame) -> Iterator[tuple[Ints, Ints]]:
    """Yield the row numbers of the table and the track, for each chromosome that both have."""
    ours, theirs = (each.groupby("chrom", observed=True).indices for each in (table, track))
    spelling = match_chroms(ours, theirs)
    if not spelling:
        raise ValueError(
            f"The track covers {listing(theirs) or 'nothing'}, and the domains {listing(ours)}. "
            "Check the chromosome names."
        )
    for chrom, name in spelling.items():
        yield ours[chrom], theirs[name]


def _signal(bins: AnnData, mark: Track) -> pd.DataFrame:
    if isinstance(mark, str) and mark in bins.obs:
        mark = bins.obs[["chrom", "start", "end"]].assign(value=bins.obs[mark])
    track = read_track(mark)
    track["value"] = track["value"].fillna(0) if "value" in track else 1.0
    if not track["value"].between(0, np.inf, inclusive="left").all():
        raise ValueError("A mark has negative or infinite values. Give signal, not its logarithm.")
    return track


def _relative(intervals: pd.DataFrame, mark: pd.DataFrame) -> Floats:
    """Return the mean signal in each interval, over the mean of them all."""
    spans, means = intervals[["start", "end"]].to_numpy(), np.zeros(len(intervals))
    ends, values = mark[["start", "end"]].to_numpy(), mark["value"].to_numpy()
    for rows, theirs in _by_chromosome(intervals, mark):
        # The signal steps up where an interval of the track starts, and down where it ends.
        at = ends[theirs].ravel()
        order = at.argsort(kind="stable")
        height = np.outer(values[theirs], [1, -1]).ravel()[order].cumsum()
        area = np.append(0, (height[:-1] * np.diff(at[order])).cumsum())
        covered = np.diff(np.interp(spans[rows], at[order], area))
        means[rows] = (covered / np.diff(spans[rows])).ravel()
    if means.max() <= 0:
        raise ValueError("A mark has no signal in any domain. Check the track and its assembly.")
    return means / float(means.mean())
