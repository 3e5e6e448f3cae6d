"""Writing a new tree, and the columns that come from it."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

from sc_topo._cells.colors import default_colors
from sc_topo._cells.levels import Level, level_slots
from sc_topo._cells.node_results import TOLERANCE
from sc_topo._cells.tree import CellTree
from sc_topo._slots import level_columns, write_slots
from sc_topo.core.types import Bools, Floats32


def write_result(
    adata: AnnData,
    key: str,
    tree: CellTree,
    answer: Bools,
    confidence: Floats32,
    params: Mapping[str, Any],
    other_slots: Mapping[str, Any],
) -> None:
    """Write the tree, the cut `answer` and its levels, with `other_slots` or not at all."""
    cluster_of_club, nodes = tree.hierarchy.clusters(answer)
    labels = tree.labels(nodes)
    column = tree.spread(cluster_of_club, labels)
    colors = default_colors(len(column.categories))
    anchor = Level(cluster_of_club, nodes, labels, colors[: len(nodes)])
    levels, level_colors = level_slots(tree, key, tree.hierarchy.levels(answer), anchor)
    obs = {key: column, f"{key}_confidence": confidence, **levels}
    obs[f"{key}_club"] = tree.club_column()
    slots = dict(other_slots)
    results = [f"{key}_{name}" for name in TOLERANCE]
    slots["stale"] = [*slots.get("stale", []), *level_columns(adata, key), *results]
    slots["uns"] = {
        **slots.get("uns", {}),
        key: {"params": dict(params), **tree.to_uns()},
        f"{key}_colors": colors,
        **level_colors,
    }
    write_slots(adata, obs=obs, **slots)
