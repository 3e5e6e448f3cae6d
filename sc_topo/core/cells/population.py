"""The test of whether cells that show no gap are one population."""

import math

import numpy as np

from sc_topo.core.cells.geometry import near_the_middle
from sc_topo.core.cells.graph import collapse
from sc_topo.core.cells.louvain import louvain, masses
from sc_topo.core.cells.neighbors import own_graph
from sc_topo.core.types import Floats, Floats32

SAMPLE = 1000  #: cells
FEWEST_CELLS = 30  #: below which nothing can be told
SURROGATES = 2
LEADING_AXES = 10  #: in which structure shows that noise hides in the whole embedding
MAX_AXES = 100
#: By how much one population's modularity may exceed its surrogates': a share of theirs, for shapes
#: that are not quite elliptical, and a part over the root of the number of cells, for chance.
EXCESS, EXCESS_BY_CHANCE = 0.05, 0.35


def is_one_population(points: Floats32, rng: np.random.Generator) -> bool:
    """Return whether these cells divide no better than a featureless cloud of the same shape.

    That surrogate has their covariance and their distances from the middle, so it is as stretched
    and as heavy-tailed as they are, but its cells lie in random directions.
    """
    points = points[near_the_middle(points)[0]]
    centred = points - points.mean(axis=0, dtype=float)
    whitened, scales, _ = np.linalg.svd(centred, full_matrices=False)
    rank = min(np.count_nonzero(scales > 1e-6 * scales[0]), MAX_AXES)
    whitened, scales = whitened[:, :rank], scales[:rank] / scales[0]
    chance = EXCESS_BY_CHANCE / math.sqrt(len(points))
    for axes in sorted({min(LEADING_AXES, rank), rank}):
        cloud, scale = whitened[:, :axes], scales[:axes]
        surrogates = [_modularity(_surrogate(cloud, rng) * scale) for _ in range(SURROGATES)]
        if _modularity(cloud * scale) > (1 + EXCESS) * np.mean(surrogates) + chance:
            return False
    return True


def _surrogate(whitened: Floats, rng: np.random.Generator) -> Floats:
    radii = np.linalg.norm(whitened, axis=1, keepdims=True)
    cloud = rng.normal(size=whitened.shape)
    for _ in range(3):  # each of the two demands undoes a little of the other
        cloud *= radii / np.linalg.norm(cloud, axis=1, keepdims=True)
        cloud -= cloud.mean(axis=0)
        variances, axes = np.linalg.eigh(cloud.T @ cloud)
        cloud = cloud @ (axes / np.sqrt(variances.clip(1e-12)) @ axes.T)
    return cloud


def _modularity(points: Floats) -> float:
    graph = own_graph(np.ascontiguousarray(points, np.float32), 1)
    parts = collapse(graph, louvain(graph, masses(graph, 1)))
    total = parts.volume.sum()
    return float(parts.inner.sum() / total - ((parts.volume / total) ** 2).sum())
