"""The branches of `tec_tree`, and what is written on them."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from sc_topo._cells.clusters import Clusters
from sc_topo._cells.markers import current_markers
from sc_topo._cells.node_results import read_node_result
from sc_topo._cells.tree import uns_entry
from sc_topo._logging import log
from sc_topo.core.types import Bools, Floats
from sc_topo.pl._lettering import SMALLEST, Lettering, Spot

MAX_ANNOTATED = 30  # leaves, above which the branches have no room for genes or numbers
UNSTABLE = 0.6  # below this Jaccard index a cluster is not to be trusted (Hennig, 2007)
SIGNIFICANT, DOMINATED = 0.05, 0.5
GREY, MORE, FEWER, STABILITY, SAMPLE = "0.72", "#c0392b", "#2166ac", "#00796b", "#b26a00"

#: An entry of the key: its text, and the marks that stand before it.
Entry = tuple[str, tuple[Any, ...]]


class Notes(NamedTuple):
    """What is known of each node. A figure that is unknown, or not to be shown, is NaN."""

    support: Floats
    stability: Floats
    change: Floats  #: the log2 fold change, where it is significant
    condition: str | None  #: towards which the changes are positive, if there was a test
    samples: dict[int, str]  #: that dominate nodes
    titles: dict[int, str]
    genes: dict[int, list[str]]


def read_notes(
    adata: AnnData, key: str, clusters: Clusters, wanted: Collection[str], n_markers: int
) -> Notes:
    """Collect the stored results that still hold."""
    tables = {}
    for name in {"stability", "abundance"} & set(wanted):
        tables[name] = read_node_result(adata, key, name, clusters)
        if tables[name] is None and f"{key}_{name}" in adata.uns:
            log.warning(f"The cells have changed since st.tl.{name} ran. Run it again to draw it.")
    columns = ["stability", "log2_fold_change", "pval_adj", "dominance", "top_sample"]
    table = pd.concat([pd.DataFrame(index=range(len(clusters.nodes))), *tables.values()], axis=1)
    is_tested, table = "pval_adj" in table, table.reindex(columns=columns)

    tested, genes = uns_entry(adata, f"{key}_abundance"), {}
    has_room = n_markers > 0 and len(clusters.names) <= MAX_ANNOTATED
    if has_room and (markers := current_markers(adata, key, clusters)) is not None:
        sides = pd.Index(clusters.numbers).get_indexer(markers["side"])
        for side, names in markers["gene"].groupby(sides):
            genes[side] = [str(name) for name in names.iloc[:n_markers]]
    return Notes(
        support=np.where("support" in wanted, clusters.support, np.nan),
        stability=table["stability"].to_numpy(float),
        change=table["log2_fold_change"].where(table["pval_adj"] < SIGNIFICANT).to_numpy(float),
        condition=tested["params"]["conditions"][1] if is_tested else None,
        samples=table["top_sample"][table["dominance"] > DOMINATED].to_dict(),
        titles={
            node: title
            for node, title in enumerate(clusters.titles)
            if title and node >= len(clusters.names) and "names" in wanted
        },
        genes=genes,
    )


def dot(color: Any, size: float, marker: str = "o", edge: str = "k") -> Line2D:
    """Return a mark for the key."""
    return Line2D([], [], ls="", marker=marker, ms=size, mfc=color, mec=edge, mew=0.4)


def key_entries(notes: Notes, size: float) -> list[Entry]:
    """Explain the marks that these notes give."""
    entries: list[Entry] = [("cells, few to many", tuple(_line(GREY, w) for w in (0.7, 3.5)))]
    if not np.isnan(notes.support).all():
        entries.append(("support 0, 0.5, 1", tuple(dot(c, 0.7 * size) for c in ("w", "0.6", "k"))))
    if not np.isnan(notes.stability).all():
        entries.append(("stability", (dot(STABILITY, 2 * size, r"$\mathrm{0.9}$", "none"),)))
    if (notes.stability < UNSTABLE).any():
        entries.append((f"stability below {UNSTABLE}", (_line(GREY, 1.2, ":"),)))
    if notes.condition is not None:
        text = f"more, fewer in {notes.condition} (FDR {SIGNIFICANT:.0%})"
        entries.append((text, (_line(MORE, 2), _line(FEWER, 2))))
    if notes.samples:
        entries.append(("mostly one sample", (dot(SAMPLE, 0.7 * size, "v", "none"),)))
    return entries


def _line(color: str, width: float, style: Any = "-") -> Line2D:
    return Line2D([], [], color=color, lw=width, ls=style, solid_capstyle="butt")


def draw_branches(
    ax: Axes, clusters: Clusters, notes: Notes, x: Floats, y: Floats, row: float
) -> None:
    """Draw the lines and the splits. `row` is the height of a leaf's row in points."""
    count, branches = len(clusters.names), clusters.children.ravel()
    parents = clusters.parents()[branches]
    corners = [(x[parents], y[parents]), (x[parents], y[branches]), (x[branches], y[branches])]
    change, is_unstable = notes.change[branches], notes.stability[branches] < UNSTABLE
    lines = LineCollection(
        list(np.transpose(corners, (2, 0, 1))),
        linewidths=0.6 + min(4, row / 4) * np.sqrt(clusters.sizes[branches] / clusters.sizes[-1]),
        colors=np.select([change > 0, change < 0], [MORE, FEWER], GREY).tolist(),
        linestyles=[(0, (1, 0.7)) if each else "-" for each in is_unstable] or "-",
        joinstyle="round",
    )
    ax.add_collection(lines)
    known: Bools = ~np.isnan(notes.support)
    style: dict[str, Any] = {"cmap": "Greys", "vmin": 0, "vmax": 1, "edgecolors": "k", "zorder": 3}
    area = np.clip(row / 2.5, 2.5, 6) ** 2
    ax.scatter(x[known], y[known], area, notes.support[known], linewidths=0.5, **style)
    if dominated := [node for node in notes.samples if node < 2 * count - 2]:
        middles = (x[dominated] + x[clusters.parents()[dominated]]) / 2
        ax.scatter(middles, y[dominated], area, SAMPLE, marker="v", linewidths=0, zorder=3)


