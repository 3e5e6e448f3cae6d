"""TEC-O's defaults follow the map, and call nothing that it does not show."""

import numpy as np
import pytest

import sc_topo as st


def planted(size, *, domain=20, gain=2.0, depth=200, n=1200, seed=0, flat=slice(0)):
    """Return a map whose domains average `domain` bins, and their edges in bins."""
    rng = np.random.default_rng(seed)
    edges = np.cumsum(rng.integers(domain // 2, 3 * domain // 2, n))
    edges = np.setdiff1d(edges[edges < n - 4], np.arange(n)[flat])
    label = np.searchsorted(edges, np.arange(n), side="right")
    distance = abs(np.subtract(*np.indices((n, n))))
    counts = np.triu(rng.poisson(depth * gain ** np.equal.outer(label, label) / (1 + distance)))
    place = {"chrom": "c", "resolution": size} if size else {}
    return st.hic.from_matrix(counts, **place), edges


def result(bins, **options):
    st.hic.tec_o(bins, **options)
    return bins.uns["tec_o"]


def inner_edges(bins, level=1):
    domains = result(bins)["domains"].query("level <= @level")
    size = bins.obs["end"].iloc[0]
    return np.setdiff1d(domains[["start", "end"]] // size, [0, bins.n_obs])


@pytest.mark.parametrize("size", [200, 2_000, 25_000, None])
def test_domains_of_any_size_are_the_top_level(size):
    bins, edges = planted(size)
    found = inner_edges(bins)
    assert np.isin(found, edges).mean() > 0.95
    assert np.isin(edges, found).mean() > 0.8


def test_the_scale_depends_on_neither_depth_nor_bins_nor_window():
    bins, _ = planted(1_000, domain=40, n=2_000)
    counts, expected = bins.obsp["contacts"].toarray(), result(bins)["scale"]
    merged = counts.reshape(1_000, 2, 1_000, 2).sum(axis=(1, 3))
    others = [
        result(st.hic.thin(bins, counts.sum() // 10)),
        result(st.hic.from_matrix(merged, chrom="c", resolution=2_000)),
        result(st.hic.from_matrix(counts * 0.001, chrom="c", resolution=1_000)),
        result(bins, view_df="c:500,000-1,400,000"),
    ]
    np.testing.assert_allclose([each["scale"] for each in others], expected, rtol=0.35)
    assert result(planted(1_000, domain=10)[0])["scale"] < expected / 2.5


@pytest.mark.parametrize("n", [150, 1200])
@pytest.mark.parametrize("size", [25_000, None])
def test_distance_decay_alone_has_no_domains(size, n, capsys):
    bins, _ = planted(size, gain=1.0, n=n)
    assert result(bins)["domains"].empty
    assert bins.obs[["tec_o", "tec_o_level_2"]].isna().all(axis=None)
    assert "shows no domains" in capsys.readouterr().err


def test_a_long_stretch_without_boundaries_stays_unlabelled():
    bins, _ = planted(25_000, flat=slice(400, 700))
    st.hic.tec_o(bins)
    assert bins.obs[["tec_o", "tec_o_level_2"]].iloc[400:700].isna().all(axis=None)
    assert bins.obs["tec_o"].iloc[np.r_[:350, 750:1200]].notna().all()


def test_coarse_bins_give_no_tads_unless_asked(capsys, tmp_path):
    bins, _ = planted(1_000_000, n=200)
    assert result(bins)["domains"].empty
    assert "too coarse" in capsys.readouterr().err
    bins.write_h5ad(tmp_path / "bins.h5ad")
    assert len(result(bins, scale=100_000_000)["domains"]) > 5


def test_a_shallow_map_is_named(capsys):
    st.hic.tec_o(planted(25_000, depth=20)[0])
    assert "too shallow" not in capsys.readouterr().err
    st.hic.tec_o(planted(25_000, depth=0.3)[0])
    assert "too shallow" in capsys.readouterr().err


@pytest.mark.parametrize("depth", [20, 2_000])
@pytest.mark.parametrize("gain", [2.0, 4.0])
def test_strength_is_the_log2_of_what_a_boundary_blocks(gain, depth):
    bins, _ = planted(25_000, gain=gain, depth=depth, domain=30)
    bins.obs["weight"] = 1.0
    strengths = result(bins)["domains"]["start_strength"]
    assert strengths.median() == pytest.approx(np.log2(gain), abs=0.1)
