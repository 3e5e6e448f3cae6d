"""A track's profile around the centres of domains."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.bins import regions
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._slots import check_count
from sc_topo.core.compartments.track import standardise

MAX_FLANK = 10_000


def domain_profile(
    bins: AnnData, track: Track, *, key: str = "compartment", flank: int = 10
) -> pd.DataFrame:
    """Average a track around the centres of the domains of each label.

    A domain is a run of bins with the same label. The track is turned into z-scores within each
    region. GC content peaks at the centres of true A domains, and dips at those of B domains.

    Parameters
    ----------
    bins
        A bin table.
    track
        An `obs` column, a table of `chrom`, `start`, `end` and `value`, a bedGraph or bigWig file,
        or a FASTA file for GC content.
    key
        The `obs` column of labels.
    flank
        How many bins to go to either side. A domain of even length has two central bins, which
        count half each.

    Returns
    -------
    The mean z-score, with a row per `offset` in bins and a column per label.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome(resolution=100_000)
    >>> profile = st.metrics.domain_profile(bins, "gc", key="true_compartment")
    >>> bool(profile.loc[0, "A"] > 0 > profile.loc[0, "B"])
    True
    """
    found = regions(bins)
    if key not in bins.obs:
        raise KeyError(f"There is no obs[{key!r}]. Run st.hic.compartments, or name another key.")
    check_count("flank", flank, 0, MAX_FLANK)
    values, labels = track_on_bins(bins, track), pd.Categorical(bins.obs[key])

    region_of, z_score = np.full(bins.n_obs, -1), np.full(bins.n_obs, np.nan)
    for number, rows in enumerate(region.rows for region in found):
        known = ~np.isnan(values[rows])
        region_of[rows] = number
        z_score[rows] = np.where(known, standardise(values[rows], known), np.nan)

    changes = np.flatnonzero((np.diff(labels.codes) != 0) | (np.diff(region_of) != 0))
    first, last = np.append(0, changes + 1), np.append(changes, bins.n_obs - 1)
    centres = np.concatenate([(first + last) // 2, (first + last + 1) // 2])
    centres = centres[labels.codes[centres] >= 0]

    offsets, n_labels = pd.RangeIndex(-flank, flank + 1, name="offset"), len(labels.categories)
    profile = np.full((len(offsets), n_labels), np.nan)
    for row, offset in zip(profile, offsets, strict=True):
        at = (centres + offset).clip(0, bins.n_obs - 1)
        valid = (at - centres == offset) & (region_of[at] == region_of[centres])
        valid &= ~np.isnan(z_score[at])
        codes = labels.codes[centres[valid]]
        count = np.bincount(codes, minlength=n_labels)
        np.divide(np.bincount(codes, z_score[at[valid]], n_labels), count, out=row, where=count > 0)
    return pd.DataFrame(profile, offsets, labels.categories)
