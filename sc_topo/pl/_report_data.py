"""What the report's page shows, as plain values for JSON. `_report_page/page.js` reads them."""

import json
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.clusters import Clusters
from sc_topo._cells.colors import stored_colors
from sc_topo._cells.expression import find_expression
from sc_topo._cells.maps import Map, find_map
from sc_topo._cells.markers import MarkerOptions, current_markers, rank_splits
from sc_topo._cells.node_results import read_node_result
from sc_topo._cells.samples import count_cells, pair_up, read_groups, read_samples
from sc_topo._cells.tree import uns_entry
from sc_topo._logging import log

MAX_POINTS = 60_000  # more would not show on a screen, and would slow each click
GRID = 4000  # coordinates are rounded to this many steps, which leaves room to zoom
N_MARKERS = 15


def page_data(
    adata: AnnData,
    key: str,
    clusters: Clusters,
    basis: str | None,
    sample_key: str | None,
    markers: bool,
) -> dict[str, Any]:
    """Return the nodes, with children before their parents, and what they refer to."""
    results = {
        name: read_node_result(adata, key, name, clusters) for name in ("stability", "abundance")
    }
    study = uns_entry(adata, f"{key}_abundance").get("params", {})
    if study and results["abundance"] is None:
        log.warning("The stored abundance is of other cells or nodes. Run st.tl.abundance again.")
    nodes = _nodes(clusters, [table for table in results.values() if table is not None])
    leaves, colors = nodes[: len(clusters.names)], stored_colors(adata, clusters.column)
    for leaf, label in zip(leaves, clusters.names, strict=True):
        leaf |= {"label": str(label), "color": colors[label], "counts": []}
    data: dict[str, Any] = {"nodes": nodes, "samples": []}
    data["conditions"] = list(study.get("conditions", ()))

    if sample_key is None and study.get("sample_key") in adata.obs:
        sample_key = study["sample_key"]
    if sample_key is not None:
        data["samples"], counts = _samples(adata, clusters, sample_key, study.get("condition_key"))
        for leaf, row in zip(leaves, counts.tolist(), strict=False):
            leaf["counts"] = row
    if (found := find_map(adata, key, basis)) is not None:
        points, labels = _points(found, clusters)
        data |= {"basis": found.name, "n_drawn": len(points)}
        for label, leaf in enumerate(leaves):
            leaf["xs"], leaf["ys"] = points[labels == label].T.tolist()
    genes = _markers(adata, key, clusters) if markers else {}
    for node in nodes:
        node["markers"] = genes.get(node["node"], [])
    return data


def _plain(table: pd.DataFrame, orient: str) -> Any:
    """Return a table as Python's own values, with `None` for whatever is not finite."""
    return json.loads(table.to_json(orient=orient))


def _nodes(clusters: Clusters, results: list[pd.DataFrame]) -> list[dict[str, Any]]:
    table = pd.DataFrame(
        {
            "node": clusters.numbers,
            "sides": [[]] * len(clusters.names) + clusters.children.tolist(),
            "name": clusters.titles,
            "n_cells": clusters.sizes,
            "support": clusters.support,
        }
    )
    return list(_plain(pd.concat([table, *results], axis=1), "records"))


def _samples(
    adata: AnnData, clusters: Clusters, sample_key: str, condition_key: str | None
) -> tuple[list[tuple[str, str | None]], np.ndarray]:
    """Return the samples with their conditions, by condition, and their cells in each node."""
    samples = read_samples(adata, sample_key)
    names: list[str | None] = [None]
    codes = np.zeros(adata.n_obs, np.int8)
    if condition_key in adata.obs:
        conditions = read_groups(adata, str(condition_key))
        names = [*map(str, conditions.categories), "No condition"]
        codes = conditions.codes % len(names)
    pairs, sample, condition = pair_up(samples.codes, codes, len(names))
    counts = count_cells(clusters, pairs, len(sample)).astype(np.int64)
    order = [pair for pair in np.argsort(condition, kind="stable") if counts[-1, pair]]
    titles = [(str(samples.categories[sample[pair]]), names[condition[pair]]) for pair in order]
    return titles, counts[:, order]


def _points(found: Map, clusters: Clusters) -> tuple[np.ndarray, np.ndarray]:
    """Return the grid positions of the cells to draw, and their labels."""
    # Small clusters are drawn whole, and the large ones share the remaining points equally.
    sizes = np.sort(clusters.sizes[: len(clusters.names)])
    most = ((MAX_POINTS - sizes.cumsum() + sizes) // np.arange(len(sizes), 0, -1)).max()
    cells = clusters.sample(int(most), np.random.default_rng(0))
    points = found.read(cells)
    if not (placed := np.isfinite(points).all(axis=1)).any():
        raise ValueError(f"The first two columns of {found.name!r} are empty. Pass another basis.")
    points = points[placed] - points[placed].min(axis=0)
    return np.rint(points * GRID / (points.max() or 1)).astype(int), clusters.codes[cells[placed]]


def _markers(adata: AnnData, key: str, clusters: Clusters) -> dict[int, Any]:
    """Return the best genes of each node against its sister, by the node's number."""
    if (table := current_markers(adata, key, clusters)) is None:
        if find_expression(adata, None, None).genes.empty:
            return {}
        table = rank_splits(adata, clusters, MarkerOptions())
    columns = ["gene", "logfoldchange", "pct_side", "pct_other"]
    return {
        side: _plain(rows[columns].head(N_MARKERS), "values")
        for side, rows in table.groupby("side")
    }
