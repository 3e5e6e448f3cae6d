import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sc_topo as st


def accuracy(bins):
    score, truth = bins.obs["compartment_score"], bins.obs["true_compartment"]
    return ((score > 0) == (truth == "A"))[score.notna() & truth.notna()].mean()


def summary(bins):
    return bins.uns["compartment"]["summary"]


def score_of(bins, **options):
    return st.hic.compartments(bins, copy=True, **options).obs["compartment_score"].to_numpy()


def poisson_map(gain, depth, seed=0):
    separation = abs(np.subtract(*np.indices(gain.shape)))
    counts = np.random.default_rng(seed).poisson(depth * gain / np.maximum(separation, 1))
    return st.hic.from_matrix(np.triu(counts))


@pytest.fixture
def genome():
    return st.datasets.simulate_genome(resolution=100_000)


def test_finds_compartments_past_the_reach_of_the_flow():
    bins = st.datasets.simulate_polymer(w_out=0.55)
    st.hic.compartments(bins)
    assert max(accuracy(bins), 1 - accuracy(bins)) > 0.95
    assert summary(bins)["detected"].all()
    assert list(bins.obs["compartment"].cat.categories) == ["1", "2"]
    assert ((bins.obs["compartment"] == "1") == (bins.obs["compartment_score"] > 0)).all()


@pytest.mark.parametrize("resolution", [10_000, 100_000, 400_000])
def test_deep_maps_at_any_resolution(resolution):
    bins = st.datasets.simulate_genome({"chr1": 40_000_000}, resolution=resolution)
    st.hic.compartments(bins, track="gc")
    assert accuracy(bins) > 0.97
    assert summary(bins)["detected"].all()
    assert summary(bins)["track_weight"].max() < 0.3
    assert bins.obs["compartment_score"].isna().equals(bins.obs["gc"].isna())


@pytest.mark.parametrize("depth", [0.5, 10, 1000])
def test_invents_nothing_from_coverage(depth, capsys):
    bias = np.random.default_rng(1).lognormal(0, 0.4, 400)
    bins = poisson_map(np.outer(bias, bias), depth)
    st.hic.compartments(bins)
    assert not summary(bins)["detected"].any()
    assert bins.obs["compartment"].isna().all()
    assert bins.obs["compartment_score"].notna().mean() > 0.9
    assert "show no compartments" in capsys.readouterr().err


@pytest.mark.parametrize("depth", [30, 1000])
def test_tads_alone_are_not_compartments(depth):
    tad = np.cumsum(np.random.default_rng(0).random(600) < 0.1)
    bins = poisson_map(1.0 + np.equal.outer(tad, tad), depth)
    st.hic.compartments(bins)
    assert summary(bins)["evidence"].item() > 100
    assert not summary(bins)["detected"].any()


def test_every_kind_of_track_orients_alike(genome, tmp_path):
    table = genome.obs[["chrom", "start", "end"]].assign(value=genome.obs["gc"]).dropna()
    table.to_csv(tmp_path / "gc.bedGraph", sep="\t", header=False, index=False)
    expected = score_of(genome, track="gc")
    for track in (table, tmp_path / "gc.bedGraph"):
        np.testing.assert_allclose(score_of(genome, track=track), expected, atol=1e-9)
    np.testing.assert_allclose(
        score_of(genome, track=table.assign(value=-table["value"])), -expected
    )


def test_a_region_that_the_track_misses_keeps_neutral_labels(genome, capsys):
    genome.obs["partial"] = genome.obs["gc"].where(genome.obs["chrom"] == "chr1")
    st.hic.compartments(genome, track="partial")
    labels = genome.obs.dropna(subset="compartment").groupby("chrom", observed=True)["compartment"]
    assert [set(each) for _, each in labels] == [{"A", "B"}, {"1", "2"}]
    assert summary(genome)["oriented"].tolist() == [True, False]
    assert "missing or constant in chr2" in capsys.readouterr().err


