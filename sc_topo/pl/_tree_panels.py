"""What `tec_tree` shows of each cluster: its shares of some labels, or its means of some genes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from scipy import sparse

from sc_topo._cells.blocks import is_in_memory
from sc_topo._cells.clusters import Clusters
from sc_topo._cells.expression import Expression, find_expression, modalities
from sc_topo._cells.tree import obs_column
from sc_topo.core.types import Floats
from sc_topo.pl._figure import plain

MAX_LABELS = 200
CELLS_FROM_DISK = 1000  # of each cluster


class Levels(NamedTuple):
    """Tables of clusters by genes."""

    means: Floats
    expressing: Floats  #: the share of the cells above zero


def label_shares(clusters: Clusters, column: pd.Series) -> Floats:
    """Return a table of clusters by the column's labels."""
    labels = pd.Categorical(column)
    if (width := len(labels.categories)) > MAX_LABELS:
        raise ValueError(
            f"color={column.name!r} has over {MAX_LABELS} labels, too many to tell apart."
        )
    count = len(clusters.names)
    pairs = (clusters.codes + np.intp(1)) * (width + 1) + labels.codes + 1
    cells = np.bincount(pairs, minlength=(count + 1) * (width + 1)).reshape(count + 1, -1)
    shares: Floats = cells[1:, 1:] / clusters.sizes[:count, None]
    return shares


def gene_levels(adata: AnnData, clusters: Clusters, names: Sequence[str], **where: Any) -> Levels:
    """Summarise genes, or numeric columns of `obs`, in each cluster."""
    count, found = len(clusters.names), {}
    for name in names:
        if name in adata.obs.columns:
            if (column := obs_column(adata, name)).dtype.kind not in "iufb":
                raise ValueError(f"obs[{name!r}] holds labels. Pass it alone, and not in a list.")
            values = column.to_numpy(float, na_value=np.nan)
            found[name] = _summary(values, clusters.codes, count)
    for modality in modalities(adata):
        if wanted := [name for name in dict.fromkeys(names) if name not in found]:
            found |= _read_genes(
                find_expression(adata, modality=modality, **where), clusters, wanted
            )
    if missing := [name for name in names if name not in found]:
        raise KeyError(
            f"{missing[0]!r} is no column of obs, and names 0 genes. If var_names are identifiers, "
            "pass gene_symbols."
        )
    return Levels(*np.transpose([found[name] for name in names], (1, 2, 0)))


def _read_genes(expression: Expression, clusters: Clusters, names: list[str]) -> dict[str, Levels]:
    columns = np.flatnonzero(expression.genes.isin(names))
    genes, codes = expression.genes[columns], expression.measured(clusters)
    if genes.has_duplicates:
        raise KeyError(f"{genes[genes.duplicated()][0]!r} names several genes. Make them unique.")
    if not len(columns):
        return {}
    if is_in_memory(expression.matrix):
        cells = np.flatnonzero(codes >= 0)
    else:
        cells = expression.draw(clusters, CELLS_FROM_DISK, np.random.default_rng(0))
    values, codes = expression.read(cells, columns).T, codes[cells]
    rows = (row.toarray()[0] for row in values.tocsr()) if sparse.issparse(values) else values
    return {
        g: _summary(row, codes, len(clusters.names)) for g, row in zip(genes, rows, strict=True)
    }


def _summary(values: np.ndarray, codes: np.ndarray, count: int) -> Levels:
    bins = np.where(np.isnan(values), 0, codes + np.intp(1))
    cells, sums, above = (np.bincount(bins, w, count + 1)[1:] for w in (None, values, values > 0))
    with np.errstate(invalid="ignore"):
        return Levels(sums / cells, above / cells)


def draw_shares(
    ax: Axes, shares: Floats, colors: list[str], y: Floats, start: float, width: float
) -> None:
    """Draw a bar for each cluster."""
    rows, labels = np.nonzero(shares)
    right = start + width * shares.cumsum(axis=1)[rows, labels]
    left, top, bottom = right - width * shares[rows, labels], y[rows] - 0.38, y[rows] + 0.38
    boxes = np.transpose([(left, top), (right, top), (right, bottom), (left, bottom)], (2, 0, 1))
    ax.add_collection(
        PolyCollection(list(boxes), facecolors=[colors[i] for i in labels], linewidths=0)
    )


def draw_dots(
    ax: Axes,
    levels: Levels,
    names: Sequence[str],
    y: Floats,
    start: float,
    step: float,
    *,
    diameter: float,
    size: float,
    cmap: str | None,
) -> PathCollection:
    """Draw a dot for each cluster and gene, with the genes' names beneath."""
    x = start + step * (np.arange(len(names)) + 0.5)
    low = np.nanmin(levels.means, axis=0, initial=0)
    span = np.nanmax(levels.means, axis=0, initial=0) - low
    for place, name in zip(x, names, strict=True):
        style: dict[str, Any] = {"rotation": 90, "ha": "center", "va": "top", "style": "italic"}
        ax.text(place, len(y) - 0.3, plain(name), size=size, **style)
    return ax.scatter(
        np.tile(x, len(y)),
        y.repeat(len(x)),
        np.nan_to_num(levels.expressing).ravel() * diameter**2,
        ((levels.means - low) / np.where(span > 0, span, 1)).ravel(),
        cmap=cmap or "Reds",
        vmin=0,
        vmax=1,
        edgecolors="0.3",
        linewidths=0.3,
    )
