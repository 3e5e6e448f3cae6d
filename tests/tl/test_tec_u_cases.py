"""Situations in which the clusters must not change, shatter or appear from nothing."""

import numpy as np
import pytest
import scanpy as sc
from cells import embedded, types
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

import sc_topo as st
from sc_topo._slots import level_columns


def labels(points, **options):
    return st.tl.tec_u(embedded(points), copy=True, **options).obs["tec_u"]


def continuum():
    """Twelve overlapping types, so that every border is open to doubt."""
    return st.datasets.simulate_blobs(12, 120, n_dims=8, spread=3).X


POPULATIONS = {
    "small": lambda rng: rng.normal(size=(150, 30)),
    "thrice": lambda rng: rng.normal(size=(400, 30)).repeat(3, axis=0),
    "twenty times": lambda rng: rng.normal(size=(200, 30)).repeat(20, axis=0),
    "heavy tails": lambda rng: rng.normal(size=(900, 20)) / rng.chisquare(3, (900, 1)) ** 0.5,
    "flat tails": lambda rng: rng.normal(size=(900, 2)) / rng.chisquare(3, (900, 1)) ** 0.5,
    "a cube": lambda rng: rng.random((900, 5)),
}


@pytest.mark.parametrize("name", POPULATIONS)
@pytest.mark.parametrize("seed", range(2))
def test_one_population_is_one_cluster_with_no_support(name, seed):
    adata = embedded(POPULATIONS[name](np.random.default_rng(seed)))
    st.tl.tec_u(adata)
    assert adata.obs["tec_u"].nunique() == 1
    assert adata.uns["tec_u"]["support"].max() < 0.5


@pytest.mark.parametrize(("rare", "spread"), [(12, 3), (40, 1.2)])
def test_a_rare_type_beside_one_population(rare, spread):
    adata = types((2000, rare), spread, dims=30)
    assert ari(adata.obs["label"], labels(adata.obsm["X_pca"])) > 0.95


def test_faint_types_without_a_valley_are_not_one_population():
    adata = st.datasets.simulate_markers(n_markers=8)
    st.tl.tec_u(adata)
    assert ari(adata.obs["label"], adata.obs["tec_u"]) > 0.15


def test_no_cluster_swallows_the_tree_of_a_noisy_graph():
    for seed in range(4):
        adata = st.datasets.simulate_counts(100, random_state=seed)
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
        st.tl.tec_u(adata)
        assert adata.obs["tec_u_club"].nunique() > 3


def test_the_order_of_the_rows_changes_no_label():
    points, order = continuum(), np.random.default_rng(0).permutation(1440)
    assert ari(labels(points).iloc[order], labels(points[order])) == 1


def test_far_cells_leave_the_others_alone():
    points = continuum()
    before = labels(points)
    for added in (1e4 * points[:1], 0.3 * points[:150] + 300):
        assert ari(before, labels(np.r_[points, added])[:1440]) > 0.85


@pytest.mark.parametrize("min_size", [5, 60])
def test_no_cluster_of_any_level_is_under_min_size(min_size):
    adata = types((300, 300, 200, 30), 3, dims=30)
    adata.obsm["X_pca"][:20] = np.random.default_rng(0).normal(0, 9, (20, 30))
    st.tl.tec_u(adata, min_size=min_size)
    for column in [*level_columns(adata, "tec_u"), "tec_u_club"]:
        assert adata.obs[column].value_counts().min() >= min_size
    assert adata.obs["tec_u"].nunique() == (4 if min_size < 30 else 3)


def test_a_cut_spends_no_cluster_on_stray_cells():
    adata = types((300, 300, 200), 2)
    strays = 40 * np.random.default_rng(0).normal(size=(4, 20))
    found = labels(np.r_[adata.obsm["X_pca"], strays], n_clusters=3)
    assert ari(adata.obs["label"], found[:800]) == 1


def test_the_objectives_options_move_the_number_of_clusters_as_documented():
    points = sc.datasets.pbmc68k_reduced().obsm["X_pca"]
    usual = labels(points).nunique()
    assert labels(points, alpha1=1).nunique() < usual < labels(points, alpha1=4).nunique()
    assert labels(points, sigma=100).nunique() < labels(points, sigma=4).nunique()
    low, high = (labels(points, objective="modularity", alpha1=x).nunique() for x in (0.1, 10))
    assert low < high
    one, other = (st.tl.tec_u(embedded(points), alpha2=x, copy=True).uns["tec_u"] for x in (0.5, 1))
    assert one["support"].mean() != pytest.approx(other["support"].mean(), abs=0.005)


def test_an_empty_valley_parts_two_of_many_small_types():
    adata = types((150,) * 80, 1.5, dims=30, seed=3)
    adata.obsm["X_pca"][adata.obs["label"] == "1"] = (
        adata.obsm["X_pca"][adata.obs["label"] == "0"][::-1] + 1.2
    )
    found = labels(adata.obsm["X_pca"])
    assert found[adata.obs["label"] == "0"].mode()[0] != found[adata.obs["label"] == "1"].mode()[0]


def test_many_types_that_touch_keep_a_club_each():
    adata = types((20,) * 450, 1.6, dims=30)
    st.tl.tec_u(adata, n_clusters=450)
    assert ari(adata.obs["label"], adata.obs["tec_u"]) > 0.9


@pytest.mark.parametrize("piece", [2, 6])
def test_thousands_of_tiny_components_are_judged_by_the_embedding(piece, monkeypatch):
    monkeypatch.setattr("sc_topo.core.cells.clubs.MAX_CLUBS", 250)
    adata = types((900, 900, 600))
    adata = adata[np.argsort(adata.obs["label"].to_numpy(), kind="stable")].copy()
    pieces = sparse.kron(sparse.eye(2400 // piece), np.ones((piece, piece)))
    st.tl.tec_u(adata, adjacency=pieces, use_rep="X_pca", n_clusters=3)
    assert ari(adata.obs["label"], adata.obs["tec_u"]) == 1


def test_faint_structure_in_much_noise_is_not_shattered():
    draws = (st.datasets.simulate_markers(n_markers=8, random_state=seed) for seed in range(1, 4))
    assert np.mean([st.tl.tec_u(a, copy=True).obs["tec_u"].nunique() for a in draws]) < 41


@pytest.mark.parametrize("graph", ["tec_weights", "tec_connectivities"])
def test_many_cells_start_from_their_strongest_edges(graph, monkeypatch):
    monkeypatch.setattr("sc_topo.core.cells.clubs.MANY_CELLS", 0)
    adata = types((1500, 900, 500, 30), spread=1.5, dims=30)
    st.pp.graphs(adata)
    st.tl.tec_u(adata, obsp=graph)
    assert ari(adata.obs["label"], adata.obs["tec_u"]) > 0.99
