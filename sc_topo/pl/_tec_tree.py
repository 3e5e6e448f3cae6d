"""The cell hierarchy as a tree.

Everything, labels and key included, lies inside the axes, so the plot fits a panel of any size.
From left to right come the tree, the clusters' labels, and the bars or dots of `color`; beneath
them lies the key. Lengths are in points, which are also the units of the x axis.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from sc_topo._cells.clusters import Clusters, load_clusters
from sc_topo._cells.tree import obs_column
from sc_topo._logging import log
from sc_topo._slots import level_columns
from sc_topo.core.cells.tree import depths, layout
from sc_topo.core.types import Floats
from sc_topo.pl._figure import finish, fit, new_axes, plain
from sc_topo.pl._lettering import LINE, SMALLEST, shortened, size_in_points, text_width
from sc_topo.pl._palettes import Palette, label_colors
from sc_topo.pl._tree_branches import (
    MAX_ANNOTATED,
    Entry,
    Notes,
    dot,
    draw_branches,
    key_entries,
    read_notes,
    write_notes,
)
from sc_topo.pl._tree_key import BAR_HEIGHT, draw_color_bar, draw_legend, legend_height
from sc_topo.pl._tree_panels import draw_dots, draw_shares, gene_levels, label_shares

MAX_LEAVES = 500
ANNOTATIONS = ("names", "support", "stability", "abundance")
LARGEST, GAP, BARS_WIDTH, GENE_WIDTH = 9.0, 9.0, 110.0, 14.0


def tec_tree(
    adata: AnnData,
    color: str | Sequence[str] | None = None,
    *,
    key: str = "tec_u",
    groupby: str | None = None,
    n_markers: int = 2,
    annotate: Collection[str] = ANNOTATIONS,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    palette: Palette | None = None,
    cmap: str | None = None,
    title: str | None = None,
    figsize: tuple[float, float] | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the hierarchy, with the size of each branch, the support of each split, and a key.

    The shade of a split's dot, and the grey number beside it, give its *support*: the probability
    that its two sides are different cell types. A split stands at the number of clusters that it
    makes, so that :func:`~sc_topo.tl.cut` is a vertical line. With markers it stands at its depth.

    The plot also shows whatever else has been stored and still holds:

    - the names from :func:`~sc_topo.tl.name`, in bold;
    - the genes from :func:`~sc_topo.tl.split_markers`, in italics;
    - the figures from :func:`~sc_topo.tl.stability` in green, with a dotted branch below 0.6;
    - from :func:`~sc_topo.tl.abundance`, a red or blue branch and its fold change where the
      adjusted p-value is below 0.05, and a triangle where one sample's dominance is above 0.5.

    In small axes the type shrinks as far as 5 points, and text that has no room is left out.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    color
        An `obs` column of labels, whose shares are drawn as a bar beside each cluster. Or one gene
        or numeric column, whose mean colours each cluster. Or a list of these, drawn as a dot plot.
        From a matrix on disk or in Dask, genes are read for up to 1,000 cells of each cluster.
    key, groupby
        As in :func:`~sc_topo.get.hierarchy`, with at most 500 labels. If `tec_u` found one cluster,
        the default is its finest level.
    n_markers
        How many genes to write on each branch, if there are at most 30 clusters.
    annotate
        What to show, of `"names"`, `"support"`, `"stability"` and `"abundance"`.
    layer, use_raw, gene_symbols
        Where to read the genes of `color`, as in scanpy.
    palette, cmap
        The colours of the labels, and those of the means.
    title
        The title.
    figsize
        The figure's width and height in inches, such as `(3.5, 3.5)` for one column of a journal.
        By default the figure is as large as its text needs.
    ax
        The axes to draw on.
    show
        Show the figure; if not, the axes are returned.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata)
    >>> ax = st.pl.tec_tree(adata, "bulk_labels", show=False)
    >>> ax = st.pl.tec_tree(adata, ["CD3D", "CD79A", "LYZ"], figsize=(3.5, 3), show=False)
    """
    annotate = [annotate] if isinstance(annotate, str) else annotate
    if set(annotate) - set(ANNOTATIONS):
        raise ValueError(f"annotate must be among {ANNOTATIONS}; got {annotate!r}.")
    tree, clusters = load_clusters(adata, key, groupby)
    if groupby is None and len(clusters.names) == 1 and (levels := level_columns(adata, key)):
        title = title or f"{key} is one cluster; this is {levels[-1]}"
        clusters = load_clusters(adata, key, levels[-1])[1]
    if (count := len(clusters.names)) > MAX_LEAVES:
        raise ValueError(
            f"Cannot draw {count} clusters, only {MAX_LEAVES}. Pass a level as groupby."
        )

    shares = means = None
    genes = [] if color is None or isinstance(color, str) else list(color)
    is_column = isinstance(color, str) and color in adata.obs.columns
    if is_column and (column := obs_column(adata, str(color))).dtype.kind not in "iuf":
        shares = label_shares(clusters, column)
    if shares is None and (wanted := [color] if isinstance(color, str) else genes):
        where = {"layer": layer, "use_raw": use_raw, "gene_symbols": gene_symbols}
        means = gene_levels(adata, clusters, wanted, **where)
    notes = read_notes(adata, key, clusters, annotate, n_markers)
    colors = label_colors(adata, clusters.column if shares is None else str(color), palette)
    labels: list[Entry] = []
    if shares is not None:
        labels = [(str(name), (Patch(color=shade),)) for name, shade in colors.items()]
    content = _Content(clusters, notes, labels, genes, has_bar=means is not None)

    grows = ax is None and figsize is None
    ax = ax or (new_axes(*content.best_size()) if figsize is None else _fixed_axes(figsize, title))
    plan = content.plan(*size_in_points(ax))
    x, y = _place_nodes(ax, clusters, plan, tree.hierarchy.n_clubs, by_depth=bool(notes.genes))
    _write_labels(ax, content, plan, y[:count])
    draw_branches(ax, clusters, notes, x, y, plan.row)
    if shares is not None:
        draw_shares(ax, shares, list(colors.values()), y[:count], plan.panel, plan.panel_width)
    style: dict[str, Any] = {"c": "0.55"}
    if means is not None and genes:
        step = plan.panel_width / len(genes)
        sizes = {"diameter": plan.diameter, "size": min(plan.small + 1, step / LINE)}
        dots = draw_dots(ax, means, genes, y[:count], plan.panel, step, cmap=cmap, **sizes)
    if means is not None and not genes:
        style = {"c": means.means[:, 0], "cmap": cmap}
    elif shares is None:
        style = {"c": [colors[name] for name in clusters.names]}
    largest, cells = min(0.9 * plan.row, 13), clusters.sizes[:count]
    areas = largest**2 * (0.15 + 0.85 * cells / cells.max())
    leaves = ax.scatter(x[:count], y[:count], areas, edgecolors="0.2", lw=0.5, zorder=3, **style)
    write_notes(ax, clusters, notes, x, y, plan.small, plan.leaves)

    top, width = plan.key, size_in_points(ax)[0]
    if means is not None:
        text = "mean, scaled for each gene" if genes else f"mean {color}"
        draw_color_bar(ax, dots if genes else leaves, text, top, plan.small)
        top -= BAR_HEIGHT * plan.small
    for entries in filter(None, (content.marks(plan.small, plan.diameter), labels)):
        if earlier := ax.get_legend():
            ax.add_artist(earlier).set_clip_on(False)
        draw_legend(ax, entries, top, plan.small)
        top -= legend_height(entries, width, plan.small)
    ax.set_title(plain(title or ""), fontsize=10)
    if grows:
        fit(ax)
    return finish(ax, show)


