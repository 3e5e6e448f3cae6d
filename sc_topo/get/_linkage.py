"""The tree for scipy."""

from anndata import AnnData

from sc_topo._cells.clusters import load_clusters
from sc_topo.core.types import Floats


def linkage(adata: AnnData, *, key: str = "tec_u", groupby: str | None = None) -> Floats:
    """Return the tree as a linkage matrix for :mod:`scipy.cluster.hierarchy`.

    Scipy's observation `i` is the i-th category of the column, not counting those without a cell
    in the tree. The K-th split from the root stands at the height ``log2(leaves / K)``, where
    `leaves` counts the leaves of the whole tree, so scipy cuts it as :func:`~sc_topo.tl.cut` does.

    Parameters
    ----------
    adata, key, groupby
        As in :func:`~sc_topo.get.hierarchy`.

    Examples
    --------
    >>> adata = st.datasets.simulate_markers(4)
    >>> st.tl.tec_u(adata, n_clusters=4)
    >>> st.get.linkage(adata).shape
    (3, 4)
    """
    clusters = load_clusters(adata, key, groupby)[1]
    if len(clusters.names) < 2:
        raise ValueError(
            f"obs[{clusters.column!r}] is one cluster, and a linkage needs two. "
            f"Pass a level as groupby, or '{key}_club'."
        )
    return clusters.linkage()
