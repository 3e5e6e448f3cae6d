"""The tracks under a contact map."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from sc_topo._genome.bins import Region, require_placed
from sc_topo._genome.fasta import is_fasta
from sc_topo._genome.tracks import Track, average_on_bins, track_for, track_on_bins
from sc_topo._io.names import BIGWIG
from sc_topo._logging import listing
from sc_topo.core.chroms import match_chroms
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Floats, Ints
from sc_topo.pl._figure import plain

POSITIVE, NEGATIVE, PLAIN = "#c0392b", "#2c6fbb", "0.35"
#: Beyond this many bins, neighbours are averaged.
_MAX_STEPS = 3000

#: A number or a label for each bin, or intervals without values.
Values: TypeAlias = Floats | pd.Categorical | Intervals


def track_values(bins: AnnData, track: Track, shown: Region) -> Values:
    """Return what a track holds in the region."""
    if isinstance(track, str) and track in bins.obs:
        if not pd.api.types.is_numeric_dtype(bins.obs[track]):
            return pd.Categorical(bins.obs[track].array[shown.rows])
    elif isinstance(track, pd.DataFrame) or _is_table_file(Path(track).expanduser()):
        require_placed(bins, "Drawing a track")
        found = track_for(bins, track)
        if found.value is not None:
            return average_on_bins(bins, found)[shown.rows]
        spelling = match_chroms(bins.obs["chrom"].unique(), found.names)
        if not spelling:
            raise ValueError(f"The track covers {listing(found.names)}, which the map does not.")
        return found[found.by_chrom().get(spelling.get(shown.chrom, ""), slice(0))]
    return track_on_bins(bins, track)[shown.rows]


def _is_table_file(path: Path) -> bool:
    return path.is_file() and not is_fasta(path) and path.suffix.lower() not in BIGWIG


def draw_track(ax: Axes, name: str, values: Values, edges: Ints) -> None:
    """Draw one track over the bins between `edges`."""
    if isinstance(values, Intervals):
        seen = values[(values.end > edges[0]) & (values.start < edges[-1])]
        bars = list(zip(seen.start, seen.widths, strict=True))
        ax.broken_barh(bars, (0, 1), color=PLAIN, linewidth=0.6)
        ax.set(yticks=[], ylim=(0, 1))
    elif isinstance(values, pd.Categorical):
        starts = np.flatnonzero(np.diff(values.codes, prepend=-2))
        two = len(values.categories) <= 2
        palette = ListedColormap([POSITIVE, NEGATIVE]) if two else colormaps["tab20"]
        colours = palette(values.codes[starts] % palette.N, alpha=1.0 * (values.codes[starts] >= 0))
        bars = list(zip(edges[starts], np.diff(np.append(edges[starts], edges[-1])), strict=True))
        ax.broken_barh(bars, (0, 1), facecolors=colours, linewidth=0)
        ax.set(yticks=[], ylim=(0, 1))
    else:
        _draw_numbers(ax, values, edges)
    ax.set_ylabel(plain(name), rotation=0, ha="right", va="center", fontsize="small")
    ax.tick_params(axis="y", labelsize="x-small")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(False)


def _draw_numbers(ax: Axes, values: Floats, edges: Ints) -> None:
    merged = -(-len(values) // _MAX_STEPS)
    means = pd.Series(values).groupby(np.arange(len(values)) // merged).mean().to_numpy()
    x, y = np.repeat(np.append(edges[:-1:merged], edges[-1]), 2)[1:-1], np.repeat(means, 2)
    if (means < 0).any():
        ax.fill_between(x, np.maximum(y, 0), color=POSITIVE, linewidth=0)
        ax.fill_between(x, np.minimum(y, 0), color=NEGATIVE, linewidth=0)
    elif not np.isnan(means).all():
        ax.fill_between(x, y, np.nanmin(means), color=PLAIN, linewidth=0)
