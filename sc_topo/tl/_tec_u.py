"""TEC-U: a hierarchy of the cells, and the number of clusters."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.graph_choice import OUR_KEY, choose_graph
from sc_topo._cells.graphs import check_sigma
from sc_topo._cells.recipe import run_recipe
from sc_topo._cells.result import write_result
from sc_topo._cells.sketching import Outcome, run_on_sketch, sketch_size
from sc_topo._cells.tree import CellTree, find_labels, obs_column
from sc_topo._logging import log
from sc_topo._slots import check_count, check_key, copy_of, params
from sc_topo.core.cells import default_recipe, paper_recipe
from sc_topo.core.cells.confidence import cell_confidence
from sc_topo.core.cells.graph import as_graph, part_means
from sc_topo.core.objective import ObjectiveName, make_objective
from sc_topo.core.parallel import check_executor, worker_count
from sc_topo.core.types import Bools


def tec_u(
    adata: AnnData,
    mode: Literal["auto", "predefined"] = "auto",
    *,
    n_clusters: int | None = None,
    max_clusters: int | None = None,
    min_size: int = default_recipe.MIN_SIZE,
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
    sketch: bool | int | None = None,
    key_added: str = "tec_u",
    random_state: int | None = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    copy: bool = False,
) -> AnnData | None:
    """Cluster the cells into a hierarchy, and choose the number of clusters.

    Call it where you would call :func:`scanpy.tl.leiden`. It gathers neighbouring cells into a
    few hundred small groups, the *clubs*, and joins these into a tree. A fitted model gives each
    split of the tree its *support*, the chance that its two sides are different types, and the tree
    is cut where that chance falls too low. :doc:`/methods/tec_u` states the model.

    It takes the graph that you name, else scanpy's, else that of :func:`~sc_topo.pp.graphs`, which
    it builds if that is missing or out of date. The embedding that agrees with the graph helps to
    judge the splits. If none does, as with a batch-balanced graph, the graph is used alone and a
    warning says so. Raw counts without an embedding get scanpy's standard preprocessing, on a copy.

    Parameters
    ----------
    adata
        Cells by features.
    mode
        `"auto"` chooses the number of clusters, which is 1 if the cells are one population.
        `"predefined"` gives exactly `n_clusters`.
    n_clusters
        The number of clusters. It implies predefined mode.
    max_clusters
        The most clusters that auto mode may choose.
    min_size
        The fewest cells that a cluster may have, at any level of the tree. It is lowered if
        `n_clusters` leaves no room for it. In a sketch it applies to estimated sizes, and the
        paper's recipe has no such limit.
    objective
        The cost that a split should lower: topology entropy, modularity or structural
        entropy. The paper calls these TEC-U, TEC-U(M) and TEC-U(SE).
    alpha1, alpha2
        The exponents of topology entropy: by default (2, 1), and (3, 0.9) in the paper's recipe. A
        lower `alpha1` gives fewer clusters. For modularity, `alpha1` is the resolution γ.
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
        An `adjacency` is used alone unless `use_rep` is given too.
    restrict_to
        An `obs` column and some of its labels: only those cells are clustered, and the others keep
        their labels. As in scanpy, the default key then becomes `tec_u_R`.
    sketch
        For millions of cells: the tree is built on this many, chosen so that rare types are kept,
        and all cells are then placed in it. No graph is stored, and the embedding is read in
        blocks. `True` chooses the number, and `False` never sketches. By default, over 20,000 cells
        are sketched if they have no graph and are on disk, in Dask or too many to hold.
        :doc:`/methods/sketch` has the details.
    key_added
        The prefix of the slots.
    random_state
        The seed of the random runs that compare the clubs.
    n_jobs
        Threads; `None` is every available core. The result does not depend on it.
    executor
        A `distributed.Client` or a :class:`concurrent.futures.Executor`, whose workers read and
        place the blocks of a sketched run. The result does not depend on it.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `obs["tec_u"]`
        The clusters, `"0"`, `"1"`, … from the largest.
    `obs["tec_u_confidence"]`
        From 0 to 1, how surely each cell belongs to its cluster. It is low for doublets and for
        cells between two types.
    `obs["tec_u_level_1"]`, `obs["tec_u_level_2"]`, …
        Up to six nested clusterings, coarse to fine. One of them is `obs["tec_u"]`. In the others,
        `"3,0"` is a part of cluster 3, and `"0+2"` joins clusters 0 and 2.
    `obs["tec_u_club"]`
        The leaves of the tree.
    `uns["tec_u"]`
        The tree, each split's support, the entropy for every number of clusters, and `params`.
    `uns["tec_u_colors"]`, and those of the levels
        Colours by which a cluster can be followed from level to level.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata)
    >>> st.tl.tec_u(adata, n_clusters=4, key_added="four")
    >>> adata.obs["four"].nunique()
    4
    """
    mode = _check_mode(mode, n_clusters, max_clusters)
    _check_recipe(recipe, multis)
    check_count("min_size", min_size)
    check_sigma(sigma)
    check_executor(executor)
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

    options = {
        "mode": mode,
        "n_clusters": n_clusters,
        "max_clusters": max_clusters,
        "min_size": min_size if recipe == "default" else None,
        "objective": objective,
        "alpha1": alpha1,
        "alpha2": alpha2,
        "sigma": sigma,
        "recipe": recipe,
        "multis": multis,
        "use_rep": use_rep,
        "n_pcs": n_pcs,
        "restrict_to": restrict_to and restrict_to[0],
        "random_state": random_state,
    }
    graphs = params(neighbors_key=neighbors_key, obsp=obsp, adjacency=adjacency)
    needs_graph = "recipe='paper'" if recipe == "paper" else next(iter(graphs), None)
    if size := sketch_size(adata, sketch, n_cells, use_rep, needs_graph):
        outcome = run_on_sketch(adata, inside, options | {"sketch": size}, workers, executor)
    else:
        if executor is not None:
            log.warning("Only a sketch is made on an executor. Pass sketch=True to use it.")
        outcome = _run_on_graph(adata, inside, options, graphs, workers)

    (hierarchy, clubs, answer, recorded), confidence, centres, slots = outcome
    if outside is not None:
        clubs, confidence = _for_all(clubs, inside, -1), _for_all(confidence, inside, math.nan)
    tree = CellTree(hierarchy, clubs, centres, prefix, outside)
    adata = copy_of(adata) if copy else adata
    write_result(adata, key, tree, answer, confidence, recorded, slots)

    if mode == "auto" and hierarchy.auto_clusters == 1:
        log.warning(
            f"The cells show no gap and no other sign of distinct types, so obs[{key!r}] is one "
            f"cluster. The columns '{key}_level_*' divide them all the same."
        )
    log.info(f"Wrote {answer.sum() + 1} clusters to obs[{key!r}], of {hierarchy.n_clubs} clubs.")
    return adata if copy else None


def _run_on_graph(
    adata: AnnData, inside: Bools, options: dict[str, Any], graphs: dict[str, Any], workers: int
) -> Outcome:
    """Cluster the cells `inside` on the graph of all cells."""
    choice = choose_graph(
        adata, workers, use_rep=options["use_rep"], n_pcs=options["n_pcs"], **graphs
    )
    matrix = choice.for_paper() if options["recipe"] == "paper" else choice.matrix
    embedding = choice.embedding
    log.info(f"Clustering {choice.name} {f'with {embedding.use_rep!r}' if embedding else 'alone'}.")
    if options["sigma"] is not None and embedding is None:
        raise ValueError(f"sigma needs an embedding, and {choice.name} has none. Pass use_rep.")
    points = embedding.points if embedding else np.empty((adata.n_obs, 0), np.float32)
    if not inside.all():
        matrix, points = matrix[inside][:, inside], points[inside]
    graph = as_graph(matrix, choice.name, workers)

    options = options | {
        "sigma": options["sigma"] or choice.sigma,
        "graph": choice.name,
        "use_rep": embedding and embedding.use_rep,
        "n_pcs": embedding and embedding.n_pcs,
    }
    rng = np.random.default_rng(options["random_state"])
    run = run_recipe(graph, points, options, rng, workers)
    cluster_of_club = run.hierarchy.clusters(run.answer)[0]
    confidence = cell_confidence(graph, points, run.clubs, cluster_of_club, workers)
    return Outcome(run, confidence, part_means(points, run.clubs), choice.slots)


def _for_all(values: Any, inside: Bools, missing: float) -> Any:
    """Spread the values of the cells `inside` over all cells."""
    spread = np.full(len(inside), missing, values.dtype)
    spread[inside] = values
    return spread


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
    column = obs_column(adata, restrict_to[0]).astype("category")
    chosen = find_labels(restrict_to[1], column.cat.categories, restrict_to[0])
    inside = np.isin(column.cat.codes, chosen)
    prefix = "-".join(map(str, column.cat.categories[chosen])) + ","
    return inside, prefix, None if inside.all() else column
