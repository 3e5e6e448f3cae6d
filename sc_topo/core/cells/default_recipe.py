"""TEC-U as it measures best. The method's page in the docs gives the reason for each step."""

import math

import numpy as np

from sc_topo.core.cells.combination import SMALL_FIRST, Forest, combine, conductances
from sc_topo.core.cells.contraction import best_cut, split_gains
from sc_topo.core.cells.dense import balanced_sums, default_sigma
from sc_topo.core.cells.evidence import (
    DISTANT,
    LOWEST_IN_A_BLOB,
    SEVERED,
    Evidence,
    embedding_evidence,
    graph_evidence,
    real_gaps,
    split_distances,
)
from sc_topo.core.cells.graph import Graph, as_graph, collapse, damp_hubs, part_means, renumber
from sc_topo.core.cells.hierarchy import Hierarchy, finish
from sc_topo.core.cells.merging import follow_strongest, move_vertices
from sc_topo.core.cells.neighbors import nearest_neighbors, nearest_of, rank_weights
from sc_topo.core.cells.tree import cluster_nodes, last_splits, prune, split_order, with_ancestors
from sc_topo.core.cells.votes import vote
from sc_topo.core.objective import MODULARITY, Objective, make_objective, part_costs
from sc_topo.core.types import Bools, Floats, Floats32, Ints, Ints32

SWEEPS = 4
MAX_CELLS_MERGED_TWICE = 50_000
MAX_CELLS_SWEPT = 200_000
MAX_PARTS = 2000
MAX_EDGES = 100_000
MAX_CLUBS = 200
DENSE_LEAVES = 512  # the dense graph is evaluated on at most this many nodes
STRAY_CELLS = 5
# A valley adds to a split's gain this much, times its depth and the share of pairs that it parts.
VALLEY_WEIGHT = 0.1
RARE_ONE_IN = 20  # cells
RARE_DISTANCE = 0.4  # squared, over σ²


def default_alphas(n_cells: int, *, has_embedding: bool) -> tuple[float, float]:
    """Return the contraction's exponents. A sparse graph's cuts get thinner as it grows."""
    return (2.0 if has_embedding else 1 + min(3 / math.sqrt(n_cells), 1), 1.0)


