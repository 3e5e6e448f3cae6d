"""TEC-U step by step as Liang et al. (2025) give it."""

import numpy as np

from sc_topo.core.cells.combination import combine, conductances
from sc_topo.core.cells.contraction import best_cut, split_gains
from sc_topo.core.cells.dense import exact_sums
from sc_topo.core.cells.graph import Graph, collapse
from sc_topo.core.cells.hierarchy import Hierarchy, finish
from sc_topo.core.cells.merging import move_vertices
from sc_topo.core.cells.tree import last_splits, prune, split_order
from sc_topo.core.objective import Objective, part_costs
from sc_topo.core.types import Floats32, Ints32

ALPHAS = (3.0, 0.9)
LEAST_GAIN = 1e-7
WELL_MIXED = 0.3  #: the conductance at which a split has no support left
MAX_SWEEPS = 1000
MAX_DENSE_CELLS = 200_000


def merge(
    graph: Graph, objective: Objective, multis: bool | None, rng: np.random.Generator
) -> Ints32:
    """Return the clubs. With `multis`, parts merge in further rounds; `None` keeps the better."""
    total = max(float(graph.volume.sum()), 1e-30)
    costs = [part_costs(objective, graph.inner, graph.volume, total).sum()]
    rounds = [np.arange(len(graph.volume), dtype=np.int32)]
    while len(rounds) == 1 or (multis is not False and costs[-2] - costs[-1] >= LEAST_GAIN):
        moved = move_vertices(graph, objective, rng, MAX_SWEEPS)
        graph = collapse(graph, moved)
        rounds.append(moved.take(rounds[-1]))
        costs.append(part_costs(objective, graph.inner, graph.volume, total).sum())
    return rounds[-1] if multis or costs[-1] < costs[1] else rounds[1]


def build(
    graph: Graph,
    points: Floats32,
    objective: Objective,
    *,
    sigma: float,
    least_clubs: int,
    rng: np.random.Generator,
    multis: bool | None,
) -> tuple[Hierarchy, Ints32]:
    """Return the hierarchy and each cell's club. Without an embedding, `points` has no columns."""
    if points.shape[1] and len(points) > MAX_DENSE_CELLS:
        raise ValueError(
            f"recipe='paper' sums a dense graph over all pairs of cells, and takes at most "
            f"{MAX_DENSE_CELLS:,}; got {len(points):,}. Use the default recipe."
        )
    parts = merge(graph, objective, multis, rng)
    n_clubs = int(parts.max()) + 1
    if n_clubs < least_clubs:
        parts, n_clubs = np.arange(len(parts), dtype=np.int32), 2 * least_clubs
    sizes = np.bincount(parts).astype(float)
    forest = combine(collapse(graph, parts), sizes, objective)
    kept = last_splits(forest.children, n_clubs)
    children, nodes, club_of_part = prune(forest.children, kept)
    clubs = club_of_part.take(parts)

    inner, volume = forest.inner[nodes], forest.volume[nodes]
    if points.shape[1]:
        inner, volume = exact_sums(points, clubs, children, sigma)
        if len(points) > 1 and volume[-1] == 0:
            raise ValueError(f"At sigma={sigma:g} the dense graph is all zeros. Pass a larger one.")
    entropy = part_costs(objective, inner, volume, volume[-1])
    gains = split_gains(children, entropy)
    cut = best_cut(children, gains)
    support = 1 - np.minimum(conductances(forest)[kept] / WELL_MIXED, 1)
    order = split_order(children, gains, cut)
    return finish(children, clubs, order, entropy, support, cut, nested=False)
