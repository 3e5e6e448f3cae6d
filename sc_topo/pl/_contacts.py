"""A contact map with its domains and tracks."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LogNorm
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import Affine2D, Transform
from scipy import sparse

from sc_topo._genome.bins import (
    Region,
    block_of,
    contact_matrix,
    is_placed,
    max_distance,
    regions,
    select,
)
from sc_topo._genome.domains import Domains, load_domains
from sc_topo._genome.regions import base_pairs
from sc_topo._genome.tracks import Track
from sc_topo._genome.weights import Balance, region_weights
from sc_topo.core.types import Floats, Ints
from sc_topo.pl._figure import finish, fit, new_axes, plain, plain_log_ticks
from sc_topo.pl._track_panels import draw_track, track_values

#: Bins are merged until a side of the image has no more pixels than this.
MAX_PIXELS = 1500
_ENTRIES_AT_ONCE = 4_000_000
_LEVEL_COLOURS = ["black", "#19c8ff", "#7b3294"]
_COMPARE_COLOUR = "#00883a"
_LEGEND: dict[str, Any] = {"ncols": 4, "frameon": False, "fontsize": "small", "borderaxespad": 0}
# In inches.
_WIDTH = {"triangle": 9.0, "square": 5.5}
_TRACK_HEIGHT = 0.55


def contacts(
    bins: AnnData,
    region: str | None = None,
    *,
    kind: Literal["triangle", "square"] = "triangle",
    domains: Domains | None = "auto",
    compare: Domains | None = None,
    levels: int | None = None,
    tracks: Track | Sequence[Track] | Mapping[str, Track] = (),
    depth: int | None = None,
    balance: Balance = "auto",
    cmap: str | Colormap = "YlOrRd",
    vmin: float | None = None,
    vmax: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw a contact map, with nested domains on it and tracks below.

    Colours follow the logarithm of the contacts, and masked bins are grey. In a region of more
    than 1,500 bins, neighbouring bins are averaged.

    Parameters
    ----------
    bins
        A bin table.
    region
        A chromosome or a UCSC string such as `"chr2:10M-16M"`. It may be left out if the table
        has one region.
    kind
        `"triangle"` lays the diagonal flat. `"square"` draws the whole matrix.
    domains
        The `key_added` of :func:`~sc_topo.hic.tec_o`, or domains in any form that
        :func:`~sc_topo.metrics.overlapping_ratio` takes. `"auto"` draws `"tec_o"` if it is there.
    compare
        A second set of domains: dashed on a triangle, and below the diagonal of a square.
    levels
        How many levels of domains to draw. By default all.
    tracks
        `obs` columns, bedGraph, bigWig or BED files, or tables; a mapping gives them names. Signed
        scores get two colours, labels a coloured strip, and intervals without values a tick each.
    depth
        The longest distance that a triangle shows, in base pairs. By default a third of the
        region, but from one to three times the longest domain.
    balance
        As in :func:`~sc_topo.hic.tec_o`.
    cmap, vmin, vmax
        The colours, and the contacts at their two ends.
    ax
        The axes to draw the map in. The tracks hang below them.
    show
        Show the figure, or return its axes.

    Returns
    -------
    The map's axes if `show` is false. The tracks' axes are the first of its `child_axes`.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 8_000_000})
    >>> st.hic.tec_o(bins)
    >>> st.hic.insulation(bins)
    >>> ax = st.pl.contacts(bins, "chr1:1M-7M", tracks=["insulation"], show=False)
    """
    if kind not in _WIDTH:
        raise ValueError(f"kind must be 'triangle' or 'square'; got {kind!r}.")
    # Everything that can be refused comes before the first stroke.
    shown = select(bins, region)
    rows = bins.obs.iloc[shown.first : shown.stop]
    edges = np.append(rows["start"], rows["end"].iloc[-1])
    low, high = int(edges[0]), int(edges[-1])
    if isinstance(domains, str) and domains == "auto":
        domains = "tec_o" if len(bins.uns.get("tec_o", {}).get("domains", ())) else None
    ours, theirs = (_in_view(bins, each, shown, low, high, levels) for each in (domains, compare))
    panels = {name: track_values(bins, track, shown) for name, track in _named(tracks).items()}
    if depth is None:
        longest = int(np.diff(np.vstack([ours, theirs])[:, :2]).max(initial=0))
        depth = max(int(1.15 * longest), min((high - low) // 3, 3 * longest or high), 1)
        depth = min(depth, max_distance(bins) or high)
    depth = min(base_pairs(depth, "depth"), high - low)
    image, image_end = _image(bins, shown, edges, balance)
    norm = _colour_scale(image, depth / (high - low) if kind == "triangle" else 1, vmin, vmax)
    colours = plt.get_cmap(cmap)

    aspect = 1 if kind == "square" else max(depth / 2 / (high - low), 0.12)
    is_new, ax = ax is None, ax or new_axes(_WIDTH[kind], _WIDTH[kind] * aspect)
    # From (column, row) to the position along the diagonal and the distance from it.
    turn = Affine2D.from_values(0.5, 1, 0.5, -1, 0, 0) if kind == "triangle" else Affine2D()
    transform = turn + ax.transData
    drawn = ax.imshow(
        image.clip(min=norm.inverse(0.0)),
        cmap=colours.with_extremes(bad="0.88"),
        norm=norm,
        extent=(low, image_end, image_end, low),
        transform=transform,
        interpolation="nearest",
        interpolation_stage="data",  # colours only the pixels that are drawn
        aspect="auto",
    )
    _outline(ax, transform, ours, mirror=kind == "square" and compare is None)
    if len(theirs):
        lines = _corners(theirs)[..., :: -1 if kind == "square" else 1]
        label = plain(_name(compare, "comparison"))
        ax.plot(
            *_joined(lines), "--", color=_COMPARE_COLOUR, lw=1.1, transform=transform, label=label
        )
    if len(ax.lines) > 1:
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), **_LEGEND)

    ax.set(xlim=(low, high), ylim=(high, low) if kind == "square" else (0, depth))
    ax.set_box_aspect(aspect)
    ax.set_ylabel("" if kind == "square" else "distance")
    ax.grid(False)
    placed, bottom = is_placed(bins), ax
    for axis, inches in ((ax.xaxis, _WIDTH[kind]), (ax.yaxis, _WIDTH[kind] * aspect)):
        axis.set_major_locator(MaxNLocator(max(3, int(inches)), steps=[1, 2, 5, 10], integer=True))
        if placed:
            axis.set_major_formatter(EngFormatter("b"))
    step = _TRACK_HEIGHT / (_WIDTH[kind] * aspect)
    for number, (name, values) in enumerate(panels.items(), 1):
        bottom.tick_params(labelbottom=False)
        bottom = ax.inset_axes((0, -number * step, 1, 0.8 * step), sharex=ax)
        draw_track(bottom, name, values, edges)
    bottom.set_xlabel(plain(shown.chrom) if placed else "position")
    bar = ax.inset_axes((1.015, 0, 0.15 / _WIDTH[kind], 1))
    ax.figure.colorbar(drawn, cax=bar, label="contacts")
    plain_log_ticks(bar.yaxis)
    if is_new:
        fit(ax)
    return finish(ax, show)


