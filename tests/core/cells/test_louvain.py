"""Louvain's moves against modularity as it is defined."""

from itertools import product

import numpy as np
import pytest
from cells import literal_total, random_graph
from scipy.linalg import block_diag
from scipy.sparse.csgraph import connected_components

from sc_topo.core.cells import louvain
from sc_topo.core.cells.graph import as_graph, renumber

seeds = pytest.mark.parametrize("seed", range(4))


@seeds
def test_a_sweep_makes_the_literal_moves(seed):
    matrix, order = random_graph(24, seed), np.random.default_rng(seed).permutation(24)
    labels = np.argsort(order)
    for vertex in order:
        costs = {}
        for part in [labels[vertex], *labels[matrix[vertex] > 0]]:
            labels[vertex] = part
            costs[part] = round(literal_total("modularity", matrix, labels), 12)
        labels[vertex] = min(costs, key=costs.get)
    graph = as_graph(matrix)
    found = louvain.move(graph, louvain.masses(graph, 1.5), order, sweeps=1)
    np.testing.assert_array_equal(found, labels)


@seeds
def test_louvain_beats_one_round_of_moves_whatever_the_numbering(seed):
    matrix, shuffle = random_graph(80, seed, 0.06), np.random.default_rng(seed).permutation(80)
    graph, shuffled = as_graph(matrix), as_graph(matrix[shuffle][:, shuffle])
    mass = louvain.masses(graph, 1.5)
    whole, once = louvain.louvain(graph, mass), louvain.move(graph, mass, np.argsort(mass))
    assert literal_total("modularity", matrix, whole) < literal_total("modularity", matrix, once)
    again = louvain.louvain(shuffled, mass[shuffle])
    linked = graph.volume[shuffle] > 0
    assert len(set(zip(again[linked], whole[shuffle][linked], strict=True))) == len(
        set(again[linked])
    )


@seeds
def test_following_gives_the_components_of_the_strongest_edges(seed):
    matrix = random_graph(60, seed, 0.1)
    followed = np.eye(60)[matrix.argmax(axis=1)] * matrix.any(axis=1, keepdims=True)
    count, expected = connected_components(followed, directed=False)
    found = louvain.follow_strongest(as_graph(matrix), 2)
    assert len(set(zip(found, expected, strict=True))) == count == found.max() + 1


def test_each_run_has_its_own_resolution():
    cliques = block_diag(*[np.ones((6, 6))] * 4)
    for one, other in product(range(6), repeat=2):
        cliques[[one, 12 + one], [6 + other, 18 + other]] = 0.2
    runs = louvain.louvain_runs(as_graph(cliques), np.array([0.1, 1, 99]), np.random.default_rng(0))
    assert [renumber(run).max() + 1 for run in runs] == [2, 4, 24]
