import numpy as np
import pytest

from sc_topo.core import cell_contacts
from sc_topo.core.cell_contacts import Features, components, to_residuals


@pytest.mark.parametrize(
    ("sizes", "starts", "n_loci"),
    [
        ([249, 100], [1, 3, 10], 349),  # human chromosomes at 1 Mb
        ([2490] * 12, [1, 3, 10, 30, 100], 12 * 312),  # at 100 kb
        ([24_900], [10, 30, 100, 300, 1000], 3558),  # at 10 kb
        ([8, 5], [1], 13),
    ],
)
def test_bands_and_loci_follow_the_bins(sizes, starts, n_loci):
    features = Features.of(np.array(sizes))
    assert features.band_starts.tolist() == starts
    assert features.shape == (2, len(starts), n_loci)
    assert features.locus[-1] == n_loci - 1


def test_counts_match_a_loop(monkeypatch):
    monkeypatch.setattr(cell_contacts, "MAX_LOCI", 60)
    rng, features = np.random.default_rng(0), Features.of(np.array([120]))
    rows, columns = np.sort(rng.integers(120, size=(2, 2000), dtype=np.int32), axis=0)
    values = rng.integers(1, 5, 2000, dtype=np.int32)
    found, expected = np.zeros((2, *features.shape), np.float32)
    features.add(rows, columns, values, found)
    for i, j, value in zip(rows, columns, values, strict=True):
        if j > i:
            band = 0 if j - i < 3 else 1 if j - i < 10 else 2
            expected[0, band, i // 2] += value
            expected[1, band, j // 2] += value
    np.testing.assert_array_equal(found, expected)


def test_residuals_are_those_of_a_contingency_table_for_each_band_and_region():
    counts = np.random.default_rng(0).poisson(3, (300, 2, 2, 12)).astype(np.float32)
    expected = np.zeros(counts.shape)
    for direction, band in np.ndindex(2, 2):
        for loci in (slice(0, 5), slice(5, 12)):
            table = counts[:, direction, band, loci]
            fitted = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
            expected[:, direction, band, loci] = (table - fitted) / np.sqrt(fitted)
    expected /= np.sqrt((expected**2).sum(axis=(1, 2, 3), keepdims=True))
    to_residuals(counts, np.array([0, 5, 12]))
    np.testing.assert_allclose(counts, expected, atol=1e-5)


def test_the_solver_for_many_cells_finds_the_same_components(monkeypatch):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(200, 3)) * [0.9, 0.6, 0.4] @ rng.normal(size=(3, 500))
    residuals = (signal + rng.normal(size=signal.shape)).astype(np.float32)
    exact, variance = components(residuals, 6)
    np.testing.assert_allclose(variance, np.linalg.svd(residuals)[1][:6] ** 2 / 200, rtol=1e-4)
    assert (exact[:, 3:] ** 2).sum() < 0.01 * len(exact)
    monkeypatch.setattr(cell_contacts, "_EXACT_CELLS", 100)
    np.testing.assert_allclose(components(residuals, 6)[0][:, :3], exact[:, :3], atol=0.05)
