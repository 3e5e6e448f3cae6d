"""Subtypes within a lineage, from an embedding of its own."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from sc_topo._cells.clusters import Clusters, clusters_of, load_clusters
from sc_topo._cells.colors import fill_colors
from sc_topo._cells.expression import find_expression
from sc_topo._cells.levels import Level, level_slots
from sc_topo._cells.lineage import given_embedding, integration_axes, own_components, without
from sc_topo._cells.node_results import renumbered_results
from sc_topo._cells.relabel import divided
from sc_topo._cells.tree import CellTree, load_tree, obs_column, uns_entry
from sc_topo._logging import log
from sc_topo._slots import check_count, copy_of, level_columns, write_slots
from sc_topo.core.cells.default_recipe import MIN_SIZE
from sc_topo.core.cells.graph import part_means
from sc_topo.core.cells.pruning import graft
from sc_topo.core.cells.tree import mixed_splits
from sc_topo.core.types import Bools, Ints
from sc_topo.tl._aside import tec_u_aside

FEWEST_CELLS = 10


def refine(
    adata: AnnData,
    clusters: str | Sequence[str],
    *,
    n_clusters: int | None = None,
    use_rep: str | ArrayLike | pd.DataFrame | None = None,
    n_pcs: int | None = None,
    batch_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    modality: str | None = None,
    key: str = "tec_u",
    groupby: str | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Look for subtypes in some clusters, and graft their tree in place of the old branch.

    The genes that tell lineages apart are seldom those that tell their subtypes apart. So the cells
    of `clusters` get a PCA of their own 2,000 most variable genes, and are clustered on it. Cluster
    `"0"` becomes `"0,0"`, `"0,1"`, …, and all other cells keep their labels.

    If the tree was built on an integrated embedding, such as Harmony's or scVI's, the genes still
    hold the batch effect. Whatever sets these cells apart in `obsm["X_pca"]` but not in that
    embedding is then regressed out of the new components.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    clusters
        A label, the name of a branch, or several of these to refine together.
    n_clusters
        The number of parts; by default `tec_u` chooses it, with the `min_size` that the tree had.
    use_rep
        An embedding that you made of these cells, in place of the new PCA: a key of `obsm`, a table
        indexed by the cells' names, or an array with a row for each of these cells or of all cells.
    n_pcs
        The number of components to use.
    batch_key
        An `obs` column of batches, whose differences in mean are removed from the new embedding.
        Pass it if batches were joined in the graph alone, as BBKNN does.
    layer, use_raw, modality
        Where to read the genes, as in :func:`~sc_topo.tl.split_markers`. They may be counts or
        logarithms, and should include more than the genes that vary among all cells.
    key
        The key that `tec_u` wrote to.
    groupby
        The `obs` column that holds `clusters`; by default `key`.
    random_state, n_jobs, copy
        As in :func:`~sc_topo.tl.tec_u`.

    Returns
    -------
    `None`, or the copy, with the tree in `uns[key]`, the levels and `obs["tec_u_club"]` replaced,
    and these cells relabelled in `obs[key]`, `obs[groupby]` and `obs["tec_u_confidence"]`. The
    nodes get new numbers. Names, markers and stability stay with all nodes but those that were
    inside the refined clusters.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata, n_clusters=2)
    >>> st.tl.refine(adata, "0", n_clusters=3)
    >>> list(adata.obs["tec_u"].cat.categories)
    ['0,0', '0,1', '0,2', '1']
    """
    check_count("n_pcs", n_pcs, optional=True)
    tree, found = load_clusters(adata, key, groupby)
    inside, stem = _chosen_cells(found, clusters)
    if len(cells := np.flatnonzero(inside)) < FEWEST_CELLS:
        raise ValueError(f"{stem!r} has {len(cells)} cells, and refining needs {FEWEST_CELLS}.")
    recorded = uns_entry(adata, key)["params"]
    nuisance = None
    if batch_key is not None:
        nuisance = pd.get_dummies(obs_column(adata, batch_key).iloc[cells].astype(str)).to_numpy()
    if use_rep is not None:
        points = given_embedding(adata, use_rep, cells, n_pcs)
    else:
        expression = find_expression(adata, layer, use_raw, modality=modality)
        points = own_components(expression, cells, n_pcs, np.random.default_rng(random_state))
        if nuisance is None:
            nuisance = integration_axes(adata, recorded.get("use_rep"), cells)
    if nuisance is not None and nuisance.shape[1]:
        points = without(points, nuisance)
    options = {"n_clusters": n_clusters, "random_state": random_state, "n_jobs": n_jobs}
    options["min_size"] = int(recorded.get("min_size", MIN_SIZE))
    if len(cells) > recorded.get("sketch", np.inf):  # an atlas has no room for a lineage's graph
        options["sketch"] = int(recorded["sketch"])
    part = tec_u_aside(AnnData(obsm={"X_pca": points}), **options)

    parts = part.obs["tec_u"].cat.codes.to_numpy()
    labels = [f"{stem},{number}" for number in range(parts.max() + 1)] if parts.any() else [stem]
    levels = level_columns(adata, key)
    edited = {
        column: divided(adata, column, inside, parts, labels)
        for column in {key, found.column} - {*levels, f"{key}_club"}
    }
    new, from_old = _grafted(adata, key, tree, inside, load_tree(part, "tec_u"), len(labels))
    obs, uns = level_slots(new, key, *_answer(new, *edited[key]))
    for column, (values, colors) in edited.items():
        obs[column], uns[f"{column}_colors"] = values, colors
    obs[f"{key}_club"] = new.club_column()
    if (name := f"{key}_confidence") in adata.obs:
        obs[name] = obs_column(adata, name).to_numpy(copy=True)
        obs[name][cells] = part.obs["tec_u_confidence"]
    # New clubs come after the old ones, so one count tells them apart.
    limit = recorded.get("unrefined_clubs", np.inf)
    unrefined = np.flatnonzero(tree.numbers[: tree.hierarchy.n_clubs] < limit)
    recorded["unrefined_clubs"] = int(np.isin(unrefined, tree.clubs[~inside], kind="table").sum())
    recorded["refined"] = [*map(str, recorded.get("refined", ())), stem]
    uns[key] = {"params": recorded, **new.to_uns()}
    kept, outdated = renumbered_results(adata, key, np.append(from_old, -1)[tree.from_stored])
    adata = copy_of(adata) if copy else adata
    write_slots(adata, obs=obs, uns=uns | kept, stale=[*levels, *outdated])
    if len(labels) == 1 and n_clusters is None:
        log.warning(f"TEC-U found no subtypes in {stem!r}. st.tl.split divides it all the same.")
    return adata if copy else None


