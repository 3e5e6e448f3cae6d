"""The contacts inside domains."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.bins import (
    block_of,
    contact_matrix,
    max_distance,
    regions,
    require_far_contacts,
)
from sc_topo._genome.domains import Domains, require_domains
from sc_topo._genome.weights import Balance, region_weights
from sc_topo.core.tads.band import band_of, contact_densities


def contact_density(
    bins: AnnData, domains: Domains = "tec_o", *, level: int | None = 1, balance: Balance = "auto"
) -> pd.DataFrame:
    """Sum the contacts inside each domain, and divide by its length in bins (Li et al. 2018).

    Each pair of bins counts once, and the main diagonal does not count. A bin belongs to the
    domain that holds its middle. Densities compare only within one map.

    Parameters
    ----------
    bins
        A bin table.
    domains
        The `key_added` of :func:`~sc_topo.hic.tec_o`, or domains in any form that
        :func:`overlapping_ratio` takes.
    level
        Score the domains of this level, with the unsplit ones above it. `None` scores all.
    balance
        As in :func:`~sc_topo.hic.tec_o`.

    Returns
    -------
    A table of `chrom`, `start`, `end`, `level` and `contact_density`, in genome order. The
    density is NaN for a domain that holds no bin, or that reaches beyond a region.

    Examples
    --------
    >>> bins = st.hic.from_matrix(np.ones((8, 8)))
    >>> st.metrics.contact_density(bins, [0, 3, 8])["contact_density"].tolist()
    [1.0, 2.0]
    """
    found = require_domains(domains, bins, level)
    left, right = found.start, found.end
    if (right - left).max() > (max_distance(bins) or np.inf):
        require_far_contacts(bins, f"The density of a domain of {(right - left).max():,} bp")
    start, end = bins.obs["start"].to_numpy(), bins.obs["end"].to_numpy()
    matrix, density = contact_matrix(bins), np.full(len(found), np.nan)
    on_chromosome = found.by_chrom()
    for region in regions(bins):
        middles = (start[region.rows] + end[region.rows]) / 2
        rows = np.r_[on_chromosome.get(region.chrom, slice(0))]
        rows = rows[(left[rows] >= start[region.first]) & (right[rows] <= end[region.stop - 1])]
        if len(rows):
            first, stop = middles.searchsorted(left[rows]), middles.searchsorted(right[rows])
            block = block_of(matrix, region)
            weights = region_weights(bins, region, block, balance)
            band = band_of(block, weights, int((stop - first).max()))
            density[rows] = contact_densities(band, first, stop)
    return found.table("level", contact_density=density)
