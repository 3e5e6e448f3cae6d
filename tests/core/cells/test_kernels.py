"""Each step of TEC-U against a slow, literal version."""

from itertools import combinations, product

import numpy as np
import pytest
from cells import (
    OBJECTIVES,
    leaves_under,
    literal_cost,
    literal_total,
    random_graph,
    random_tree,
)
from scipy import sparse
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

import sc_topo as st
from sc_topo.core.cells import contraction, dense, neighbors, paper_recipe, tree, valleys
from sc_topo.core.cells.combination import combine
from sc_topo.core.cells.graph import as_graph, collapse, part_sums, to_matrix
from sc_topo.core.cells.merging import move_vertices

seeds = pytest.mark.parametrize("seed", range(4))
objectives = pytest.mark.parametrize("name", OBJECTIVES)


@objectives
@seeds
def test_entropy_follows_the_formulas(name, seed):
    matrix, labels = 7 * random_graph(30, seed), np.random.default_rng(seed).integers(6, size=30)
    alpha1 = {"modularity": 1.5}.get(name)
    found = st.metrics.topology_entropy(matrix + np.eye(30), labels, objective=name, alpha1=alpha1)
    assert found == pytest.approx(literal_total(name, matrix, labels))


def test_unlabelled_vertices_belong_to_no_part():
    matrix = random_graph(6, 0, density=1)
    found = st.metrics.topology_entropy(matrix, ["a", "a", "a", None, None, None])
    assert found == pytest.approx(literal_cost("topology", matrix, [0, 1, 2]))


@seeds
def test_any_one_asymmetric_entry_is_found_and_averaged(seed):
    matrix = random_graph(25, seed)
    row, column = np.random.default_rng(seed).choice(np.arange(2, 25), 2, replace=False)
    matrix[row, column] = 0.3
    graph = as_graph(matrix)
    np.testing.assert_allclose(to_matrix(graph).toarray(), (matrix + matrix.T) / 2, rtol=1e-6)
    np.testing.assert_allclose(graph.volume, (matrix + matrix.T).sum(axis=1) / 2, rtol=1e-6)


@seeds
def test_collapse_sums_blocks(seed, monkeypatch):
    monkeypatch.setattr("sc_topo.core.cells.graph.EDGES_PER_TASK", 50)
    matrix = random_graph(40, seed)
    labels = np.random.default_rng(seed).permutation(np.arange(40, dtype=np.int32) % 7)
    member = np.eye(7)[labels]
    coarse = collapse(as_graph(matrix), labels, workers=2)
    expected = member.T @ matrix @ member
    np.testing.assert_allclose(to_matrix(coarse).toarray() + np.diag(coarse.inner), expected)
    np.testing.assert_allclose(coarse.volume, expected.sum(axis=1))


@objectives
@seeds
def test_merging_makes_the_literal_moves(name, seed):
    matrix, labels = random_graph(24, seed), np.arange(24)
    order = np.random.default_rng(seed).permutation(24)
    for _, vertex in product(range(3), order):
        costs = {}
        for part in [labels[vertex], *labels[matrix[vertex] > 0]]:
            labels[vertex] = part
            costs[part] = round(literal_total(name, matrix, labels), 12)
        labels[vertex] = min(costs, key=costs.get)
    found = move_vertices(as_graph(matrix), OBJECTIVES[name], np.random.default_rng(seed), 3)
    np.testing.assert_array_equal(found, np.unique(labels, return_inverse=True)[1])


def test_multis_joins_whole_parts_and_is_kept_when_better():
    ring = sparse.diags([1.0, 1.0], [1, 2], shape=(200, 200)).toarray()
    matrix = ring + ring.T
    one, many, best = (
        paper_recipe.merge(as_graph(matrix), OBJECTIVES["modularity"], m, np.random.default_rng(0))
        for m in (False, True, None)
    )
    assert len(set(zip(one, many, strict=True))) == one.max() + 1 > many.max() + 1
    assert literal_total("modularity", matrix, many) < literal_total("modularity", matrix, one)
    np.testing.assert_array_equal(best, many)


