"""The table of `tl.compare` as bars."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sc_topo.pl._figure import finish, plain

FORMATS = {"ARI": "{:.2f}", "NMI": "{:.2f}", "clusters": "{:.0f}", "seconds": "{:.3f}"}
WHISKERS = {"lw": 0.7, "capsize": 1.5, "capthick": 0.7}  # without caps, they look like minus signs


def compare(
    table: pd.DataFrame, *, ax: Axes | None = None, show: bool | None = None
) -> list[Axes] | None:
    """Draw each method's ARI, NMI, clusters and seconds, best ARI first, with TEC-U in colour.

    A line on a bar of ARI spans one standard deviation over the seeds to either side.

    Parameters
    ----------
    table
        The result of :func:`sc_topo.tl.compare`.
    ax
        Axes whose space the panels fill.
    show
        Show the figure; if not, the axes of the panels are returned.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> table = st.tl.compare(adata, reference="bulk_labels", methods=["tec_u", "leiden"])
    >>> panels = st.pl.compare(table, show=False)
    """
    if missing := [
        name for name in ("method", *FORMATS) if name not in getattr(table, "columns", ())
    ]:
        raise KeyError(f"The table has no columns {missing}. Pass the result of st.tl.compare.")
    table = table.sort_values("ARI", ascending=False, kind="stable")
    shown = [name for name in FORMATS if table[name].notna().any()] or ["clusters"]
    if ax is None:
        size = 1.8 + 1.9 * len(shown), 0.8 + 0.24 * len(table)
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.set_axis_off()
    rows = np.arange(len(table))
    colors = np.where(table["method"].str.startswith("tec_u"), "C0", "0.7")
    panels = []
    for number, name in enumerate(shown):
        panel = ax.inset_axes((number / len(shown), 0, 0.94 / len(shown), 1))
        values = table[name].to_numpy(float, na_value=np.nan)
        spread = table["ARI_std"].fillna(0) if name == "ARI" and "ARI_std" in table else None
        is_log = name in ("clusters", "seconds")
        bars = panel.barh(rows, values, xerr=spread, color=colors, log=is_log, error_kw=WHISKERS)
        texts = ["" if np.isnan(value) else FORMATS[name].format(value) for value in values]
        panel.bar_label(bars, texts, padding=3, fontsize=7)
        panel.margins(x=0.3)
        panel.set(ylim=(len(table) - 0.4, -0.6), xticks=[], yticks=[])
        panel.set_title(name + " (log)" * (panel.get_xscale() == "log"), fontsize=10, loc="left")
        panel.minorticks_off()
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panels.append(panel)
    panels[0].set_yticks(rows, map(plain, table["method"]), fontsize=8)
    for row, reason in enumerate(table.get("skipped", ())):
        if isinstance(reason, str) and reason:
            where = panels[0].get_yaxis_transform()
            panels[0].text(
                0.02, row, plain(reason), size=7, va="center", color="0.4", transform=where
            )
    return finish(panels, show)
