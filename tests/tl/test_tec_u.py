"""What a scanpy user relies on when calling `tec_u`."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from cells import OBJECTIVES, assert_same_slots, embedded, types
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

import sc_topo as st
from sc_topo._slots import level_columns

recipes = pytest.mark.parametrize("recipe", ["default", "paper"])


def labels(adata, **options):
    return st.tl.tec_u(adata, copy=True, **options).obs["tec_u"]


def test_auto_mode_finds_the_types_and_writes_every_slot():
    adata = types()
    assert st.tl.tec_u(adata) is None
    obs, stored = adata.obs, adata.uns["tec_u"]
    assert ari(obs["label"], obs["tec_u"]) == 1
    assert obs["tec_u"].value_counts(sort=False).to_dict() == {"0": 160, "1": 120, "2": 80, "3": 40}
    assert obs["tec_u_confidence"].min() > 0.5
    clubs = obs["tec_u_club"].nunique()
    assert (len(stored["entropy"]), len(stored["support"])) == (clubs, clubs - 1)
    assert stored["support"][-3:].min() > 0.9 > np.median(stored["support"])
    assert stored["params"]["mode"] == "auto"


@recipes
@pytest.mark.parametrize("n_clusters", [None, 1, 3, 9, 150, 400])
def test_levels_nest_and_hold_the_answer(recipe, n_clusters):
    adata = types(spread=0.9)
    st.tl.tec_u(adata, n_clusters=n_clusters, recipe=recipe)
    obs, levels = adata.obs, level_columns(adata, "tec_u")
    assert obs["tec_u"].nunique() == (n_clusters or adata.uns["tec_u"]["auto_clusters"])
    counts = [obs[level].nunique() for level in levels]
    assert counts == sorted(set(counts))
    assert 1 < len(levels) <= 6
    assert any(obs[level].equals(obs["tec_u"]) for level in levels)
    for coarse, fine in pairwise([*levels, "tec_u_club"]):
        assert (obs.groupby(fine, observed=True)[coarse].nunique() == 1).all()


@recipes
def test_cut_agrees_with_both_modes(recipe):
    adata = types(spread=0.9)
    st.tl.tec_u(adata, recipe=recipe)
    chosen = adata.obs["tec_u"].nunique()
    for k in (1, 2, 7, chosen):
        st.tl.cut(adata, k)
        assert list(adata.obs[f"tec_u_k{k}"]) == list(labels(adata, n_clusters=k, recipe=recipe))
    assert list(adata.obs[f"tec_u_k{chosen}"]) == list(adata.obs["tec_u"])
    assert labels(adata, max_clusters=2, recipe=recipe).nunique() == 2


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_papers_entropy_is_that_of_the_dense_graph(objective):
    adata = st.datasets.simulate_blobs(5, 40, spread=20)
    st.pp.graphs(adata, sigma=float(adata.X.std()))
    st.tl.tec_u(adata, recipe="paper", objective=objective)
    curve, dense = adata.uns["tec_u"]["entropy"], {"obsp": "tec_affinity", "objective": objective}
    assert curve.min() == pytest.approx(st.metrics.topology_entropy(adata, "tec_u", **dense), 1e-4)
    assert curve.argmin() + 1 == adata.obs["tec_u"].nunique()


def test_the_papers_recipe_takes_our_graph_as_binary():
    adata = types(spread=0.8)
    st.pp.graphs(adata)
    binary = {"adjacency": adata.obsp["tec_connectivities"], "use_rep": "X_pca"}
    assert list(labels(adata, recipe="paper")) == list(labels(adata, recipe="paper", **binary))


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_keeps_clear_types_apart_in_a_graph_alone(objective):
    adata = types()
    st.pp.graphs(adata)
    found = labels(adata, adjacency=adata.obsp["tec_weights"], objective=objective)
    assert (adata.obs.groupby(found, observed=True)["label"].nunique() == 1).all()
    assert found.nunique() == 4 or objective == "structural"  # which favours small parts


@pytest.mark.parametrize("shape", ["round", "elongated", "line"])
@pytest.mark.parametrize("seed", range(3))
def test_without_a_gap_there_is_one_cluster_and_a_message(shape, seed, capsys):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(1000, 20)) * (5 / np.arange(1, 21) if shape == "elongated" else 1)
    points[:, 0] += 40 * rng.random(1000) * (shape == "line")
    adata = embedded(points)
    st.tl.tec_u(adata)
    assert adata.obs["tec_u"].nunique() == 1
    assert "no gap" in capsys.readouterr().err
    assert len(level_columns(adata, "tec_u")) > 3
    assert "dendrogram_tec_u" not in adata.uns


def test_verbosity_decides_what_is_said(capsys, request):
    blob, usual = types([300]), sc.settings.verbosity
    request.addfinalizer(lambda: setattr(sc.settings, "verbosity", usual))
    for verbosity, expected in ((0, []), (2, ["obsp['tec_connectivities']", "no gap"])):
        sc.settings.verbosity = verbosity
        st.tl.tec_u(blob)
        said = capsys.readouterr().err
        assert all(words in said for words in expected)
        assert bool(said) == bool(expected)


@pytest.mark.parametrize("sizes", [(3000, 1000, 15), (30,) * 250, (6, 6), (10, 10, 10)])
def test_rare_many_and_tiny_types(sizes):
    adata = types(sizes, spread=4, dims=30)
    assert ari(adata.obs["label"], labels(adata)) > 0.999


def test_faint_types_are_not_passed_over_for_stray_cells():
    scores = []
    for seed in range(3):
        adata = st.datasets.simulate_counts(250, random_state=seed)
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
        scores.append(ari(adata.obs["label"], labels(adata, n_clusters=3)))
    assert min(scores) > 0.7


def test_duplicate_cells():
    truth = np.arange(300) % 3
    assert ari(truth, labels(embedded(np.eye(3)[truth]))) == 1
    assert labels(embedded(np.zeros((100, 4)))).nunique() == 1


def test_isolated_cells_join_their_type_with_no_confidence():
    adata = types()
    st.pp.graphs(adata)
    keep = sparse.diags((np.arange(400) % 20 > 0) * 1.0)
    st.tl.tec_u(adata, adjacency=keep @ adata.obsp["tec_weights"] @ keep, use_rep="X_pca")
    assert ari(adata.obs["label"], adata.obs["tec_u"]) == 1
    assert (adata.obs["tec_u_confidence"].to_numpy()[::20] == 0).all()


def test_a_star_and_a_graph_without_edges():
    star = sparse.csr_matrix(([1] * 4999, ([0] * 4999, range(1, 5000))), (5000, 5000))
    assert labels(ad.AnnData(shape=(5000, 0)), adjacency=star).nunique() == 1
    unconnected = {"adata": ad.AnnData(shape=(300, 0)), "adjacency": sparse.eye(300)}
    assert labels(**unconnected).nunique() == 1
    assert labels(**unconnected, min_size=1).nunique() == 300


@recipes
@pytest.mark.parametrize("factor", [1e-9, 3.7, 1e12])
def test_scaling_the_weights_changes_no_label(recipe, factor):
    adata = types(spread=0.8)
    st.pp.graphs(adata)
    graph = adata.obsp["tec_weights"].astype(float)
    one, other = (labels(adata, adjacency=graph * f, recipe=recipe) for f in (1, factor))
    assert list(one) == list(other)


@pytest.mark.parametrize("seed", range(3))
def test_shuffling_cells_changes_no_clear_cluster(seed):
    adata = types(seed=seed)
    shuffled = adata[np.random.default_rng(seed).permutation(400)].copy()
    assert list(labels(shuffled)[adata.obs_names]) == list(labels(adata))


@pytest.mark.parametrize("seed", range(40))
def test_random_small_inputs_give_a_valid_result(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 30))
    adata = embedded(rng.integers(3, size=(size, rng.integers(1, 4))) * rng.choice([1e-6, 1, 1e6]))
    options = {
        "n_clusters": int(rng.integers(1, size + 1)) if seed % 2 else None,
        "objective": str(rng.choice(list(OBJECTIVES))),
        "recipe": "paper" if seed % 5 == 0 else "default",
        "adjacency": sparse.random(size, size, rng.random() / 3, random_state=seed)
        if seed % 3 == 0
        else None,
    }
    st.tl.tec_u(adata, **options)
    table = st.get.hierarchy(adata)
    assert table["n_cells"][table["cluster"].notna()].sum() == size
    assert adata.obs["tec_u"].nunique() == (options["n_clusters"] or table["cluster"].count())
    assert np.isfinite(adata.uns["tec_u"]["entropy"]).all()
    assert table["support"].dropna().between(0, 1).all()


def _clubs(n_jobs):
    return list(st.tl.tec_u(types((900,) * 5, 0.8), n_jobs=n_jobs, copy=True).obs["tec_u_club"])


def _send_clubs(queue):
    queue.put(_clubs(2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_jobs_threads_and_forks_give_the_same_result(monkeypatch):
    monkeypatch.setattr("sc_topo.core.cells.graph.EDGES_PER_TASK", 5000)
    expected = _clubs(1)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(_clubs, [2, 3])) == [expected] * 2
    if sys.platform == "linux":
        fork = multiprocessing.get_context("fork")
        queue = fork.Queue()
        fork.Process(target=_send_clubs, args=(queue,), daemon=True).start()
        assert queue.get(timeout=120) == expected


def test_restrict_to_keeps_the_other_labels():
    adata = types()
    adata.obs["coarse"] = adata.obs["label"].map({"0": "T", "1": "T", "2": "B", "3": "NK"})
    st.tl.tec_u(adata, restrict_to=("coarse", ["T"]))
    st.tl.cut(adata, 1, key="tec_u_R")
    sizes = adata.obs["tec_u_R"].value_counts().to_dict()
    assert sizes == {"T,0": 160, "T,1": 120, "B": 80, "NK": 40}
    assert set(adata.obs["tec_u_R_k1"]) == {"T,0", "B", "NK"}
    assert st.get.hierarchy(adata, key="tec_u_R")["n_cells"].max() == 280


def test_a_new_run_removes_what_the_last_one_left():
    adata = types()
    st.tl.tec_u(adata)
    left = ["tec_u_colors", "tec_u_level_9_colors", "dendrogram_tec_u_level_9", "tec_u_markers"]
    adata.uns.update(dict.fromkeys(left, "old"))
    adata.obs["tec_u_level_9"] = adata.obs["tec_u_level_notes"] = "old"
    st.tl.tec_u(adata, n_clusters=1)
    assert set(left) & set(adata.uns) == {"tec_u_colors"}
    assert len(adata.uns["tec_u_colors"]) == 1
    assert "tec_u_level_9" not in adata.obs
    assert "tec_u_level_notes" in adata.obs


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"mode": "best"}, ValueError, "mode must"),
        ({"mode": "predefined"}, ValueError, "needs n_clusters"),
        ({"n_clusters": 0}, ValueError, "n_clusters must"),
        ({"n_clusters": 2.5}, ValueError, "whole number"),
        ({"n_clusters": 401}, ValueError, "400 cells"),
        ({"n_clusters": 5, "max_clusters": 3}, ValueError, "exceeds"),
        ({"objective": "map"}, ValueError, "objective must"),
        ({"objective": "structural", "alpha1": 2}, ValueError, "no alpha1"),
        ({"alpha2": np.nan}, ValueError, "alpha2 must"),
        ({"sigma": 0}, ValueError, "sigma must"),
        ({"sigma": 1e-9, "recipe": "paper"}, ValueError, "all zeros"),
        ({"multis": True}, ValueError, "recipe='paper'"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"n_pcs": 99}, ValueError, "only 20 columns"),
        ({"key_added": "a/b"}, ValueError, "slashes"),
        ({"key_added": "tec"}, ValueError, "neighbour graph"),
        ({"use_rep": "X_scvi"}, KeyError, "X_pca"),
        ({"use_rep": "holed"}, ValueError, "holed.*NaN"),
        ({"use_rep": "words"}, ValueError, "real numbers"),
        ({"neighbors_key": "nn"}, KeyError, "nn"),
        ({"obsp": "graph"}, KeyError, "graph"),
        ({"obsp": "a", "adjacency": np.eye(400)}, ValueError, "one graph"),
        ({"adjacency": np.eye(3)}, ValueError, "shape"),
        ({"adjacency": -np.ones((400, 400))}, ValueError, "negative"),
        ({"adjacency": np.full((400, 400), np.inf)}, ValueError, "infinite"),
        ({"restrict_to": ("label", ["9"])}, ValueError, "no label '9'"),
        ({"restrict_to": ("batch", ["0"])}, KeyError, "batch"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(options, error, words):
    adata = types()
    adata.obsm["holed"] = np.full((400, 2), np.nan)
    adata.obsm["words"] = pd.DataFrame({"x": "a", "y": 1.0}, index=adata.obs_names)
    before = adata.copy()
    with pytest.raises(error, match=words):
        st.tl.tec_u(adata, **options)
    assert_same_slots(adata, before)


def test_an_interrupt_while_writing_leaves_the_earlier_result(monkeypatch):
    adata = types()
    st.tl.tec_u(adata)
    before, assign = adata.copy(), pd.DataFrame.__setitem__

    def interrupted(frame, name, values):
        if name == "tec_u_level_2":
            raise KeyboardInterrupt
        assign(frame, name, values)

    monkeypatch.setattr(pd.DataFrame, "__setitem__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        st.tl.tec_u(adata, n_clusters=2, n_pcs=5)
    assert_same_slots(adata, before)


def test_scanpy_runs_it_and_its_dot_plot_follows_the_tree():
    st.register()
    adata = sc.datasets.pbmc68k_reduced()
    sc.tl.tec_u(adata, mode="auto")
    assert adata.uns["tec_u"]["params"]["use_rep"] == "X_pca"
    st.tl.dendrogram(adata)
    plot = sc.pl.dotplot(adata, ["CD3D", "LYZ"], "tec_u", dendrogram=True, show=False)
    drawn = [label.get_text() for label in plot["mainplot_ax"].get_yticklabels()]
    assert drawn == list(st.get.hierarchy(adata)["cluster"].dropna())
    sc.pl.correlation_matrix(adata, "tec_u", show=False)
    assert sc.pl.tec_tree(adata, show=False).has_data()


def test_raw_counts_of_sorted_cells(shared_data):
    adata = sc.read_h5ad(shared_data / "counts" / "pbmc_facs.h5ad")
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    assert ari(adata.obs["label"], labels(adata)) > 0.45


def test_importing_loads_nothing_heavy():
    code = "import sys, sc_topo; print({'matplotlib', 'numba', 'cooler'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_hub_joined_to_every_cell_changes_no_other_label():
    adata = st.datasets.simulate_blobs(20, 150, n_dims=30, spread=3)
    st.pp.graphs(adata)
    spokes = sparse.csr_matrix(np.ones((1, adata.n_obs)))
    spokes.resize((adata.n_obs, adata.n_obs))
    for use_rep in ("X", None):
        st.tl.tec_u(adata, adjacency=adata.obsp["tec_weights"] + spokes + spokes.T, use_rep=use_rep)
        assert ari(adata.obs["label"][1:], adata.obs["tec_u"][1:]) == 1
