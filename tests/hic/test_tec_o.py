import multiprocessing
import queue
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from itertools import combinations, pairwise

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sc_topo as st
from sc_topo.datasets import _simulate_genome
from sc_topo.hic import _tec_o

AS_POSED = {"scale": None, "max_size": None, "balance": False}


@pytest.fixture(scope="module")
def simulated():
    return st.datasets.simulate_genome(max_distance=6_000_000)


@pytest.fixture
def genome(simulated):
    return simulated.copy()


def called(bins, **options):
    return st.hic.tec_o(bins, copy=True, **options).uns["tec_o"]["domains"]


def edges(domains, level=1, chrom=None):
    kept = (domains["level"] <= level) & ((domains["chrom"] == chrom) | (chrom is None))
    return np.unique(domains.loc[kept, ["start", "end"]])


def share_near(points, targets, slack):
    return np.mean(abs(points[:, None] - targets).min(axis=1) <= slack)


def assert_valid(bins, key="tec_o"):
    """The labels and the table say the same, and every domain lies in its parent."""
    domains = bins.uns[key]["domains"]
    children = domains[domains["level"] > 1]
    parents = domains.loc[children["parent"]].set_index(children.index)
    assert (domains.loc[domains["level"] == 1, "parent"] == -1).all()
    assert (children["chrom"] == parents["chrom"]).all()
    assert ((children["start"] >= parents["start"]) & (children["end"] <= parents["end"])).all()
    assert children["parent"].duplicated(keep=False).all()
    assert np.isfinite(domains[["entropy", "contact_density"]]).all(axis=None)
    assert not (domains[["start_strength", "end_strength"]] < 0).any(axis=None)
    named = set()
    for column in bins.obs.columns[bins.obs.columns.str.startswith(key)]:
        spans = bins.obs.groupby(column, observed=False).agg({"start": "min", "end": "max"})
        rows = spans.index.astype(int)
        np.testing.assert_array_equal(spans, domains.loc[rows, ["start", "end"]])
        named |= set(rows)
    assert named == set(domains.index)


def best_nontrivial(matrix):
    def entropy(cuts):
        spans = [slice(*span) for span in pairwise(cuts)]
        s = np.array([matrix[span, span].sum() for span in spans]) / matrix.sum()
        v = np.array([matrix[span].sum() for span in spans])[s > 0] / matrix.sum()
        return -(s[s > 0] ** 0.85 * (np.log2(s[s > 0]) - 2 * np.log2(v))).sum()

    size = len(matrix)
    inner = (cuts for k in range(1, size - 1) for cuts in combinations(range(1, size), k))
    return min(([0, *cuts, size] for cuts in inner), key=entropy)


@pytest.mark.parametrize("seed", range(4))
def test_the_papers_problem_is_solved_exactly_at_both_levels(seed):
    half = np.arange(11) < 5 + seed % 2
    matrix = np.random.default_rng(seed).random((11, 11)) * (1 + 9 * (half[:, None] == half))
    matrix = np.triu(matrix, 1) + np.triu(matrix, 1).T
    domains = called(st.hic.from_matrix(matrix), **AS_POSED)
    top = best_nontrivial(matrix)
    assert list(edges(domains)) == top
    below = [
        first + cut
        for first, stop in pairwise(top)
        if stop - first > 4
        for cut in best_nontrivial(matrix[first:stop, first:stop])
    ]
    assert below
    assert set(edges(domains, 2)) == {*top, *below}


def test_one_domain_per_bin_is_ruled_out():
    bins = st.hic.from_matrix(np.ones((8, 8)))
    assert len(called(bins, levels=1, objective="modularity", alpha1=50, **AS_POSED)) == 7


def test_the_authors_example_gives_their_result(shared_data):
    bins = st.hic.from_matrix(np.loadtxt(shared_data / "hic/bulk/tec_chr19_25kb.txt"))
    domains = called(bins, levels=1, alpha1=3, alpha2=0.95, **AS_POSED)
    assert list(edges(domains)) == [0, 6, 19, 30, 41, 50, 60, 70, 81, 90, 101]
    assert domains["entropy"].sum() == pytest.approx(-3.446581462697, abs=1e-9)


@pytest.mark.parametrize("objective", ["topology", "modularity", "structural"])
def test_planted_boundaries_are_found(genome, objective):
    st.hic.tec_o(genome, objective=objective)
    assert_valid(genome)
    for chrom in ("chr1", "chr2"):
        found, truth = (edges(genome.uns[key]["domains"], 2, chrom) for key in ("tec_o", "truth"))
        assert share_near(found, truth, 25_000) > 0.9
        assert share_near(truth, found, 25_000) > 0.9


@pytest.mark.parametrize("resolution", [5_000, 25_000, 100_000])
def test_the_top_level_is_the_planted_one_at_any_resolution(resolution):
    bins = st.datasets.simulate_genome({"c": 20_000_000}, resolution=resolution, random_state=5)
    assert st.metrics.overlapping_ratio(called(bins), bins.uns["truth"]["domains"]) > 0.9


