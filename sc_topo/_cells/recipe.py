"""From the options of `tec_u` to a hierarchy, so that a run can be repeated on other cells."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sc_topo._slots import params
from sc_topo.core.cells import default_recipe, paper_recipe
from sc_topo.core.cells.geometry import Geometry
from sc_topo.core.cells.graph import Graph
from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.objective import make_objective
from sc_topo.core.types import Bools, Floats, Floats32, Ints32


class Run(NamedTuple):
    """What a recipe found."""

    hierarchy: Hierarchy
    clubs: Ints32
    answer: Bools  #: the cut that the options ask for
    params: dict[str, Any]  #: the options, with the defaults that were used filled in


def run_recipe(
    graph: Graph,
    points: Floats32,
    options: Mapping[str, Any],
    rng: np.random.Generator,
    workers: int,
    weights: Floats | None = None,
) -> Run:
    """Cluster a graph with the options that `uns[key]["params"]` records.

    Without an embedding, `points` has no columns. `weights` are the numbers of cells that the
    vertices stand for.
    """
    is_paper, name = options.get("recipe") == "paper", options.get("objective", "topology")
    alphas = paper_recipe.ALPHAS if is_paper else default_recipe.ALPHAS
    objective = make_objective(name, options.get("alpha1"), options.get("alpha2"), default=alphas)
    sigma, n_clusters = options.get("sigma"), options.get("n_clusters")
    if is_paper:
        sigma = sigma or (float(points.std(dtype=float)) if points.shape[1] else 0) or 1.0
        multis = None if options.get("multis") is None else bool(options["multis"])
        hierarchy, clubs = paper_recipe.build(
            graph,
            points,
            objective,
            sigma=sigma,
            least_clubs=n_clusters or 1,
            rng=rng,
            multis=multis,
        )
    else:
        geometry = None
        if points.shape[1]:
            geometry = Geometry.of(points, graph)
            geometry = geometry._replace(sigma=(sigma := sigma or geometry.sigma))
        hierarchy, clubs = default_recipe.build(
            graph,
            geometry,
            rng,
            workers,
            objective=objective,
            min_size=options.get("min_size", default_recipe.MIN_SIZE),
            least_clubs=n_clusters or 1,
            weights=weights,
        )
    filled = {
        "alpha1": objective.alpha1 if name != "structural" else None,
        "alpha2": objective.alpha2 if name == "topology" else None,
        "sigma": sigma if points.shape[1] else None,
    }
    answer = hierarchy.cut(n_clusters or hierarchy.choose(options.get("max_clusters")))
    return Run(hierarchy, clubs, answer, params(**{**options, **filled}))
