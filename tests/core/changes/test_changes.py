import numpy as np
import pytest
from scipy import linalg, stats

from sc_topo.core.changes import boundaries, sides
from sc_topo.core.changes.background import Measured, common_background, distance_steps
from sc_topo.core.changes.difference import Values, adjusted, fit_noise, local_change, log_ratios

N = 60
ROW, COLUMN = np.triu_indices(N)


def maps(seed):
    rng = np.random.default_rng(seed)
    for depth, slope in (80, 1), (30, 1.3):
        coverage = rng.uniform(0.5, 1.5, N)
        rate = depth * coverage[ROW] * coverage[COLUMN] / (1 + COLUMN - ROW) ** slope
        yield rng.poisson(rate).astype(float)


def dense(expected):
    decay = np.pad(expected.decay, (0, N - len(expected.decay)))
    return np.outer(expected.coverage, expected.coverage) * linalg.toeplitz(decay)


def literal(values, shared, weights, pixels):
    """Return the effective observed and expected counts, given each pixel's share."""
    mean, weight = dense(shared)[ROW, COLUMN] * pixels, dense(weights)[ROW, COLUMN] * pixels
    sums = weight @ values, mean.sum(), weight @ mean
    return Measured.of(*map(np.array, sums))


@pytest.mark.parametrize("seed", range(2))
def test_boundary_sums_match_a_loop_over_pixels(seed):
    samples, usable = list(maps(seed)), np.arange(N) != 17
    stack = np.zeros((2, 20, N), np.float32)
    for values, band in zip(samples, stack, strict=True):
        boundaries.add_band(ROW, COLUMN, values, band)
    positions = np.arange(1, N)
    low, high = boundaries.windows(positions, 6, np.array([0, 30, N]))
    found = boundaries.Bands(stack, usable).measure(positions, low, high)

    steps = distance_steps(2, 20)
    shared, weights = common_background(
        [boundaries.by_step(x, steps, usable) for x in stack], steps, usable
    )
    for k, position in enumerate(positions):
        inside = (low[k] <= ROW) & (high[k] > COLUMN)
        across = (position > ROW) & (position <= COLUMN)
        assert position == 30 or not low[k] < 30 < high[k]
        for s, part in np.ndindex(2, 2):
            expected = literal(samples[s], shared, weights[s], inside & (across == part))
            np.testing.assert_allclose([x[s, part, k] for x in found], expected, atol=1e-6)


def test_side_sums_match_a_loop_over_pixels():
    samples, lean, rows = list(maps(0)), np.sin(np.arange(N) / 2), slice(0, N)
    layout = sides.Layout.of([rows], N)
    contacts, pooled = np.zeros((2, layout.step.max() + 1, N)), np.zeros(N * N, np.float32)
    for values, own in zip(samples, contacts, strict=True):
        sides.add_margins(ROW, COLUMN, values, layout, own, pooled)
    np.testing.assert_array_equal(
        layout.matrix(pooled, [rows]).toarray()[ROW, COLUMN], sum(samples)
    )
    assert contacts[0].sum() == 2 * samples[0][COLUMN - ROW >= 3].sum()

    shared, weights = sides.fit_regions(contacts, [rows], np.ones(N, bool))
    sums = np.zeros((2, 2, N))
    for values, weight, own in zip(samples, weights, sums, strict=True):
        sides.add_sides(ROW, COLUMN, values, layout, weight, lean, own)
    found = sides.measure_sides(sums, weights, shared, lean, rows)
    for s, part, k in np.ndindex(2, 2, N):
        partner = np.maximum(lean * (1, -1)[part], 0)
        pixels = (k == ROW) * partner[COLUMN] + (k == COLUMN) * partner[ROW]
        expected = literal(samples[s], shared, weights[s], pixels)
        np.testing.assert_allclose([x[s, part, k] for x in found], expected, atol=1e-6)


def test_the_pooled_map_is_merged_to_fit(monkeypatch):
    monkeypatch.setattr(sides, "MAX_LOCI", 20)
    layout = sides.Layout.of([slice(0, 50), slice(55, 85)], 90)
    assert layout.pooled_size == 17**2 + 10**2
    assert layout.locus[[49, 55, 84]].tolist() == [16, 0, 9]


def test_adjustment_matches_scipy():
    pvals = np.random.default_rng(0).random(50) ** 4
    np.testing.assert_allclose(adjusted(pvals), stats.false_discovery_control(pvals))


def p_values(values, is_second, is_counted=True):
    region = np.zeros(values.value.shape[1], int)
    noise = fit_noise(values, region, is_second, is_counted=is_counted)
    return local_change(values, is_second, noise)[1]


@pytest.mark.parametrize("biology", [0, 0.1, 0.3])
@pytest.mark.parametrize("sizes", [(2, 2), (1, 3), (4, 4)])
def test_p_values_are_uniform_whatever_the_replicates_add(biology, sizes):
    rng, is_second = np.random.default_rng(0), np.repeat([False, True], sizes)
    weight = np.tile(rng.uniform(20, 200, 5000), (len(is_second), 1))
    spread = np.sqrt(1 / weight + biology**2 * rng.gamma(5, 1 / 5, 5000))
    pvals = p_values(Values(rng.normal(size=5000) + rng.normal(0, spread), weight), is_second)
    assert 0.03 < np.mean(pvals < 0.05) < 0.065
    assert np.mean(pvals < 0.002) < 0.005


def test_p_values_hold_at_a_few_contacts_in_one_group():
    rng = np.random.default_rng(0)
    expected = np.broadcast_to(np.array([300.0, 4.0])[:, None, None], (2, 2, 20_000))
    observed = rng.poisson(expected * np.exp(rng.normal(0, 0.3, (2, 20_000))))
    pvals = p_values(log_ratios(Measured(observed, expected)), np.array([False, True]))
    assert np.mean(pvals < 0.05) < 0.06
    assert np.mean(pvals < 0.001) < 0.002
