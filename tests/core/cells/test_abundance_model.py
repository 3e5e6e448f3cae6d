import itertools

import numpy as np
import pytest
from cells import leaves_under, random_tree

from sc_topo.core.cells import abundance
from sc_topo.core.cells.tree import node_sums


def test_regression_matches_the_normal_equations():
    rng = np.random.default_rng(0)
    design, values, weights = rng.normal(size=(9, 3)), rng.normal(size=(4, 9)), rng.random((4, 9))
    for y, w, *found in zip(
        values, weights, *abundance.regress(values, weights, design), strict=True
    ):
        inverse = np.linalg.inv(design.T @ np.diag(w) @ design)
        beta = inverse @ design.T @ (w * y)
        np.testing.assert_allclose(found, [beta[-1], inverse[-1, -1], w @ (y - design @ beta) ** 2])


@pytest.mark.parametrize("seed", range(20))
def test_steady_leaves_are_those_of_the_cheapest_set_of_changed_branches(seed):
    rng, children = np.random.default_rng(seed), random_tree(5, seed)
    change, error = rng.normal(size=5), rng.uniform(0.15, 0.4, 5)
    members, costs = leaves_under(children), {}
    for changed in itertools.product([False, True], repeat=8):
        group = np.full(5, -1)
        for node in np.flatnonzero(changed)[::-1]:
            group[members[node]] = node
        cost = abundance.CHANGE_COST * sum(changed)
        for inside in group == np.unique(group)[:, None]:
            level = np.average(change[inside], weights=error[inside] ** -2)
            cost += (((change - level) / error)[inside] ** 2).sum()
        costs[tuple(group < 0)] = min(cost, costs.get(tuple(group < 0), np.inf))
    found = tuple(abundance.steady_leaves(children, change, error))
    assert costs[found] == pytest.approx(min(costs.values()), abs=0.01)


def pvalues(rng, children, shares, depths, noise=0.3):
    """Simulate a study with a row of `shares` and of `depths` for each of two conditions."""
    condition = np.repeat([0, 1], len(depths[0]))
    drawn = np.asarray(shares)[condition] * rng.lognormal(
        0, noise, (len(condition), len(shares[0]))
    )
    counts = rng.multinomial(np.ravel(depths), drawn / drawn.sum(axis=1, keepdims=True))
    design = np.column_stack([np.ones(len(condition)), condition])
    change = abundance.compare_conditions(node_sums(children, counts.T), children, design)[0]
    return change.pvalues()[: len(shares[0])]


@pytest.mark.parametrize("depths", [[[2000] * 3] * 2, [[150] * 20, [3000] * 20]])
def test_p_values_hold_without_a_change_also_if_one_condition_has_smaller_samples(depths):
    rng, shares = np.random.default_rng(0), 0.6 ** np.arange(14)
    found = [pvalues(rng, random_tree(14, seed), [shares] * 2, depths) for seed in range(60)]
    assert 0.02 < np.mean(np.array(found) < 0.05) < 0.08


def test_a_lineage_with_most_clusters_and_cells_changes_alone():
    # Leaves 0 to 4 are one branch, whose sister is 5. Leaves 6 and 7 are the root's other side.
    children = np.array([[0, 1], [8, 2], [9, 3], [10, 4], [11, 5], [6, 7], [12, 13]])
    shares = [np.ones(8), np.where(np.arange(8) < 5, 5.0, 1)]
    rng = np.random.default_rng(0)
    called = np.mean(
        [pvalues(rng, children, shares, [[3000] * 6] * 2) < 0.01 for _ in range(30)], 0
    )
    assert called[:5].min() > 0.9
    assert called[5:].max() < 0.1
