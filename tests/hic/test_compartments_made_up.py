"""The compartment caller takes neither arms for compartments, nor any track's word for A."""

import numpy as np
import pytest

import sc_topo as st
from sc_topo.core.compartments import lanczos

N = 300
BIN = np.arange(N)
INVERTED = np.r_[0:80, 199:79:-1, 200:N]
#: Each bin's true place along the molecule, and a factor on the contacts.
FOLDS = {
    "arms": (BIN, np.where(np.equal.outer(BIN < 140, BIN < 140), 1, 0.2)),
    "island": (BIN, np.where(np.equal.outer(*[abs(BIN - 130) < 35] * 2), 1, 0.3)),
    "arms side by side": (BIN, 1 + 3 * np.exp(-abs(BIN[:, None] + BIN - 280) / 30)),
    "inversion": (INVERTED, 1),
    "translocation": (np.r_[0:60, 200:N, 60:200], 1),
}


def plaid(place=BIN, factor=1, *, contrast=0.25, depth=300, size=100_000):
    rng = np.random.default_rng(0)
    side = np.repeat(np.resize([1, -1], 100), rng.integers(4, 20, 100))[:N]
    rate = depth / (1 + abs(place[:, None] - place)) * (1 + contrast * np.outer(side, side))
    bins = st.hic.from_matrix(np.triu(rng.poisson(rate * factor)), chrom="c", resolution=size)
    bins.obs["side"] = side
    return bins


def called(bins, **options):
    st.hic.compartments(bins, **options)
    return bins.uns["compartment"]["summary"].iloc[0]


@pytest.mark.parametrize("fold", FOLDS)
def test_compartments_are_found_beneath_a_larger_fold(fold):
    bins = plaid(*FOLDS[fold])
    assert called(bins)["detected"]
    assert abs(bins.obs["compartment_score"].corr(bins.obs["side"])) > 0.95


@pytest.mark.parametrize("depth", [4, 300])
@pytest.mark.parametrize("fold", FOLDS)
def test_a_larger_fold_alone_is_not_compartments(fold, depth):
    assert not called(plaid(*FOLDS[fold], contrast=0, depth=depth))["detected"]


@pytest.mark.parametrize("size", [1_000, 10_000, 1_000_000])
def test_faint_compartments_are_detected_in_a_deep_map_of_any_genome(size):
    assert called(plaid(contrast=0.05, depth=3_000, size=size))["detected"]


@pytest.mark.parametrize("seed", range(3))
def test_a_chromosome_with_little_a_keeps_its_compartments(seed):
    rng = np.random.default_rng(seed)
    side = np.where(np.repeat(rng.permutation(60) < 10, 5), 1, -1)
    rate = 300 / (1 + abs(BIN[:, None] - BIN)) * (1 + np.outer(side, side) / 4)
    bins = st.hic.from_matrix(np.triu(rng.poisson(rate)))
    assert called(bins)["detected"]
    assert abs(np.corrcoef(bins.obs["compartment_score"], side)[0, 1]) > 0.9


def test_an_organelle_is_not_called():
    bins = plaid(size=300)
    assert not called(bins)["detected"]
    assert bins.obs["compartment_score"].isna().all()


@pytest.mark.parametrize("depth", [4, 300])
def test_only_a_track_that_the_contacts_bear_out_names_the_sides(depth, capsys):
    bins, rng = plaid(depth=depth), np.random.default_rng(1)
    for noise in rng.normal(size=(4, N)):
        for track in (noise, noise.cumsum()):
            bins.obs["track"] = track
            assert not called(bins, track="track")["oriented"]
            assert not bins.obs["compartment"].isin(["A", "B"]).any()
            assert bins.obs["compartment"].notna().any() == (depth == 300)
    assert "no more than by chance" in capsys.readouterr().err
    bins.obs["track"] = bins.obs["side"] + rng.normal(size=N)
    assert called(bins, track="track")["agreement"] > 0.5
    assert np.mean((bins.obs["compartment"] == "A") == (bins.obs["side"] > 0)) > 0.85


def test_on_a_well_covered_map_the_track_sets_the_sign_alone():
    bins = plaid(*FOLDS["arms"])
    st.hic.compartments(bins, key_added="alone")
    for track in (bins.obs["side"], BIN < 140, np.sin(BIN)):
        bins.obs["track"] = 1.0 * track
        assert called(bins, track="track")["track_weight"] == 0
        np.testing.assert_array_equal(*abs(bins.obs[["compartment_score", "alone_score"]].T.values))


def test_a_score_that_has_not_converged_is_reported(monkeypatch, capsys):
    bins = plaid(depth=4)
    assert called(bins)["converged"]
    monkeypatch.setattr(lanczos, "STEPS", 1)
    bins = plaid(contrast=0, depth=4)
    assert not called(bins)["converged"]
    assert "did not converge in c" in capsys.readouterr().err
