"""The average contact map around boundaries, domains or other sites."""

import os
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import ArrayLike

from sc_topo._genome.bands import Bands, main_bin_size
from sc_topo._genome.bins import (
    Region,
    chromosomes,
    is_placed,
    max_distance,
    regions,
)
from sc_topo._genome.domains import require_domains
from sc_topo._genome.regions import base_pairs
from sc_topo._genome.tracks import track_for
from sc_topo._genome.weights import Balance
from sc_topo._logging import listing
from sc_topo.core.intervals import Intervals
from sc_topo.core.tads.pileup import pileup_sums
from sc_topo.core.types import Ints
from sc_topo.pl._figure import finish, fit, new_axes

Sites: TypeAlias = str | os.PathLike[str] | pd.DataFrame | ArrayLike
Kind: TypeAlias = Literal["sites", "boundaries", "domains"]

#: The default flank, as a share of the map's scale and at least in bins.
FLANK, MIN_FLANK_BINS = 0.1, 10
#: The side of the image of domains, each with half its length to either side.
DOMAIN_PIXELS = 60
MAX_WINDOW_BINS = 4_000


def pileup(
    bins: AnnData,
    sites: Sites = "tec_o",
    *,
    kind: Kind | None = None,
    flank: int | None = None,
    level: int = 1,
    balance: Balance = "auto",
    vmax: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot the mean observed over expected contacts around boundaries, domains or any sites.

    Expected is the mean contact at the same distance in the same region. To compare samples, pile
    up the same sites in each, with the same `flank` and `vmax`.

    Parameters
    ----------
    bins
        A bin table.
    sites
        The `key_added` of :func:`~sc_topo.hic.tec_o`, a BED file, a table of `chrom`, `start` and
        `end`, or a list of positions on a map of one chromosome.
    kind
        `"sites"` centres on the middle of each interval, and `"boundaries"` on both its ends.
        `"domains"` stretches all intervals to one size. The default is `"boundaries"` for the
        result of :func:`~sc_topo.hic.tec_o` or a table with a `level`, and `"sites"` otherwise.
    flank
        How far to look to either side of a site or boundary, in base pairs. The default is a tenth
        of the map's :ref:`scale <scale>`, so 500 kb in a mammal, and at least 10 bins.
    level
        Which level of nested domains to take boundaries or domains from.
    balance
        As in :func:`~sc_topo.hic.tec_o`.
    vmax
        The base-2 logarithm at which the colours end.
    ax
        The axes to draw on.
    show
        Show the figure, or else return the axes. `None` follows `sc.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown. `ax.images[0].get_array()` holds the base-2 logarithms.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 10_000_000})
    >>> st.hic.tec_o(bins)
    >>> boundaries = st.pl.pileup(bins, show=False)
    >>> domains = st.pl.pileup(bins, kind="domains", show=False)
    """
    found, bands = regions(bins), Bands(bins, balance)
    kind, intervals = _intervals(bins, sites, kind, level)
    size = main_bin_size(bins, found)
    if flank is None:
        reach = max(round(FLANK * bands.scale(found).length / size), MIN_FLANK_BINS)
    else:
        reach = base_pairs(flank, "flank", minimum=size) // size
    side = DOMAIN_PIXELS if kind == "domains" else 2 * reach + (kind == "sites")

    windows = {region: _windows(bins, region, intervals, kind, reach) for region in found}
    lengths = np.concatenate([stops - firsts for firsts, stops in windows.values()])
    if not len(lengths):
        raise ValueError(
            f"None of the {kind} lies on these bins, which cover {listing(r.name for r in found)}. "
            "Check the chromosome names."
        )
    if (widest := int(lengths.max())) > MAX_WINDOW_BINS:
        raise ValueError(
            f"A window spans {widest:,} bins, and the limit is {MAX_WINDOW_BINS:,}. Read the map "
            "with larger bins, or lower flank."
        )
    diagonals = min(widest, (max_distance(bins) or widest * size) // size)
    sums = np.zeros((2, side, side))
    for region, (firsts, stops) in windows.items():
        if len(firsts):
            sums += pileup_sums(bands.of(region, diagonals), firsts, stops, side)
    ratios, weights = sums
    if not ratios.any():
        raise ValueError(f"There are no contacts around these {kind}.")
    with np.errstate(divide="ignore", invalid="ignore"):
        enrichment = np.log2(ratios / weights)
    limit = vmax or max(float(np.percentile(abs(enrichment[np.isfinite(enrichment)]), 99)), 0.1)

    is_new, ax = ax is None, ax or new_axes(3, 3)
    half = 1 if kind == "domains" else side * size / 2
    image = ax.imshow(
        np.where(np.isneginf(enrichment), -limit, enrichment),
        "RdBu_r",
        vmin=-limit,
        vmax=limit,
        extent=(-half, half, half, -half),
    )
    bar = ax.inset_axes((1.05, 0.1, 0.04, 0.8)) if is_new else None
    ax.figure.colorbar(image, bar, ax, label="log2 observed / expected")
    for axis in (ax.xaxis, ax.yaxis):
        if kind == "domains":
            axis.set_ticks([-0.5, 0.5], ["start", "end"])
        else:
            axis.set_major_locator(MaxNLocator(4, symmetric=True, integer=True))
            axis.set_major_formatter(EngFormatter("b" if is_placed(bins) else ""))
    ax.set_title(f"{len(lengths):,} {kind}")
    ax.grid(visible=False)
    if is_new:
        fit(ax)
    return finish(ax, show)


def _intervals(
    bins: AnnData, sites: Sites, kind: Kind | None, level: int
) -> tuple[Kind, Intervals]:
    """Return what to pile up, under the map's names for the chromosomes."""
    if kind not in (None, *get_args(Kind)):
        raise ValueError(f"kind must be one of {get_args(Kind)}; got {kind!r}.")
    names = [each.chrom for each in chromosomes(bins)]
    is_key = isinstance(sites, str) and not Path(sites).suffix and not Path(sites).exists()
    is_nested = is_key or (isinstance(sites, pd.DataFrame) and "level" in sites)
    kind = kind or ("boundaries" if is_nested else "sites")
    if is_key or kind != "sites":
        return kind, require_domains(sites, bins, level)
    if not isinstance(sites, str | os.PathLike | pd.DataFrame):
        if len(names) > 1:
            raise ValueError("A list of positions names no chromosome. Give chrom, start and end.")
        sites = pd.DataFrame({"chrom": names[0], "start": sites, "end": sites})
    intervals = track_for(bins, sites).spelt_as(names)
    return kind, intervals


def _windows(
    bins: AnnData, region: Region, intervals: Intervals, kind: Kind, reach: int
) -> tuple[Ints, Ints]:
    """Return the first and stop of each window in a region, in its bins."""
    own = intervals[intervals.codes == intervals.names.index(region.chrom)]
    start, end = (bins.obs[name].to_numpy()[region.rows] for name in ("start", "end"))
    if kind == "sites":
        middles = (own.start + own.end) // 2
        rows = end.searchsorted(middles[(middles >= start[0]) & (middles < end[-1])], "right")
        return rows - reach, rows + reach + 1
    # An edge goes to the nearest border between two bins.
    first, stop = ((start + end) / 2).searchsorted([own.start, own.end])
    if kind == "boundaries":
        edges = np.setdiff1d([first, stop], [0, len(start)])
        return edges - reach, edges + reach
    inside = (own.start >= start[0]) & (own.end <= end[-1]) & (stop - first > 1)
    first, stop = first[inside], stop[inside]
    return first - (stop - first) // 2, stop + (stop - first + 1) // 2
