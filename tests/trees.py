"""Cells with a known tree, for the tests of everything that reads one."""

from functools import cache

import numpy as np
import pandas as pd
from anndata import AnnData

import sc_topo as st


@cache
def _five_types():
    truth = np.repeat(np.arange(5), [160, 130, 100, 80, 60])
    centres = np.zeros((5, 10))
    centres[range(5), range(2, 7)] = 12
    centres[:2, 0] = centres[2:4, 1] = 20
    points = centres[truth] + np.random.default_rng(0).normal(size=(len(truth), 10))
    adata = AnnData(np.log1p(np.exp(points - 5)).astype("f4") / 4, obsm={"X_pca": points})
    adata.var_names = [f"gene{number}" for number in range(10)]
    st.tl.tec_u(adata, n_clusters=5)
    assert list(adata.obs["tec_u"].cat.codes) == list(truth)
    return adata


def five_types():
    """Clusters "0" and "1" are sisters and express gene0; "2" and "3" are too, with gene1.

    Cluster `i` alone expresses gene `i + 2`.
    """
    return _five_types().copy()


def clades(table):
    """Return the labels beneath each node of a table from `get.hierarchy`."""
    below = {node: frozenset([label]) for node, label in table["cluster"].dropna().items()}
    for node, parent in table["parent"].iloc[:0:-1].items():
        below[parent] = below.get(parent, frozenset()) | below[node]
    return pd.Series(below)[table.index]
