"""TEC-U's four steps, with one fitted model deciding what is joined and what is cut.

1. Merging: neighbouring cells form clubs.
2. Combination: the clubs are joined into a tree, those likeliest to be of one type first.
3. Contraction: the tree is cut where most pairs of cells are expected to end up right.
4. Cells on the borders move to the cluster that holds most of their edges.
"""

import numpy as np
from scipy.spatial.distance import squareform

from sc_topo._logging import log
from sc_topo.core.cells import population
from sc_topo.core.cells.clubs import MANY_CELLS, find_clubs, halve_clubs, visiting_order
from sc_topo.core.cells.confidence import share_at_home
from sc_topo.core.cells.contraction import best_cut
from sc_topo.core.cells.geometry import Geometry, distinct_cells
from sc_topo.core.cells.graph import Graph, damp_hubs
from sc_topo.core.cells.hierarchy import Hierarchy, finish, with_cells
from sc_topo.core.cells.louvain import masses, move
from sc_topo.core.cells.neighbors import own_graph
from sc_topo.core.cells.pruning import keep_leaves
from sc_topo.core.cells.split_model import (
    GRAPH_ALONE,
    WITH_EMBEDDING,
    Clubs,
    Splits,
    Weights,
    describe_clubs,
    describe_splits,
    log_odds,
)
from sc_topo.core.cells.tree import cluster_nodes, node_sums, prune, split_order, with_ancestors
from sc_topo.core.objective import TOPOLOGY, Objective
from sc_topo.core.parallel import one_blas_thread
from sc_topo.core.types import Bools, Floats, Floats32, Ints, Ints32

ALPHAS = (2.0, 1.0)
OBJECTIVE = Objective(TOPOLOGY, *ALPHAS)
MIN_SIZE = 5
LEAST_DISTINCT, FEWEST_DISTINCT = 0.8, 100  #: a share and a number of cells
#: A split is worth making above this support. It is not a half, since the adjusted Rand index
#: loses more by parting a pair of one type than by joining a pair of two.
LEAST_SUPPORT = 0.68
#: Louvain joins groups that hold a small share of the cells however clear the gap between them, so
#: a valley as empty as this always parts them.
SMALL_SHARE, EMPTY_VALLEY = 0.05, 0.15
#: The share of their support that the splits inside one population keep, and with it their order.
SUPPORT_WITHOUT_STRUCTURE = 0.1
#: Unless they are many, cells first settle in a cut with this many times the clusters, which
#: serves the finer levels.
FINER_CUT = 3
#: Cells settle at the first of these at which no cluster gains over a third of all cells. In a
#: noisy graph, a low resolution lets one cluster swallow the others.
SETTLING_RESOLUTIONS = (0.5, 0.7, 1.0)


