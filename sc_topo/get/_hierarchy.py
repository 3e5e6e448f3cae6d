"""The tree as a table."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.tree import load_clusters
from sc_topo.core.cells.tree import depths, spans


def hierarchy(adata: AnnData, *, key: str = "tec_u", groupby: str | None = None) -> pd.DataFrame:
    """Return the tree as a table with a row per node, each parent before its branches.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    key
        The key that `tec_u` wrote to.
    groupby
        The column whose clusters are the leaves: by default `key`, or else a level, a cut, or
        `"tec_u_club"` for the whole tree.

    Returns
    -------
    A table indexed by `node`, a number that does not depend on `groupby`, with these columns:

    `parent`, `depth`
        The node above (-1 for the root), and the number of splits above.
    `cluster`
        A leaf's label; missing for a split.
    `n_cells`
        The cells beneath.
    `support`
        For a split, from 0 where nothing thins out between its sides to 1 for an empty gap.
    """
    tree, (names, children, nodes) = load_clusters(adata, key, groupby)
    parents, depth = np.full(len(nodes), -1), depths(children)
    parents[children] = nodes[len(names) :, None]
    support = tree.hierarchy.support[nodes[len(names) :] - tree.hierarchy.n_clubs]
    table = pd.DataFrame(
        {
            "parent": parents,
            "depth": depth,
            "cluster": names + [None] * len(children),
            "n_cells": tree.hierarchy.sizes[nodes],
            "support": np.concatenate([np.full(len(names), np.nan), support]),
        },
        index=pd.Index(nodes, name="node"),
    )
    return table.iloc[np.lexsort((depth, spans(children, np.ones(len(names)))[0]))]
