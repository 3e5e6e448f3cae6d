"""The embedding at each level of the hierarchy, and the flow of cells between levels."""

from itertools import pairwise
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.patheffects import withStroke

from sc_topo._cells.clusters import clusters_of
from sc_topo._cells.tree import CellTree, load_tree
from sc_topo._slots import level_columns, lookup
from sc_topo.core.cells.tree import spans
from sc_topo.core.types import Floats, Ints
from sc_topo.pl._figure import finish, plain
from sc_topo.pl._palettes import Palette, family_colors, label_colors

MAX_POINTS = 20_000
MAX_NAMED = 30
GAPS = 0.15  # the share of the flow's height that lies between clusters


class Level(NamedTuple):
    """One level's clusters in tree order, each a run of the cells laid side by side."""

    names: list[Any]
    starts: Ints
    sizes: Ints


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

    Children take shades of their parent's colour. At most 20,000 cells are drawn, and a rare
    cluster keeps its own.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    basis
        The embedding, such as `"umap"`; by default the first of UMAP, t-SNE and PCA, else `X`.
    key
        The key that `tec_u` wrote to.
    palette
        The colours of the coarsest level.
    size
        The area of a point.
    ax
        Axes whose space the panels fill.
    show
        Show the figure; if not, the axes of each level and then of the flow are returned.
    """
    tree, columns = load_tree(adata, key), level_columns(adata, key)
    if not columns:
        raise KeyError(f"adata.obs has no '{key}_level_*' columns. Run st.tl.tec_u again.")
    points = _coordinates(adata, basis)
    starts, stops = spans(tree.hierarchy.children, tree.hierarchy.sizes[: tree.hierarchy.n_clubs])
    found = [_level(tree, adata.obs[column], starts, stops) for column in columns]
    parents = [np.zeros(len(found[0].names), np.int64)]
    parents += [_cluster_at(coarse, fine.starts) for coarse, fine in pairwise(found)]
    first = None
    if palette is not None:
        given = label_colors(adata, columns[0], palette)
        first = np.array([to_rgb(given[name]) for name in found[0].names])
    colors = family_colors(parents, first)

    if ax is None:
        ax = plt.figure(figsize=(2.5 * len(found), 5)).add_axes((0.01, 0.02, 0.98, 0.9))
    ax.set_axis_off()
    cells = _drawn_cells(tree)
    panels = []
    for number, (column, level, shades) in enumerate(zip(columns, found, colors, strict=True)):
        panel = ax.inset_axes(((number + 0.03) / len(found), 0.47, 0.94 / len(found), 0.53))
        labels = _cluster_at(level, starts[tree.clubs[cells]])
        _draw_cells(
            panel, points[cells], labels, level, shades, size or min(12_000 / len(cells), 25)
        )
        is_answer = key in adata.obs and adata.obs[key].nunique() == adata.obs[column].nunique()
        title = f"level {number + 1}: {len(level.names)} clusters"
        panel.set_title(title, fontsize=10, fontweight="bold" if is_answer else "normal")
        panels.append(panel)
    panels.append(ax.inset_axes((0, 0, 1, 0.44)))
    _draw_flow(panels[-1], found, parents, colors)
    return finish(panels, show)


def _coordinates(adata: AnnData, basis: str | None) -> np.ndarray:
    usual = [name for name in ("X_umap", "X_tsne", "X_pca") if name in adata.obsm]
    if basis is None and not usual and adata.n_vars == 2:
        return np.asarray(adata.to_df())
    name = basis or (*usual, "X_umap")[0]
    points = np.asarray(lookup(adata, "obsm", f"X_{name}" if f"X_{name}" in adata.obsm else name))
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError(f"basis={name!r} has fewer than two columns. Pass another.")
    return points[:, :2]


def _level(tree: CellTree, column: pd.Series, starts: Ints, stops: Ints) -> Level:
    clusters = clusters_of(tree, column)
    names, nodes = clusters.names, clusters.nodes
    order = np.argsort(starts[nodes[: len(names)]])
    return Level([names[i] for i in order], starts[nodes[order]], (stops - starts)[nodes[order]])


def _cluster_at(level: Level, places: Ints) -> Ints:
    return np.digitize(places, level.starts[1:])


def _drawn_cells(tree: CellTree) -> Ints:
    """Return the cells to draw in random order, thinning small clubs less than large ones."""
    rng = np.random.default_rng(0)
    cells = rng.permutation(np.flatnonzero(tree.clubs >= 0))
    chance = np.maximum(MAX_POINTS / len(cells), 10 / tree.hierarchy.sizes[tree.clubs[cells]])
    return np.compress(rng.random(len(cells)) < chance, cells)


def _draw_cells(
    ax: Axes, points: np.ndarray, labels: Ints, level: Level, colors: Floats, size: float
) -> None:
    ax.scatter(points[:, 0], points[:, 1], s=size, c=colors[labels], linewidths=0, rasterized=True)
    if len(level.names) <= MAX_NAMED:
        halo = [withStroke(linewidth=2, foreground="white")]
        for label, (x, y) in pd.DataFrame(points).groupby(labels).median().iterrows():
            ax.text(
                x, y, plain(level.names[label]), size=7, ha="center", va="center", path_effects=halo
            )
    ax.set_axis_off()


def _draw_flow(ax: Axes, found: list[Level], parents: list[Ints], colors: list[Floats]) -> None:
    """Draw each cluster as a bar, and a ribbon from its share of its parent's bar."""
    total = found[0].sizes.sum() / (1 - GAPS)
    along = np.linspace(0, 1, 20)
    ease = (1 - np.cos(np.pi * along)) / 2
    lifts = np.zeros(1)
    for number, (level, parent_of, shades) in enumerate(zip(found, parents, colors, strict=True)):
        tops, heights = level.starts / total, level.sizes / total
        before, lifts = lifts[parent_of], np.linspace(0, GAPS, len(tops))
        left, right = np.full(len(tops), number - 0.06), np.full(len(tops), number + 0.06)
        low, high = tops + lifts, tops + lifts + heights
        bars = np.transpose([(left, low), (right, low), (right, high), (left, high)], (2, 0, 1))
        ax.add_collection(PolyCollection(list(bars), facecolors=shades, linewidths=0))
        if number:
            x = number - 0.94 + 0.88 * along
            edges = (tops + before)[:, None] + (lifts - before)[:, None] * ease
            outline = np.hstack([edges, (edges + heights[:, None])[:, ::-1]])
            ribbons = np.dstack(np.broadcast_arrays(np.r_[x, x[::-1]], outline))
            ax.add_collection(
                PolyCollection(list(ribbons), facecolors=shades, linewidths=0, alpha=0.4)
            )
        for i in np.flatnonzero(heights > 0.035):
            ax.text(
                number + 0.08, low[i] + heights[i] / 2, plain(level.names[i]), size=7, va="center"
            )
    ax.set(xlim=(-0.5, len(found) - 0.5), ylim=(1, 0))
    ax.set_axis_off()
