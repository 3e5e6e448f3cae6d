"""How well the data back each split."""

from typing import NamedTuple

import numpy as np

from sc_topo.core.cells.tree import sort_cells
from sc_topo.core.cells.valleys import find_valleys
from sc_topo.core.types import Bools, Floats, Floats32, Ints, Ints32

# A split's conductance is the weight across it over its smaller side's volume.
SEVERED = 0.005  # hardly an edge crosses
THIN = 0.02
LOWEST_IN_A_BLOB = 0.07
WELL_MIXED = 0.3
DISTANT = 2.0  # a squared distance over σ²
# A valley's ratio is its count over the lower peak's, and its z says how surely it is there.
EMPTY_RATIO, EMPTY_Z = 0.15, 3.5
DEEP_RATIO = 0.25
BRIDGE_RATIO, BRIDGE_Z = 0.4, 2.5
FLAT_RATIO, FLAT_Z = 0.75, 3
FEWEST_FAR_CELLS = 4


class Evidence(NamedTuple):
    """What each split has for it."""

    support: Floats  #: from 0, where nothing thins out between the sides, to 1 for an empty gap
    distance: Floats  #: between the sides' centres, squared and over σ²; 1 without an embedding
    gap_score: Floats  #: about a normal score against there being no gap
    empty: Bools  #: next to no cells lie between the sides
    island: Bools  #: the sides are so plainly apart that they are never one cluster
    flat: Bools  #: there is no valley to speak of


def split_distances(children: Ints, centres: Floats32, sigma: float) -> Floats:
    """Return the squared distance between each split's sides, over σ²."""
    steps = centres[children[:, 0]] - centres[children[:, 1]]
    distances: Floats = (steps**2).sum(axis=1, dtype=float) / sigma**2
    return distances


def graph_evidence(conductance: Floats) -> Evidence:
    """Judge the splits by the graph alone."""
    return Evidence(
        support=1 - np.minimum(conductance / WELL_MIXED, 1),
        distance=np.ones(len(conductance)),
        gap_score=np.where(conductance < LOWEST_IN_A_BLOB, np.inf, 0),
        empty=conductance == 0,
        island=conductance == 0,
        flat=conductance > 2 * LOWEST_IN_A_BLOB,
    )


def embedding_evidence(
    conductance: Floats,
    points: Floats32,
    clubs: Ints32,
    children: Ints,
    centres: Floats32,
    sigma: float,
    workers: int,
) -> Evidence:
    """Judge the splits by the valleys in the embedding. `centres` are those of the nodes."""
    cells, starts, stops = sort_cells(children, clubs)
    sizes = stops - starts
    distances = split_distances(children, centres, sigma)
    ratio, z, separation = find_valleys(points, cells, starts[children], sizes[children], workers)

    # A bent continuum has a valley in projection, but none where the two sides meet.
    bridged = (conductance > 0) & (conductance < THIN)
    ends = _facing_ends(children, children[bridged], centres, sizes)
    meeting = find_valleys(points, cells, starts[ends], sizes[ends], workers)
    bridged[bridged] = (meeting.ratio > BRIDGE_RATIO) & (meeting.z < BRIDGE_Z)

    # A handful of cells cannot reach a high z, but can lie far from the rest.
    smaller = sizes[children].min(axis=1)
    far = (
        ((separation > 5 + 16 / smaller) | (distances > 4 * DISTANT))
        & (smaller >= FEWEST_FAR_CELLS)
        & (ratio < DEEP_RATIO)
    )
    mixed = conductance > 0.75 * WELL_MIXED
    far &= ~mixed | (distances > DISTANT)
    empty = (far | ((z > EMPTY_Z) & (ratio < EMPTY_RATIO))) & ~bridged
    return Evidence(
        support=1 - ratio,
        distance=distances,
        gap_score=np.where(bridged, 0, np.where(far & (distances > DISTANT), np.inf, z)),
        empty=empty,
        island=empty & (conductance < SEVERED),
        flat=(z < FLAT_Z) & ((ratio > FLAT_RATIO) | mixed) & ~far,
    )


def _facing_ends(children: Ints, pairs: Ints, centres: Floats32, sizes: Ints) -> Ints:
    """Descend from each pair of nodes towards each other, to about a quarter of their cells."""
    leaves, ends = len(children) + 1, pairs.copy()
    for side in (0, 1) * 4:
        node = ends[:, side]
        below = children[np.maximum(node - leaves, 0)]
        distances = ((centres[below] - centres[ends[:, 1 - side], None]) ** 2).sum(axis=2)
        nearer = below[np.arange(len(below)), distances.argmin(axis=1)]
        large = sizes[nearer] >= np.maximum(sizes[pairs[:, side]] / 6, 20)
        ends[:, side] = np.where((node >= leaves) & large, nearer, node)
    return ends


def real_gaps(evidence: Evidence, looked_at: int) -> Bools:
    """Mark the splits that stand out from what as many would show by chance.

    A split counts as one of `looked_at`, or of all that join later than it if those are more.
    """
    tests = np.maximum(np.arange(len(evidence.island), 0, -1), looked_at)
    return evidence.island | (evidence.gap_score > 2.2 + np.sqrt(2 * np.log(1 + tests)))
