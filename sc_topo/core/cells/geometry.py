"""The scale and the noise of an embedding, measured so that a few extreme cells change nothing."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sc_topo.core.cells.graph import Graph, part_means
from sc_topo.core.types import Bools, Floats, Floats32, Ints, Ints32

SAMPLE = 2048  #: cells
MEDIAN_SAMPLE = 255
EDGE_SAMPLE = 4096
CLUB_SAMPLE = 64  #: cells that give a club's centre
FAR = 4  #: in median distances from the middle; cells beyond that do not set the scale
SIGMA_SQUARED = 1.2  #: of the dense graph, in units of the variance that is not noise
LEAST_SIGNAL = 0.05  #: as a share of the variance
MAX_AXES = 100  #: whose noise is measured
RIDGE = 0.1  #: of the mean noise, added along every axis
#: The part that all directions share: this much of the clubs' mean squared distance from the
#: origin, and this much of a cell's noise.
SHARED_SPREAD, SHARED_NOISE = 0.3, 0.1


def fingerprints(matrix: Any) -> Floats:
    """Return a number for each row, which changes with any of its values."""
    factors = np.sin(np.arange(1.0, matrix.shape[1] + 1)).round(6)
    if sparse.issparse(matrix):
        return np.asarray(matrix @ factors)
    # Unlike a matrix product, einsum rounds a row alike wherever it stands.
    return np.asarray(np.einsum("ij,j->i", np.ascontiguousarray(matrix), factors))


def distinct_cells(keys: Ints, groups: Ints32 | int = 0) -> Ints:
    """Return one cell for each key in each group, sorted by group and then by key."""
    both = np.asarray(groups, np.int64) << 40 | keys
    order = np.argsort(both)
    cells: Ints = order[np.diff(both[order], prepend=-1) != 0]
    return cells


def near_the_middle(points: Floats32) -> tuple[Bools, float]:
    """Mark which of some shuffled points are not far from the rest, and return what is far."""
    radii = np.linalg.norm(points - np.median(points[:MEDIAN_SAMPLE], axis=0), axis=1)
    reach = FAR * float(np.median(radii))
    return radii <= reach, reach


class Geometry(NamedTuple):
    """An embedding, and what a sample of its cells says about it."""

    points: Floats32
    keys: Ints  #: a random number that each cell draws from its coordinates, whatever its row
    origin: Floats  #: the mean of the cells that are not far
    reach: float  #: the distance from the origin beyond which a cell is far
    steps: Floats32  #: from cells to their neighbours. What neighbours do not share is noise.
    sigma: float  #: the width of the dense graph
    distinct_share: float  #: of the cells, once identical ones count as one

    @classmethod
    def of(cls, points: Floats32, graph: Graph) -> "Geometry":
        """Measure an embedding along the edges of its graph."""
        keys = _scramble(fingerprints(points))
        drawn = np.flatnonzero(keys <= 2**40 * min(1, SAMPLE / len(keys)))
        cells = drawn[distinct_cells(keys[drawn])] if len(drawn) else np.arange(1)
        distinct_share = len(cells) / max(len(drawn), 1)
        near, reach = near_the_middle(points[cells])
        cells = cells[near]
        origin = points[cells].mean(axis=0, dtype=float)
        variance = float(points[cells].var(axis=0, dtype=float).sum())

        one, other = _edges_of(graph, cells, keys)
        steps = points[one] - points[other]
        squares = np.einsum("ij,ij->i", steps, steps)
        usable = (squares > 0) & (squares <= (2 * reach) ** 2)
        noise = squares[usable].mean(dtype=float) / 2 if usable.any() else 0
        sigma = np.sqrt(SIGMA_SQUARED * max(variance - noise, LEAST_SIGNAL * variance))
        return cls(points, keys, origin, reach, steps[usable], float(sigma) or 1.0, distinct_share)

    def centres(self, cells: Ints, clubs: Ints32) -> Floats:
        """Return each club's centre from its first `cells`, which are sorted by club.

        Far cells count only in a club that has no others.
        """
        starts = np.searchsorted(clubs[cells], np.arange(clubs.max() + 1))
        cells = cells[np.arange(len(cells)) - starts[clubs[cells]] < CLUB_SAMPLE]
        offsets, clubs = self.points.take(cells, axis=0), clubs[cells]
        offsets -= self.origin.astype(np.float32)
        far = np.einsum("ij,ij->i", offsets, offsets) > self.reach**2
        if far.any():
            kept = ~far | (np.bincount(clubs, ~far) == 0)[clubs]
            offsets, clubs = offsets[kept], clubs[kept]
        return part_means(offsets, clubs).astype(float)

    def directions(self, centres: Floats) -> tuple[Floats, float]:
        """Return the cosine between each two centres, and the number of dimensions of the noise.

        Each axis is measured in units of its noise. A centre that is near the origin, or lost in
        the noise, has no clear direction. All share a part, which makes such centres alike.
        """
        steps, near = self.steps, np.linalg.norm(centres, axis=1) <= self.reach
        if centres.shape[1] > MAX_AXES:
            axes = _leading_axes(centres, MAX_AXES)
            centres, steps = centres @ axes, steps @ axes.astype(np.float32)
        # Every step counts alike, however long it is.
        units = steps / (np.linalg.norm(steps, axis=1, keepdims=True) + np.float32(1e-30))
        noise, axes = np.linalg.eigh((units.T @ units).astype(float))
        noise = noise.clip(0) + 1e-9
        whitening = axes / np.sqrt(noise + RIDGE * noise.mean())
        scaled = centres @ whitening
        shared = SHARED_SPREAD * (scaled[near] ** 2).sum() / max(near.sum(), 1)
        if len(steps):
            shared += SHARED_NOISE * np.median(((steps @ whitening) ** 2).sum(axis=1)) / 2
        products = scaled @ scaled.T + shared + 1e-100
        lengths = np.sqrt(products.diagonal())
        return products / np.outer(lengths, lengths), noise.sum() ** 2 / (noise @ noise)


def _leading_axes(rows: Floats, count: int) -> Floats:
    """Return, as columns, the directions along which some wide rows reach farthest."""
    leading = np.linalg.eigh(rows @ rows.T)[1][:, -count:]
    return np.linalg.qr(rows.T @ leading)[0]


def _scramble(values: Floats) -> Ints:
    """Return 40 random-looking bits for each value."""
    bits = (values + 0.0).view(np.uint64)  # which turns -0 into 0
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return (bits >> np.uint64(24)).astype(np.int64)


def _edges_of(graph: Graph, cells: Ints, keys: Ints) -> tuple[Ints, Ints32]:
    """Return the two ends of a sample of these cells' edges."""
    degrees = graph.indptr[cells + 1] - graph.indptr[cells]
    one = np.repeat(cells, degrees)
    edges = np.arange(len(one)) + np.repeat(graph.indptr[cells + 1] - np.cumsum(degrees), degrees)
    other = graph.indices[edges]
    drawn = (keys[one] + 31 * keys[other]) % 2**20 <= 2**20 * EDGE_SAMPLE / max(len(one), 1)
    return one[drawn], other[drawn]