def test_says_when_the_track_carries_the_call(capsys):
    bins = st.datasets.simulate_polymer(w_out=1)
    bins.obs["gc"] = np.sin(np.arange(bins.n_obs) / 3)
    st.hic.compartments(bins, track="gc")
    assert summary(bins)["track_weight"].item() > 0.9
    assert "track carries more" in capsys.readouterr().err


def test_regions_are_solved_alone(genome):
    view = pd.DataFrame({"chrom": ["chr2"], "start": [0], "end": [15_000_000], "name": ["arm"]})
    inside = ((genome.obs["chrom"] == "chr2") & (genome.obs["start"] < 15_000_000)).to_numpy()
    st.hic.compartments(genome, view_df=view)
    score = genome.obs["compartment_score"].to_numpy()
    np.testing.assert_array_equal(score[inside], score_of(genome[inside]))
    assert np.isnan(score[~inside]).all()
    assert summary(genome).iloc[0, :4].tolist() == ["arm", "chr2", 0, 15_000_000]


def test_missing_weights_mask(genome):
    genome.obs["weight"] = np.where(np.arange(genome.n_obs) == 7, np.nan, 1)
    assert np.isnan(score_of(genome)[6:9]).tolist() == [False, True, False]


def test_normalised_values_are_scored_like_counts(genome):
    one = genome[genome.obs["chrom"] == "chr1"]
    counts, expected = one.obsp["contacts"], score_of(one)
    np.testing.assert_array_equal(
        score_of(st.hic.from_matrix(counts.astype(float), resolution=100_000)), expected
    )
    weight = sparse.diags(np.nan_to_num(1 / one.obs["bias"].to_numpy()))
    for scale in (1e-6, 1.0, 1e4):
        bins = st.hic.from_matrix(scale * weight @ counts @ weight)
        st.hic.compartments(bins)
        assert abs(bins.obs["compartment_score"].corr(pd.Series(expected, bins.obs_names))) > 0.98
        assert summary(bins)["detected"].tolist() == [True]


@pytest.mark.parametrize(("depth", "expected"), [(1, pd.NA), (1000, False)])
def test_normalised_values_are_tested_where_there_are_enough(depth, expected):
    bins = poisson_map(np.ones((300, 300)), depth)
    bins.obsp["contacts"] = bins.obsp["contacts"] * 0.37
    st.hic.compartments(bins)
    assert summary(bins)["detected"].tolist()[0] is expected


def test_reversing_the_chromosome_mirrors_the_score(genome):
    counts = genome[genome.obs["chrom"] == "chr1"].obsp["contacts"]
    forward, backward = (score_of(st.hic.from_matrix(m)) for m in (counts, counts[::-1, ::-1]))
    np.testing.assert_allclose(forward, backward[::-1], atol=0.01)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_same_result_from_threads_and_forks():
    bins = st.datasets.simulate_genome(resolution=50_000)
    expected = score_of(bins, n_jobs=1)
    np.testing.assert_array_equal(score_of(bins, n_jobs=2), expected)
    pools = [ThreadPoolExecutor(2)]
    if "fork" in multiprocessing.get_all_start_methods():
        pools.append(ProcessPoolExecutor(2, multiprocessing.get_context("fork")))
    for pool in pools:
        with pool:
            for found in pool.map(score_of, [bins, bins]):
                np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_slots_survive_a_file(genome, tmp_path, kind):
    bins = st.datasets.simulate_genome(
        {"chr1": 20_000_000, "tiny": 500_000}, resolution=200_000, contacts_per_mb=300
    )
    st.hic.compartments(bins, track="gc")
    st.hic.polymer_flow(bins, n_eigenvalues=4)
    getattr(bins, f"write_{kind}")(tmp_path / "bins")
    back = getattr(anndata, f"read_{kind}")(tmp_path / "bins")
    pd.testing.assert_frame_equal(back.obs, bins.obs, check_categorical=False)
    for key in ("compartment", "polymer_flow"):
        assert back.uns[key].keys() == bins.uns[key].keys()
        assert back.uns[key]["params"] == bins.uns[key]["params"]
        for name in back.uns[key].keys() - {"params"}:
            pd.testing.assert_frame_equal(
                back.uns[key][name], bins.uns[key][name], check_categorical=False
            )
    assert st.pl.spectrum(back, n_eigenvalues=3, show=False).collections


