"""The cell hierarchy as a tree."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation
from scipy import sparse

from sc_topo._cells.clusters import Clusters, load_clusters
from sc_topo._cells.embedding import in_memory
from sc_topo._cells.expression import find_expression
from sc_topo._cells.tree import CellTree
from sc_topo._slots import level_columns
from sc_topo.core.cells.tree import depths, layout
from sc_topo.core.types import Floats
from sc_topo.pl._figure import finish, fit, new_axes, plain
from sc_topo.pl._palettes import Palette, label_colors

MAX_LEAVES = 500
MAX_LABELS = 200
MAX_ANNOTATED = 30  # leaves, above which the branches have no room for text
BAR = (1.06, 0.32)  # where the bars of shares start, and their width; the tree spans 0 to 1


def tec_tree(
    adata: AnnData,
    color: str | None = None,
    *,
    key: str = "tec_u",
    groupby: str | None = None,
    n_markers: int = 2,
    layer: str | None = None,
    use_raw: bool | None = None,
    palette: Palette | None = None,
    cmap: str | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the hierarchy, with the size of each branch and the support of each split.

    A split stands at the number of clusters that it makes, so that :func:`~sc_topo.tl.cut` is a
    vertical line; with markers, it stands at its depth. Its dot and number give its support: black
    and 1 for an empty gap, white and 0 where the sides run into each other.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    color
        An `obs` column of labels, whose shares are drawn beside each cluster; or a gene or numeric
        column, whose mean colours each cluster.
    key, groupby
        As in :func:`~sc_topo.get.hierarchy`; at most 500 clusters. Where `tec_u` found one cluster,
        the default is its finest level.
    n_markers
        How many genes from :func:`~sc_topo.tl.split_markers` to write on each branch, if it has run
        and there are at most 30 clusters.
    layer, use_raw
        Where to read a gene, as in scanpy.
    palette, cmap
        The colours of the labels, and of the means.
    title
        The title.
    ax
        The axes to draw on.
    show
        Show the figure; if not, the axes are returned.
    """
    tree, clusters = load_clusters(adata, key, groupby)
    if groupby is None and len(clusters.names) == 1 and (levels := level_columns(adata, key)):
        groupby, title = levels[-1], title or f"{key} is one cluster; these are {levels[-1]}'s"
        tree, clusters = load_clusters(adata, key, groupby)
    groupby, count = groupby or key, len(clusters.names)
    if count > MAX_LEAVES:
        raise ValueError(
            f"Cannot draw {count} clusters, only {MAX_LEAVES}. Pass a level as groupby."
        )
    values = None if color is None else _cell_values(adata, color, layer, use_raw)
    is_share = values is not None and values.dtype.kind not in "iuf"
    if values is not None and is_share and values.nunique() > MAX_LABELS:
        raise ValueError(f"color={color!r} has over {MAX_LABELS} labels, too many to tell apart.")
    colors = label_colors(adata, str(color) if is_share else groupby, palette)
    markers = _marker_texts(adata, key, n_markers) if count <= MAX_ANNOTATED else {}

    is_new = ax is None
    if ax is None:
        width, row = 5.5, 0.3 if count <= MAX_ANNOTATED else 0.15
        if markers:
            width, row = max(4, 0.8 * depths(clusters.children).max()), 0.3 + 0.14 * n_markers
        ax = new_axes(width * (sum(BAR) if is_share else 1), max(2.2, 0.5 + row * count))
    x, y = _draw_branches(ax, tree, clusters, markers)
    sizes = clusters.sizes[:count]
    dots: dict[str, Any] = {"s": 12 + (170 if count <= MAX_ANNOTATED else 50) * sizes / sizes.max()}
    cluster_of_cell = pd.Categorical(adata.obs[groupby]).set_categories(clusters.names)
    handles: list[Any] = []
    if values is None:
        dots["c"] = [colors[name] for name in clusters.names]
    elif is_share:
        pairs = np.array([cluster_of_cell.codes, pd.Categorical(values).codes], np.int64)
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        cells = np.bincount(pairs[0] * len(colors) + pairs[1], minlength=count * len(colors))
        shares = cells.reshape(count, -1) / sizes[:, None]
        _draw_shares(ax, shares, y[:count], list(colors.values()))
        handles = [Patch(color=shade, label=plain(label)) for label, shade in colors.items()]
        dots["c"] = "0.55"
    else:
        dots |= {"c": values.groupby(cluster_of_cell, observed=False).mean(), "cmap": cmap}
    leaves = ax.scatter(x[:count], y[:count], edgecolors="0.2", linewidths=0.5, zorder=3, **dots)
    inches = 0.075 * (10 + max(len(str(name)) for name in clusters.names))
    beside = ax.transAxes + ScaledTranslation(inches, 0, ax.figure.dpi_scale_trans)
    if values is not None and not is_share:
        height = min(0.8, 8 / count)
        # A user's figure does not grow, so there the bar takes its room from the axes.
        place = (1.02, (1 - height) / 2, 0.025, height)
        bar = ax.inset_axes(place, transform=beside) if is_new else None
        ax.figure.colorbar(leaves, bar, ax, label=f"mean {plain(color)}", shrink=height, aspect=12)
    if handles:
        options = {"title": plain(color), "frameon": False, "fontsize": 8, "title_fontsize": 9}
        columns = 1 + len(handles) // max(12, count)
        ax.legend(
            handles=handles,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            bbox_transform=beside,
            ncols=columns,
            **options,
        )

    names = [f"{plain(name)}  ({size:,})" for name, size in zip(clusters.names, sizes, strict=True)]
    ax.set_yticks(y[:count], names, fontsize=9 if count <= MAX_ANNOTATED else 7)
    ax.tick_params(axis="y", length=0, labelleft=False, labelright=True)
    ax.set(xlim=(-0.08, sum(BAR) if is_share else 1.04), ylim=(count - 0.3, -0.7))
    ax.set_title(plain(title or ""), fontsize=10)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.spines["bottom"].set_bounds(0, 1)
    ax.grid(visible=False)
    if is_new:
        fit(ax)
    return finish(ax, show)