class _Plan(NamedTuple):
    """Where things go."""

    size: float  #: of the clusters' labels
    small: float  #: the size of all other text
    row: float
    leaves: float  #: the x of the leaves, after which come their labels
    panel: float  #: the x at which the bars or dots begin
    panel_width: float
    diameter: float  #: of the largest dot of a gene
    key: float  #: the height of the key's top


class _Content(NamedTuple):
    """All that needs room."""

    clusters: Clusters
    notes: Notes
    labels: list[Entry]  #: of the bars
    genes: list[str]
    has_bar: bool

    def texts(self) -> list[tuple[str, str]]:
        pairs = zip(self.clusters.names, self.clusters.sizes, strict=False)
        return [(" ".join(str(name).splitlines()), f"  ({size:,})") for name, size in pairs]

    def marks(self, size: float, diameter: float) -> list[Entry]:
        entries = key_entries(self.notes, size)
        if self.genes:
            dots = tuple(dot("0.7", diameter * math.sqrt(share)) for share in (0.1, 0.5, 1))
            entries.append(("10, 50, 100% of cells", dots))
        return entries

    def _widths(self) -> tuple[float, float]:
        """Return the width of the labels at size 1, and that which the bars or dots would like."""
        labels = max(text_width(name + cells, 1) for name, cells in self.texts())
        return labels, BARS_WIDTH if self.labels else GENE_WIDTH * len(self.genes)

    def _beneath(self, width: float, size: float) -> tuple[float, float]:
        """Return the height of the key, and that of the axis or the genes' names above it."""
        key = sum(legend_height(e, width, size) for e in (self.marks(size, 1), self.labels))
        names = max((text_width(gene, size + 1) for gene in self.genes), default=0)
        axis = max(0 if self.notes.genes else 3 * size, names) + size
        return key + self.has_bar * BAR_HEIGHT * size, axis

    def best_size(self) -> tuple[float, float]:
        """Return the inches in which nothing has to shrink."""
        count, (labels, panel) = len(self.clusters.names), self._widths()
        tree, row = 300.0, 22.0 if count <= MAX_ANNOTATED else 10.0
        if genes := self.notes.genes.values():
            longest = max(text_width("\n".join(each), 7) for each in genes)
            tree = max(tree, (min(longest, 60) + 16) * depths(self.clusters.children).max())
            row += 10 * max(map(len, genes))
        width = tree + min(labels * LARGEST, 300) + panel + 2 * GAP
        return width / 72, (max(row * (count + 0.4), 100) + sum(self._beneath(width, 7))) / 72

    def plan(self, width: float, height: float) -> _Plan:
        """Share out the room, at the largest sizes of type that fit."""
        for small in (7.0, 6.0, SMALLEST):
            key, axis = self._beneath(width, small)
            if width >= 50 * small and height - key - axis >= 1.3 * small * len(self.texts()):
                break
        rows = max(height - key - axis, 0.4 * height)  # a key that is still too long hangs out
        row, (labels, panel) = rows / (len(self.texts()) + 0.4), self._widths()
        panel = min(panel, (0.4 if self.genes else 0.2) * width)
        room = 0.5 * (width - panel)
        size = float(np.clip(min(small + 2, row / LINE, room / labels), SMALLEST, LARGEST))
        leaves = width - panel - min(labels * size + 1, room) - GAP * (1.5 if panel else 1)
        diameter = min(0.9 * row, 0.9 * panel / max(len(self.genes), 1), 1.6 * small)
        return _Plan(size, small, row, leaves, width - panel, panel, diameter, height - rows - axis)


