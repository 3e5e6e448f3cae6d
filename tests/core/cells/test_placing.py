import numpy as np
import pytest
from cells import leaves_under, random_graph, random_tree, types
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from sc_topo.core.cells.confidence import Centres, cell_confidence
from sc_topo.core.cells.graph import as_graph
from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.cells.neighbors import nearest_neighbors, rank_weights
from sc_topo.core.cells.placing import TEMPERATURE, fit_placer
from sc_topo.core.cells.stability import best_matches


def labelled(*arguments, **options):
    adata = types(*arguments, **options)
    return adata.obsm["X_pca"], adata.obs["label"].cat.codes.to_numpy().astype(np.int32)


@pytest.mark.parametrize("seed", range(3))
def test_placing_follows_the_posterior_of_the_mixture(seed):
    points, groups = labelled((30,) * 6, spread=0.6, dims=5, seed=seed)  # one prototype each
    rng, label_of_group = np.random.default_rng(seed), np.array([2, 0, 1, 0, 2, 2], np.int32)
    weights, new = rng.uniform(1, 9, 180), rng.normal(size=(500, 5)).astype(np.float32)
    placer = fit_placer(points, groups, label_of_group, weights, rng)
    found, chances = placer.place(new)

    means = np.array([points[groups == group].mean(axis=0) for group in range(6)])
    squares = cdist(new @ placer.whitening, means @ placer.whitening, "sqeuclidean")
    posterior = softmax((np.log(np.bincount(groups, weights)) - squares / 2) / TEMPERATURE, axis=1)
    by_label = posterior @ np.eye(3)[label_of_group]
    within = label_of_group == by_label.argmax(axis=1)[:, None]
    assert np.array_equal(found, (posterior * within).argmax(axis=1))
    np.testing.assert_allclose(chances, by_label.max(axis=1), atol=2e-3)


def test_placing_learns_bent_borders_and_withstands_an_extreme_cell():
    rng = np.random.default_rng(0)
    rings, angles = rng.integers(2, size=4000, dtype=np.int32), rng.uniform(0, 7, 4000)
    points = (1 + rings[:, None]) * np.c_[np.cos(angles), np.sin(angles)]
    points = (1000 + points + rng.normal(0, 0.1, points.shape)).astype(np.float32)
    points[0] = 1e9
    placer = fit_placer(points[::2], rings[::2], np.int32([0, 1]), np.ones(2000), rng)
    assert np.mean(placer.place(points[1::2])[0] == rings[1::2]) > 0.99


def test_identical_cells_can_be_placed():
    points, groups = (
        np.float32([[0, 0], [0, 0.1]]).repeat([150, 50], 0),
        np.int32([0, 1]).repeat([150, 50]),
    )
    placer = fit_placer(points, groups, np.int32([0, 1]), np.ones(200), np.random.default_rng(0))
    assert np.array_equal(placer.place(points)[0], groups)


@pytest.mark.parametrize("workers", [1, 2])
def test_confidence_follows_its_definition(workers):
    points, clubs = labelled((20,) * 4, spread=1.5, dims=4)
    matrix, cluster_of_club = random_graph(80, 0), np.int32([0, 1, 2, 1])
    clusters = cluster_of_club[clubs]
    steps = matrix / matrix.sum(axis=1, keepdims=True) * (clusters == clusters[:, None])
    staying = (steps @ steps).sum(axis=1)
    alone = cell_confidence(as_graph(matrix), points[:, :0], clubs, cluster_of_club, workers)
    np.testing.assert_allclose(alone, staying, rtol=1e-5)

    white = points @ Centres.of(points, clusters).whitening
    means = [white[clusters == cluster].mean(axis=0) for cluster in range(3)]
    mixed = [
        max(
            (cell - means[own]) @ way / (way @ way) for way in np.delete(means, own, 0) - means[own]
        )
        for cell, own in zip(white, clusters, strict=True)
    ]
    found = cell_confidence(as_graph(matrix), points, clubs, cluster_of_club, workers)
    np.testing.assert_allclose(
        found, steps.sum(axis=1) * np.clip(1 - 2 * np.array(mixed), 0, 1), atol=1e-5
    )


def test_confidence_finds_doublets_whose_neighbours_are_all_in_one_cluster():
    points, labels = labelled((300, 300, 300))
    one, other = points[labels == 0][:5], points[labels == 1][:5]
    points = np.vstack([points, np.float32(0.65) * one + np.float32(0.35) * other])
    labels = np.append(labels, np.zeros(5, np.int32))
    graph = as_graph(rank_weights(nearest_neighbors(points, 14, 1)[0]))
    confidence = cell_confidence(graph, points, labels, np.int32([0, 1, 2]), 1)
    assert roc_auc_score(np.arange(905) >= 900, -confidence) > 0.999
    points[0] = 1e9
    with_extreme = cell_confidence(graph, points, labels, np.int32([0, 1, 2]), 1)
    np.testing.assert_allclose(with_extreme[1:], confidence[1:], atol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_best_matches_against_sets(seed):
    rng = np.random.default_rng(seed)
    children, theirs = random_tree(6, seed), random_tree(9, seed + 1)
    leaves, clubs = rng.integers(-1, 5, 200), rng.integers(9, size=200)  # no cell has leaf 5
    weights, is_cluster = rng.uniform(1, 5, 200), rng.random(11) < 0.5
    hierarchy = Hierarchy(theirs, np.ones(17, int), np.zeros(17), np.zeros(8), 3, True)
    answer = hierarchy.cut(3)
    found = best_matches(children, leaves, is_cluster, (hierarchy, clubs, answer), weights)

    others = [np.isin(clubs, under) & (leaves >= 0) for under in leaves_under(theirs)]
    for node, under in enumerate(leaves_under(children)):
        own = np.isin(leaves, under)
        scores = np.array(
            [weights[own & each].sum() / weights[own | each].sum() for each in others]
        )
        scores = scores[hierarchy.clusters(answer)[1]] if is_cluster[node] else scores
        np.testing.assert_allclose(found[node], scores.max() if own.any() else np.nan)
