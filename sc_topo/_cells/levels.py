"""Labels and colours by which a cluster can be followed from one level to the next.

The clusters of one level, the *anchor*, give their labels to all the others. The parts of `"3"` are
`"3,0"`, `"3,1"`, …, the union of `"0"` and `"2"` is `"0+2"`, and a cluster that two levels share
has the same label and colour in both.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sc_topo._cells.colors import fill_colors, inherit_colors
from sc_topo._cells.tree import CellTree
from sc_topo.core.types import Bools, Ints, Ints32

MOST_JOINED = 3  # labels that the label of a union spells out


class Level(NamedTuple):
    """The clusters of one cut, from the largest."""

    cluster_of_club: Ints32
    nodes: Ints
    labels: list[str]
    colors: list[str]


def level_slots(
    tree: CellTree, key: str, cuts: Sequence[Bools], anchor: Level
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the `obs` and `uns` entries of nested cuts, coarse to fine, `anchor` among them."""
    sizes = tree.hierarchy.sizes[: tree.hierarchy.n_clubs]
    obs, uns, before = {}, {}, anchor
    for number, cut in enumerate(cuts, 1):
        cluster_of_club, nodes = tree.hierarchy.clusters(cut)
        if len(nodes) == len(anchor.nodes):
            level = before = anchor
        else:
            is_finer = len(nodes) > len(anchor.nodes)
            labels = (_parts if is_finer else _unions)(before, cluster_of_club, len(nodes))
            colors = inherit_colors(before.colors, before.cluster_of_club, cluster_of_club, sizes)
            level = Level(cluster_of_club, nodes, tree.labels(nodes, labels), colors)
            before = level if is_finer else anchor
        name = f"{key}_level_{number}"
        obs[name] = tree.spread(level.cluster_of_club, level.labels)
        n_outside = len(obs[name].categories) - len(nodes)
        uns[f"{name}_colors"] = fill_colors([*level.colors, *[None] * n_outside])
    return obs, uns


def _parts(coarse: Level, cluster_of_club: Ints32, count: int) -> list[str]:
    parent_of = np.empty(count, np.int64)
    parent_of[cluster_of_club] = coarse.cluster_of_club
    parts, seen, labels = np.bincount(parent_of), Counter[int](), []
    for parent in parent_of.tolist():
        labels.append(coarse.labels[parent] + (f",{seen[parent]}" if parts[parent] > 1 else ""))
        seen[parent] += 1
    return labels


def _unions(fine: Level, cluster_of_club: Ints32, count: int) -> list[str]:
    union_of = np.empty(len(fine.nodes), np.int64)
    union_of[fine.cluster_of_club] = cluster_of_club
    members: list[list[str]] = [[] for _ in range(count)]
    for union, label in zip(union_of.tolist(), fine.labels, strict=True):
        members[union].append(label)
    return ["+".join(each[:MOST_JOINED]) + "+…" * (len(each) > MOST_JOINED) for each in members]
