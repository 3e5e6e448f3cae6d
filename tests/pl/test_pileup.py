import numpy as np
import pandas as pd
import pytest

import sc_topo as st


@pytest.fixture(scope="module")
def genome():
    bins = st.datasets.simulate_genome({"chr1": 12_000_000}, resolution=50_000)
    bins.obs["weight"] = 1 / bins.obs["bias"]
    return bins


def image(*args, **options):
    return st.pl.pileup(*args, show=False, **options).images[0].get_array().filled(np.nan)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_sites_match_the_mean_of_dense_windows(genome, tmp_path):
    weights, n = genome.obs["weight"].to_numpy(), genome.n_obs
    ratios = genome.obsp["contacts"].toarray() * np.outer(weights, weights)
    distance = abs(np.subtract(*np.indices((n, n))))
    ratios /= np.array([np.nan, *(np.nanmean(ratios.diagonal(d)) for d in range(1, n))])[distance]
    padded = np.pad(ratios, 4, constant_values=np.nan)
    rows = np.array([1, 30, np.isnan(weights).argmax() - 2, 200, n - 1])
    expected = np.log2(np.nanmean([padded[i : i + 9, i : i + 9] for i in rows], axis=0))

    positions = rows * 50_000 + 100
    peaks = pd.DataFrame({"chrom": "1", "start": positions - 50, "end": positions + 50})
    peaks.to_csv(tmp_path / "peaks.bed", sep="\t", header=False, index=False)
    for sites in (positions, peaks, tmp_path / "peaks.bed"):
        np.testing.assert_allclose(image(genome, sites, flank=200_000), expected)


def test_boundaries_divide_the_image_in_its_middle(genome):
    found = image(genome, "truth")
    assert found.shape == (20, 20)
    assert found[9, 10] < -0.5 < 0 < min(found[8, 9], found[10, 11])
    np.testing.assert_array_equal(image(genome, genome.uns["truth"]["domains"]), found)


def test_domains_fill_the_middle_of_the_image(genome):
    found = image(genome, "truth", kind="domains")
    assert found[17:22, 38:43].min() > 0.3 > 0 > found[8:13, 17:22].max()


def test_distances_that_were_not_read_are_blank(genome):
    near = genome.copy()
    near.uns["hic"]["max_distance"] = 300_000
    assert list(np.flatnonzero(np.isfinite(image(near, "truth")[0]))) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("sites", "options", "message"),
    [
        ("tec_o", {}, "Run st.hic.tec_o first"),
        ("truth", {"kind": "loops"}, "kind must be"),
        ("truth", {"flank": 10**9}, "the limit is"),
        (pd.DataFrame({"chrom": ["chr9"], "start": [5], "end": [9]}), {}, "chromosome names"),
    ],
)
def test_mistakes_are_named(genome, sites, options, message):
    with pytest.raises((ValueError, KeyError), match=message):
        image(genome, sites, **options)
