"""ChIP-seq peaks at the boundaries of domains."""

import numpy as np
from anndata import AnnData

from sc_topo._genome.bins import bin_size, chromosomes, require_placed
from sc_topo._genome.domain_overlap import by_chromosome
from sc_topo._genome.domains import Domains, require_domains
from sc_topo._genome.regions import base_pairs
from sc_topo._genome.tracks import Track, track_for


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
        A bin table with genomic coordinates.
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
    Peaks lie every 50 kb, and one more at each boundary:

    >>> bins = st.hic.from_matrix(np.ones((100, 100)), chrom="chr1", resolution=50_000)
    >>> boundaries = [1_000_000, 2_000_000, 4_000_000]
    >>> start = np.append(np.arange(25_000, 5_000_000, 50_000), boundaries)
    >>> peaks = pd.DataFrame({"chrom": "chr1", "start": start, "end": start + 200})
    >>> round(st.metrics.boundary_enrichment(bins, peaks, boundaries), 2)
    0.5
    """
    require_placed(bins, "Peak enrichment")
    found = require_domains(domains, bins, level)
    width = bin_size(bins, chromosomes(bins)[0]) if window is None else base_pairs(window, "window")
    near, far = (base_pairs(distance, "flank") for distance in flank)
    if not width <= near < far:
        raise ValueError(f"flank must be two rising distances beyond the window of {width:,} bp.")
    track, reach, within = track_for(bins, peaks), np.array([width, near, far]), np.zeros(3)
    for rows, theirs in by_chromosome(found, track):
        middles = np.sort(track.start[theirs] + track.end[theirs]) / 2
        edges = np.union1d(found.start[rows], found.end[rows])[:, None]
        counts = middles.searchsorted(edges + reach, "right") - middles.searchsorted(edges - reach)
        within += counts.sum(axis=0)
    if within[2] == within[1]:
        raise ValueError("No peak lies in the flanks, so there is no background. Widen flank.")
    return float(within[0] / width / ((within[2] - within[1]) / (far - near)) - 1)
