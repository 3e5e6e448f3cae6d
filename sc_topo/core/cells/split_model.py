"""The model of whether two cells are of one type, and the tree that it builds over the clubs.

The log-odds of one type are a weighted sum of a few features. Some describe the two cells' clubs,
and build the tree. The others describe the split of the tree at which those clubs part.
`benchmarks/fit_split_model.py` fits the weights.
"""

from collections.abc import Callable, Mapping
from functools import partial
from operator import call
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform
from scipy.special import expit

from sc_topo.core.cells.dense import balanced_graph
from sc_topo.core.cells.geometry import Geometry, distinct_cells
from sc_topo.core.cells.graph import Graph, to_matrix
from sc_topo.core.cells.louvain import louvain_runs
from sc_topo.core.cells.tree import node_sums, sort_cells
from sc_topo.core.cells.valleys import Valleys, find_valleys
from sc_topo.core.objective import Objective, part_costs
from sc_topo.core.parallel import thread_map
from sc_topo.core.types import Floats, Ints, Ints32

Weights: TypeAlias = Mapping[str, float]

#: Entropy says much the same as direction, so its weight is set, and only the others are fitted.
WITH_EMBEDDING: Weights = {
    "intercept": -3.4,
    "together": 3.4,
    "direction": 2.7,
    "valley": 2.5,
    "separation": -0.5,
    "entropy": -0.5,
}
GRAPH_ALONE: Weights = {"intercept": -3.1, "together": 13.6, "leakiness": -9.6, "entropy": -0.5}
SEPARATIONS = (1, 30)  #: in standard deviations, beyond which more or less of it says nothing
RESOLUTIONS = np.geomspace(0.025, 10, 48)  #: of the runs that measure `together`


class Clubs(NamedTuple):
    """What is known of the clubs before there is a tree. Pairs are in scipy's condensed order."""

    of_cell: Ints32
    sizes: Floats
    features: dict[str, Floats]  #: of each pair
    weights: Floats  #: the graph in which entropy is measured, as a square matrix
    geometry: Geometry | None
    cells: Ints  #: with distinct coordinates, in random order within each club
    dimensions: float


class Splits(NamedTuple):
    """A tree over the clubs, and the features of its splits."""

    children: Ints
    split_of_pair: Ints  #: at which each two clubs part
    pair_shares: Floats  #: of all pairs of cells, for each two clubs
    features: dict[str, Floats]  #: of each two clubs, with those of their split
    node_entropy: Floats
    valleys: Valleys | None

    def shares(self) -> Floats:
        """Return the share of all pairs of cells that each split parts."""
        return np.bincount(self.split_of_pair, self.pair_shares)

    def support(self, weights: Weights) -> Floats:
        """Return the chance that two cells from the two sides of each split differ in type."""
        differ = self.pair_shares * expit(-log_odds(self.features, weights))
        return (np.bincount(self.split_of_pair, differ) / self.shares()).clip(0, 1)


def log_odds(features: Mapping[str, Floats], weights: Weights) -> Floats:
    """Return the log-odds, by these features, that the cells of two clubs are of one type."""
    total = sum(weights[name] * values for name, values in features.items())
    return np.asarray(weights["intercept"] + total)


def describe_clubs(
    clubs: Ints32,
    coarse: Graph,
    sizes: Floats,
    geometry: Geometry | None,
    rng: np.random.Generator,
    workers: int = 1,
) -> Clubs:
    """Measure how often each two clubs cluster together, and how alike their directions are."""
    if geometry is None:
        together, weights = (
            _together(coarse, rng),
            to_matrix(coarse).toarray() + np.diag(coarse.inner),
        )
        # Where the clubs keep their edges to themselves, even a continuum comes apart easily.
        leaving = 1 - coarse.inner.sum() / (coarse.volume.sum() or 1)
        features = {"together": together, "leakiness": together * np.sqrt(max(leaving, 0))}
        return Clubs(clubs, sizes, features, weights, None, np.arange(0), 0)
    jobs: list[Callable[[], Any]]
    jobs = [partial(_together, coarse, rng), partial(_in_space, clubs, sizes, geometry)]
    together, described = thread_map(call, jobs, workers)
    described.features["together"] = together
    return cast("Clubs", described)


def _together(coarse: Graph, rng: np.random.Generator) -> Floats:
    runs = louvain_runs(coarse, RESOLUTIONS, rng)
    counts = np.zeros((runs.shape[1], runs.shape[1]), np.uint8)
    for run in runs:
        counts += run[:, None] == run
    return np.asarray(squareform(counts, checks=False) / len(runs))


def _in_space(clubs: Ints32, sizes: Floats, geometry: Geometry) -> Clubs:
    cells = distinct_cells(geometry.keys, clubs)
    centres = geometry.centres(cells, clubs)
    cosines, dimensions = geometry.directions(centres)
    features = {"direction": squareform(cosines, checks=False)}
    weights = balanced_graph(centres, sizes, geometry.sigma)
    return Clubs(clubs, sizes, features, weights, geometry, cells, dimensions)


def describe_splits(clubs: Clubs, objective: Objective, weights: Weights, workers: int) -> Splits:
    """Join the clubs by average linkage, likeliest first, and measure each split."""
    odds = log_odds(clubs.features, weights)
    joins = linkage(odds.max() - odds, "average")
    children = joins[:, :2].astype(np.int64)
    joins[:, 2] = np.arange(len(joins))
    split_of_pair = cophenet(joins).astype(np.int64)
    shares = clubs.sizes / clubs.sizes.sum()
    pair_shares = 2 * squareform(np.outer(shares, shares), checks=False)

    across = np.bincount(split_of_pair, squareform(clubs.weights, checks=False))
    inner = node_sums(children, clubs.weights.diagonal(), 2 * across)
    volume = node_sums(children, clubs.weights.sum(axis=1))
    entropy = part_costs(objective, inner, volume, volume[-1])
    gains = _gains_within(objective, inner[children], across)
    of_splits, valleys = {"entropy": np.arcsinh(gains)}, None
    if clubs.geometry is not None:
        order, starts, stops = sort_cells(children, clubs.of_cell[clubs.cells])
        cells = clubs.cells[order].astype(np.int32)
        runs = starts[children], (stops - starts)[children]
        valleys = find_valleys(clubs.geometry.points, cells, *runs, workers)
        # In few dimensions the graph is thin everywhere, and only a valley marks a border.
        of_splits["valley"] = valleys.ratio**2 / np.sqrt(clubs.dimensions)
        of_splits["separation"] = np.log(valleys.separation.clip(*SEPARATIONS))
    features = clubs.features | {name: values[split_of_pair] for name, values in of_splits.items()}
    return Splits(children, split_of_pair, pair_shares, features, entropy, valleys)


def _gains_within(objective: Objective, sides: Floats, across: Floats) -> Floats:
    """Return by how much each split lowers the cost of its own node's graph, per pair parted."""
    whole = sides.sum(axis=1) + 2 * across + 1e-300
    inner, volume = sides / whole[:, None], (sides + across[:, None]) / whole[:, None]
    apart = part_costs(objective, inner.ravel(), volume.ravel(), 1.0).reshape(-1, 2).sum(axis=1)
    gains: Floats = part_costs(objective, np.ones(1), np.ones(1), 1.0) - apart
    return gains / (2 * volume.prod(axis=1) + 1e-9)