def _cell_values(adata: AnnData, color: str, layer: str | None, use_raw: bool | None) -> pd.Series:
    if color in adata.obs:
        return adata.obs[color]
    matrix, _, genes, *_ = find_expression(adata, layer, use_raw)
    if len(found := np.flatnonzero(genes == color)) != 1:
        raise KeyError(
            f"color={color!r} is no column of obs, and names {len(found)} genes. "
            "Give a column, or a gene whose name is unique."
        )
    values = in_memory(matrix[:, found[0] : found[0] + 1])
    return pd.Series(np.ravel(values.toarray() if sparse.issparse(values) else values))


def _marker_texts(adata: AnnData, key: str, n_markers: int) -> dict[int, str]:
    table = adata.uns.get(f"{key}_markers", {}).get("table")
    if table is None or n_markers < 1:
        return {}
    best = table.groupby("side").head(n_markers).groupby("side")["gene"]
    return {side: plain("\n".join(map(str, genes))) for side, genes in best}


def _draw_branches(
    ax: Axes, tree: CellTree, clusters: Clusters, markers: dict[int, str]
) -> tuple[Floats, Floats]:
    """Draw everything but the leaves, and return where each node stands."""
    hierarchy, names = tree.hierarchy, clusters.names
    children, nodes = clusters.children, clusters.nodes
    count = len(names)
    y = layout(children)
    if markers:  # every branch needs the same room for its genes
        x = depths(children) / depths(children).max(initial=1)
        ax.set_xticks([])
        ax.spines["bottom"].set_visible(False)
    else:
        made = 2 * hierarchy.n_clubs - nodes  # for a split, the number of clusters that it makes
        most = made[count:].max(initial=2)
        span = np.log(most / 2) * 1.12 + 0.25
        x = np.log(made / 2) / span
        ticks = [k for k in (2, 3, 5, 10, 20, 50, 100, 200, 500) if k <= most]
        ax.set_xticks(np.log(np.divide(ticks, 2)) / span, map(str, ticks), fontsize=8)
        ax.set_xlabel("clusters after the split", fontsize=8, loc="left")
    x[:count] = 1

    branches, parents = children.ravel(), np.arange(count, len(nodes)).repeat(2)
    corners = [(x[parents], y[parents]), (x[parents], y[branches]), (x[branches], y[branches])]
    widths = 0.6 + 4 * np.sqrt(hierarchy.sizes[nodes[branches]] / hierarchy.sizes[-1])
    lines = list(np.transpose(corners, (2, 0, 1)))
    ax.add_collection(LineCollection(lines, linewidths=widths, colors="0.72", joinstyle="round"))
    support = hierarchy.support[nodes[count:] - hierarchy.n_clubs]
    roomy = count <= MAX_ANNOTATED
    style: dict[str, Any] = {
        "cmap": "Greys",
        "vmin": 0,
        "vmax": 1,
        "edgecolors": "k",
        "linewidths": 0.5,
    }
    ax.scatter(x[count:], y[count:], 36 if roomy else 14, support, zorder=3, **style)

    text: dict[str, Any] = {"textcoords": "offset points", "fontsize": 7}
    for node in range(count, len(nodes)) if roomy else ():
        label = f"{support[node - count]:.2f}"
        ax.annotate(label, (x[node], y[node]), (6, 0), va="center", color="0.3", **text)
    for branch, parent in zip(branches, parents, strict=True):
        if genes := markers.get(clusters.numbers[branch]):
            # On the side away from the parent, where there is room.
            offset, side = ((3, 3), "bottom") if y[branch] < y[parent] else ((3, -4), "top")
            ax.annotate(genes, (x[parent], y[branch]), offset, va=side, style="italic", **text)
    return x, y


def _draw_shares(ax: Axes, shares: Floats, y: Floats, colors: list[str]) -> None:
    rows, labels = np.nonzero(shares)
    right = BAR[0] + BAR[1] * shares.cumsum(axis=1)[rows, labels]
    left, top, bottom = right - BAR[1] * shares[rows, labels], y[rows] - 0.36, y[rows] + 0.36
    boxes = np.transpose([(left, top), (right, top), (right, bottom), (left, bottom)], (2, 0, 1))
    ax.add_collection(
        PolyCollection(list(boxes), facecolors=[colors[i] for i in labels], linewidths=0)
    )