@objectives
@seeds
def test_combination_joins_the_best_pair_connected_first(name, seed):
    matrix = block_diag(*(random_graph(n, seed + n, 0.5) for n in (9, 6, 4)))

    def merit(a, b):
        costs = [literal_cost(name, matrix, part) for part in (a, b, a + b)]
        return matrix[np.ix_(a, b)].sum() > 0, costs[0] + costs[1] - costs[2]

    forest = combine(as_graph(matrix), np.ones(19), OBJECTIVES[name])
    members, roots = leaves_under(forest.children), set(range(19))
    for node, (a, b) in enumerate(forest.children, 19):
        best = max(merit(members[x], members[y]) for x, y in combinations(roots, 2))
        connected, value = merit(members[a], members[b])
        assert (connected, value) == (best[0], pytest.approx(best[1], rel=1e-4, abs=1e-9))
        assert forest.inner[node] == pytest.approx(
            matrix[np.ix_(members[node], members[node])].sum()
        )
        roots = roots - {a, b} | {node}


def test_combination_joins_many_components():
    graph = as_graph(block_diag(*[[[0, 1], [1, 0]]] * 777))
    forest = combine(graph, np.ones(1554), OBJECTIVES["modularity"])
    assert sorted(forest.children.ravel()) == list(range(2 * 1554 - 2))
    assert forest.between.tolist() == [1] * 777 + [0] * 776


def all_cuts(children, node):
    leaves = len(children) + 1
    yield (node,)
    if node >= leaves:
        sides = (list(all_cuts(children, side)) for side in children[node - leaves])
        yield from (left + right for left, right in product(*sides))


@pytest.mark.parametrize("seed", range(12))
def test_contraction_matches_brute_force(seed):
    children, costs = random_tree(9, seed), np.random.default_rng(seed).normal(size=17)
    cuts = {frozenset(cut): costs[list(cut)].sum() for cut in all_cuts(children, 16)}
    table, starts = contraction.best_cuts(children, costs, 9)
    for k in range(1, 10):
        best = min((cut for cut in cuts if len(cut) == k), key=cuts.get)
        assert table[starts[16] + k - 1] == pytest.approx(cuts[best])
        assert (
            set(tree.cluster_nodes(children, contraction.cheapest_cut(children, costs, k))) == best
        )
    free = contraction.best_cut(children, contraction.split_gains(children, costs))
    assert set(tree.cluster_nodes(children, free)) == min(cuts, key=cuts.get)


@seeds
def test_dense_sums_match_the_whole_matrix(seed, monkeypatch):
    monkeypatch.setattr(dense, "BLOCK", 60)
    rng, children = np.random.default_rng(seed), random_tree(6, seed)
    points = rng.normal(size=(150, 4)).astype(np.float32)
    leaf_of_cell = rng.permutation(np.arange(150, dtype=np.int32) % 6)
    matrix = np.exp(-cdist(points, points, "sqeuclidean") / 1.5**2) - np.eye(150)
    np.testing.assert_allclose(dense.affinity(points, 1.5, 2), matrix, atol=1e-6)
    far = np.vstack([points, np.full((1, 4), 1e4, np.float32)])
    np.testing.assert_allclose(dense.affinity(far, 1.5, 2)[:-1, :-1], matrix, atol=1e-6)
    inner, volume = dense.exact_sums(points, leaf_of_cell, children, 1.5)
    for node, leaves in enumerate(leaves_under(children)):
        cells = np.isin(leaf_of_cell, leaves)
        assert inner[node] == pytest.approx(matrix[cells][:, cells].sum())
        assert volume[node] == pytest.approx(matrix[cells].sum())


@seeds
def test_the_balanced_graph_matches_sinkhorn(seed):
    rng = np.random.default_rng(seed)
    centres, sizes = rng.normal(size=(8, 3)), rng.integers(1, 50, 8) * 1.0
    matrix = np.exp(-cdist(centres, centres, "sqeuclidean") / 4)
    for _ in range(500):
        matrix = (matrix * (sizes / matrix.sum(axis=1))[:, None]).T
    np.testing.assert_allclose(dense.balanced_graph(centres, sizes, 2.0), matrix, rtol=1e-3)


