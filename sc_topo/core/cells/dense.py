"""The Gaussian dense graph, exp(-d²/σ²), and its sums over the nodes of a tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sc_topo._logging import progress
from sc_topo.core.cells.tree import node_sums, sort_cells
from sc_topo.core.parallel import one_blas_thread, thread_map
from sc_topo.core.types import Floats, Floats32, Ints, Ints32

BLOCK = 2**21  # entries held at once
BALANCING_STEPS = 20
SINGLE_PRECISION_REACH = 5  # in σ from the mean, within which float32 errs by about 1e-5 at most


def in_widths(points: Floats32, sigma: float) -> Floats:
    """Return the points in units of σ from their mean, as `gaussian` takes them."""
    scaled: Floats = (points - points.mean(axis=0, dtype=float)) / sigma
    return scaled


def gaussian(one: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
    """Return the weights between two sets of points."""
    exponents: NDArray[Any] = (2 * one) @ other.T
    exponents -= np.einsum("ij,ij->i", one, one)[:, None]
    exponents -= np.einsum("ij,ij->i", other, other)
    np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)
    return exponents


def affinity(points: Floats32, sigma: float, workers: int) -> Floats32:
    """Return the whole dense graph, with no self-loops."""
    size, step = len(points), max(128, points.shape[1] // 4)
    matrix, scaled = np.empty((size, size), np.float32), in_widths(points, sigma)
    near = np.einsum("ij,ij->i", scaled, scaled).max() < SINGLE_PRECISION_REACH**2
    places = scaled.astype(np.float32) if near else scaled

    def fill(start: int) -> None:
        rows = slice(start, start + step)
        block = gaussian(places[rows], places[start:])
        corner = np.triu(block[:, :step], 1)
        block[:, :step] = corner + corner.T
        matrix[rows, start:], matrix[start:, rows] = block, block.T

    with one_blas_thread():
        list(thread_map(fill, range(0, size, step), workers))
    return matrix


def balanced_graph(centres: Floats, sizes: Floats, sigma: float) -> Floats:
    """Return the dense graph between the clubs' centres, with each club's volume its size.

    Rescaled so, crowded regions weigh no more than sparse ones, and the spread within a club
    cancels.
    """
    weights: Floats = gaussian(centres / sigma, centres / sigma)
    np.fill_diagonal(weights, 1)
    scale = np.ones(len(sizes))
    for _ in range(BALANCING_STEPS):
        scale = np.sqrt(scale * sizes / (weights @ scale))
    return weights * np.outer(scale, scale)


def exact_sums(
    points: Floats32, leaf_of_cell: Ints32, children: Ints, sigma: float
) -> tuple[Floats, Floats]:
    """Return each node's inner weight and volume in the dense graph, a block at a time."""
    leaves = len(children) + 1
    cells, starts, stops = sort_cells(children, leaf_of_cell)
    ordered, degrees = in_widths(points[cells], sigma), np.zeros(len(cells))
    # Each pair of cells lies in one leaf, or across one split.
    pairs = np.concatenate([np.arange(leaves).repeat(2).reshape(-1, 2), children])
    added = np.zeros(len(pairs))
    for node, (one, other) in progress(enumerate(pairs), total=len(pairs), label="dense graph"):
        columns = slice(starts[other], stops[other])
        step = 1 + BLOCK // (stops[other] - starts[other])
        for start in range(starts[one], stops[one], step):
            rows = slice(start, min(start + step, stops[one]))
            block = gaussian(ordered[rows], ordered[columns])
            if one == other:
                np.fill_diagonal(block[:, start - starts[one] :], 0)
            else:
                degrees[columns] += block.sum(axis=0)
            degrees[rows] += block.sum(axis=1)
            added[node] += block.sum() * (1 if one == other else 2)
    volumes = np.bincount(leaf_of_cell[cells], degrees)
    return node_sums(children, added[:leaves], added[leaves:]), node_sums(children, volumes)
