"""Writing a new tree, and the columns that come from it."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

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
    obs = {key: tree.column(answer), f"{key}_confidence": confidence}
    for level, cut in enumerate(tree.hierarchy.levels(answer), 1):
        obs[f"{key}_level_{level}"] = tree.column(cut)
    obs[f"{key}_club"] = tree.club_column()
    slots = dict(other_slots)
    slots["stale"] = [*slots.get("stale", []), *level_columns(adata, key), f"{key}_markers"]
    slots["uns"] = {
        **slots.get("uns", {}),
        key: {"params": dict(params), **tree.to_uns()},
        **tree.dendrogram(key, tree.above(answer)),
    }
    write_slots(adata, obs=obs, **slots)