def build(
    graph: Graph,
    geometry: Geometry | None,
    rng: np.random.Generator,
    workers: int,
    *,
    objective: Objective = OBJECTIVE,
    min_size: int = MIN_SIZE,
    least_clubs: int = 1,
    weights: Floats | None = None,
) -> tuple[Hierarchy, Ints32]:
    """Return the hierarchy and each cell's club.

    `weights` are the numbers of cells that the vertices stand for.
    """
    if least_clubs > 1:
        min_size = max(1, min(min_size, len(graph.volume) // (2 * least_clubs)))
    if geometry and (copies := _copies(geometry)):
        first, row_of_cell = copies
        points = geometry.points[first]
        log.info(f"Many cells are identical, so the {len(first):,} distinct ones get a new graph.")
        distinct = own_graph(points, workers)
        geometry = Geometry.of(points, distinct)._replace(sigma=geometry.sigma)
        weights = np.bincount(row_of_cell, weights).astype(float)
        hierarchy, clubs = _grow(distinct, geometry, objective, min_size, weights, rng, workers)
        hierarchy, clubs = with_cells(hierarchy, clubs[row_of_cell])
    else:
        hierarchy, clubs = _grow(
            damp_hubs(graph), geometry, objective, min_size, weights, rng, workers
        )
    if hierarchy.n_clubs < least_clubs:
        return halve_clubs(hierarchy, clubs, graph, least_clubs)
    return hierarchy, clubs


def cluster_points(
    points: Floats32, rng: np.random.Generator, workers: int, weights: Floats | None = None
) -> tuple[Hierarchy, Ints32]:
    """Return the default hierarchy of an embedding, on our own graph of it."""
    graph = own_graph(points, workers)
    return build(graph, Geometry.of(points, graph), rng, workers, weights=weights)


def _copies(geometry: Geometry) -> tuple[Ints, Ints] | None:
    """Return one cell of each kind and each cell's kind, if copies take up much of the graph.

    A cell's copies are its nearest neighbours, and crowd out the edges that say something.
    """
    if geometry.distinct_share >= LEAST_DISTINCT:
        return None
    _, first, kinds = np.unique(geometry.keys, return_index=True, return_inverse=True)
    return (first, kinds) if len(first) >= FEWEST_DISTINCT else None


def _grow(
    graph: Graph,
    geometry: Geometry | None,
    objective: Objective,
    min_size: int,
    weights: Floats | None,
    rng: np.random.Generator,
    workers: int,
) -> tuple[Hierarchy, Ints32]:
    """Take the four steps."""
    order = visiting_order(graph)
    points = np.empty((len(order), 0), np.float32) if geometry is None else geometry.points
    of_cell, coarse = find_clubs(graph, points, order, min_size, workers)
    if len(coarse.volume) == 1:
        none = np.empty(0, np.int64)
        return finish(
            none.reshape(0, 2), of_cell, none, np.zeros(1), np.empty(0), none > 0, nested=True
        )
    model = GRAPH_ALONE if geometry is None else WITH_EMBEDDING
    with one_blas_thread():
        sizes = np.bincount(of_cell, weights).astype(float)
        clubs = describe_clubs(of_cell, coarse, sizes, geometry, rng, workers)
        splits = describe_splits(clubs, objective, model, workers)
        support, cut = _contract(clubs, splits, model, rng)
    likeness = squareform(log_odds(splits.features, model))
    rank = np.argsort(split_order(splits.children, support, cut))
    cuts = [rank < FINER_CUT * cut.sum(), cut] if len(order) <= MANY_CELLS else [cut]
    for made in cuts:
        of_cell = _settle(graph, order, of_cell, prune(splits.children, made)[2], likeness, workers)
    sizes = np.bincount(of_cell, weights, len(likeness)).astype(float)
    return _without_small_clubs(splits, support, cut, of_cell, sizes, likeness, min_size)


def _contract(
    clubs: Clubs, splits: Splits, model: Weights, rng: np.random.Generator
) -> tuple[Floats, Bools]:
    """Return each split's support, and the cut with the highest expected gain.

    The model judges differences against the spread of the whole data, so it would divide even one
    cloud. If most cells lie in one branch that no gap divides, that branch is therefore tested.
    """
    children, support, shares = splits.children, splits.support(model), splits.shares()
    gains = shares * (support - LEAST_SUPPORT)
    if clubs.geometry is None or splits.valleys is None:
        return support, best_cut(children, gains)
    gaps = splits.valleys.gaps()
    small = node_sums(children, clubs.sizes)[len(clubs.sizes) :] < SMALL_SHARE * clubs.sizes.sum()
    cut = best_cut(
        children,
        np.where(gaps & small & (splits.valleys.ratio < EMPTY_VALLEY), np.abs(gains), gains),
    )
    branches = cluster_nodes(children, with_ancestors(children, cut & gaps))
    sizes = np.bincount(branches, clubs.sizes)
    inside = branches == sizes.argmax()
    within = node_sums(children, ~inside)[len(inside) :] == 0
    # A branch that stays whole beside others needs no test.
    if 2 * sizes.max() <= sizes.sum() or (cut.any() and not cut[within].any()):
        return support, cut
    cells = clubs.cells[inside[clubs.of_cell[clubs.cells]]]
    cells = cells[distinct_cells(clubs.geometry.keys[cells])[: population.SAMPLE]]
    if len(cells) < population.FEWEST_CELLS:
        return support, cut
    if population.is_one_population(clubs.geometry.points[cells], rng):
        return np.where(within, SUPPORT_WITHOUT_STRUCTURE * support, support), cut & ~within
    if not cut.any():  # there are types, so any split that is better than average is a gain
        cut = best_cut(children, shares * (support - np.average(support, weights=shares)))
    return support, cut


def _settle(
    graph: Graph,
    order: Ints,
    clubs: Ints32,
    cluster_of_club: Ints32,
    likeness: Floats,
    workers: int,
) -> Ints32:
    """Move cells between clusters. One that moves joins the club there most like its own."""
    before = cluster_of_club.take(clubs)
    sizes = np.bincount(before)
    at_home = share_at_home(graph, before, np.ones(len(clubs), np.float32), workers)
    for resolution in SETTLING_RESOLUTIONS:
        could_move = at_home < (1 + resolution) / 2
        after = move(graph, masses(graph, resolution), order, before, waiting=could_move)
        gained = np.bincount(after, minlength=len(sizes)) - sizes
        if 3 * gained.max() <= len(clubs):
            break
    moved, clubs = np.flatnonzero(after != before), clubs.copy()
    for cluster in np.unique(after[moved]):
        cells, there = moved[after[moved] == cluster], np.flatnonzero(cluster_of_club == cluster)
        clubs[cells] = there[likeness[:, there].argmax(axis=1)][clubs[cells]]
    return clubs


def _without_small_clubs(
    splits: Splits,
    support: Floats,
    cut: Bools,
    clubs: Ints32,
    sizes: Floats,
    likeness: Floats,
    min_size: int,
) -> tuple[Hierarchy, Ints32]:
    """Return the finished tree, in which every club has `min_size` cells if there are that many.

    The smallest club joins the most alike one, in its own cluster if there is another, and so on.
    """
    n_clubs, clusters = len(sizes), cluster_nodes(splits.children, cut)
    preference = likeness + 2 * np.abs(likeness).max() * (clusters[:, None] == clusters)
    target, sizes = np.arange(n_clubs), sizes.copy()
    for _ in range(n_clubs - 1):
        if sizes[club := sizes.argmin()] >= min_size:
            break
        preference[:, club] = -np.inf
        target[target == club] = other = preference[club].argmax()
        sizes[[other, club]] = sizes[other] + sizes[club], np.inf
    children, nodes, image = keep_leaves(splits.children, np.isfinite(sizes))
    kept = nodes[len(children) + 1 :] - n_clubs
    support, cut = support[kept], cut[kept]
    clubs, order = image[target].astype(np.int32).take(clubs), split_order(children, support, cut)
    return finish(children, clubs, order, splits.node_entropy[nodes], support, cut, nested=True)
