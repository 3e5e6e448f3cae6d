"""Two groups of maps, one in each triangle, with the changes between them."""

from functools import partial
from typing import Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LogNorm
from matplotlib.ticker import EngFormatter, MaxNLocator
from scipy.linalg import toeplitz
from scipy.ndimage import uniform_filter

from sc_topo._genome import bins as _bins
from sc_topo._genome.comparison import FDR, sample_columns, significant
from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.samples import Groups, Samples
from sc_topo._genome.streams import Reading
from sc_topo.core.changes.background import distance_steps, fit_sample
from sc_topo.core.chroms import match_chroms
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Bools, Floats
from sc_topo.pl._figure import finish, fit, new_axes, plain, plain_log_ticks
from sc_topo.pl._track_panels import NEGATIVE, POSITIVE

#: Bins are merged until a side of the image has no more pixels than this.
MAX_PIXELS = 1000
#: The contacts that a typical square should hold for its enrichment to be drawn.
_MIN_CONTACTS = 20
_SIDE, _TRACK_HEIGHT = 5.5, 0.7  # in inches


def contact_changes(
    groups: Groups,
    changes: pd.DataFrame | None = None,
    region: str | None = None,
    *,
    resolution: int | None = None,
    values: Literal["contacts", "enrichment"] | None = None,
    fdr: float = FDR,
    cmap: str | Colormap | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the first group's map below the diagonal and the second's above it, and mark changes.

    The samples of each group are pooled and corrected for coverage, and both groups are scaled to
    the same depth. Masked bins are grey. A panel below shows each tested place's `local_change`.
    Significant ones are red if positive and blue if negative, there and on the diagonal.

    Parameters
    ----------
    groups
        Two named groups of maps, as in :func:`~sc_topo.hic.compare_boundaries`.
    changes
        The table of :func:`~sc_topo.hic.compare_boundaries` or
        :func:`~sc_topo.hic.compare_compartments` for these groups. Without it nothing is marked.
    region
        A chromosome or a UCSC string such as `"chr2:10M-16M"`. It may be left out if the maps have
        one chromosome.
    resolution
        The bin size. By default that of the comparison, or else of the maps.
    values
        `"contacts"`, in which domains show best, or `"enrichment"`, the contacts over those that
        their distance predicts. The default is `"enrichment"` for a comparison of compartments.
    fdr
        The false discovery rate at which a change is marked.
    cmap
        The colours.
    ax
        The axes to draw the map in. The panel hangs below them.
    show
        Show the figure, or return its axes.

    Returns
    -------
    The map's axes if `show` is false. The panel's axes are the first of its `child_axes`.

    Examples
    --------
    >>> one, other = (st.datasets.simulate_genome(random_state=k) for k in range(2))
    >>> groups = {"control": one, "treated": other}
    >>> changes = st.hic.compare_boundaries(groups)
    >>> ax = st.pl.contact_changes(groups, changes, "chr1:2M-8M", show=False)
    """
    if values not in (None, "contacts", "enrichment"):
        raise ValueError(f"values must be 'contacts' or 'enrichment'; got {values!r}.")
    if changes is not None:
        names, marked = sample_columns(changes)[0], significant(changes, fdr)
        if {str(name) for name in groups} == set(names):  # the table's order gives the signs
            groups = dict(sorted(groups.items(), key=lambda each: names.index(str(each[0]))))
        resolution = resolution or changes.attrs.get("resolution")
    is_enrichment = values == "enrichment" or (
        values is None and changes is not None and "oriented" in changes
    )
    samples = Samples(groups, Reading.of(resolution, region, None, None))
    bins, maps, usable = samples.analyse(partial(_pooled, samples))
    first, second = (_corrected(each, usable, is_enrichment=is_enrichment) for each in maps)
    image = np.where(np.tri(len(first), dtype=bool), first, second * _depth_ratio(first, second))
    np.fill_diagonal(image, np.nan)
    low, high = np.percentile(image[image > 0], [2, 99.8])
    if is_enrichment:
        high = np.exp(max(np.percentile(np.abs(np.log(image[image > 0])), 95), 0.1))
    low = 1 / high if is_enrichment else min(low, high / 4)

    is_new, ax = ax is None, ax or new_axes(_SIDE, _SIDE)
    colours = plt.get_cmap(cmap or ("RdBu_r" if is_enrichment else "YlOrRd"))
    edges = np.append(bins.start, bins.end[-1])
    image, colours = image.clip(min=low), colours.with_extremes(bad="0.88")
    drawn = ax.pcolorfast(edges, edges, image, cmap=colours, norm=LogNorm(low, high))
    ax.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]], box_aspect=1)
    ax.axline((0, 1), (1, 0), transform=ax.transAxes, color="black", linewidth=0.6, zorder=0.9)
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    corners = (0.02, "left", "bottom"), (0.98, "right", "top")
    for name, (at, across, up) in zip(samples.groups, corners, strict=True):
        ax.text(at, at, plain(name), transform=ax.transAxes, bbox=box, ha=across, va=up)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        axis.set_major_formatter(EngFormatter("b"))
    ax.grid(False)
    bottom = ax if changes is None else _mark(ax, _inside(changes, bins), _inside(marked, bins))
    bottom.set_xlabel(plain(bins.names[0]))
    bar = ax.inset_axes((1.015, 0, 0.15 / _SIDE, 1))
    ax.figure.colorbar(drawn, cax=bar, label="observed / expected" if is_enrichment else "contacts")
    plain_log_ticks(bar.yaxis)
    if is_new:
        fit(ax)
    return finish(ax, show)


def _pooled(samples: Samples, frame: LoadedMap) -> tuple[Intervals, Floats, Bools]:
    """Return the bins of the image, each group's upper triangle, and which bins are usable."""
    shown = _bins.select(frame.table(), None)
    merged = -(-(shown.stop - shown.first) // MAX_PIXELS)
    pixel = np.arange(len(frame.bins)) // merged
    size = pixel[-1] + 1
    maps = np.zeros((2, size * size))
    streams = samples.each(frame, samples.reading, "Reading")
    for (_, chunks), is_second in zip(streams, samples.is_second.tolist(), strict=True):
        for rows, columns, counts in chunks:
            maps[int(is_second)] += np.bincount(
                pixel[rows] * size + pixel[columns], counts, size**2
            )
    bins = frame.bins[::merged]
    bins = Intervals(
        [shown.chrom], bins.codes, bins.start, np.append(bins.start[1:], frame.bins.end[-1])
    )
    return bins, maps.reshape(2, size, size), np.bincount(pixel, samples.usable) > 0


def _corrected(upper: Floats, usable: Bools, *, is_enrichment: bool) -> Floats:
    """Divide a map by its coverage, and maybe its decay. Balancing would brighten the edges."""
    size, upper = len(upper), np.triu(upper, 1)
    if size < 3 or not upper.any():
        raise ValueError("The region has too few bins or contacts to draw. Name a larger one.")
    matrix = upper + upper.T
    steps, (row, column) = distance_steps(1, size), np.indices(matrix.shape)
    contacts = np.zeros((len(steps), size))
    np.add.at(contacts, (steps.searchsorted(abs(row - column), "right"), row), matrix)
    coverage, decay = fit_sample(contacts[1:], steps)
    expected = np.outer(coverage * usable, coverage * usable)
    masked = expected == 0
    if is_enrichment and not masked.all():
        expected *= toeplitz(decay)
        # Single contacts would drown the pattern, so a thin map is averaged over squares of pixels.
        side = (
            int(
                min(
                    np.sqrt(_MIN_CONTACTS / max(float(np.median(expected[~masked])), 1e-9)),
                    size / 25,
                )
            )
            | 1
        )
        matrix, expected = (uniform_filter(each * ~masked, side) for each in (matrix, expected))
    return matrix.round(9) / np.where(masked | (expected <= 0), np.nan, expected)


def _depth_ratio(first: Floats, second: Floats) -> float:
    both = ~np.isnan(first + second)
    if not second[both].any():
        raise ValueError("The two groups cover no bins in common in this region. Name another.")
    return float(first[both].sum() / second[both].sum())


def _inside(changes: pd.DataFrame, bins: Intervals) -> pd.DataFrame:
    chrom = changes["chrom"].astype(str)
    own = changes[chrom.isin(list(match_chroms(chrom.unique(), bins.names)))]
    return own[(own["end"] > bins.start[0]) & (own["start"] < bins.end[-1])]


def _mark(ax: Axes, tested: pd.DataFrame, marked: pd.DataFrame) -> Axes:
    """Mark the significant changes on the diagonal, and return a panel with all of them."""
    step = _TRACK_HEIGHT / _SIDE
    panel = ax.inset_axes((0, -1.15 * step, 1, step), sharex=ax)
    is_up = marked["local_change"] > 0
    kinds = (tested, "0.7", ""), (marked[is_up], POSITIVE, "^"), (marked[~is_up], NEGATIVE, "v")
    for rows, colour, marker in kinds:
        middles = (rows["start"] + rows["end"]) / 2
        panel.vlines(middles, 0, rows["local_change"], color=colour)
        if marker:
            # The rims of neighbouring bins would hide each other.
            size, rim = (40, 0) if "oriented" in marked or len(marked) > 40 else (110, 1.4)
            ax.scatter(middles, middles, size, colour, marker=marker, edgecolors="white", lw=rim)
    panel.axhline(0, color="0.35", linewidth=0.6)
    panel.set_ylabel("local\nchange", rotation=0, ha="right", va="center", fontsize="small")
    panel.tick_params(axis="y", labelsize="x-small")
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(False)
    ax.tick_params(labelbottom=False)
    return panel
