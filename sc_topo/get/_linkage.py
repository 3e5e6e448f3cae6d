"""The tree for scipy."""

from anndata import AnnData

from sc_topo._cells.tree import load_clusters
from sc_topo.core.types import Floats


def linkage(adata: AnnData, *, key: str = "tec_u", groupby: str | None = None) -> Floats:
    """Return the tree as a linkage matrix for :mod:`scipy.cluster.hierarchy`.

    Observation `i` is the column's i-th category. The K-th split stands at the height
    ``log2(clubs / K)``, so that scipy's cuts are those of :func:`~sc_topo.tl.cut`.

    Parameters
    ----------
    adata, key, groupby
        As in :func:`~sc_topo.get.hierarchy`.
    """
    tree, clusters = load_clusters(adata, key, groupby)
    if len(clusters.names) < 2:
        raise ValueError(
            f"obs[{groupby or key!r}] is one cluster, and a linkage needs two. "
            f"Pass a level as groupby, or '{key}_club'."
        )
    return tree.linkage(clusters)