def _name(source: object, otherwise: str) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else otherwise


def _named(tracks: Track | Sequence[Track] | Mapping[str, Track]) -> Mapping[str, Track]:
    if isinstance(tracks, Mapping):
        return tracks
    listed = [tracks] if isinstance(tracks, str | os.PathLike | pd.DataFrame) else list(tracks)
    names = [_name(track, f"track {number}") for number, track in enumerate(listed, 1)]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    return dict(zip(names, listed, strict=True))


def _in_view(
    bins: AnnData, source: Domains | None, shown: Region, low: int, high: int, levels: int | None
) -> Ints:
    """Return a row of start, end and level for each domain to draw."""
    if source is None:
        return np.zeros((0, 3), np.int64)
    domains = load_domains(source, bins)
    own = domains[domains.by_chrom().get(shown.chrom, slice(0))]
    rows = np.column_stack([own.start, own.end, np.asarray(own.value)])
    seen = (own.end > low) & (own.start < high)
    return rows.compress(seen & (rows[:, 2] <= (np.inf if levels is None else levels)), axis=0)


def _corners(domains: Ints) -> Ints:
    """Return each domain's outline above the diagonal, as three points of (column, row)."""
    return domains[:, [[0, 0], [1, 0], [1, 1]]]


def _joined(outlines: Ints) -> Floats:
    """Return the x and y of one line that lifts between the outlines."""
    return np.insert(outlines.astype(float), 3, np.nan, axis=1).reshape(-1, 2).T


