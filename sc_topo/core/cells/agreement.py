"""Whether a graph and an embedding describe the cells alike."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sc_topo.core.types import Floats32, Ints

SAMPLE = 96  #: cells whose neighbours are compared
NEAREST = 8  #: of each, which a graph of this embedding should hold
MOST_EDGES = 30  #: of each, strongest first
BLOCK = 2**22  #: distances held at once
NEGLIGIBLE = 0.002  #: of the variance along an axis; shorter steps count as none


class Agreement(NamedTuple):
    """How the edges of a sample of cells compare with their nearest cells in an embedding."""

    #: The share of the edges that are as short as they can be: about 1 if the graph was built here.
    recall: float
    #: How many times longer, squared, the edges are along the axis where they differ most. It is
    #: high if the graph ignores something that parts the cells in the embedding, such as a batch.
    stretch: float


def measure_agreement(graph: sparse.csr_matrix, points: Floats32) -> Agreement:
    """Compare the edges of some cells with the steps to as many of their nearest cells."""
    linked = np.flatnonzero(np.diff(graph.indptr))
    cells = np.random.default_rng(0).choice(linked, min(SAMPLE, len(linked)), replace=False)
    if len(cells):  # far from the origin, float32 would lose the distances
        points = points - np.median(points[cells], axis=0).astype(np.float32)
    halves = np.einsum("ij,ij->i", points, points) / 2
    edges, steps, short = [], [], []
    for cell, scores in _scored(points, halves, cells):
        own = slice(graph.indptr[cell], graph.indptr[cell + 1])
        others = graph.indices[own][np.argsort(-graph.data[own].astype(float), kind="stable")]
        if not len(others := others[others != cell][:MOST_EDGES]):
            continue
        scores[cell] = np.inf
        nearest = np.flatnonzero(scores <= np.partition(scores, len(others) - 1)[len(others) - 1])
        nearest = nearest[np.argsort(scores[nearest])[: len(others)]]
        # By distance and not by name, since among identical cells any one will do.
        limit = scores[nearest[:NEAREST][-1]] + 1e-5 * halves[cell]
        short.append(min(np.sum(scores[others] <= limit) / len(nearest[:NEAREST]), 1))
        edges.append(points[others] - points[cell])
        steps.append(points[nearest] - points[cell])
    if not short:
        return Agreement(0, np.inf)
    return Agreement(
        float(np.mean(short)), _stretch(np.vstack(edges), np.vstack(steps), points[cells])
    )


def _scored(points: Floats32, halves: Floats32, cells: Ints) -> Iterator[tuple[int, Floats32]]:
    """Yield each cell, and for every point half its squared distance less a constant."""
    for block in np.array_split(cells, 1 + len(cells) * len(points) // BLOCK):
        yield from zip(block, halves - points[block] @ points.T, strict=True)


def _stretch(edges: Floats32, steps: Floats32, sample: Floats32) -> float:
    # The sample's own axes span all that matters, however many columns there are.
    basis = np.linalg.svd(sample, full_matrices=False)[2].T
    along_edges, along_steps = edges @ basis.astype(float), steps @ basis.astype(float)
    axis = np.linalg.eigh(along_edges.T @ along_edges - along_steps.T @ along_steps)[1][:, -1]
    floor = NEGLIGIBLE * np.var(sample @ basis @ axis) + 1e-60
    # The upper quartile, since a few stray cells have long edges in any graph.
    long, least = (np.quantile((x @ axis) ** 2, 0.75) + floor for x in (along_edges, along_steps))
    return float(long / least)
