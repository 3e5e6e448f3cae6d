import numpy as np
import pytest

import sc_topo as st


def test_links_have_the_papers_probabilities():
    bins = st.datasets.simulate_tads(30, size=20, size_deviation=4, noise=0.4)
    labels = bins.obs["truth"].cat.codes.to_numpy()
    matrix, same = bins.obsp["contacts"].toarray(), labels[:, None] == labels
    assert matrix[np.triu(same, 1)].mean() == pytest.approx(0.7, abs=0.02)
    assert matrix[~same].mean() == pytest.approx(0.28, abs=0.01)
    assert np.bincount(labels).std() == pytest.approx(4, abs=1.5)


def test_two_levels_nest_and_are_recovered():
    bins = st.datasets.simulate_tads(levels=2, noise=0.05)
    truth = bins.uns["truth"]["domains"]
    assert set(truth.query("level == 2")["parent"].value_counts()) == {2, 3}
    st.hic.tec_o(bins)
    assert st.metrics.overlapping_ratio(bins, truth) > 0.95
    assert st.metrics.overlapping_ratio(bins, truth, level=2) > 0.8


def test_a_genome_decays_and_has_the_depth_and_structure_asked_for():
    bins = st.datasets.simulate_genome({"a": 20_000_000, "b": 1_010_000}, contacts_per_mb=50_000)
    matrix = bins.obsp["contacts"].toarray()
    np.testing.assert_array_equal(matrix, matrix.T)
    assert not matrix[:800, 800:].any()
    assert np.triu(matrix).sum() / 21 == pytest.approx(50_000, rel=0.3)
    gap = bins.obs["truth"].isna().to_numpy()
    np.testing.assert_array_equal(matrix.sum(axis=1) == 0, gap)
    assert gap.any()

    bias = bins.obs["bias"].to_numpy()[:800]
    balanced = matrix[:800, :800] / np.outer(bias, bias)
    assert 5 < np.nanmean(np.diag(balanced, 30)) / np.nanmean(np.diag(balanced, 200)) < 20
    side = bins.obs["true_compartment"].cat.codes.to_numpy()[:800]
    far = np.triu(np.tril(np.isfinite(balanced), 140), 100)
    same = side[:, None] == side
    assert balanced[far & same].mean() / balanced[far & ~same].mean() == pytest.approx(1.8, rel=0.1)


def test_a_seed_plants_the_same_domains_at_any_resolution():
    fine, coarse, other = (
        st.datasets.simulate_genome(resolution=size, max_distance=200_000, random_state=seed)
        for size, seed in [(5_000, 1), (25_000, 1), (25_000, 2)]
    )
    fine, coarse, other = (each.uns["truth"]["domains"] for each in (fine, coarse, other))
    assert st.metrics.overlapping_ratio(fine, coarse) > 0.98
    assert st.metrics.overlapping_ratio(fine, other) < 0.8


@pytest.mark.parametrize(
    ("simulate", "options", "message"),
    [
        ("simulate_tads", {"n_domains": 10**6}, "10,000 bins"),
        ("simulate_tads", {"noise": 2}, "noise"),
        ("simulate_tads", {"levels": 3}, "levels"),
        ("simulate_genome", {"resolution": 1}, "bins"),
        ("simulate_genome", {"resolution": 500, "contacts_per_mb": 1e8}, "pixels"),
        ("simulate_genome", {"chromosomes": {"chr1": 0}}, "chr1"),
    ],
)
def test_bad_or_huge_requests_are_refused(simulate, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(st.datasets, simulate)(**options)