@pytest.mark.parametrize(("dims", "offset"), [(2, 1e3), (30, 0)])
def test_small_inputs_get_exact_neighbours(dims, offset):
    points = (np.random.default_rng(0).normal(size=(1500, dims)) + offset).astype(np.float32)
    found, distances = neighbors.nearest_neighbors(points, 7, workers=2)
    literal = cdist(points, points) + np.diag(np.full(1500, np.inf))
    np.testing.assert_allclose(distances, np.sort(literal)[:, :7], atol=1e-3)
    np.testing.assert_allclose(distances, np.take_along_axis(literal, found, 1), rtol=1e-5)


def test_large_inputs_get_nearly_all_neighbours_whatever_the_threads():
    points = st.datasets.simulate_blobs(12, 1000, n_dims=15).X
    one, two = (neighbors.nearest_neighbors(points, 14, workers)[0] for workers in (1, 2))
    np.testing.assert_array_equal(one, two)
    literal = cdist(points[:300], points).argsort(axis=1)[:, 1:15]
    assert np.mean([np.isin(a, b) for a, b in zip(literal, one, strict=False)]) > 0.97


@seeds
def test_axis_solves_the_ridge_system(seed):
    rng = np.random.default_rng(seed)
    sample = (rng.normal(size=(50, 3)) * [1, 2, 4]).astype(np.float32)
    vectors = rng.normal(size=(6, 3)).astype(np.float32)
    covariance, step = sample.T @ sample / 50, vectors[1] - vectors[0]
    ridge = np.trace(covariance) / 3 * (0.1 + 3 / 50)
    valleys._fit_axis(sample, 50, vectors)
    expected = np.linalg.solve(covariance + ridge * np.eye(3), step)
    np.testing.assert_allclose(vectors[valleys.AXIS], expected, rtol=1e-2, atol=1e-4)


@seeds
def test_median_is_the_middle_value(seed):
    values = np.random.default_rng(seed).integers(9, size=20 + seed).astype(float)
    assert valleys._median(values.copy(), 3, len(values)) == np.sort(values[3:])[(17 + seed) // 2]


@pytest.mark.parametrize("distance", [2, 4, 6])
def test_valley_matches_two_gaussians(distance):
    points = np.random.default_rng(0).normal(size=(2000, 10)).astype(np.float32)
    points[1000:, 0] += distance
    runs = np.array([[0, 1000]]), np.array([[1000, 1000]])
    found = valleys.find_valleys(points, np.arange(2000, dtype=np.int32), *runs, 1)
    density = min(2 * np.exp(-(distance**2) / 8) / (1 + np.exp(-(distance**2) / 2)), 1)
    assert found.ratio[0] == pytest.approx(density, abs=0.1)
    assert found.separation[0] == pytest.approx(distance, rel=0.12)
    assert (found.z[0] > 5) == (distance > 2)


def test_copies_of_one_cell_are_listed_only_as_often_as_needed(monkeypatch):
    monkeypatch.setattr(neighbors, "CROWDED", 1)
    points = np.random.default_rng(0).normal(size=(2000, 5)).astype(np.float32)
    points[::2] = points[0]
    index = neighbors._build_index(points, 7, np.random.default_rng(0), 1)[0]
    assert len(index.cells) == 1000 + 8
    found, distances = neighbors.nearest_neighbors(points, 7, workers=2)
    literal = cdist(points, points) + np.diag(np.full(2000, np.inf))
    np.testing.assert_allclose(distances, np.sort(literal)[:, :7], atol=1e-3)
    assert (found != np.arange(2000)[:, None]).all()


@seeds
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "?"])
def test_part_sums_of_a_directed_graph_with_loops(seed, dtype, monkeypatch):
    monkeypatch.setattr("sc_topo.core.cells.graph.EDGES_PER_TASK", 50)
    rng = np.random.default_rng(seed)
    matrix, labels = rng.poisson(0.4, (30, 30)).astype(dtype), np.arange(30, dtype=np.int32) % 4
    literal = (1.0 * matrix + matrix.T) / 2 * (1 - np.eye(30))
    inner, volume = part_sums(sparse.csr_matrix(matrix), labels, 2)
    for part in range(4):
        assert inner[part] == literal[labels == part][:, labels == part].sum()
        assert volume[part] == literal[labels == part].sum()
