import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import sc_topo as st
from sc_topo.pl import _contacts


@pytest.fixture(scope="module")
def bins():
    bins = st.datasets.simulate_genome()
    bins.obs["weight"] = 1 / bins.obs["bias"]
    bins.obs[r"$\score$"] = bins.obs["gc"] - 0.42
    st.hic.tec_o(bins)
    return bins


def test_the_image_is_the_balanced_map(bins):
    ax = st.pl.contacts(bins, "chr1:10M-15M", kind="square", vmin=1e-9, show=False)
    weights = bins.obs["weight"].to_numpy()[400:600]
    expected = bins.obsp["contacts"][400:600, 400:600].toarray() * np.outer(weights, weights)
    assert np.isnan(expected).any()
    np.testing.assert_allclose(ax.images[0].get_array().filled(np.nan), expected, atol=1e-9)
    assert ax.get_xlim() == (10e6, 15e6)


def test_a_long_region_is_averaged(monkeypatch):
    monkeypatch.setattr(_contacts, "MAX_PIXELS", 10)
    monkeypatch.setattr(_contacts, "_ENTRIES_AT_ONCE", 200)
    matrix = np.add.outer(np.arange(40.0), np.arange(40.0)) + 0.5
    ax = st.pl.contacts(st.hic.from_matrix(matrix), vmin=1e-9, show=False)
    expected = matrix.reshape(10, 4, 10, 4).mean(axis=(1, 3))
    np.testing.assert_allclose(ax.images[0].get_array(), expected)


def test_bins_of_many_sizes_keep_their_places():
    small = st.hic.from_matrix(np.diag([1.5, 2.5, 3.5]))
    small.obs["start"], small.obs["end"] = [0, 10, 20], [10, 20, 100]
    image = st.pl.contacts(small, vmin=1, show=False).images[0].get_array()
    assert np.mean(image.diagonal() == 3.5) == pytest.approx(0.8)


def test_a_domain_peaks_over_its_middle_at_its_length(bins):
    ax = st.pl.contacts(bins, "chr2", compare="truth", levels=1, show=False)
    assert [text.get_text() for text in ax.get_legend().texts] == ["level 1", "truth"]
    top = bins.uns["tec_o"]["domains"].query("level == 1 and chrom == 'chr2'")
    peaks = (ax.lines[0].get_transform() - ax.transData).transform(ax.lines[0].get_xydata()[1::4])
    expected = np.column_stack([(top["start"] + top["end"]) / 2, top["end"] - top["start"]])
    np.testing.assert_allclose(peaks, expected)


def test_every_kind_of_track_is_drawn(bins):
    peaks = pd.DataFrame({"chrom": "1", "start": [5, 900_000], "end": [50, 900_100]})
    tracks = [r"$\score$", "gc", "true_compartment", peaks, peaks.assign(value=[1, 2])]
    _, given = plt.subplots()
    ax = st.pl.contacts(bins, "chr1", tracks=tracks, ax=given, show=False)
    ax.figure.canvas.draw()  # fails if the dollars are read as a formula
    signed, unsigned, _, ticks, _, _ = ax.child_axes
    assert ax is given
    assert len({tuple(each.get_facecolor()[0]) for each in signed.collections}) == 2
    assert len(unsigned.collections) == 1
    assert len(ticks.collections[0].get_paths()) == 2


@pytest.mark.parametrize("size", [1, 6])
def test_an_empty_map_is_grey(size):
    ax = st.pl.contacts(st.hic.from_matrix(np.zeros((size, size))), show=False)
    ax.figure.canvas.draw()
    assert ax.images[0].get_array().mask.all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"region": None}, ValueError, "Name a region"),
        ({"kind": "circle"}, ValueError, "kind"),
        ({"domains": "tads"}, KeyError, "tads"),
        ({"tracks": "ctcf"}, KeyError, "ctcf"),
        ({"vmin": 0}, ValueError, "logarithmic"),
    ],
)
def test_a_bad_request_draws_nothing(bins, options, error, message):
    with pytest.raises(error, match=message):
        st.pl.contacts(bins, **{"region": "chr1", **options})
    assert not plt.get_fignums()
