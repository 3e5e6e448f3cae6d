"""The embedding at each level of the hierarchy, and the flow of cells between levels."""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array

from sc_topo._cells.clusters import clusters_of
from sc_topo._cells.colors import inherit_colors
from sc_topo._cells.maps import find_map
from sc_topo._cells.tree import CellTree, load_tree, obs_column
from sc_topo._slots import level_columns
from sc_topo.core.types import Floats, Ints, Ints32
from sc_topo.pl._figure import finish
from sc_topo.pl._lettering import Lettering, Spot
from sc_topo.pl._palettes import Palette, label_colors

MAX_POINTS = 20_000
MAX_NAMED = 30
GAPS = 0.15  # the share of the flow's height that lies between clusters


class _Column(NamedTuple):
    """One level's clusters, in the order of the tree."""

    names: list[Any]
    sizes: Ints
    colors: list[str]
    of_club: Ints32


def levels(
    adata: AnnData,
    basis: str | None = None,
    *,
    key: str = "tec_u",
    palette: Palette | None = None,
    size: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw the embedding at each level, and beneath it the flow of cells from level to level.

    A cluster keeps its label and colour for as long as it stays whole. When it divides, its largest
    part keeps the colour, and the others get related ones. The level that is `obs[key]` has a bold
    title. About 20,000 cells are drawn, with enough of every rare cluster to see it.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    basis
        The embedding, such as `"umap"`; by default UMAP, t-SNE, or else the one that was clustered.
    key
        The key that `tec_u` wrote to.
    palette
        The colours of the coarsest level, from which the others follow. By default each level has
        the colours that scanpy's plots give it.
    size
        The area of a point.
    ax
        Axes whose space the panels fill.
    show
        Show the figure; if not, the axes of each level and then of the flow are returned.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata)
    >>> *maps, flow = st.pl.levels(adata, "umap", show=False)
    """
    tree, columns = load_tree(adata, key), level_columns(adata, key)
    if not columns:
        raise KeyError(f"adata.obs has no '{key}_level_*' columns. Run st.tl.tec_u again.")
    if (coordinates := find_map(adata, key, basis)) is None:
        raise KeyError("adata.obsm has no embedding to draw. Run sc.tl.umap, or pass basis.")
    cells = _drawn_cells(tree)
    points = coordinates.read(cells)
    found: list[_Column] = []
    for column in columns:
        found.append(_read_level(adata, tree, column, palette, found[-1] if found else None))
    n_chosen = obs_column(adata, key).iloc[cells].nunique() if key in adata.obs.columns else 0

    if ax is None:
        ax = plt.figure(figsize=(2.5 * len(found), 5)).add_axes((0.01, 0.02, 0.98, 0.9))
    ax.set_axis_off()
    panels, area = [], size or min(12_000 / len(cells), 25)
    for number, level in enumerate(found):
        panel = ax.inset_axes(((number + 0.03) / len(found), 0.47, 0.94 / len(found), 0.53))
        _draw_cells(panel, points, level.of_club[tree.clubs[cells]], level, area)
        weight = "bold" if len(level.names) == n_chosen else "normal"
        panel.set_title(f"level {number + 1}: {len(level.names)} clusters", size=10, weight=weight)
        panels.append(panel)
    panels.append(ax.inset_axes((0, 0, 1, 0.44)))
    _draw_flow(panels[-1], found)
    return finish(panels, show)


def _read_level(
    adata: AnnData, tree: CellTree, column: str, palette: Palette | None, coarser: _Column | None
) -> _Column:
    hierarchy, clusters = tree.hierarchy, clusters_of(tree, obs_column(adata, column))
    of_club = clusters.label_of_club(hierarchy.n_clubs)
    if coarser is None or (palette is None and f"{column}_colors" in adata.uns):
        color_of = label_colors(adata, column, palette)
        colors = [color_of[name] for name in clusters.names]
    else:
        sizes = hierarchy.sizes[: hierarchy.n_clubs]
        colors = inherit_colors(coarser.colors, coarser.of_club, of_club, sizes)
    order = clusters.leaf_order()
    return _Column(
        [clusters.names[leaf] for leaf in order],
        clusters.sizes[order],
        [colors[leaf] for leaf in order],
        np.argsort(order).astype(np.int32)[of_club],
    )


def _drawn_cells(tree: CellTree) -> Ints:
    """Return the cells to draw in random order, thinning small clubs less than large ones."""
    rng, sizes = np.random.default_rng(0), tree.hierarchy.sizes
    chance = np.append(np.maximum(MAX_POINTS / sizes[-1], 10 / sizes), 0).astype(np.float32)
    lots = rng.random(len(tree.clubs), np.float32)
    return rng.permutation(np.flatnonzero(lots < chance[tree.clubs]))


def _draw_cells(ax: Axes, points: Floats, labels: Ints32, level: _Column, area: float) -> None:
    colors = to_rgba_array(level.colors)[labels]
    ax.scatter(points[:, 0], points[:, 1], area, colors, linewidths=0, rasterized=True)
    ax.set_axis_off()
    ax.autoscale_view()
    lettering = Lettering(ax)
    for label in np.argsort(-level.sizes)[:MAX_NAMED]:
        if len(own := points[(labels == label) & ~np.isnan(points[:, 0])]):
            # The median itself may lie in the void between a cluster's islands.
            middle = Spot(*own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()])
            spots = [middle, middle._replace(ha="left"), middle._replace(ha="right")]
            lettering.write(str(level.names[label]), spots, 7)


def _draw_flow(ax: Axes, found: list[_Column]) -> None:
    """Draw each cluster as a bar, and a ribbon from its share of its parent's bar."""
    ax.set(xlim=(-0.5, len(found) - 0.5), ylim=(1, 0))
    ax.set_axis_off()
    lettering, along = Lettering(ax), np.linspace(0, 1, 20)
    ease = (1 - np.cos(np.pi * along)) / 2
    lift_of_club = np.zeros(len(found[0].of_club))
    for number, level in enumerate(found):
        heights = level.sizes / level.sizes.sum() * (1 - GAPS)
        tops, lifts = heights.cumsum() - heights, np.linspace(0, GAPS, len(heights))
        before = np.zeros(len(tops))
        before[level.of_club], lift_of_club = lift_of_club, lifts[level.of_club]
        left, right = np.full(len(tops), number - 0.06), np.full(len(tops), number + 0.06)
        low, high = tops + lifts, tops + lifts + heights
        bars = np.transpose([(left, low), (right, low), (right, high), (left, high)], (2, 0, 1))
        ax.add_collection(PolyCollection(list(bars), facecolors=level.colors, linewidths=0))
        if number:
            x = number - 0.94 + 0.88 * along
            edges = (tops + before)[:, None] + (lifts - before)[:, None] * ease
            outline = np.hstack([edges, (edges + heights[:, None])[:, ::-1]])
            ribbons = np.dstack(np.broadcast_arrays(np.r_[x, x[::-1]], outline))
            ax.add_collection(
                PolyCollection(list(ribbons), facecolors=level.colors, linewidths=0, alpha=0.4)
            )
        for label in np.argsort(-heights)[:MAX_NAMED]:
            spot = Spot(number + 0.07, low[label] + heights[label] / 2, ha="left")
            lettering.write(str(level.names[label]), [spot], 7)