def test_a_rerun_replaces_what_the_last_left(genome):
    st.hic.compartments(genome, track="gc", key_added="ab")
    genome.uns["ab_colors"] = ["red", "blue"]
    st.hic.compartments(genome, key_added="ab")
    assert "ab_colors" not in genome.uns
    assert genome.uns["ab"]["params"] == {}
    assert set(genome.obs["ab"].dropna()) == {"1", "2"}


@pytest.mark.parametrize("call", [st.hic.compartments, st.hic.polymer_flow])
def test_refusals_write_nothing(genome, call):
    before = list(genome.obs), list(genome.uns)
    with pytest.raises(KeyError, match="neither a file nor a column"):
        call(genome, track="cpg")
    for key in ("a/b", "weight"):
        with pytest.raises(ValueError, match="key_added"):
            call(genome, key_added=key)
    genome.uns["hic"]["max_distance"] = 10**6
    with pytest.raises(ValueError, match="max_distance"):
        call(genome)
    assert (list(genome.obs), list(genome.uns)) == before


def random_map(rng):
    n = rng.choice([1, 3, 20, 21, 26, 60])
    dense = rng.choice([0.01, 1, 1, 1e6]) * rng.poisson(rng.choice([0, 0.01, 0.1, 5]), (n, n))
    separation = abs(np.subtract(*np.indices((n, n))))
    shapes = [
        dense,
        np.ones((n, n)),
        dense * (separation < 7),
        separation == 6,
        dense * np.eye(n)[0][:, None],
    ]
    bins = st.hic.from_matrix(
        np.triu(shapes[rng.integers(len(shapes))]), resolution=rng.choice([1, 1000, 10**6])
    )
    bins.obs["track"] = rng.choice([np.nan, 1, rng.choice([1, 2])], n)
    if rng.random() < 0.3:
        bins.obs["weight"] = np.where(rng.random(n) < rng.random() ** 3, np.nan, 1)
    return bins


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_random_small_maps_give_valid_results(seed):
    rng = np.random.default_rng(seed)
    operators = ["polymer_flow", "polymer_modularity", "newman_flow", "adjacency", "laplacian"]
    for _ in range(15):
        bins, track = random_map(rng), rng.choice([None, "track"])
        st.hic.compartments(bins, track=track)
        st.hic.polymer_flow(bins, track=track, operator=str(rng.choice(operators)))
        for key in ("compartment", "polymer_flow"):
            score, labels = bins.obs[f"{key}_score"], bins.obs[key]
            assert not np.isinf(score).any()
            assert labels[score.isna()].isna().all()
            assert (labels.isin(["A", "1"]) == (score > 0))[labels.notna()].all()


def test_the_score_is_a_track_for_cooltools(genome, tmp_path):
    cooltools, cooler = pytest.importorskip("cooltools"), pytest.importorskip("cooler")
    st.hic.compartments(genome, track="gc")
    upper = sparse.triu(genome.obsp["contacts"], format="csr").tocoo()
    pixels = pd.DataFrame({"bin1_id": upper.row, "bin2_id": upper.col, "count": upper.data})
    table = genome.obs[["chrom", "start", "end"]]
    cooler.create_cooler(str(tmp_path / "map.cool"), table.reset_index(drop=True), pixels)
    clr = cooler.Cooler(str(tmp_path / "map.cool"))
    cooler.balance_cooler(clr, cis_only=True, ignore_diags=3, mad_max=0, tol=1e-3, store=True)
    track = genome.obs[["chrom", "start", "end", "compartment_score"]]
    sums, counts = cooltools.saddle(
        clr, cooltools.expected_cis(clr), track, "cis", 4, qrange=(0, 1)
    )
    ours = st.pl.saddle(genome, n_groups=4, show=False).images[0].get_array()
    np.testing.assert_allclose(ours, np.log2(sums[1:-1, 1:-1] / counts[1:-1, 1:-1]), atol=0.15)
