"""The model's features and its contraction against their definitions."""

from itertools import combinations

import numpy as np
import pytest
from cells import OBJECTIVES, leaves_under, literal_cost, types
from scipy.spatial.distance import squareform
from scipy.special import expit

from sc_topo.core.cells import split_model
from sc_topo.core.cells.clubs import find_clubs, halve_clubs
from sc_topo.core.cells.default_recipe import cluster_points
from sc_topo.core.cells.geometry import Geometry, distinct_cells
from sc_topo.core.cells.neighbors import own_graph
from sc_topo.core.cells.tree import node_sums

MODEL = split_model.WITH_EMBEDDING


def described(points):
    graph = own_graph(points, 1)
    of_cell, coarse = find_clubs(graph, points, np.arange(len(points)), 5, 1)
    geometry, sizes = Geometry.of(points, graph), np.bincount(of_cell) * 1.0
    return split_model.describe_clubs(of_cell, coarse, sizes, geometry, np.random.default_rng(0))


@pytest.mark.parametrize("name", OBJECTIVES)
def test_the_tree_its_entropy_and_its_support_are_as_stated(name):
    clubs = described(types((60, 50, 40), 1).obsm["X_pca"])
    splits = split_model.describe_splits(clubs, OBJECTIVES[name], MODEL, 1)
    before = squareform(split_model.log_odds(clubs.features, MODEL))
    differ = squareform(expit(-split_model.log_odds(splits.features, MODEL)))
    members, roots = leaves_under(splits.children), set(range(len(clubs.sizes)))
    for split, (left, right) in enumerate(splits.children):
        node, block = len(clubs.sizes) + split, np.ix_(members[left], members[right])
        likeliest = max(
            before[np.ix_(members[a], members[b])].mean() for a, b in combinations(roots, 2)
        )
        assert before[block].mean() == pytest.approx(likeliest)
        pairs = np.outer(clubs.sizes, clubs.sizes)[block]
        assert splits.support(MODEL)[split] == pytest.approx(np.average(differ[block], None, pairs))
        assert splits.shares()[split] == pytest.approx(2 * pairs.sum() / 150**2)
        literal = literal_cost(name, clubs.weights, members[node])
        assert splits.node_entropy[node] == pytest.approx(literal, abs=1e-9)
        roots = roots - {left, right} | {node}


@pytest.mark.parametrize("dims", [2, 10, 30])
def test_the_noise_has_the_dimensions_that_it_fills(dims):
    points = np.random.default_rng(0).normal(size=(1500, dims)).astype("f4")
    assert described(np.pad(points, ((0, 0), (0, 120)))).dimensions == pytest.approx(dims, rel=0.1)


def test_a_far_cell_moves_neither_the_scale_nor_its_clubs_centre():
    points = types().obsm["X_pca"]
    spoiled, clubs = np.r_[points, 1e4 + points[:1]], np.arange(401, dtype=np.int32) % 10
    clean, geometry = (Geometry.of(each, own_graph(each, 1)) for each in (points, spoiled))
    assert geometry.sigma == pytest.approx(clean.sigma, rel=0.01)
    centres = geometry.centres(distinct_cells(geometry.keys, clubs), clubs)
    np.testing.assert_allclose(centres[0], points[::10].mean(0) - points.mean(0), atol=1e-5)


@pytest.mark.parametrize("n_clubs", [70, 400])
def test_halving_keeps_every_earlier_cut(n_clubs):
    points = types().obsm["X_pca"]
    tree, clubs = cluster_points(points, np.random.default_rng(0), 1)
    finer, halves = halve_clubs(tree, clubs, own_graph(points, 1), n_clubs)
    assert finer.n_clubs == n_clubs
    np.testing.assert_array_equal(finer.sizes, node_sums(finer.children, np.bincount(halves)))
    for k in (2, 5, tree.n_clubs):
        old, new = tree.clusters(tree.cut(k))[0][clubs], finer.clusters(finer.cut(k))[0][halves]
        assert len(set(zip(old, new, strict=True))) == k
        assert finer.entropy()[k - 1] == pytest.approx(tree.entropy()[k - 1])
