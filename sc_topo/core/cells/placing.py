"""Placing new cells among labelled ones, by mixture discriminant analysis.

Each group of labelled cells is summarised by a few k-means centres, its *prototypes*. They are the
means of Gaussians that share one covariance, so one matrix product scores a cell against them all.
"""

import math
from typing import NamedTuple

import numpy as np

from sc_topo.core.cells.graph import group, part_means
from sc_topo.core.cells.neighbors import Scorer, k_means
from sc_topo.core.jit import lean_kernel
from sc_topo.core.types import Floats, Floats32, Ints, Ints32

CELLS_PER_PROTOTYPE = 40  # at least; large groups get half the square root of their size
#: Cells further from their centre than this many usual distances shape neither it nor the spread.
OUTLYING = 4
#: Real types have heavier tails than Gaussians. Log-likelihoods are divided by this.
TEMPERATURE = 2.5
NEGLIGIBLE = 8  # a prototype this far behind the best, in log-likelihood, gets no vote


class Placer(NamedTuple):
    """A fitted mixture. Its prototypes are sorted by label."""

    scorer: Scorer  #: gives each prototype's negative log-likelihood, less a constant for each cell
    whitening: Floats32  #: in `points @ whitening`, the prototypes' covariance is the identity
    groups: Ints32  #: of each prototype
    labels: Ints32  #: of each prototype
    starts: Ints  #: the first prototype of each label

    def place(self, points: Floats32) -> tuple[Ints32, Floats32]:
        """Return each cell's best group within its likeliest label, and that label's chance."""
        found, chances = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
        done = 0
        for scores in self.scorer.blocks(points):
            rows = slice(done, done := done + len(scores))
            found[rows] = scores.argmin(axis=1)
            _vote(scores, self.labels, self.starts, found[rows], chances[rows])
        return self.groups.take(found), chances


def fit_placer(
    points: Floats32,
    groups: Ints32,
    label_of_group: Ints32,
    weights: Floats,
    rng: np.random.Generator,
    counts: Floats | None = None,
) -> Placer:
    """Fit the mixture to cells in groups, such as clubs, that make up labels, such as clusters.

    Each point stands for `weights` cells, and no group may be empty. Each group gets about `counts`
    prototypes, and one at least.
    """
    members, starts = group(groups)
    if counts is None:
        counts = np.minimum(np.diff(starts) / CELLS_PER_PROTOTYPE, np.sqrt(np.diff(starts)) / 2)
    owners: list[int] = []
    prototypes = np.empty(len(points), np.int32)
    for owner in np.argsort(label_of_group, kind="stable"):
        cells, count = members[starts[owner] : starts[owner + 1]], max(round(counts[owner]), 1)
        seeds = points[rng.choice(cells, count, replace=False)]
        parts = k_means(points[cells], seeds, rounds=4 if count > 1 else 1)[1]
        prototypes[cells] = len(owners) + parts
        owners += [owner] * (parts.max() + 1)

    centres = trimmed_means(points, prototypes)
    if not (residuals := points - centres[prototypes]).any():
        residuals = (points - points[0]) / 100  # exact copies get a small spread, as a unit
    whitening = whitening_of(residuals, max(len(points) - len(centres), 1))
    origin = np.median(centres, axis=0)
    whitened = (centres - origin) @ whitening
    constants = (whitened**2).sum(axis=1) / 2 - np.log(np.bincount(prototypes, weights))
    factors = np.vstack([-whitening @ whitened.T, constants]) / TEMPERATURE
    labels = label_of_group[owners]
    return Placer(
        Scorer(origin, factors.astype(np.float32)),
        whitening.astype(np.float32),
        np.array(owners, np.int32),
        labels,
        group(labels)[1],
    )


def trimmed_means(points: Floats32, labels: Ints32) -> Floats32:
    """Return the mean of each part, without the outlying cells that would drag it away."""
    distances = np.linalg.norm(points - part_means(points, labels)[labels], axis=1)
    kept = distances <= OUTLYING * (np.bincount(labels, distances) / np.bincount(labels))[labels]
    return part_means(points[kept], labels[kept])


def whitening_of(residuals: Floats32, freedom: int) -> Floats:
    """Return the matrix that gives the residuals unit covariance, shrunk where they are few."""
    dims = residuals.shape[1]
    lengths = np.linalg.norm(residuals, axis=1)
    if not lengths.any():
        return np.eye(dims)
    longest = OUTLYING * np.median(lengths[lengths > 0])
    scaled = residuals / np.maximum(lengths, longest)[:, None]
    covariance = (scaled.T @ scaled).astype(float) * float(longest) ** 2 / freedom
    shrinkage = min(0.05 + 2 * dims / (freedom + dims), 1)
    covariance += shrinkage * (np.eye(dims) * np.trace(covariance) / dims - covariance)
    variances, axes = np.linalg.eigh(covariance)
    whitening: Floats = axes / np.sqrt(variances)
    return whitening


@lean_kernel
def _vote(scores: Floats32, labels: Ints32, starts: Ints, found: Ints32, chances: Floats32) -> None:
    """Add up the likelihoods by label. `found` comes in as each cell's best prototype."""
    for cell in range(len(found)):
        line, label = scores[cell], labels[found[cell]]
        best = line[found[cell]]
        limit, rivals = best + np.float32(NEGLIGIBLE), np.int32(0)
        for prototype in range(len(line)):  # this vectorises, and most cells have no rival
            rivals += (line[prototype] <= limit) & (labels[prototype] != label)
        chances[cell] = 1
        total, most = 0.0, 0.0
        for label in range(len(starts) - 1 if rivals else 0):
            votes, nearest = 0.0, starts[label]
            for prototype in range(starts[label], starts[label + 1]):
                if line[prototype] <= limit:
                    votes += math.exp(best - line[prototype])
                    nearest = prototype if line[prototype] < line[nearest] else nearest
            total += votes
            if votes > most:
                most, found[cell] = votes, nearest
        if rivals:
            chances[cell] = most / total