def _chosen_cells(found: Clusters, wanted: str | Sequence[str]) -> tuple[Bools, str]:
    """Return the cells of some labels or named branches, and what to call them together."""
    nodes = found.find(wanted)
    chosen, top = found.beneath(nodes), found.ancestor(nodes)
    is_branch = top >= len(chosen) and np.array_equal(found.beneath([top]), chosen)
    stem = (is_branch and found.titles[top]) or "+".join(map(str, compress(found.names, chosen)))
    return np.append(chosen, False)[found.codes], stem


def _grafted(
    adata: AnnData, key: str, tree: CellTree, inside: Bools, branch: CellTree, n_parts: int
) -> tuple[CellTree, Ints]:
    """Return the tree with these cells in a new branch, and the new node of each old one."""
    old = tree.hierarchy
    site = clusters_of(tree, pd.Series(pd.Categorical.from_codes(inside - np.int8(1), ["site"])))
    kept = old.sizes[: old.n_clubs] - np.bincount(tree.clubs[inside], minlength=old.n_clubs)
    labels = clusters_of(tree, obs_column(adata, key)).label_of_club(old.n_clubs)
    answer = mixed_splits(old.children, labels)
    hierarchy, from_old, from_branch = graft(
        old, kept, int(site.nodes[0]), branch.hierarchy, answer, n_parts
    )
    # A club that is the site lives on beneath the joint that stands for it.
    clubs = np.append(np.cumsum(kept > 0) - 1, -1).astype(np.int32)[tree.clubs]
    clubs[inside] = from_branch[branch.clubs]

    use_rep, width = adata.uns[key]["params"].get("use_rep"), tree.centres.shape[1]
    if width and use_rep in adata.obsm and adata.obsm[use_rep].shape[1] >= width:
        points = given_embedding(adata, use_rep, np.flatnonzero(inside), width)
    else:
        points = tree.centres[tree.clubs[inside]]
    centres = np.concatenate([tree.centres[kept > 0], part_means(points, branch.clubs)])
    names = {int(from_old[node]): tree.names[node] for node in sorted(tree.names, reverse=True)}
    names.pop(-1, None)
    return CellTree(hierarchy, clubs, centres, tree.prefix, tree.outside, None, names), from_old


def _answer(tree: CellTree, column: pd.Categorical, colors: list[str]) -> tuple[list[Bools], Level]:
    """Return the levels around the cut that a column stands for, and that cut with its labels."""
    found = clusters_of(tree, pd.Series(column))
    label_of_club = found.label_of_club(tree.hierarchy.n_clubs)
    cut = mixed_splits(tree.hierarchy.children, label_of_club)
    cluster_of_club, nodes = tree.hierarchy.clusters(cut)
    leaves = np.empty(len(nodes), np.int64)
    leaves[cluster_of_club] = label_of_club
    labels = [[*found.names, "unlabelled"][leaf] for leaf in leaves]
    color_of = dict(zip(column.categories, colors, strict=True))
    shades = fill_colors([color_of.get(label) for label in labels])
    return tree.hierarchy.levels(cut), Level(
        cluster_of_club, nodes, tree.labels(nodes, labels), shades
    )
