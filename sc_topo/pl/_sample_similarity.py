"""How alike the samples of a comparison are."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from sc_topo._genome.comparison import sample_columns
from sc_topo.pl._figure import finish, fit, new_axes, plain

#: With more samples than this, the squares are too small to hold their numbers.
_MAX_NUMBERED = 14


def sample_similarity(
    changes: pd.DataFrame,
    *,
    cmap: str | Colormap = "Blues",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the correlation between every two samples of a comparison.

    Replicates should be more like each other than like the other group, which shows as two dark
    blocks. A pale row is a poor sample, and a row that is dark in the wrong block may be a swap.
    A shallow sample correlates less with all others.

    Parameters
    ----------
    changes
        The table of :func:`~sc_topo.hic.compare_boundaries` or
        :func:`~sc_topo.hic.compare_compartments`, or some of its rows.
    cmap
        The colours.
    ax
        The axes to draw in.
    show
        Show the figure, or return its axes.

    Returns
    -------
    The axes if `show` is false.

    Examples
    --------
    >>> maps = [st.datasets.simulate_genome(resolution=50_000, random_state=k) for k in range(2)]
    >>> changes = st.hic.compare_boundaries({"control": maps[0], "treated": maps[1]})
    >>> ax = st.pl.sample_similarity(changes, show=False)
    """
    _, (first, second) = sample_columns(changes)
    names = [*first, *second]
    correlation = changes[names].corr().to_numpy(copy=True)
    np.fill_diagonal(correlation, np.nan)  # its ones would take up the colours
    if np.isnan(correlation).all():
        raise ValueError("The table has too few rows to correlate the samples.")
    side = float(np.clip(0.5 * len(names), 2, 8))
    is_new, ax = ax is None, ax or new_axes(side, side)
    low = min(np.nanmin(correlation), 0.99)
    image = ax.imshow(correlation, cmap=cmap, vmin=low - 0.1 * (1 - low), vmax=1)
    labels = [plain(name) for name in names]
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize="small")
    ax.set_yticks(range(len(names)), labels, fontsize="small")
    for line in (ax.axhline, ax.axvline):
        line(len(first) - 0.5, color="black", linewidth=1)
    if len(names) <= _MAX_NUMBERED:
        for row, column in np.argwhere(~np.isnan(correlation)):
            value = correlation[row, column]
            is_dark = np.mean(image.to_rgba(value)[:3]) < 0.5
            text = f"{value:.3f}" if low > 0.9 else f"{value:.2f}"
            colour = "white" if is_dark else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="x-small")
    ax.grid(False)
    bar = ax.inset_axes((1.03, 0, 0.15 / side, 1))
    ax.figure.colorbar(image, cax=bar, label="Pearson correlation")
    if is_new:
        fit(ax)
    return finish(ax, show)
