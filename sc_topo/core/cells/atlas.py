"""Placing all the cells of an atlas in the tree of its sketch."""

from functools import partial

import numpy as np

from sc_topo.core.cells.confidence import Centres
from sc_topo.core.cells.graph import part_means
from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.cells.placing import Placer, fit_placer
from sc_topo.core.cells.pruning import shrink
from sc_topo.core.cells.sketch import Scan, Sketch
from sc_topo.core.cells.tree import rename
from sc_topo.core.parallel import one_blas_thread
from sc_topo.core.types import Bools, Floats32, Ints32

PROTOTYPES = 300  # placing takes time in proportion, and more of them label no better
#: With fewer than these, a rare cluster would lose its outer cells to the clusters that have many.
PROTOTYPES_PER_CLUSTER, FEWEST_CELLS = 4, 7


def place_atlas(
    scan: Scan,
    sketch: Sketch,
    hierarchy: Hierarchy,
    sketch_clubs: Ints32,
    answer: Bools,
    rng: np.random.Generator,
) -> tuple[Hierarchy, Ints32, Floats32, Floats32]:
    """Return the hierarchy of all cells, their clubs, their confidence, and the clubs' centres."""
    cluster_of_club = hierarchy.clusters(answer)[0]
    sizes = np.bincount(sketch_clubs).astype(float)
    of_cluster = np.bincount(cluster_of_club, sizes)[cluster_of_club]
    counts = sizes * np.maximum(PROTOTYPES / sizes.sum(), PROTOTYPES_PER_CLUSTER / of_cluster)
    counts = np.minimum(counts, sizes / FEWEST_CELLS)
    with one_blas_thread():
        placer = fit_placer(
            sketch.points, sketch_clubs, cluster_of_club, sketch.weights, rng, counts
        )
        centres = Centres.of(sketch.points, cluster_of_club[sketch_clubs])
    blocks = scan(partial(_place_block, placer, centres, cluster_of_club), "placing cells")
    clubs, confidence = map(np.concatenate, zip(*blocks, strict=True))

    # A club may draw no cell, if a larger one of its cluster lies over it.
    hierarchy, nodes, image = shrink(hierarchy, np.bincount(clubs, minlength=hierarchy.n_clubs))
    kept = nodes[: hierarchy.n_clubs]
    by_size = np.argsort(-hierarchy.sizes[: len(kept)], kind="stable")
    order = np.concatenate([by_size, np.arange(len(kept), len(nodes))])
    hierarchy = hierarchy._replace(
        children=rename(hierarchy.children, order),
        sizes=hierarchy.sizes[order],
        node_entropy=hierarchy.node_entropy[order],
    )
    clubs = np.argsort(order).astype(np.int32)[image][clubs]
    return hierarchy, clubs, confidence, part_means(sketch.points, sketch_clubs)[kept[by_size]]


def _place_block(
    placer: Placer, centres: Centres, cluster_of_club: Ints32, points: Floats32
) -> tuple[Ints32, Floats32]:
    clubs, chances = placer.place(points)
    return clubs, chances * centres.purity(points, cluster_of_club.take(clubs))
