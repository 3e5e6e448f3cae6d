import numpy as np
import pytest

import sc_topo as st


@pytest.fixture
def genome():
    bins = st.datasets.simulate_genome({"chr1": 10_000_000, "chr2": 3_000_000}, resolution=50_000)
    bins.obs["weight"] = 1 / bins.obs["bias"]
    return bins


@pytest.mark.parametrize("width", [2, 7])
def test_the_score_matches_a_dense_diamond(genome, width):
    bins = genome[genome.obs["chrom"] == "chr1"].copy()
    weights, n = bins.obs["weight"].to_numpy(), bins.n_obs
    balanced = bins.obsp["contacts"].toarray() * np.outer(weights, weights)
    balanced[np.tril_indices(n, 1)] = np.nan
    diamonds = (balanced[max(0, i - width + 1) : i + 1, i : i + width] for i in range(n))
    means = np.array([np.nanmean(each) if np.nansum(each) else np.nan for each in diamonds])
    st.hic.insulation(bins, width * 50_000)
    np.testing.assert_allclose(
        bins.obs["insulation"], np.log2(means / np.nanmedian(means)), atol=1e-9
    )


def test_the_score_is_that_of_cooltools(genome, tmp_path):
    cooltools, cooler = pytest.importorskip("cooltools"), pytest.importorskip("cooler")
    st.hic.write_cool(genome, tmp_path / "map.cool")
    stored = cooler.Cooler(str(tmp_path / "map.cool"))
    theirs = cooltools.insulation(stored, [250_000], ignore_diags=2)
    st.hic.insulation(genome)
    assert genome.uns["insulation"]["params"]["window"] == 250_000
    np.testing.assert_allclose(
        genome.obs["insulation"], theirs["log2_insulation_score_250000"], atol=1e-9
    )


def test_a_window_needs_two_bins_and_the_contacts_that_were_read(genome):
    with pytest.raises(ValueError, match="window"):
        st.hic.insulation(genome, 10)
    genome.uns["hic"]["max_distance"] = 500_000
    with pytest.raises(ValueError, match="max_distance"):
        st.hic.insulation(genome, 500_000)
    assert "insulation" not in genome.obs


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n", [1, 2, 3, 6])
def test_tiny_and_empty_maps_give_a_score_or_nan(n):
    for value in (0, 1):
        bins = st.hic.from_matrix(np.full((n, n), value))
        st.hic.insulation(bins)
        np.testing.assert_array_equal(bins.obs["insulation"], 0 if value and n > 2 else np.nan)
