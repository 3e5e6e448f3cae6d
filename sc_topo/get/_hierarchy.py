"""The tree as a table."""

import pandas as pd
from anndata import AnnData

from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.node_results import hierarchy_table


def hierarchy(adata: AnnData, *, key: str = "tec_u", groupby: str | None = None) -> pd.DataFrame:
    """Return the tree as a table with a row per node, each parent before its branches.

    After a subset, the table describes the cells that are left.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    key
        The key that `tec_u` wrote to.
    groupby
        The `obs` column whose labels are the leaves; by default `key`. It may be a level, a cut,
        `"tec_u_club"` for the whole tree, or your own annotation. A label whose cells lie in
        several branches stands where most of them are. Cells without a label are left out.

    Returns
    -------
    A table indexed by `node`. A node of the stored tree has the same number under every `groupby`
    and in every subset. The columns are:

    `parent`, `depth`
        The node above (-1 for the root), and the number of splits above.
    `cluster`
        A leaf's label; missing for a split.
    `n_cells`
        The number of cells in the node.
    `support`
        For a split, the probability that its two sides are different cell types.
    `name`
        The name that :func:`~sc_topo.tl.name` gave the node, if any.
    `stability`
        After :func:`~sc_topo.tl.stability`, how well the node comes back in subsamples, from 0
        to 1. It is missing for a node that has since gained or lost over a tenth of its cells.

    Examples
    --------
    >>> adata = st.datasets.simulate_markers(4)
    >>> st.tl.tec_u(adata, n_clusters=4)
    >>> table = st.get.hierarchy(adata)
    >>> len(table), sorted(table["cluster"].dropna())
    (7, ['0', '1', '2', '3'])
    """
    return hierarchy_table(adata, key, load_clusters(adata, key, groupby)[1])
