"""What the report's page shows, as plain values for JSON. `_report_page/page.js` reads them."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.clusters import Clusters
from sc_topo._cells.colors import stored_colors
from sc_topo._cells.embedding import USUAL_KEYS, in_memory
from sc_topo._cells.expression import find_expression, modalities
from sc_topo._cells.markers import MarkerOptions, current_markers, rank_splits
from sc_topo._cells.node_results import read_node_result
from sc_topo._cells.samples import count_cells, pair_up, read_groups, read_samples
from sc_topo._logging import log

MAX_POINTS = 60_000  # more would not show on a screen, and would slow each click
GRID = 4000  # coordinates are rounded to this many steps, which leaves room to zoom
N_MARKERS = 15
MAPS = ("X_umap", "umap", "X_tsne", "tsne")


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
    study = adata.uns.get(f"{key}_abundance", {}).get("params", {})
    if study and results["abundance"] is None:
        log.warning("The stored abundance is of other cells or nodes. Run st.tl.abundance again.")
    nodes = _nodes(clusters, [table for table in results.values() if table is not None])
    leaves, colors = nodes[: len(clusters.names)], stored_colors(adata, clusters.column)
    for leaf, label in zip(leaves, clusters.names, strict=True):
        leaf |= {"label": str(label), "color": colors[label], "counts": []}
    data: dict[str, Any] = {"nodes": nodes, "samples": []}
    data["conditions"] = np.asarray(study.get("conditions", [])).tolist()

    if sample_key is None and study.get("sample_key") in adata.obs:
        sample_key = study["sample_key"]
    if sample_key is not None:
        data["samples"], counts = _samples(adata, clusters, sample_key, study.get("condition_key"))
        for leaf, row in zip(leaves, counts.tolist(), strict=False):
            leaf["counts"] = row
    if (found := _find_map(adata, key, basis)) is not None:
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


class _Map(NamedTuple):
    name: str
    values: Any
    rows: Any = None  #: in a MuData's modality, each cell's row counted from 1, or 0 for none


def _find_map(adata: AnnData, key: str, basis: str | None) -> _Map | None:
    """Return the coordinates to draw, or `None` if the cells have none."""
    maps = [_Map(name, values) for name, values in adata.obsm.items()]
    for modality in filter(None, modalities(adata)):
        rows, obsm = np.ravel(adata.obsmap[modality]), adata.mod[modality].obsm
        maps += [_Map(f"{modality}:{name}", values, rows) for name, values in obsm.items()]
    maps = [each for each in maps if each.values.ndim == 2 and each.values.shape[1] >= 2]
    clustered = adata.uns[key].get("params", {}).get("use_rep")
    if clustered == "X" and adata.n_vars >= 2 and adata.X is not None:
        maps.append(_Map("X", adata.X))
    for name in [basis, f"X_{basis}"] if basis else [*MAPS, clustered, *USUAL_KEYS]:
        for each in maps:
            if name in (each.name, each.name.partition(":")[2]):
                return each
    if basis:
        names = [each.name for each in maps]
        raise KeyError(f"adata.obsm has no {basis!r} with two columns or more. It has: {names}.")
    return None


def _points(found: _Map, clusters: Clusters) -> tuple[np.ndarray, np.ndarray]:
    """Return the grid positions of the cells to draw, and their labels."""
    # Small clusters are drawn whole, and the large ones share the remaining points equally.
    sizes = np.sort(clusters.sizes[: len(clusters.names)])
    most = ((MAX_POINTS - sizes.cumsum() + sizes) // np.arange(len(sizes), 0, -1)).max()
    rows = cells = clusters.sample(int(most), np.random.default_rng(0))
    if found.rows is not None:
        cells = cells[found.rows[cells] > 0]
        rows = found.rows[cells] - 1
    plane = in_memory(getattr(found.values, "iloc", found.values)[:, :2])[rows]
    points = np.asarray(plane.toarray() if sparse.issparse(plane) else plane, float)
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
