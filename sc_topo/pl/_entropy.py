"""The entropy against the number of clusters."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from sc_topo._cells.tree import load_tree, obs_column, uns_entry
from sc_topo._slots import level_columns
from sc_topo.pl._figure import finish, fit, new_axes, plain_log_ticks

NAMES = {
    "topology": "topology entropy",
    "modularity": "−modularity",
    "structural": "structural entropy",
}


def entropy(
    adata: AnnData, *, key: str = "tec_u", ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw the entropy of the cut into K clusters against K, and mark the levels.

    Auto mode also weighs each split's support, so its choice need not be the lowest point. The
    curve is that of the cells that were clustered, and does not change when some are dropped.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    key
        The key that `tec_u` wrote to.
    ax
        The axes to draw on.
    show
        Show the figure; if not, the axes are returned.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata)
    >>> ax = st.pl.entropy(adata, show=False)
    """
    tree, stored = load_tree(adata, key), uns_entry(adata, key)
    curve, chosen = np.asarray(stored["entropy"]), int(stored["auto_clusters"])
    columns = (obs_column(adata, column) for column in level_columns(adata, key))
    counts = np.array([column[tree.clubs >= 0].nunique() for column in columns], int)
    counts = counts[counts <= len(curve)]
    is_new, ax = ax is None, ax or new_axes(3.8, 2.7)
    ax.plot(np.arange(1, len(curve) + 1), curve, color="0.3")
    ax.plot(counts, curve[counts - 1], "o", color="C0", label="levels")
    ax.axvline(chosen, color="C1", linestyle="--", label=f"auto mode: {chosen}")
    ax.set(xscale="log", xlabel="clusters", ylabel=NAMES[stored["params"]["objective"]])
    plain_log_ticks(ax.xaxis)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    if is_new:
        fit(ax)
    return finish(ax, show)
