"""The saddle plot of a compartment score."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from sc_topo._genome.bins import (
    block_of,
    contact_matrix,
    regions,
    require_far_contacts,
    select,
    usable_bins,
)
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._slots import check_count
from sc_topo.core.compartments.profiles import saddle_sums
from sc_topo.core.types import Floats
from sc_topo.pl._figure import finish, fit, new_axes, plain

MAX_GROUPS = 200
CORNER = 0.2


def saddle(
    bins: AnnData,
    region: str | None = None,
    *,
    key: Track = "compartment",
    n_groups: int = 10,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot the mean observed over expected contacts between bins, grouped by their score.

    The expectation allows for distance and for each bin's coverage. The title gives the strength:
    the mean of the two corners of like bins over that of unlike ones, each a fifth of the side.

    A score that was fitted to a thin map flatters that map. To compare cells, give all of them
    one score from elsewhere, such as the pooled cells' or GC content.

    Parameters
    ----------
    bins
        A bin table.
    region
        A chromosome or UCSC string. By default all regions are averaged.
    key
        The `key_added` of a compartment caller, or any track: an `obs` column, a table or a file.
    n_groups
        How many groups of equal size to sort the bins into.
    ax
        The axes to draw on.
    show
        Show the figure, or else return the axes. `None` follows `sc.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown. `ax.images[0].get_array()` holds the base-2 logarithms.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 30_000_000}, resolution=100_000)
    >>> st.hic.compartments(bins, track="gc")
    >>> ax = st.pl.saddle(bins, show=False)
    """
    require_far_contacts(bins, "A saddle plot")
    check_count("n_groups", n_groups, 2, MAX_GROUPS)
    if isinstance(key, str) and f"{key}_score" in bins.obs:
        key = f"{key}_score"
    elif isinstance(key, str) and key == "compartment":
        raise KeyError("There is no obs['compartment_score']. Run st.hic.compartments first.")
    ratios, pairs = _sums(bins, region, track_on_bins(bins, key), n_groups)
    with np.errstate(divide="ignore", invalid="ignore"):
        enrichment = np.log2(ratios / pairs)
    limit = max(np.abs(enrichment[np.isfinite(enrichment)]).max(), 0.1)

    is_new, ax = ax is None, ax or new_axes(3, 3)
    image = ax.imshow(
        np.where(np.isneginf(enrichment), -limit, enrichment),
        "RdBu_r",
        vmin=-limit,
        vmax=limit,
        extent=(0, 1, 1, 0),
    )
    bar = ax.inset_axes((1.05, 0.1, 0.04, 0.8)) if is_new else None
    ax.figure.colorbar(image, bar, ax, label="log2 observed / expected")
    name = f"quantile of {plain(key) if isinstance(key, str) and key in bins.obs else 'the track'}"
    ax.set(xlabel=name, ylabel=name, title=f"strength {_strength(ratios, pairs):.2f}")
    ax.grid(visible=False)
    if is_new:
        fit(ax)
    return finish(ax, show)


def _sums(bins: AnnData, region: str | None, score: Floats, n_groups: int) -> tuple[Floats, Floats]:
    found = regions(bins) if region is None else [select(bins, region)]
    inside = np.zeros(bins.n_obs, dtype=bool)
    for each in found:
        inside[each.rows] = True
    # Tied scores share a rank, and so a group: position must not decide it.
    quantile = pd.Series(score).where(inside & usable_bins(bins)).rank(pct=True)
    groups = (np.ceil(quantile * n_groups) - 1).fillna(-1).to_numpy(np.int64, copy=True)
    matrix, sums = contact_matrix(bins), np.zeros((2, n_groups, n_groups))
    for each in found:
        if (groups[each.rows] >= 0).any():
            sums += saddle_sums(block_of(matrix, each), groups[each.rows], n_groups)
    if not sums.any():
        raise ValueError("There are no contacts between bins that have a score.")
    return sums[0], sums[1]


def _strength(ratios: Floats, pairs: Floats) -> float:
    filled = np.flatnonzero(pairs.any(axis=1))
    side = max(1, round(CORNER * len(filled)))
    low, high = filled[:side], filled[-side:]
    with np.errstate(divide="ignore", invalid="ignore"):
        low_low, high_high, unlike = (
            ratios[np.ix_(*corner)].sum() / pairs[np.ix_(*corner)].sum()
            for corner in ((low, low), (high, high), (low, high))
        )
        return float((low_low + high_high) / (2 * unlike))