def build(
    graph: Graph,
    points: Floats32,
    objective: Objective,
    *,
    sigma: float,
    least_clubs: int,
    rng: np.random.Generator,
    workers: int,
) -> tuple[Hierarchy, Ints32]:
    """Return the hierarchy and each cell's club. Without an embedding, `points` has no columns."""
    graph = damp_hubs(graph)
    parts, coarse = _merge(graph, points, rng, workers)
    n_clubs = min(max(len(parts) // 10, 16), MAX_CLUBS)
    forest, conductance, kept = _combine(coarse, parts, points, sigma, n_clubs)
    if kept.sum() + 1 < least_clubs:
        if len(coarse.volume) < least_clubs:
            parts, coarse = np.arange(len(parts), dtype=np.int32), graph
        forest, conductance, kept = _combine(coarse, parts, points, sigma, 2 * least_clubs)
    children, nodes, club_of_part = prune(forest.children, kept)
    clubs, conductance = club_of_part.take(parts), conductance[kept]
    sizes, centres = forest.size[nodes], forest.centre[nodes]

    if points.shape[1]:
        evidence = embedding_evidence(conductance, points, clubs, children, centres, sigma, workers)
        entropy = _dense_entropy(children, centres, sizes, objective, sigma)
    else:
        evidence = graph_evidence(conductance)
        entropy = part_costs(
            objective, forest.inner[nodes], forest.volume[nodes], forest.volume[-1]
        )
    cut = _choose(children, sizes, entropy, evidence)

    # Distant, large and thinly connected sides come apart first.
    balance = sizes[children].prod(axis=1) / sizes[children].sum(axis=1)
    order = split_order(children, evidence.distance * np.sqrt(balance) / (conductance + 0.01), cut)
    # Entropy divides even one Gaussian blob, so there must be a gap somewhere.
    cut &= real_gaps(evidence, int(cut.sum())).any()
    cluster_of_club = np.unique(cluster_nodes(children, cut), return_inverse=True)[1]
    clubs = vote(graph, clubs, cluster_of_club.astype(np.int32), workers)[0]
    return finish(children, clubs, order, entropy, evidence.support, cut, nested=True)


def _merge(
    graph: Graph, points: Floats32, rng: np.random.Generator, workers: int
) -> tuple[Ints32, Graph]:
    """Return small, pure parts and their graph. Modularity finds them without a logarithm."""
    objective = Objective(MODULARITY, 0.1 * math.sqrt(len(points)), 1.0)
    if len(points) > MAX_CELLS_SWEPT:
        parts = follow_strongest(graph, rng)
    else:
        parts = move_vertices(graph, objective, rng, SWEEPS)
    if len(parts) <= MAX_CELLS_MERGED_TWICE:  # where two runs disagree, combination decides
        again = move_vertices(graph, objective, rng, SWEEPS)
        pairs = parts * np.int64(len(parts)) + again
        parts = np.unique(pairs, return_inverse=True)[1].astype(np.int32)
    coarse = collapse(graph, parts, workers)
    while _too_large(coarse):
        connected = np.count_nonzero(np.diff(coarse.indptr))
        moved = move_vertices(coarse, objective, rng, 1)
        parts, coarse = moved.take(parts), collapse(coarse, moved, workers)
        if len(moved) - len(coarse.volume) < 0.3 * connected:
            # A hub, for one, is too large to join at this resolution.
            objective = objective._replace(alpha1=objective.alpha1 / 4)

    # A few cells that no edge reaches would sit at the top of the tree, ahead of every real split.
    few = np.bincount(parts) < np.clip(len(parts) / 50, 2, STRAY_CELLS)
    stray = few & (np.diff(coarse.indptr) == 0)
    if points.shape[1] and stray.any() and not stray.all():
        centres, moved = part_means(points, parts), np.arange(len(stray), dtype=np.int32)
        moved[stray] = moved[~stray][nearest_of(centres[~stray], centres[stray])]
        moved = renumber(moved)
        parts, coarse = moved.take(parts), collapse(coarse, moved)
    return parts, coarse


def _too_large(coarse: Graph) -> bool:
    """Return whether combination, which is the more accurate, would be slow on this graph."""
    degrees = np.diff(coarse.indptr)
    dense = len(coarse.indices) > MAX_EDGES or degrees.max() > MAX_PARTS
    return bool(dense and np.count_nonzero(degrees) > MAX_PARTS)


def _combine(
    coarse: Graph, parts: Ints32, points: Floats32, sigma: float, n_clubs: int
) -> tuple[Forest, Floats, Bools]:
    """Build the whole tree, and mark the joins that stay above the clubs."""
    sizes, centres = np.bincount(parts).astype(float), part_means(points, parts)
    forest = combine(coarse, sizes, centres)
    if len(sizes) > 1 and _ends_in_noise(forest, sigma):
        forest = combine(coarse, sizes, centres, SMALL_FIRST)
    conductance = conductances(forest)
    # However many there are, no club may hide a gap.
    gaps = conductance < SEVERED
    kept = with_ancestors(forest.children, last_splits(forest.children, n_clubs) | gaps)
    return forest, conductance, kept


def _ends_in_noise(forest: Forest, sigma: float) -> bool:
    """Return whether even the last join is no border.

    Where noise rules, small parts look distant, join last, and would take every cut.
    """
    root = forest.children[-1:]
    distant = split_distances(root, forest.centre, sigma)[0] > DISTANT
    rare_type = distant and forest.size[root].min() >= STRAY_CELLS
    return bool(conductances(forest)[-1] > LOWEST_IN_A_BLOB and not rare_type)


def _dense_entropy(
    children: Ints, centres: Floats32, sizes: Floats, objective: Objective, sigma: float
) -> Floats:
    """Return each node's cost in the dense graph."""
    cut = last_splits(children, DENSE_LEAVES)
    top, nodes, _ = prune(children, cut)
    leaves = nodes[: len(top) + 1]
    inner, volume = balanced_sums(centres[leaves], sizes[leaves], top, sigma)
    entropy = np.empty(len(sizes))
    entropy[nodes] = part_costs(objective, inner, volume, volume[-1])
    for split in np.flatnonzero(~cut)[::-1]:  # further down, a split neither gains nor loses
        node, sides = len(children) + 1 + split, children[split]
        entropy[sides] = entropy[node] * sizes[sides] / sizes[node]
    return entropy


def _choose(children: Ints, sizes: Floats, entropy: Floats, evidence: Evidence) -> Bools:
    """Contract the tree, with each split's entropy gain weighed against its evidence."""
    pairs = 2 * sizes[children].prod(axis=1) / sizes[-1] ** 2  # the share that a split separates
    depth = np.clip(-0.3 - np.log(1.02 - evidence.support), -2, 2)
    gains = split_gains(children, entropy) + VALLEY_WEIGHT * pairs * depth
    # A flat split is made only for the sake of those beneath it.
    gains = np.where(evidence.flat, np.minimum(gains, 0), gains)
    # Entropy, like modularity, would lump small types however clear the gap between them.
    small = sizes[children].min(axis=1) < sizes[-1] / RARE_ONE_IN
    rare = small & evidence.empty & (evidence.distance > RARE_DISTANCE)
    gains = np.where(rare, np.maximum(gains, VALLEY_WEIGHT * pairs), gains)
    forced = with_ancestors(children, evidence.island)
    cut = best_cut(children, np.where(forced, 1 + np.abs(gains).sum(), gains))
    return cut if cut.any() else with_ancestors(children, real_gaps(evidence, 0))


def cluster_points(
    points: Floats32, rng: np.random.Generator, workers: int
) -> tuple[Hierarchy, Ints32]:
    """Return the default hierarchy of an embedding, on our own graph of it."""
    matrix = rank_weights(
        nearest_neighbors(points, max(1, min(14, (len(points) - 1) // 2)), workers)[0]
    )
    objective = make_objective("topology", None, None, default=(2.0, 1.0))
    sigma = default_sigma(points, matrix)
    return build(
        as_graph(matrix), points, objective, sigma=sigma, least_clubs=1, rng=rng, workers=workers
    )
