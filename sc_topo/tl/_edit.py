"""Splitting or merging clusters along the stored tree, and leaving the others alone."""

from collections.abc import Sequence
from itertools import chain, cycle, islice
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.tree import CellTree, check_free, find_labels, load_clusters
from sc_topo._slots import check_count, copy_of, params, write_slots
from sc_topo.core.cells.tree import spans
from sc_topo.core.types import Bools, Ints


def split(
    adata: AnnData,
    cluster: str,
    n_clusters: int = 2,
    *,
    key: str = "tec_u",
    groupby: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Split one cluster into its branches in the stored tree.

    Cluster `"3"` becomes `"3,0"`, `"3,1"`, …, from the largest. Other labels stay as they are.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    cluster
        The label to split.
    n_clusters
        Into how many parts.
    key
        The key that `tec_u` wrote to.
    groupby
        The column that holds `cluster`; by default `key`. Its labels may have been renamed.
    key_added
        The column to write; by default `groupby` itself, so that edits add up.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with `obs[key_added]` and its dendrogram written. The other labels keep
    their colours. If that column is `obs[key]`, the relabelled cells' confidence becomes NaN;
    `tec_u`'s own answer stays among the levels.
    """
    check_count("n_clusters", n_clusters, 2)
    tree, clusters = load_clusters(adata, key, groupby)
    (leaf,) = find_labels(str(cluster), clusters.names, groupby or key)
    hierarchy = tree.hierarchy
    beneath = _beneath(tree, clusters.nodes[leaf])
    splits = np.flatnonzero(beneath[hierarchy.n_clubs :])
    if len(splits) + 1 < n_clusters:
        raise ValueError(
            f"Cluster {cluster!r} has only {len(splits) + 1} club(s) in the tree. Cluster it "
            f"afresh: st.tl.tec_u(adata, n_clusters={n_clusters}, "
            f"restrict_to=({groupby or key!r}, [{cluster!r}]))."
        )
    cut = np.zeros(hierarchy.n_clubs - 1, bool)
    cut[clusters.nodes[len(clusters.names) :] - hierarchy.n_clubs] = True
    cut[splits[1 - n_clusters :]] = True
    cells = (tree.clubs >= 0) & beneath[tree.clubs]
    parts = np.unique(hierarchy.clusters(cut)[0][tree.clubs[cells]], return_inverse=True)[1]
    names = [f"{cluster},{part}" for part in range(n_clusters)]
    options = {"split": str(cluster), "n_clusters": n_clusters}
    return _relabel(adata, tree, cells, parts, names, options, key, groupby, key_added, copy)


def merge(
    adata: AnnData,
    clusters: Sequence[str],
    *,
    name: str | None = None,
    key: str = "tec_u",
    groupby: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Merge sibling clusters, or all the clusters of one branch. Other labels stay as they are.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    clusters
        The labels to merge.
    name
        The new label; by default the old ones joined by `+`.
    key, groupby, key_added, copy
        As in :func:`~sc_topo.tl.split`.

    Returns
    -------
    `None`, or the copy, with the slots of :func:`~sc_topo.tl.split` written.
    """
    tree, found = load_clusters(adata, key, groupby)
    leaves = find_labels(clusters, found.names, groupby or key)
    if len(leaves) < 2:
        raise ValueError(f"Name at least two clusters to merge; got {clusters!r}.")
    starts, stops = spans(found.children, np.ones(len(found.names)))
    branch = np.argmax((starts <= starts[leaves].min()) & (stops >= stops[leaves].max()))
    beneath = _beneath(tree, found.nodes[branch])
    members = [
        str(label) for label, node in zip(found.names, found.nodes, strict=False) if beneath[node]
    ]
    if len(members) > len(leaves):
        raise ValueError(
            f"{list(clusters)} are not siblings: the smallest branch that holds them is {members}. "
            "Merge all of those, or map the labels to a new column with pandas."
        )
    cells = (tree.clubs >= 0) & beneath[tree.clubs]
    names, parts = ["+".join(members) if name is None else name], np.zeros(cells.sum(), np.int64)
    options = {"merged": members}
    return _relabel(adata, tree, cells, parts, names, options, key, groupby, key_added, copy)


def _beneath(tree: CellTree, node: int) -> Bools:
    """Mark the nodes of a subtree."""
    starts, stops = spans(tree.hierarchy.children, np.ones(tree.hierarchy.n_clubs))
    return (starts >= starts[node]) & (stops <= stops[node])  # type: ignore[no-any-return]


def _relabel(
    adata: AnnData,
    tree: CellTree,
    cells: Bools,
    parts: Ints,
    names: list[str],
    options: dict[str, Any],
    key: str,
    groupby: str | None,
    key_added: str | None,
    copy: bool,
) -> AnnData | None:
    """Give `cells` the labels `names[parts]`, which take the old labels' place in the order."""
    source = groupby or key
    target = source if key_added is None else key_added
    if target != key:
        check_free(adata, target)
    old = pd.Categorical(adata.obs[source]).rename_categories(str)
    gone = np.unique(old.codes[cells])
    kept = list(old.categories.delete(gone))
    if clash := set(kept) & set(names):
        raise ValueError(f"obs[{source!r}] already has a label {min(clash)!r}. Rename it first.")
    new = old.set_categories(kept[: gone[0]] + names + kept[gone[0] :])
    codes = new.codes.copy()
    codes[cells] = gone[0] + parts
    obs = {target: pd.Categorical.from_codes(codes, new.categories)}

    uns = tree.dendrogram(target, tree.clusters_of(pd.Series(obs[target])))
    colors = [each for each in adata.uns.get(f"{source}_colors", ()) if isinstance(each, str)]
    if len(colors) >= len(old.categories):
        uns[f"{target}_colors"] = _recolored(colors[: len(old.categories)], gone, len(names))
    if target != key:
        uns[target] = {"params": params(key=key, groupby=source, **options)}
    elif f"{key}_confidence" in adata.obs:
        obs[f"{key}_confidence"] = adata.obs[f"{key}_confidence"].mask(cells).to_numpy()
    adata = copy_of(adata) if copy else adata
    write_slots(adata, obs=obs, uns=uns)
    return adata if copy else None


def _recolored(colors: list[str], gone: Ints, count: int) -> list[str]:
    """Keep the other labels' colours. The first new label inherits one, and the rest get unused."""
    from scanpy.plotting import palettes

    taken = {color.lower() for color in colors}
    offered = [*palettes.default_20, *palettes.default_102]
    unused = (color for color in offered if color.lower() not in taken)
    fresh = islice(chain(unused, cycle(offered)), count - 1)
    after = (color for label, color in enumerate(colors) if label > gone[0] and label not in gone)
    return [*colors[: gone[0] + 1], *fresh, *after]