def write_notes(
    ax: Axes, clusters: Clusters, notes: Notes, x: Floats, y: Floats, size: float, edge: float
) -> None:
    """Write names, genes and figures, in that order of precedence, wherever there is room."""
    count, parents, lettering = len(clusters.names), clusters.parents(), Lettering(ax, edge)
    lettering.keep_clear(x, x, y, 2.5)
    lettering.keep_clear(x[parents[:-1]], x[:-1], y[:-1], 0.5)

    def around(node: int) -> list[Spot]:
        """Return the spots at the end of a branch, first on the side that its genes leave free."""
        left = -4 if node >= count else -7
        above = Spot(x[node], y[node], left, 2.6, "right", "bottom")
        below = Spot(x[node], y[node], left, -2.6, "right", "top")
        return [below, above] if y[node] < y[parents[node]] else [above, below]

    def within(node: int) -> list[Spot]:
        return [Spot(x[node], y[node], 4.5, 0, "left")] if node >= count else []

    hidden = []
    for node, title in reversed(notes.titles.items()):
        spots = [*within(node), *around(node)]
        spots += [spot._replace(up=up) for up in (8, -8) for spot in within(node)]
        if not any(lettering.write(title, spots, s, weight="bold") for s in (size + 1, SMALLEST)):
            hidden.append(title)
    if hidden:
        log.warning(f"The plot has no room for the names {hidden}. Give it larger axes.")
    for node, genes in sorted(notes.genes.items(), key=lambda item: -clusters.sizes[item[0]]):
        outer = around(node)[1]._replace(x=x[parents[node]], right=2, ha="left")
        for shown in range(len(genes), 0, -1):
            if lettering.write("\n".join(genes[:shown]), [outer], size, style="italic"):
                break
    for node in np.flatnonzero(~np.isnan(notes.change)).tolist():
        times, is_more = 2 ** abs(notes.change[node]), notes.change[node] > 0
        text = f"{'×' if is_more else '÷'}{times:.{int(times < 10)}f}"
        lettering.write(text, around(node), size, color=MORE if is_more else FEWER)
    for node, sample in notes.samples.items():
        if notes.samples.get(parents[node]) != sample:
            lettering.write(str(sample), around(node), size, color=SAMPLE)
    if count <= MAX_ANNOTATED:
        for node in np.flatnonzero(~np.isnan(notes.stability[:-1])).tolist():
            lettering.write(f"{notes.stability[node]:.2f}", around(node), size, color=STABILITY)
        for node in np.flatnonzero(~np.isnan(notes.support)).tolist():
            spots = [*within(node), *(spot._replace(up=-9) for spot in within(node))]
            lettering.write(f"{notes.support[node]:.2f}", spots, size, color="0.3")
