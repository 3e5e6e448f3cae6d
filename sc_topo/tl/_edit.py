"""Splitting or merging some clusters, and leaving the others alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.clusters import Clusters, load_clusters
from sc_topo._cells.relabel import divided
from sc_topo._cells.tree import check_free, find_labels, obs_column
from sc_topo._slots import check_count, copy_of, write_slots
from sc_topo.core.cells.pruning import shrink
from sc_topo.core.cells.tree import last_splits
from sc_topo.core.types import Bools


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

    Cluster `"3"` becomes `"3,0"`, `"3,1"`, …, from the largest, and a branch that has a name takes
    that. Other labels stay as they are. To look for subtypes that the first embedding does not
    show, use :func:`~sc_topo.tl.refine`.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    cluster
        The label to split.
    n_clusters
        The number of parts.
    key
        The key that `tec_u` wrote to.
    groupby
        The `obs` column that holds `cluster`; by default `key`. It may be your own annotation.
    key_added
        The column to write; by default `groupby` itself, so that edits add up.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with `obs[key_added]` and its colours written. The other labels keep their
    colours. If that column is `obs[key]`, the confidence of the relabelled cells becomes NaN, and
    the clusters that `tec_u` chose are still among the levels.

    Examples
    --------
    >>> adata = st.datasets.simulate_markers(4)
    >>> st.tl.tec_u(adata, n_clusters=2)
    >>> st.tl.split(adata, "0")
    >>> list(adata.obs["tec_u"].cat.categories)
    ['0,0', '0,1', '1']
    """
    check_count("n_clusters", n_clusters, 2)
    tree, clusters = load_clusters(adata, key, groupby)
    (leaf,) = find_labels(str(cluster), clusters.names, clusters.column)
    cells = clusters.codes == leaf
    clubs = tree.clubs[cells]
    own, nodes, image = shrink(tree.hierarchy, np.bincount(clubs, minlength=tree.hierarchy.n_clubs))
    if own.n_clubs < n_clusters:
        raise ValueError(
            f"The stored tree divides cluster {cluster!r} into only {own.n_clubs} part(s). Cluster "
            f"it afresh: st.tl.tec_u(adata, n_clusters={n_clusters}, "
            f"restrict_to=({clusters.column!r}, [{cluster!r}]))."
        )
    part_of_club, parts = own.clusters(last_splits(own.children, n_clusters))
    labels = tree.labels(nodes[parts], [f"{cluster},{part}" for part in range(n_clusters)])
    column = divided(adata, clusters.column, cells, part_of_club[image[clubs]], labels)
    options = {"split": str(cluster), "n_clusters": n_clusters}
    return _write(adata, clusters, column, cells, options, key, key_added, copy)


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
    """Merge any clusters into one. Other labels stay as they are.

    The tree itself does not change. If the clusters are not one branch, plots and exports put the
    merged cluster where most of its cells are.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    clusters
        The labels to merge.
    name
        The new label. By default it is the name of their branch, if they are one and it has a
        name, and otherwise the old labels joined by `+`.
    key, groupby, key_added, copy
        As in :func:`~sc_topo.tl.split`.

    Returns
    -------
    `None`, or the copy, with the slots of :func:`~sc_topo.tl.split` written.

    Examples
    --------
    >>> adata = st.datasets.simulate_markers(4)
    >>> st.tl.tec_u(adata, n_clusters=4)
    >>> st.tl.merge(adata, ["1", "3"])
    >>> list(adata.obs["tec_u"].cat.categories)
    ['0', '1+3', '2']
    """
    found = load_clusters(adata, key, groupby)[1]
    old = pd.Categorical(obs_column(adata, found.column))
    chosen = sorted(find_labels(clusters, old.categories, found.column))
    if len(chosen) < 2:
        raise ValueError(f"Name at least two clusters to merge; got {clusters!r}.")
    cells, members = np.isin(old.codes, chosen), list(map(str, old.categories[chosen]))
    if name is None:
        leaves = [leaf for leaf, label in enumerate(found.names) if str(label) in members]
        branch = found.ancestor(leaves or [0])
        name = (found.sizes[branch] == cells.sum() and found.titles[branch]) or "+".join(members)
    column = divided(adata, found.column, cells, np.zeros(cells.sum(), np.int32), [name])
    return _write(adata, found, column, cells, {"merged": members}, key, key_added, copy)


def _write(
    adata: AnnData,
    clusters: Clusters,
    column: tuple[pd.Categorical, list[str]],
    changed: Bools,
    options: dict[str, Any],
    key: str,
    key_added: str | None,
    copy: bool,
) -> AnnData | None:
    """Write an edited column with its colours."""
    target = clusters.column if key_added is None else key_added
    obs: dict[str, Any] = {target: column[0]}
    uns: dict[str, Any] = {f"{target}_colors": column[1]}
    if target != key:
        check_free(adata, target)
        uns[target] = {"params": {"key": key, "groupby": clusters.column, **options}}
    elif f"{key}_confidence" in adata.obs:
        obs[f"{key}_confidence"] = obs_column(adata, f"{key}_confidence").mask(changed).to_numpy()
    adata = copy_of(adata) if copy else adata
    write_slots(adata, obs=obs, uns=uns)
    return adata if copy else None
