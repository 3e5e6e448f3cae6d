"""Placing all the cells of an atlas in the tree of its sketch."""

from functools import partial

import numpy as np

from sc_topo.core.cells.confidence import Centres
from sc_topo.core.cells.graph import part_means
from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.cells.placing import Placer, fit_placer
from sc_topo.core.cells.sketch import Scan, Sketch
from sc_topo.core.cells.tree import node_sums, rename
from sc_topo.core.parallel import one_blas_thread
from sc_topo.core.types import Bools, Floats32, Ints32

PROTOTYPES = 300  # placing takes time in proportion, and more of them label no better


def place_atlas(
    scan: Scan,
    sketch: Sketch,
    hierarchy: Hierarchy,
    sketch_clubs: Ints32,
    answer: Bools,
    rng: np.random.Generator,
) -> tuple[Hierarchy, Ints32, Floats32, Floats32]:
    """Return the hierarchy of all cells, their clubs, their confidence, and the clubs' centres.

    The splits keep their order, so `answer` is a cut of the new hierarchy too.
    """
    cluster_of_club = hierarchy.clusters(answer)[0]
    with one_blas_thread():
        placer = fit_placer(
            sketch.points, sketch_clubs, cluster_of_club, sketch.weights, rng, PROTOTYPES
        )
        centres = Centres.of(sketch.points, cluster_of_club[sketch_clubs])
    blocks = scan(partial(_place_block, placer, centres, cluster_of_club), "placing cells")
    clubs, confidence = map(np.concatenate, zip(*blocks, strict=True))
    # A club that draws no cell keeps those of the sketch.
    while not (sizes := np.bincount(clubs, minlength=hierarchy.n_clubs)).all():
        kept = sizes[sketch_clubs] == 0
        clubs[sketch.rows[kept]] = sketch_clubs[kept]

    by_size = np.argsort(-sizes, kind="stable")
    nodes = np.concatenate([by_size, np.arange(len(sizes), len(hierarchy.sizes))])
    hierarchy = hierarchy._replace(
        children=rename(hierarchy.children, nodes),
        sizes=node_sums(hierarchy.children, sizes)[nodes].astype(np.int64),
        node_entropy=hierarchy.node_entropy[nodes],
    )
    clubs = np.argsort(by_size).astype(np.int32)[clubs]
    return hierarchy, clubs, confidence, part_means(sketch.points, sketch_clubs)[by_size]


def _place_block(
    placer: Placer, centres: Centres, cluster_of_club: Ints32, points: Floats32
) -> tuple[Ints32, Floats32]:
    clubs, chances = placer.place(points)
    return clubs, chances * centres.purity(points, cluster_of_club.take(clubs))
