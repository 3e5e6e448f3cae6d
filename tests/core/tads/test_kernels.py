"""TEC-O's array code against slow, plain versions."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy import sparse

from sc_topo.core.balance import balancing_weights, needs_balancing
from sc_topo.core.objective import make_objective
from sc_topo.core.tads import evidence, partition
from sc_topo.core.tads.band import band_of, chain_of, mean_contacts
from sc_topo.core.tads.squares import square_sums

OBJECTIVES = ["topology", "modularity", "structural"]


def random_map(size, rng, density=0.7):
    upper = np.triu(rng.random((size, size)) * (rng.random((size, size)) < density))
    return upper + np.triu(upper, 1).T


def poisson_map(size, rng, depth=30.0, bias=1.0):
    distance = abs(np.subtract.outer(np.arange(size), np.arange(size)))
    upper = np.triu(rng.poisson(depth * np.outer(bias, bias) / (1 + distance)))
    return sparse.csr_matrix((upper + np.triu(upper, 1).T).astype(np.int32))


def plain_cost(name, matrix, first, stop):
    total, volume = matrix.sum(), matrix[first:stop].sum()
    s, v = matrix[first:stop, first:stop].sum() / total, volume / total
    if name == "modularity":
        return v * v - s
    if name == "structural":
        return -(v - s) * np.log2(v) + v * np.log2(volume) if volume else 0
    return -(s**0.85) * (np.log2(s) - 2 * np.log2(v)) if s else 0


def solve(matrix, name, longest, **options):
    size = len(matrix)
    band = band_of(sparse.csr_matrix(matrix), np.ones(size), size)
    chain = chain_of(
        band, np.arange(size + 1), np.full(size, size), np.ones(size + 1), lambda: None
    )
    objective = make_objective(name, None, None, default=(2, 0.85))
    furthest = np.minimum(np.arange(size) + longest, size)
    return partition.best_partition(chain, furthest, objective, chain.volume.sum(), **options)


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize(("count", "at_most"), [(None, False), (2, False), (5, False), (2, True)])
@pytest.mark.parametrize("seed", range(6))
def test_the_partition_matches_a_search_of_all_partitions(name, count, at_most, seed):
    rng = np.random.default_rng(seed)
    size, longest = rng.integers(5, 10), rng.integers(3, 10)
    matrix = random_map(size, rng)
    found = solve(matrix, name, longest, count=count, at_most=at_most)

    np.fill_diagonal(matrix, 0)
    cost = {span: plain_cost(name, matrix, *span) for span in combinations(range(size + 1), 2)}
    totals = {
        edges: sum(cost[span] for span in pairwise(edges))
        for cuts in range(size)
        for inner in combinations(range(1, size), cuts)
        if np.diff(edges := (0, *inner, size)).max() <= longest
    }
    # A cap that the best partition respects leaves the problem as it was.
    if count and not (at_most and len(min(totals, key=totals.get)) - 1 <= count):
        wanted = range(1 if at_most else count, count + 1)
        totals = {edges: total for edges, total in totals.items() if len(edges) - 1 in wanted}
    if not totals:
        assert found is None
        return
    best = min(totals.values())
    assert totals[tuple(found.edges)] == pytest.approx(best)
    np.testing.assert_allclose(found.costs, [cost[s] for s in pairwise(found.edges)], atol=1e-12)


def test_batches_do_not_change_the_partition(monkeypatch):
    matrix = poisson_map(60, np.random.default_rng(0)).toarray()
    whole, calls = solve(matrix, "topology", 20), []
    monkeypatch.setattr(partition, "_BATCH", 50)
    batched = solve(matrix, "topology", 20, checkpoint=lambda: calls.append(1))
    assert len(calls) == 30
    for one, other in zip(whole, batched, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("seed", range(5))
def test_band_sums_match_the_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    matrix, reach = random_map(30, rng, density=1), 9
    weights = np.where(rng.random(30) < 0.2, np.nan, rng.random(30) + 0.5)
    band = band_of(sparse.csr_matrix(matrix), weights, reach)
    balanced = matrix * np.outer(weights, weights)
    means = [np.nanmean(np.diag(balanced, d)) for d in range(1, reach + 1)]
    np.testing.assert_allclose(mean_contacts(band), [0, *means])

    cuts, ramp = np.array([0, 3, 4, 11, 20, 22, 30]), np.minimum(1, np.arange(reach + 1) / 4)
    chain = chain_of(band, cuts, np.full(6, 30), ramp, lambda: None)
    distance = np.subtract.outer(np.arange(30), np.arange(30)).T
    upper = np.nan_to_num(balanced) * np.clip(distance / 4, 0, 1) * (distance <= reach)
    blocks = np.add.reduceat(np.add.reduceat(upper, cuts[:-1], 0), cuts[:-1], 1)
    links = sparse.csr_matrix((chain.links, chain.indices, chain.indptr), shape=(6, 6))
    np.testing.assert_allclose(links.toarray(), blocks)
    np.testing.assert_allclose(chain.volume, blocks.sum(0) + blocks.sum(1))


@pytest.mark.parametrize(("side", "shift"), [(1, 1), (3, 2), (4, 4), (4, 8)])
def test_square_sums_match_the_dense_matrix(side, shift):
    rng = np.random.default_rng(side)
    matrix, weights, gains = random_map(30, rng), rng.random(30) + 0.5, rng.random(31)
    factor = np.triu(np.outer(weights, weights) * gains[abs(np.subtract(*np.indices((30, 30))))], 1)
    found = square_sums(band_of(sparse.csr_matrix(matrix), weights, 30), gains, side, shift)
    for sums, pixels in zip(found, (matrix * factor, matrix * factor**2), strict=True):
        padded = np.pad(pixels, (side - 1, 0))
        expected = [padded[i : i + side, i + shift : i + shift + side].sum() for i in range(30)]
        np.testing.assert_allclose(sums, expected)


def test_depletion_matches_a_loop_over_pixels(monkeypatch):
    monkeypatch.setattr(evidence, "_STRIP_CELLS", 1)  # several strips
    rng, size, window, walls = np.random.default_rng(0), 150, 4, np.array([0, 40, 47, 150])
    matrix = random_map(size, rng, density=1)
    weights = np.where(rng.random(size) < 0.1, np.nan, rng.random(size) + 0.5)
    band = band_of(sparse.csr_matrix(matrix), weights, size)
    depletion = evidence.contrasts(band, walls, window, lambda: None)[0].depletion

    balanced, expected = matrix * np.outer(weights, weights), np.zeros(size + 1)
    for left, right in pairwise(walls):
        for cut in range(left + 2, right - 1):
            low, high = max(left, cut - window - 1), min(right, cut + window + 1)
            across = beside = 0
            for d in range(1, window + 1):
                rows = [i for i in range(low, high - d) if np.isfinite(balanced[i, i + d])]
                over = [balanced[i, i + d] for i in rows if i < cut <= i + d]
                rest = [balanced[i, i + d] for i in rows if not i < cut <= i + d]
                if over and rest:
                    weight = d**0.5 * len(over) * len(rest) / len(rows)
                    across += weight * np.mean(over)
                    beside += weight * np.mean(rest)
            expected[cut] = 1 - across / beside if beside else 0
    np.testing.assert_allclose(depletion, expected, atol=1e-9)


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_z_scores_are_standard_normal_without_structure(unit):
    rng = np.random.default_rng(0)
    bias = rng.uniform(0.5, 1.5, 1500)
    band = band_of(poisson_map(1500, rng, bias=bias) * unit, 1 / bias, 100)
    z = evidence.contrasts(band, np.array([0, 1500]), 4, lambda: None)[0].z
    assert abs(z.mean()) < 0.1
    assert z.std() == pytest.approx(1, abs=0.1)


def test_balancing_evens_the_rows_and_masks_poor_bins():
    rng = np.random.default_rng(0)
    bias = rng.uniform(0.7, 1.4, 200)
    bias[[20, 90]] = 0, 0.05
    matrix = poisson_map(200, rng, depth=3000, bias=bias)
    weights = balancing_weights(matrix)
    assert list(np.flatnonzero(np.isnan(weights))) == [20, 90]
    far = np.triu(matrix.toarray(), 2) * np.outer(weights, weights)
    sums = np.nansum(far, 0) + np.nansum(far, 1)
    np.testing.assert_allclose(sums[weights > 0], 1, atol=2e-3)
    assert np.corrcoef(1 / weights[30:80], bias[30:80])[0, 1] > 0.98


def test_only_deep_raw_counts_need_balancing():
    rng = np.random.default_rng(0)
    deep = poisson_map(200, rng, depth=100)
    assert needs_balancing(deep)
    assert needs_balancing(deep.astype(float))
    assert not needs_balancing(deep * 0.37)
    assert not needs_balancing(deep.sign())
    assert not needs_balancing(poisson_map(200, rng, depth=2))
    assert not needs_balancing(sparse.csr_matrix((5, 5)))