def _fixed_axes(figsize: tuple[float, float], title: str | None) -> Axes:
    """Return axes that fill a new figure, but for a narrow margin and the title."""
    ax, (width, height), margin = new_axes(*figsize), figsize, 0.04
    across, up = width - 2 * margin, height - 2 * margin - (0.24 if title else 0)
    ax.set_position((margin / width, margin / height, across / width, up / height))
    return ax


def _place_nodes(
    ax: Axes, clusters: Clusters, plan: _Plan, n_clubs: int, *, by_depth: bool
) -> tuple[Floats, Floats]:
    """Set the limits and the axis, and return where each node stands."""
    count, (width, height), root = len(clusters.names), size_in_points(ax), 5
    ax.set(xlim=(0, width), ylim=(height / plan.row - 0.7, -0.7), xticks=[])
    ax.spines[:].set_visible(False)
    ax.grid(visible=False)
    if by_depth:  # every branch needs the same room for its genes
        x = depths(clusters.children) / depths(clusters.children).max(initial=1)
    else:
        made = n_clubs / 2**clusters.heights + 1  # for a split, the clusters that it leaves
        most = made[count:].max(initial=2)
        span = np.log(most / 2) * 1.12 + 0.25
        x = np.log(made / 2) / span
        ticks = np.array([k for k in (2, 3, 5, 10, 20, 50, 200, 1000) if k <= most + 0.5])
        places = root + np.log(ticks / 2) / span * (plan.leaves - root)
        apart = np.diff(places, prepend=-np.inf) > 2 * plan.small
        ax.set_xticks(places[apart], map(str, ticks[apart]))
        ax.tick_params(axis="x", length=2, pad=1, labelsize=plan.small)
        ax.spines["bottom"].set(visible=True, position=("data", count - 0.3), linewidth=0.6)
        ax.spines["bottom"].set_bounds(root, plan.leaves)
        ax.set_xlabel("clusters after the split", fontsize=plan.small, loc="left", labelpad=1)
    x[:count] = 1
    return root + x * (plan.leaves - root), layout(clusters.children)


def _write_labels(ax: Axes, content: _Content, plan: _Plan, y: Floats) -> None:
    room = plan.panel - plan.leaves - GAP
    texts = [
        plain(shortened(name, plan.size, room - text_width(cells, plan.size)) + cells)
        for name, cells in content.texts()
    ]
    if (every := math.ceil(plan.size / plan.row)) > 1:
        log.warning(f"These axes have room for the label of only one cluster in {every}.")
    shown = np.flatnonzero(y % every == 0)
    ax.spines["right"].set_position(("data", plan.leaves))
    ax.set_yticks(y[shown], [texts[leaf] for leaf in shown])
    ax.tick_params(
        axis="y", length=0, pad=GAP, labelleft=False, labelright=True, labelsize=plan.size
    )
