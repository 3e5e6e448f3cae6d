"""TEC-U: a hierarchy of the cells, and the number of clusters."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.graph_choice import OUR_KEY, choose_graph
from sc_topo._cells.graphs import check_sigma
from sc_topo._cells.result import write_result
from sc_topo._cells.tree import CellTree, find_labels
from sc_topo._logging import log
from sc_topo._slots import (
    check_count,
    check_key,
    copy_of,
    lookup,
    params,
)
from sc_topo.core.cells import default_recipe, paper_recipe
from sc_topo.core.cells.confidence import cell_confidence
from sc_topo.core.cells.dense import default_sigma
from sc_topo.core.cells.graph import as_graph, part_means
from sc_topo.core.objective import ObjectiveName, make_objective
from sc_topo.core.parallel import worker_count
from sc_topo.core.types import Bools


def tec_u(
    adata: AnnData,
    mode: Literal["auto", "predefined"] = "auto",
    *,
    n_clusters: int | None = None,
    max_clusters: int | None = None,
    objective: ObjectiveName = "topology",
    alpha1: float | None = None,
    alpha2: float | None = None,
    sigma: float | None = None,
    recipe: Literal["default", "paper"] = "default",
    multis: bool | None = None,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    neighbors_key: str | None = None,
    obsp: str | None = None,
    adjacency: Any = None,
    restrict_to: tuple[str, Sequence[str]] | None = None,
    key_added: str = "tec_u",
    random_state: int | None = 0,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cluster the cells into a hierarchy, and choose the number of clusters.

    Call it where you would call :func:`scanpy.tl.leiden`. It takes the graph that is named, else
    scanpy's, else that of :func:`~sc_topo.pp.graphs`, which it builds if it is missing or stale.
    The embedding on which the graph was built helps to judge the splits. Any other graph, such as
    BBKNN's, is used alone.

    Parameters
    ----------
    adata
        Cells by features.
    mode
        `"auto"` chooses the number of clusters, which is 1 where the cells show no gap.
        `"predefined"` gives exactly `n_clusters`.
    n_clusters
        The number of clusters. It implies predefined mode.
    max_clusters
        The most clusters that auto mode may choose.
    objective
        The cost by which the tree is contracted: topology entropy, modularity or structural
        entropy. The paper calls these TEC-U, TEC-U(M) and TEC-U(SE).
    alpha1, alpha2
        The exponents of topology entropy: by default (2, 1) with an embedding, and (3, 0.9) in the
        paper's recipe. A lower `alpha1` gives fewer clusters. For modularity, `alpha1` is γ.
    sigma
        The width of the dense graph. A smaller one gives more clusters. By default it is that of
        :func:`~sc_topo.pp.graphs`, or in the paper's recipe the embedding's standard deviation.
    recipe
        `"paper"` takes the paper's steps literally, which is slower and less accurate.
    multis
        In the paper's recipe, whether merging goes on in further rounds. By default both are tried.
    use_rep, n_pcs
        The embedding, and how many of its columns. If no graph is named and none was built on this
        embedding, one is.
    neighbors_key, obsp, adjacency
        The graph, as in :func:`scanpy.tl.leiden`. A directed one is averaged with its transpose.
    restrict_to
        An `obs` column and some of its labels: only those cells are clustered, and the others keep
        their labels. As in scanpy, the default key then becomes `tec_u_R`.
    key_added
        The prefix of the slots.
    random_state
        The seed of the order in which cells are visited.
    n_jobs
        Threads; `None` is every available core. The result does not depend on it.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `obs["tec_u"]`
        The clusters, `"0"`, `"1"`, … from the largest.
    `obs["tec_u_confidence"]`
        The share of each cell's edge weight that lies in its own cluster.
    `obs["tec_u_level_1"]`, `obs["tec_u_level_2"]`, …
        Up to six nested clusterings, coarse to fine. One of them is `obs["tec_u"]`.
    `obs["tec_u_club"]`
        The leaves of the tree.
    `uns["tec_u"]`
        The tree, each split's support, the entropy for every number of clusters, and `params`.
    `uns["dendrogram_tec_u"]`
        The tree above the clusters, which scanpy's dot plots follow.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata)
    >>> st.pl.tec_tree(adata, color="bulk_labels")
    """
    mode = _check_mode(mode, n_clusters, max_clusters)
    _check_recipe(recipe, multis)
    check_sigma(sigma)
    check_count("random_state", random_state, 0, optional=True)
    make_objective(objective, alpha1, alpha2, default=paper_recipe.ALPHAS)
    key = "tec_u_R" if restrict_to is not None and key_added == "tec_u" else key_added
    check_key(key)
    if key == OUR_KEY or "connectivities_key" in adata.uns.get(key, {}):
        raise ValueError(f"uns[{key!r}] is the place of a neighbour graph. Pass another key_added.")
    inside, prefix, outside = _restriction(adata, restrict_to)
    n_cells = int(inside.sum())
    if n_cells < (n_clusters or 1):
        raise ValueError(f"Cannot make n_clusters={n_clusters or 1} clusters of {n_cells} cells.")
    workers = worker_count(n_jobs)

    choice = choose_graph(
        adata,
        workers,
        use_rep=use_rep,
        n_pcs=n_pcs,
        neighbors_key=neighbors_key,
        obsp=obsp,
        adjacency=adjacency,
    )
    matrix, embedding = choice.for_paper() if recipe == "paper" else choice.matrix, choice.embedding
    log.info(f"Clustering {choice.name} {f'with {embedding.use_rep!r}' if embedding else 'alone'}.")
    if sigma is not None and embedding is None:
        raise ValueError(f"sigma needs an embedding, and {choice.name} has none. Pass use_rep.")
    points = embedding.points if embedding else np.empty((adata.n_obs, 0), np.float32)
    if outside is not None:
        matrix, points = matrix[inside][:, inside], points[inside]
    graph = as_graph(matrix, choice.name, workers)

    sigma = sigma or choice.sigma
    if recipe == "paper":
        build, alphas = partial(paper_recipe.build, multis=multis), paper_recipe.ALPHAS
        sigma = sigma or (float(points.std(dtype=float)) if embedding else 0) or 1.0
    else:
        build = partial(default_recipe.build, workers=workers)
        alphas = default_recipe.default_alphas(n_cells, has_embedding=embedding is not None)
        sigma = sigma or default_sigma(points, matrix)
    cost = make_objective(objective, alpha1, alpha2, default=alphas)
    rng = np.random.default_rng(random_state)
    hierarchy, clubs = build(graph, points, cost, sigma=sigma, least_clubs=n_clusters or 1, rng=rng)

    answer = hierarchy.cut(n_clusters or hierarchy.choose(max_clusters))
    all_clubs, confidence = np.full(adata.n_obs, -1, np.int32), np.full(adata.n_obs, math.nan, "f4")
    all_clubs[inside] = clubs
    confidence[inside] = cell_confidence(
        graph, points, clubs, hierarchy.clusters(answer)[0], workers
    )
    tree = CellTree(hierarchy, all_clubs, part_means(points, clubs), prefix, outside)
    recorded = params(
        mode=mode,
        n_clusters=n_clusters,
        max_clusters=max_clusters,
        objective=objective,
        alpha1=cost.alpha1 if objective != "structural" else None,
        alpha2=cost.alpha2 if objective == "topology" else None,
        sigma=sigma if embedding else None,
        recipe=recipe,
        multis=multis,
        graph=choice.name,
        use_rep=embedding and embedding.use_rep,
        n_pcs=embedding and embedding.n_pcs,
        restrict_to=restrict_to and restrict_to[0],
        random_state=random_state,
    )
    adata = copy_of(adata) if copy else adata
    write_result(adata, key, tree, answer, confidence, recorded, choice.slots)

    if mode == "auto" and hierarchy.auto_clusters == 1:
        log.warning(
            f"TEC-U found no gap between the cells, so obs[{key!r}] is one cluster. They may form "
            f"a continuum, which the columns '{key}_level_*' divide all the same."
        )
    log.info(f"Wrote {answer.sum() + 1} clusters to obs[{key!r}], of {hierarchy.n_clubs} clubs.")
    return adata if copy else None


