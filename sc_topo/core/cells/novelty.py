"""How unlike any reference cell the cells of a query are.

One cell is too noisy to tell. So the query is divided into small groups, and each group's centre,
in which the noise has averaged out, is compared with the reference cells nearest to it.
"""

import math
from typing import NamedTuple

import numpy as np

from sc_topo.core.cells.graph import part_means
from sc_topo.core.cells.neighbors import Scorer, k_means, nearest_of
from sc_topo.core.cells.placing import Placer
from sc_topo.core.types import Floats, Floats32, Ints, Ints32

CELLS_PER_GROUP = 20  # at least; large labels get half the square root of their size
NEIGHBORS = 20  # more than the few stray cells of another type that most references hold
#: A group of `m` cells is off by chance by its variance over `m`. This many times that is ignored.
CHANCE = 3
PRIOR_CELLS = 3  # a group's variance starts from this many cells of the reference's variance
#: A batch effect is allowed for if the query mirrors this share of the variance between labels.
LEAST_COVERAGE = 0.6
FEWEST_CELLS = 10  # in a group or a label that speaks for others
USUAL_SCORE = 0.04  # scores are halved if even the typical label's best cells have this score


class Novelty(NamedTuple):
    """Groups of query cells. A score is a squared distance from the reference, over a variance."""

    scorer: Scorer
    scores: Floats32
    allowance: float  #: by which the scores were divided, because all labels lie apart

    def of(self, points: Floats32) -> Floats32:
        """Return the score of each cell's nearest group."""
        nearest = [scores.argmin(axis=1) for scores in self.scorer.blocks(points)]
        return self.scores.take(np.concatenate(nearest))


def fit_novelty(
    placer: Placer, reference: Floats32, known: Ints32, query: Floats32, rng: np.random.Generator
) -> Novelty:
    """Group the query's cells and score the groups. `placer` was fitted to the `known` labels."""
    labels, origin = placer.place(query)[0], placer.scorer.origin
    reference, query = ((each - origin) @ placer.whitening for each in (reference, query))
    groups = _small_groups(query, labels, rng)
    centres, sizes = part_means(query, groups), np.bincount(groups)
    squares = np.bincount(groups, ((query - centres[groups]) ** 2).sum(axis=1))
    variances = (squares + PRIOR_CELLS * query.shape[1]) / (sizes - 1 + PRIOR_CELLS)

    matches, spreads, counts = _neighborhoods(reference, known, centres)
    distances = ((centres - matches) ** 2).sum(axis=1) - spreads / counts
    scores = (distances / np.maximum(variances, spreads) - CHANCE / sizes).clip(0)
    if (large := sizes >= FEWEST_CELLS).any():  # a few cells prove little without those beside them
        scores = np.maximum(scores, scores[large][nearest_of(centres[large], centres)])

    # A query of only new types lies apart as a whole too, but does not mirror the reference.
    mirrored = _covariance(centres, matches, sizes)
    means = part_means(reference, known)
    is_covered = mirrored > LEAST_COVERAGE * _covariance(means, means, np.bincount(known))
    allowance = 1 + is_covered * _batch_effect(scores[groups], labels) / USUAL_SCORE
    factors = np.vstack([-2 * placer.whitening @ centres.T, (centres**2).sum(axis=1)])
    return Novelty(Scorer(origin, factors), (scores / allowance).astype(np.float32), allowance)


def _small_groups(points: Floats32, labels: Ints32, rng: np.random.Generator) -> Ints32:
    """Divide each label by k-means, and return each cell's group."""
    groups = np.full(len(points), -1, np.int32)
    for label in np.unique(labels):
        own = points[labels == label]
        count = max(round(min(len(own) / CELLS_PER_GROUP, math.sqrt(len(own)) / 2)), 1)
        # Further seeds among the outlying cells give a rare new type a group of its own.
        odds = ((own - own.mean(axis=0)) ** 2).sum(axis=1, dtype=float) ** 2 + 1e-9
        outlying = rng.choice(len(own), math.ceil(count / 2), p=odds / odds.sum())
        seeds = own[np.union1d(rng.choice(len(own), count, replace=False), outlying)]
        groups[labels == label] = groups.max() + 1 + k_means(own, seeds, rounds=4)[1]
    return groups


def _neighborhoods(
    reference: Floats32, known: Ints32, centres: Floats32
) -> tuple[Floats32, Floats32, Ints]:
    """Return the mean, the variance and the number of the reference cells nearest each centre."""
    most, found = min(NEIGHBORS, len(reference)), []
    for scores in Scorer.of(reference).blocks(centres):
        nearest = scores.argpartition(most - 1)[:, :most]
        order = np.take_along_axis(scores, nearest, 1).argsort()
        found.append(np.take_along_axis(nearest, order, 1))
    nearest = np.vstack(found)
    # Around a small label, further neighbours would come from other types.
    counts = ((np.bincount(known)[known[nearest[:, 0]]] + 1) // 2).clip(max=most)
    points, used = reference[nearest], (np.arange(most) < counts[:, None])[:, :, None]
    return points.mean(axis=1, where=used), points.var(axis=1, where=used).sum(axis=1), counts


def _covariance(one: Floats32, other: Floats32, sizes: Ints) -> float:
    """Return the covariance of paired points, summed over the axes."""
    products = (one - np.average(one, axis=0, weights=sizes)) * other
    return float(np.average(products.sum(axis=1), weights=sizes))


def _batch_effect(scores: Floats, labels: Ints32) -> float:
    """Return the score that most labels reach even in their best cells, unlike a new type's."""
    common = np.flatnonzero(np.bincount(labels) >= FEWEST_CELLS)
    lowest = sorted(np.quantile(scores[labels == label], 0.25) for label in common)
    return float(lowest[(len(lowest) - 1) // 2]) if len(lowest) > 1 else 0
