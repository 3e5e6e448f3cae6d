"""The files that `sc-topo cluster` writes."""

from pathlib import Path

import pandas as pd
from anndata import AnnData

import sc_topo as st
from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.node_results import read_node_result
from sc_topo._io.write_table import write_table
from sc_topo.cli._common import write_h5ad


def write_output(adata: AnnData, key: str, content: str, path: Path, title: str) -> None:
    """Write the "cells", "report", "tree", "labels", "nodes" or "markers" of a result."""
    if content == "cells":
        write_h5ad(adata, path)
    elif content == "report":
        st.pl.report(adata, path, title=title, key=key)
    elif content == "tree":
        path.write_text(st.get.newick(adata, key=key) + "\n", "utf-8")
    else:
        table = {"labels": _labels, "nodes": _nodes, "markers": _markers}[content](adata, key)
        write_table(table, path)


def _labels(adata: AnnData, key: str) -> pd.DataFrame:
    columns = [name for name in adata.obs if f"{name}_".startswith(f"{key}_")]
    return adata.obs[columns].rename_axis("cell")


def _nodes(adata: AnnData, key: str) -> pd.DataFrame:
    table, clusters = st.get.hierarchy(adata, key=key), load_clusters(adata, key, None)[1]
    if (abundance := read_node_result(adata, key, "abundance", clusters)) is None:
        return table
    return table.join(abundance.set_axis(clusters.numbers))


def _markers(adata: AnnData, key: str) -> pd.DataFrame:
    """Return the markers with the clusters of each side, so that the file can be read alone."""
    clusters = load_clusters(adata, key, None)[1]
    labels = [str(clusters.names[leaf]) for leaf in clusters.leaf_order()]
    beneath = [" ".join(labels[start:stop]) for start, stop in zip(*clusters.spans(), strict=True)]
    table = adata.uns[f"{key}_markers"]["table"].set_index("node")
    table.insert(1, "clusters", table["side"].map(pd.Series(beneath, clusters.numbers)))
    return table
