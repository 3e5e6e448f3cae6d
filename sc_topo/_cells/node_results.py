"""Figures that are stored for each node, such as its stability, and shown while they still hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.clusters import Clusters
from sc_topo._cells.tree import uns_entry
from sc_topo.core.cells.tree import depths
from sc_topo.core.types import Ints

#: Each kind of result, and by what share a node's number of cells may change before it is hidden.
#: A test's p-values are adjusted together, so they hold only for the very cells that were tested.
TOLERANCE = {"markers": 0.1, "stability": 0.1, "abundance": 0.0}


def node_result(
    key: str, name: str, clusters: Clusters, columns: Mapping[str, Any], params: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the `uns` entry for some `columns`, each with a value for every node of `clusters`."""
    table = pd.DataFrame({"node": clusters.numbers, "n_cells": clusters.sizes})
    for column, values in columns.items():
        table[column] = np.asarray(values)
        if table[column].dtype.kind not in "biuf":  # as every version of h5ad and zarr can store it
            table[column] = table[column].astype(object).map(str, "ignore").astype("category")
    return {f"{key}_{name}": {"params": {**params, "groupby": clusters.column}, "table": table}}


def find_nodes(clusters: Clusters, numbers: Any, sizes: Any, groupby: str, name: str) -> Ints:
    """Return where the nodes of a result `name`, found for `groupby`, are in `clusters`, or -1."""
    found = pd.Index(clusters.numbers).get_indexer(np.asarray(numbers))
    change = np.abs(clusters.sizes[found] / np.asarray(sizes) - 1)
    # A node that the stored tree lacks has its number only within one state of one column.
    same = (change == 0) & (groupby == clusters.column)
    holds = np.where(clusters.is_stored[found], change <= TOLERANCE[name], same)
    return np.where(holds, found, -1)


def read_node_result(
    adata: AnnData, key: str, name: str, clusters: Clusters
) -> pd.DataFrame | None:
    """Return a stored result with a row per node of `clusters`, or `None` if none of it holds.

    A node that is new, or whose cells have changed, has missing values.
    """
    if "table" not in (entry := uns_entry(adata, f"{key}_{name}")):
        return None
    table = entry["table"]
    if not TOLERANCE[name] and table["n_cells"].max() != clusters.sizes[-1]:
        return None
    groupby = entry["params"]["groupby"]
    found = find_nodes(clusters, table["node"], table["n_cells"], groupby, name)
    rows = table.drop(columns=["node", "n_cells"]).set_axis(found)[found >= 0]
    return rows.reindex(range(len(clusters.nodes))) if len(rows) else None


def hierarchy_table(adata: AnnData, key: str, clusters: Clusters) -> pd.DataFrame:
    """Return the table of `get.hierarchy`, whose rows are the nodes `clusters.order()`."""
    table = pd.DataFrame(
        {
            "parent": np.append(clusters.numbers, -1)[clusters.parents()],
            "depth": depths(clusters.children),
            "cluster": clusters.names + [None] * len(clusters.children),
            "n_cells": clusters.sizes,
            "support": clusters.support,
            "name": [title or None for title in clusters.titles],
        },
        index=pd.Index(clusters.numbers, name="node"),
    )
    if (stability := read_node_result(adata, key, "stability", clusters)) is not None:
        table["stability"] = stability["stability"].to_numpy()
    return table.iloc[clusters.order()]


def renumbered_results(
    adata: AnnData, key: str, new_numbers: Ints
) -> tuple[dict[str, Any], list[str]]:
    """Carry the results over to a rebuilt tree, given each old node's new number or -1.

    Returns the `uns` entries that still hold in part, and the keys of those that do not.
    """
    kept, outdated, lookup = {}, [], np.append(new_numbers, -1)
    for name, tolerance in TOLERANCE.items():
        entry = uns_entry(adata, slot := f"{key}_{name}")
        if not tolerance or "table" not in entry:
            outdated.append(slot)
            continue
        table = entry["table"].copy()
        columns = table.columns.intersection(["node", "side"])
        table[columns] = lookup[table[columns].to_numpy().clip(max=len(new_numbers))]
        # Nodes that now have the same cells share a number, and the lowest speaks for them.
        table = table[(table[columns] >= 0).all(axis=1)]
        if "side" not in table:
            table = table.sort_values("n_cells").drop_duplicates("node")
        kept[slot] = {**entry, "table": table.reset_index(drop=True)}
    return kept, outdated
