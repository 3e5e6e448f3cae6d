import numpy as np
import pandas as pd
import pytest

import sc_topo as st


def points(ax):
    return np.sort_complex(
        np.concatenate([each.get_offsets() for each in ax.collections]) @ [1, 1j]
    )


@pytest.mark.parametrize(
    "options", [{}, {"exponent": 1}, {"operator": "newman_flow"}, {"operator": "adjacency"}]
)
def test_spectrum_rebuilds_the_operator_that_was_used(options):
    bins = st.datasets.simulate_polymer(200, mean_length=40)
    st.hic.polymer_flow(bins, n_eigenvalues=8, **options)
    stored = points(st.pl.spectrum(bins, show=False))
    np.testing.assert_allclose(
        points(st.pl.spectrum(bins, "1", n_eigenvalues=8, show=False)), stored
    )
    assert abs(stored - bins.uns["polymer_flow"]["summary"]["eigenvalue"].item()).min() < 0.01


def test_spectrum_refusals():
    bins = st.datasets.simulate_polymer(200)
    with pytest.raises(KeyError, match="polymer_flow first"):
        st.pl.spectrum(bins)
    st.hic.polymer_flow(bins)
    with pytest.raises(ValueError, match="Name one of chr1"):
        st.pl.spectrum(bins, "chr2")
    with pytest.raises(ValueError, match="again"):
        st.pl.spectrum(bins[:100])


def test_contact_decay_shows_the_power_law():
    bins = st.datasets.simulate_polymer(3000, w_out=1, exponent=0.8)
    ax = st.pl.contact_decay(bins, label="a $ cell", show=False)
    separation, probability = ax.lines[0].get_data()
    np.testing.assert_allclose(probability[:-1], (separation[:-1] / 200_000) ** -0.8, rtol=0.1)
    ax.figure.canvas.draw()


def test_contact_decay_averages_regions_and_stops_at_the_band():
    bins = st.datasets.simulate_genome(resolution=100_000, max_distance=3_000_000)
    both, *each = (
        st.pl.contact_decay(bins, r, show=False).lines[0].get_data() for r in (None, "chr1", "chr2")
    )
    assert both[0].max() < 3_000_000
    assert (np.minimum(each[0][1], each[1][1]) <= both[1]).all()
    assert (np.maximum(each[0][1], each[1][1]) >= both[1]).all()


def test_saddle_measures_the_planted_contrast():
    bins = st.datasets.simulate_polymer(2000, w_out=0.5, active=np.arange(2000) // 4 % 2 == 0)
    bins.obs["truth"] = (bins.obs["true_compartment"] == "A").astype(float)
    ax = st.pl.saddle(bins, key="truth", n_groups=2, show=False)
    np.testing.assert_allclose(
        2 ** ax.images[0].get_array(), np.array([[4, 2], [2, 4]]) / 3, rtol=0.15
    )
    assert float(ax.get_title().split()[1]) == pytest.approx(2, rel=0.15)
    with pytest.raises(KeyError, match="compartments first"):
        st.pl.saddle(bins)


def test_domain_profile_matches_a_loop():
    bins = st.datasets.simulate_genome({"chr1": 12_000_000, "chr2": 5_000_000}, resolution=200_000)
    rows = []
    for _, obs in bins.obs.groupby("chrom", observed=True):
        z = ((obs["gc"] - obs["gc"].mean()) / obs["gc"].std(ddof=0)).to_numpy()
        labels = obs["true_compartment"].reset_index(drop=True)
        for _, run in labels.dropna().groupby((labels != labels.shift()).cumsum()):
            middle = np.mean(run.index)
            for centre in (int(np.floor(middle)), int(np.ceil(middle))):
                rows += [
                    (k, run.iloc[0], z[centre + k])
                    for k in range(-6, 7)
                    if 0 <= centre + k < len(z)
                ]
    expected = pd.DataFrame(rows).pivot_table(2, 0, 1)
    found = st.metrics.domain_profile(bins, "gc", key="true_compartment", flank=6)
    np.testing.assert_allclose(found, expected)
    assert found.loc[0, "A"] > 0 > found.loc[0, "B"]