def _outline(ax: Axes, transform: Transform, domains: Ints, *, mirror: bool) -> None:
    for level in np.unique(domains[:, 2]):
        corners = _corners(domains[domains[:, 2] == level])
        ax.plot(
            *_joined(np.concatenate([corners, corners[..., ::-1]]) if mirror else corners),
            color=_LEVEL_COLOURS[(level - 1) % len(_LEVEL_COLOURS)],
            linewidth=1.4 if level == 1 else 0.9,
            label=f"level {level}",
            transform=transform,
            zorder=2 + 1 / level,
        )


def _image(bins: AnnData, shown: Region, edges: Ints, balance: Balance) -> tuple[Floats, int]:
    """Return the mean contacts on an even grid from `edges[0]`, and where that grid ends."""
    matrix, whole = contact_matrix(bins), shown
    if balance and "weight" not in bins.obs:
        # Balancing a window alone would brighten its edges.
        around = (r for r in regions(bins) if r.first <= shown.first and shown.stop <= r.stop)
        whole = next(around, shown)
    block = block_of(matrix, whole)
    weights = np.nan_to_num(region_weights(bins, whole, block, balance))

    size, offset = len(edges) - 1, shown.first - whole.first
    merged = -(-size // MAX_PIXELS)
    rows, group = np.arange(size) + offset, np.arange(size) // merged
    kept = weights[rows] * (np.diff(block.indptr)[rows] > 0)
    members = np.bincount(group, kept > 0)
    share = kept / np.maximum(members, 1)[group]
    average = sparse.csr_matrix((share, (rows, group)), shape=(len(weights), len(members)))
    image = np.zeros((average.shape[1],) * 2)
    step = max(1, _ENTRIES_AT_ONCE * len(weights) // max(1, block.nnz))
    for first in range(offset, offset + size, step):
        part = slice(first, min(first + step, offset + size))
        sums = (average[part].T.tocsr() @ block[part] @ average).tocoo()
        image[sums.row, sums.col] += sums.data
    image[members == 0] = image[:, members == 0] = np.nan

    starts = edges[:-1:merged]
    widths = np.diff(np.append(starts, edges[-1]))
    if (widths[:-1] == widths[0]).all() and widths[-1] <= widths[0]:
        return image, int(starts[-1] + widths[0])
    middles = edges[0] + (np.arange(MAX_PIXELS) + 0.5) * (edges[-1] - edges[0]) / MAX_PIXELS
    under = starts.searchsorted(middles, "right") - 1
    return image[np.ix_(under, under)], int(edges[-1])


def _colour_scale(image: Floats, share: float, vmin: float | None, vmax: float | None) -> LogNorm:
    """Span the contacts off the main diagonal, in the `share` of the diagonals that is shown."""
    seen = np.tril(np.triu(image, 1), max(1, int(share * len(image))))
    positive = seen[seen > 0]
    low, high = np.percentile(positive, [5, 99.9]) if len(positive) else (0.1, 1.0)
    top = (high if vmin is None else max(high, 2 * vmin)) if vmax is None else vmax
    bottom = min(low, top / 4) if vmin is None else vmin
    if not 0 < bottom < top < np.inf:
        raise ValueError(f"Colours are logarithmic, so 0 < vmin < vmax; got {vmin}, {vmax}.")
    return LogNorm(bottom, top)
