"""The Gaussian dense graph, exp(-d²/σ²), and its sums over the nodes of a tree."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from sc_topo._logging import progress
from sc_topo.core.cells.graph import sample_edges
from sc_topo.core.cells.tree import node_sums, sort_cells, spans
from sc_topo.core.types import Floats, Floats32, Ints, Ints32

SAMPLE = 2048
BLOCK = 2**21  # entries held at once
BALANCING_STEPS = 20


def default_sigma(points: Floats32, graph: sparse.csr_matrix) -> float:
    """Return a width that follows the spread of the cells and not their noise.

    What neighbours do not share is noise, so σ² is 1.2 times the total variance less half the
    mean squared length of an edge.
    """
    variance = noise = float(points[:: 1 + len(points) // SAMPLE].var(axis=0, dtype=float).sum())
    if graph.nnz:
        one, other, _ = sample_edges(graph, SAMPLE)
        steps = points[one] - points[other]
        noise = float(np.einsum("ij,ij->i", steps, steps).mean(dtype=float)) / 2
    return float(np.sqrt(1.2 * max(variance - noise, 0.1 * variance))) or 1.0


def gaussian(one: Floats, other: Floats, sigma: float) -> Floats:
    """Return the weights between two sets of points."""
    origin = one.mean(axis=0)
    one, other = (one - origin) / sigma, (other - origin) / sigma
    exponents: Floats = one @ (2 * other.T)
    exponents -= np.einsum("ij,ij->i", one, one)[:, None]
    exponents -= np.einsum("ij,ij->i", other, other)
    return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)


def affinity(points: Floats32, sigma: float) -> Floats32:
    """Return the whole dense graph, with no self-loops."""
    size = len(points)
    matrix, exact = np.empty((size, size), np.float32), points.astype(np.float64)
    step = max(128, points.shape[1] // 2)  # each block shifts all the points again
    for start in range(0, size, step):
        rows = slice(start, start + step)
        block = gaussian(exact[rows], exact[start:], sigma).astype(np.float32)
        corner = np.triu(block[:, :step], 1)
        block[:, :step] = corner + corner.T
        matrix[rows, start:], matrix[start:, rows] = block, block.T
    return matrix


def balanced_sums(
    centres: Floats32, sizes: Floats, children: Ints, sigma: float
) -> tuple[Floats, Floats]:
    """Return each node's inner weight and volume in the dense graph between the leaves' centres.

    The graph is rescaled until each leaf's volume is its number of cells, so that crowded regions
    weigh no more than sparse ones. That also cancels the spread within each leaf.
    """
    starts, stops = spans(children, np.ones(len(sizes)))
    order = np.argsort(starts[: len(sizes)])
    weights = np.exp(-cdist(centres[order], centres[order], "sqeuclidean") / sigma**2)
    scale = np.ones(len(sizes))
    for _ in range(BALANCING_STEPS):
        scale = np.sqrt(scale * sizes[order] / np.einsum("ij,j->i", weights, scale))
    table = np.pad((weights * scale * scale[:, None]).cumsum(axis=0).cumsum(axis=1), (1, 0))
    inner = table[stops, stops] - 2 * table[starts, stops] + table[starts, starts]
    return inner, table[stops, -1] - table[starts, -1]


def exact_sums(
    points: Floats32, leaf_of_cell: Ints32, children: Ints, sigma: float
) -> tuple[Floats, Floats]:
    """Return each node's inner weight and volume in the dense graph, a block at a time."""
    leaves = len(children) + 1
    cells, starts, stops = sort_cells(children, leaf_of_cell)
    ordered, degrees = points[cells].astype(np.float64), np.zeros(len(cells))
    # Each pair of cells lies in one leaf, or across one split.
    pairs = np.concatenate([np.arange(leaves).repeat(2).reshape(-1, 2), children])
    added = np.zeros(len(pairs))
    for node, (one, other) in progress(enumerate(pairs), total=len(pairs), label="dense graph"):
        columns = slice(starts[other], stops[other])
        step = 1 + BLOCK // (stops[other] - starts[other])
        for start in range(starts[one], stops[one], step):
            rows = slice(start, min(start + step, stops[one]))
            block = gaussian(ordered[rows], ordered[columns], sigma)
            if one == other:
                np.fill_diagonal(block[:, start - starts[one] :], 0)
            else:
                degrees[columns] += block.sum(axis=0)
            degrees[rows] += block.sum(axis=1)
            added[node] += block.sum() * (1 if one == other else 2)
    volumes = np.bincount(leaf_of_cell[cells], degrees)
    return node_sums(children, added[:leaves], added[leaves:]), node_sums(children, volumes)