@pytest.mark.parametrize("resolution", [2_000, 10_000, 100_000])
def test_flat_domains_are_found_whole_at_any_resolution(resolution, monkeypatch):
    monkeypatch.setattr(_simulate_genome, "SUB_TAD_GAIN", 1)
    bins = st.datasets.simulate_genome({"c": 15_000_000}, resolution=resolution)
    domains, truth = called(bins), bins.uns["truth"]["domains"]
    assert st.metrics.overlapping_ratio(domains, truth) > 0.9
    assert share_near(edges(domains, 2), edges(truth), resolution * 5) > 0.92
    untested = called(bins, min_z=None)
    assert len(edges(untested, 2)) > 1.5 * len(edges(truth))


def test_a_window_has_the_chromosomes_domains(genome):
    genome.obs["weight"] = 1 / genome.obs["bias"]
    whole = edges(called(genome), chrom="chr1")
    window = edges(called(genome, view_df="chr1:17,000,000-25,000,000"))
    inner = [each[(each > 18e6) & (each < 24e6)] for each in (whole, window)]
    assert len(inner[0]) > 5
    np.testing.assert_array_equal(*inner)


def test_long_gaps_are_left_out_and_short_ones_bridged(genome):
    genome.obs["weight"] = 1 / genome.obs["bias"]
    st.hic.tec_o(genome)
    pd.testing.assert_series_equal(
        genome.obs["tec_o"].isna(), genome.obs["truth"].isna(), check_names=False
    )
    longest = genome.obs["tec_o_level_2"].value_counts().index[0]
    rows = np.flatnonzero(genome.obs["tec_o_level_2"] == longest)
    genome.obs.loc[genome.obs_names[rows[len(rows) // 2]], "weight"] = np.nan
    st.hic.tec_o(genome)
    assert genome.obs["tec_o_level_2"].iloc[rows].nunique(dropna=False) == 1


def test_strengths_are_missing_only_at_ends_and_gaps(genome):
    genome.obs["weight"] = 1 / genome.obs["bias"]
    top = called(genome).query("level == 1")
    joined = top["end"].to_numpy()[:-1] == top["start"].to_numpy()[1:]
    ends, starts = top["end_strength"].to_numpy(), top["start_strength"].to_numpy()
    np.testing.assert_array_equal(ends[:-1], starts[1:])
    np.testing.assert_array_equal(ends > 0, [*joined, False])


def test_fixed_and_capped_numbers_of_domains(genome):
    def counts(**options):
        return list(called(genome, levels=1, **options)["chrom"].value_counts(sort=False))

    free = counts()
    assert counts(n_domains=7) == [7, 7]
    assert counts(n_domains=200) == [200, 200]
    assert max(counts(max_domains=12)) == 12 < min(free)
    assert counts(max_domains=10**9) == free
    with pytest.raises(ValueError, match=r"chr1.*cannot cover"):
        counts(n_domains=1)


def test_no_domain_exceeds_max_size(genome):
    for min_z in ("auto", None):
        domains = called(genome, max_size=300_000, min_z=min_z)
        assert (domains["end"] - domains["start"]).max() <= 300_000


def test_a_band_gives_the_result_of_the_whole_map(genome):
    genome.obs["weight"] = 1 / genome.obs["bias"]
    band = genome.copy()
    band.obsp["contacts"] = sparse.tril(sparse.triu(genome.obsp["contacts"], -120), 120, "csr")
    band.uns["hic"]["max_distance"] = 3_000_000
    pd.testing.assert_frame_equal(called(band), called(genome))
    with pytest.raises(ValueError, match="max_distance"):
        called(band, max_size=None)


@pytest.mark.parametrize("options", [{}, AS_POSED, {"objective": "structural", "n_domains": 9}])
def test_scaling_changes_nothing_and_reversing_mirrors(options):
    source = st.datasets.simulate_genome({"c": 12_000_000}, contacts_per_mb=20_000, random_state=3)
    matrix = source.obsp["contacts"].toarray() * 0.5

    def boundaries(values):
        bins = st.hic.from_matrix(values, chrom="c", resolution=25_000)
        return edges(called(bins, **options), 2)

    expected = boundaries(matrix)
    for factor in (1e-12, np.pi * 1e6):
        np.testing.assert_array_equal(boundaries(matrix * factor), expected)
    np.testing.assert_array_equal(12_000_000 - boundaries(matrix[::-1, ::-1])[::-1], expected)


def _in_child(bins, channel):
    channel.put(called(bins, n_jobs=2))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_give_the_same_result(genome):
    expected = called(genome, n_jobs=1)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda jobs: called(genome, n_jobs=jobs), [2, 3]))
    if "fork" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("fork")
        channel = context.Queue()
        context.Process(target=_in_child, args=(genome, channel), daemon=True).start()
        results.append(channel.get(timeout=60))
    for result in results:
        pd.testing.assert_frame_equal(result, expected)


def test_an_interrupt_stops_the_threads_and_writes_nothing(genome, monkeypatch):
    begun, outcome = threading.Event(), queue.Queue()

    def wait_at_checkpoints(band, start, end, settings, checkpoint):
        if len(start) == 1200:  # chr1, whose result is awaited first
            begun.wait(30)
            raise KeyboardInterrupt
        begun.set()
        try:
            for _ in range(3000):
                checkpoint()
                time.sleep(0.01)
        except CancelledError:
            outcome.put("stopped")

    monkeypatch.setattr(_tec_o, "nested_domains", wait_at_checkpoints)
    with pytest.raises(KeyboardInterrupt):
        st.hic.tec_o(genome, n_jobs=2)
    assert outcome.get(timeout=30) == "stopped"
    assert "tec_o" not in genome.obs


@pytest.mark.filterwarnings("ignore:.*zarr.*")
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_slots_survive_a_file(genome, kind, tmp_path):
    st.hic.tec_o(genome, scale=None, levels=3)
    getattr(genome, f"write_{kind}")(tmp_path / f"bins.{kind}")
    read = getattr(anndata, f"read_{kind}")(tmp_path / f"bins.{kind}")
    assert_valid(read)
    assert read.uns["tec_o"]["params"] == genome.uns["tec_o"]["params"]
    assert st.metrics.overlapping_ratio(read, genome, level=3) == 1


def test_a_new_run_replaces_the_old_one_and_a_failed_run_does_not(genome):
    st.hic.tec_o(genome, levels=4, key_added="tads")
    assert_valid(genome, "tads")
    before = genome.obs.copy()
    with pytest.raises(ValueError, match="cannot cover"):
        st.hic.tec_o(genome, n_domains=1, key_added="tads")
    pd.testing.assert_frame_equal(genome.obs, before)
    st.hic.tec_o(genome, levels=1, key_added="tads")
    assert [name for name in genome.obs if name.startswith("tads")] == ["tads"]


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_a_subset_is_called_like_the_whole(genome):
    part = genome[genome.obs["chrom"] == "chr2"]
    st.hic.tec_o(part)
    np.testing.assert_array_equal(
        edges(part.uns["tec_o"]["domains"], 2), edges(called(genome), 2, "chr2")
    )
    assert "tec_o" not in genome.obs


def test_short_contigs_are_reported_and_skipped(capsys):
    bins = st.datasets.simulate_genome({"tiny": 30_000, "chr1": 5_000_000, "masked": 2_000_000})
    bins.obs["weight"] = np.where(bins.obs["chrom"] == "masked", np.nan, 1.0)
    st.hic.tec_o(bins)
    assert list(bins.uns["tec_o"]["skipped"]) == ["tiny", "masked"]
    assert "tiny, masked" in capsys.readouterr().err
    assert set(bins.obs.dropna(subset="tec_o")["chrom"]) == {"chr1"}


def test_a_table_too_large_for_a_fixed_number_is_refused():
    bins = st.hic.from_matrix(sparse.eye(20_000, k=1))
    with pytest.raises(ValueError, match="Leave the number free"):
        st.hic.tec_o(bins, n_domains=5_000)


@pytest.mark.parametrize(
    "options",
    [
        {"levels": 0},
        {"levels": 1.5},
        {"n_domains": 0},
        {"n_domains": 3, "max_domains": 4},
        {"objective": "louvain"},
        {"alpha1": -1},
        {"scale": "15Mb"},
        {"max_size": 40},
        {"min_z": np.nan},
        {"balance": "KR"},
        {"key_added": "start"},
        {"n_jobs": 0},
    ],
)
def test_a_bad_option_is_named(genome, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        st.hic.tec_o(genome, **options)
    assert "tec_o" not in genome.uns


@pytest.mark.parametrize("seed", range(120))
def test_random_small_inputs_give_a_valid_result_or_our_error(seed):
    rng = np.random.default_rng(seed)

    def pick(*values):
        return values[rng.integers(len(values))]

    size = rng.integers(1, 70)
    present = rng.random(size) < pick(0.3, 0.9, 1)
    matrix = np.triu(rng.poisson(pick(0.02, 0.5, 20), (size, size))) * np.outer(present, present)
    bins = st.hic.from_matrix(matrix, **pick({}, {"chrom": "c", "resolution": 100_000}))
    if "c" in bins.obs["chrom"].array and pick(0, 1):  # bins of many sizes
        borders = np.append(0, rng.integers(1, 200_000, size).cumsum())
        bins.obs["start"], bins.obs["end"] = borders[:-1], borders[1:]
    options = {
        "levels": pick(1, 2, 5),
        "objective": pick("topology", "modularity", "structural"),
        "scale": pick("auto", None, 900_000),
        "max_size": pick("auto", None, 500_000),
        "min_z": pick("auto", None, 0),
        "balance": pick("auto", True, False),
        pick("n_domains", "max_domains"): pick(None, None, 1, 4),
    }
    try:
        st.hic.tec_o(bins, **options)
    except ValueError as error:
        message = str(error)
    else:
        return assert_valid(bins)
    assert "Too few bins" in message or "cannot cover" in message
    return None
