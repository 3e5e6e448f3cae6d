"""How contacts fall off with distance."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from sc_topo._genome.bins import (
    bin_size,
    block_of,
    contact_matrix,
    max_distance,
    regions,
    select,
    usable_bins,
)
from sc_topo.core.compartments.profiles import decay_sums
from sc_topo.core.types import Floats
from sc_topo.pl._figure import finish, fit, new_axes, plain, plain_log_ticks


def contact_decay(
    bins: AnnData,
    region: str | None = None,
    *,
    exponent: float | None = 1.0,
    label: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot P(s): the mean contacts between two bins, against their separation.

    Separations are averaged over bands that widen by a factor of 1.4. Counts are as stored, and
    masked bins and gaps are left out.

    Parameters
    ----------
    bins
        A bin table.
    region
        A chromosome or UCSC string. By default all regions are averaged.
    exponent
        Also draw the slope `s ** -exponent`, unless this is `None`.
    label, color
        The curve's name in the legend, and its colour. Draw several maps on one `ax` to compare.
    ax
        The axes to draw on.
    show
        Show the figure, or else return the axes. `None` follows `sc.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 30_000_000}, resolution=100_000)
    >>> ax = st.pl.contact_decay(bins, show=False)
    """
    found = regions(bins) if region is None else [select(bins, region)]
    found.sort(key=lambda each: each.first - each.stop)
    matrix, usable, size = contact_matrix(bins), usable_bins(bins), bin_size(bins, found[0])
    # A shorter region's bands are the first ones of the longest.
    edges, contacts, pairs = decay_sums(block_of(matrix, found[0]), usable[found[0].rows])
    for each in found[1:]:
        if matrix.indptr[each.first] < matrix.indptr[each.stop]:
            _, more, more_pairs = decay_sums(block_of(matrix, each), usable[each.rows])
            contacts[: len(more)] += more
            pairs[: len(more)] += more_pairs
    drawn = (contacts > 0) & ((edges[1:] - 1) * size <= (max_distance(bins) or np.inf))
    if not drawn.any():
        raise ValueError("There are no contacts between different bins to draw.")
    separation = size * np.sqrt(edges[:-1] * (edges[1:] - 1.0))[drawn]
    probability = contacts[drawn] / pairs[drawn]

    is_new, ax = ax is None, ax or new_axes(3.8, 3.3)
    ax.loglog(separation, probability, ".-", color=color, label=plain(label) if label else None)
    if exponent is not None:
        _draw_slope(ax, separation, probability, exponent)
    plain_log_ticks(ax.xaxis)
    plain_log_ticks(ax.yaxis)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set_xlabel(f"separation s ({'bp' if size > 1 else 'bins'})")
    ax.set_ylabel("contacts per pair of bins, P(s)")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    if is_new:
        fit(ax)
    return finish(ax, show)


def _draw_slope(ax: Axes, separation: Floats, probability: Floats, exponent: float) -> None:
    label = f"slope {-exponent:g}"
    if label not in ax.get_legend_handles_labels()[1]:  # one guide serves every curve
        height = 2 * np.median(probability * separation**exponent)
        ax.loglog(separation, height * separation**-exponent, "--", color="0.4", lw=1, label=label)