def _check_mode(
    mode: str, n_clusters: int | None, max_clusters: int | None
) -> Literal["auto", "predefined"]:
    if mode not in ("auto", "predefined"):
        raise ValueError(f"mode must be 'auto' or 'predefined'; got {mode!r}.")
    check_count("n_clusters", n_clusters, optional=True)
    check_count("max_clusters", max_clusters, optional=True)
    if n_clusters is None:
        if mode == "predefined":
            raise ValueError("mode='predefined' needs n_clusters.")
        return "auto"
    if max_clusters is not None and n_clusters > max_clusters:
        raise ValueError(f"n_clusters={n_clusters} exceeds max_clusters={max_clusters}; pass one.")
    return "predefined"


def _check_recipe(recipe: str, multis: bool | None) -> None:
    if recipe not in ("default", "paper"):
        raise ValueError(f"recipe must be 'default' or 'paper'; got {recipe!r}.")
    if multis is not None and recipe != "paper":
        raise ValueError("multis is an option of the paper's merging. Pass recipe='paper' with it.")


def _restriction(
    adata: AnnData, restrict_to: tuple[str, Sequence[str]] | None
) -> tuple[Bools, str, pd.Series | None]:
    """Return the cells to cluster, the prefix of their labels, and the others' labels."""
    if restrict_to is None:
        return np.ones(adata.n_obs, bool), "", None
    if isinstance(restrict_to, str) or len(restrict_to) != 2:
        raise ValueError("restrict_to must be a column and its labels, such as ('leiden', ['0']).")
    column = lookup(adata, "obs", restrict_to[0]).astype("category")
    chosen = find_labels(restrict_to[1], column.cat.categories, restrict_to[0])
    inside = np.isin(column.cat.codes, chosen)
    prefix = "-".join(map(str, column.cat.categories[chosen])) + ","
    return inside, prefix, None if inside.all() else column
