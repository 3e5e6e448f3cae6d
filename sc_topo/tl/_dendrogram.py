"""The stored tree in the form by which scanpy's plots order their groups."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.clusters import Clusters, load_clusters
from sc_topo._cells.tree import CellTree, check_free, obs_column
from sc_topo._slots import copy_of, write_slots
from sc_topo.core.cells.tree import layout, node_sums
from sc_topo.core.types import Floats

MAX_CORRELATED = 1000  # labels, above which the entry holds no correlation matrix


def dendrogram(
    adata: AnnData,
    groupby: str | None = None,
    *,
    key: str = "tec_u",
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Make scanpy's plots follow the stored tree when they are called with `dendrogram=True`.

    This takes the place of :func:`scanpy.tl.dendrogram`. Scanpy cannot tell when a dendrogram is
    out of date, so run this again after you subset the cells or rename the labels.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    groupby
        Any `obs` column of labels, as in :func:`~sc_topo.get.hierarchy`; by default `key`. Labels
        that have no cell in the tree are joined to it above the root.
    key
        The key that `tec_u` wrote to.
    key_added
        The key in `uns`; by default `dendrogram_<groupby>`, where scanpy looks for it.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with `uns["dendrogram_<groupby>"]` written.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata)
    >>> st.tl.dendrogram(adata, "bulk_labels")
    >>> axes = sc.pl.dotplot(adata, ["CD3D", "LYZ"], "bulk_labels", dendrogram=True, show=False)
    """
    tree, clusters = load_clusters(adata, key, groupby)
    categories = pd.Categorical(obs_column(adata, clusters.column)).categories
    if len(categories) < 2:
        raise ValueError(
            f"obs[{clusters.column!r}] has one label, and a dendrogram needs two. "
            "Pass a level as groupby."
        )
    linkage = _linkage(clusters, categories)
    count, children = len(categories), linkage[:, :2].astype(np.int64)
    positions = 5 + 10 * layout(children)  # scipy's spacing
    heights = np.concatenate([np.zeros(count), linkage[:, 2]])
    order = np.argsort(positions[:count])
    names = [str(name) for name in categories[order]]
    left, right = children.T
    entry: dict[str, Any] = {
        "linkage": linkage,
        "groupby": [clusters.column],
        "linkage_method": "tec_u",
        "categories_ordered": names,
        "categories_idx_ordered": order,
        "dendrogram_info": {
            "icoord": positions[np.column_stack([left, left, right, right])],
            "dcoord": np.column_stack([heights[left], *[heights[count:]] * 2, heights[right]]),
            "ivl": names,
            "leaves": order,
        },
    }
    if tree.centres.shape[1] > 1 and len(clusters.names) == count <= MAX_CORRELATED:
        entry |= {"cor_method": "pearson", "correlation_matrix": _correlations(tree, clusters)}
    target = f"dendrogram_{clusters.column}" if key_added is None else key_added
    if "linkage" not in adata.uns.get(target, {}):
        check_free(adata, target)
    adata = copy_of(adata) if copy else adata
    write_slots(adata, uns={target: entry})
    return adata if copy else None


def _linkage(clusters: Clusters, categories: pd.Index) -> Floats:
    """Return a linkage over all the categories, since scanpy needs a place for each."""
    count, inside = len(categories), categories.get_indexer(clusters.names)
    nodes = np.concatenate([inside, count + np.arange(len(clusters.children))])
    absent = np.setdiff1d(np.arange(count), inside)
    roots = np.concatenate([nodes[-1:], count + len(clusters.children) + np.arange(len(absent))])
    children = np.concatenate([nodes[clusters.children], np.column_stack([roots[:-1], absent])])
    top = np.full(len(absent), clusters.heights[-1] + 1)
    heights = np.concatenate([clusters.heights[len(inside) :], top])
    return np.column_stack([children, heights, node_sums(children, np.ones(count))[count:]])


def _correlations(tree: CellTree, clusters: Clusters) -> Floats:
    """Correlate the labels' centres in the embedding, for `sc.pl.correlation_matrix`."""
    labels, clubs, cells = clusters.overlaps
    shape = len(clusters.names), tree.hierarchy.n_clubs
    with np.errstate(invalid="ignore", divide="ignore"):
        sums = sparse.csr_array((cells, (labels, clubs)), shape) @ tree.centres
        return np.asarray(np.corrcoef(sums))
