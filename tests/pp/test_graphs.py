"""`pp.graphs`, and which graph and embedding `tec_u` takes."""

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from cells import assert_same_slots, types
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import kneighbors_graph

import sc_topo as st


def used(adata, **options):
    st.tl.tec_u(adata, **options)
    recorded = adata.uns["tec_u"]["params"]
    return recorded["graph"], recorded.get("use_rep")


@pytest.fixture(scope="module")
def _with_neighbors():
    adata = types()
    sc.pp.neighbors(adata, use_rep="X_pca")
    return adata


@pytest.fixture
def adata(_with_neighbors):
    return _with_neighbors.copy()


def test_graphs_are_the_knn_union_and_the_gaussian():
    adata = types(spread=0.6)
    points = adata.obsm["X_pca"]
    st.pp.graphs(adata, n_neighbors=10)
    directed = kneighbors_graph(points, 9)
    assert (adata.obsp["tec_connectivities"] != directed.maximum(directed.T)).nnz == 0
    ranks = cdist(points, points).argsort(axis=1).argsort(axis=1)
    halves = directed.toarray() / (ranks + 1)
    np.testing.assert_allclose(adata.obsp["tec_weights"].toarray(), halves + halves.T, rtol=1e-6)
    sigma = adata.uns["tec"]["params"]["sigma"]
    gaussian = np.exp(-cdist(points, points, "sqeuclidean") / sigma**2) - np.eye(400)
    np.testing.assert_allclose(adata.obsp["tec_affinity"], gaussian, atol=1e-6)
    st.tl.tec_u(adata, n_clusters=4)
    assert adata.uns["tec_u"]["params"]["sigma"] == sigma
    sc.tl.paga(adata, "tec_u", neighbors_key="tec")


def test_above_the_limit_no_dense_graph_is_kept(monkeypatch):
    adata = types()
    st.pp.graphs(adata)
    monkeypatch.setattr("sc_topo._cells.graphs.MAX_DENSE_CELLS", 399)
    st.pp.graphs(adata)
    assert "tec_affinity" not in adata.obsp


def test_a_graph_too_large_is_refused():
    with pytest.raises(ValueError, match="fewer neighbours"):
        st.pp.graphs(ad.AnnData(shape=(100_000, 0)), n_neighbors=50_000)


def test_the_named_graph_comes_first_then_scanpys_then_ours(adata):
    st.pp.graphs(adata)
    assert used(adata) == ("obsp['connectivities']", "X_pca")
    assert used(adata, neighbors_key="tec") == ("obsp['tec_connectivities']", "X_pca")
    assert used(adata, obsp="connectivities") == ("obsp['connectivities']", "X_pca")
    assert used(adata, obsp="tec_affinity") == ("obsp['tec_affinity']", "X_pca")
    assert used(adata, adjacency=adata.obsp["connectivities"]) == ("adjacency", None)
    assert used(adata, obsp="tec_weights", use_rep="X_pca") == ("obsp['tec_weights']", "X_pca")


def test_another_embedding_gets_a_graph_of_its_own(adata):
    adata.obsm["X_other"] = adata.obsm["X_pca"][:, ::2]
    assert used(adata, use_rep="X_pca") == ("obsp['connectivities']", "X_pca")
    assert used(adata, use_rep="X_other") == ("obsp['tec_connectivities']", "X_other")
    assert used(adata, n_pcs=5) == ("obsp['tec_connectivities']", "X_pca")
    assert adata.uns["tec"]["params"]["n_pcs"] == 5


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_corrected_embedding_goes_with_its_graph(adata, metric):
    adata.obsm["X_pca_harmony"], adata.obsm["X_pca"] = adata.obsm["X_pca"], np.ones((400, 2))
    sc.pp.neighbors(adata, use_rep="X_pca_harmony", n_pcs=12, metric=metric)
    assert used(adata) == ("obsp['connectivities']", "X_pca_harmony")


@pytest.mark.parametrize("change", ["other cells", "new edges", "batch", "no embedding"])
def test_a_graph_that_contradicts_the_embedding_is_used_alone_with_a_warning(adata, change, capsys):
    if change == "other cells":
        adata.obsm["X_pca"] = adata.obsm["X_pca"][::-1]
    elif change == "new edges":
        adata.obsp["connectivities"] = adata.obsp["connectivities"][::-1, ::-1]
    elif change == "batch":  # the graph is then a corrected one, whoever made it
        adata.obsm["X_pca"][::2] += 2
    else:  # as muon records a joint graph
        del adata.obsm["X_pca"]
        adata.uns["neighbors"]["params"] |= {"use_rep": {"rna": -1}, "n_pcs": {"rna": -1}}
    assert used(adata) == ("obsp['connectivities']", None)
    assert "clustered alone" in capsys.readouterr().err


@pytest.mark.parametrize("change", ["rescaled", "rotated", "no record", "renamed", "a umap too"])
def test_an_embedding_that_agrees_is_kept_without_a_word(adata, change, capsys):
    points, name = adata.obsm["X_pca"], "X_pca"
    if change == "rescaled":
        adata.obsm["X_pca"] = 1.05 * points + 7
    elif change == "rotated":
        adata.obsm["X_pca"] = points @ np.linalg.qr(points[:20])[0]
    elif change == "no record":
        del adata.uns["neighbors"]
    elif change == "renamed":
        adata.obsm["X_pca"], adata.obsm[name := "pca_harmony"] = points[::-1], points
    else:
        adata.obsm = {"X_umap": points[:, :2], "names": adata.obs, "X_pca": points}
    assert used(adata) == ("obsp['connectivities']", name)
    assert "obsp" not in capsys.readouterr().err


def test_a_new_pca_of_a_subset_is_kept_with_a_warning(adata, capsys):
    part = adata[adata.obs["label"] == "0"].copy()
    part.obsm["X_pca"] += np.random.default_rng(0).normal(size=(160, 20))
    assert used(part) == ("obsp['connectivities']", "X_pca")
    assert "out of date" in capsys.readouterr().err
    assert part.obs["tec_u"].nunique() == 1


def test_a_small_panel_with_many_identical_cells_keeps_its_embedding():
    truth = np.repeat(np.arange(4), 500)
    rates = np.where(np.arange(12) // 3 == truth[:, None], 2, 0.03)
    adata = ad.AnnData(np.log1p(np.random.default_rng(0).poisson(rates)).astype("f4"))
    sc.pp.neighbors(adata)
    assert used(adata) == ("obsp['connectivities']", "X")
    assert ari(truth, adata.obs["tec_u"]) > 0.95


def test_snapatac2s_distances_are_a_graph_and_lead_to_its_corrected_embedding():
    adata = types()
    corrected = adata.obsm.pop("X_pca")
    adata.obsm["X_spectral"] = corrected + 5 * (np.arange(400) % 2)[:, None]
    adata.obsm["X_spectral_harmony"] = corrected
    adata.obsp["distances"] = kneighbors_graph(corrected, 30, mode="distance")
    assert (
        used(adata) == used(adata, obsp="distances") == ("obsp['distances']", "X_spectral_harmony")
    )
    assert ari(adata.obs["label"], adata.obs["tec_u"]) == 1


@pytest.mark.skipif(not hasattr(sc.pp, "bbknn"), reason="scanpy has its own from 1.13")
def test_scanpys_own_batch_correction_under_its_new_names():
    adata = types(spread=1.5)
    adata.obs["batch"] = pd.Categorical(np.arange(400) % 2)
    adata.obsm["pca"] = adata.obsm.pop("X_pca") + 2 * (np.arange(400) % 2)[:, None].astype("f4")
    assert used(adata.copy()) == ("obsp['tec_connectivities']", "pca")
    sc.pp.bbknn(adata, batch="obs.batch", use="obsm.pca", transformer="sklearn")
    assert used(adata) == ("obsp['connectivities']", None)
    assert ari(adata.obs["label"], adata.obs["tec_u"]) == 1
    sc.pp.harmony_integrate(adata, "obs.batch", use="obsm.pca", rng=0)
    sc.pp.neighbors(adata, use="obsm.pca_harmony", out="obsp.corrected")
    assert used(adata, obsp="corrected") == ("obsp['corrected']", "pca_harmony")


def test_raw_counts_get_the_standard_steps_and_stay_as_they_are():
    adata = st.datasets.simulate_counts(300, 2500, changed=0.3)
    usual = adata.copy()
    st.tl.tec_u(adata)
    assert (adata.X != usual.X).nnz == 0
    sc.pp.normalize_total(usual)
    sc.pp.log1p(usual)
    sc.pp.highly_variable_genes(usual, n_top_genes=2000)
    sc.pp.pca(usual)
    np.testing.assert_allclose(adata.obsm["X_pca"][:, :2], usual.obsm["X_pca"][:, :2], atol=1e-2)


def test_our_pca_is_computed_again_only_when_x_has_changed():
    adata = st.datasets.simulate_markers(4, 40)
    st.tl.tec_u(adata)
    first, subset, corrected = adata.obsm["X_pca"], adata[::-2].copy(), adata.copy()
    corrected.obsm["X_pca"] = first + 1
    adata.X[3, 5] = corrected.X[3, 5] = 9
    for each in (adata, subset, corrected):
        st.tl.tec_u(each)
    assert not np.array_equal(adata.obsm["X_pca"], first)
    np.testing.assert_array_equal(subset.obsm["X_pca"], first[::-2])
    np.testing.assert_array_equal(corrected.obsm["X_pca"], first + 1)


@pytest.mark.parametrize("change", ["new pca", "shuffled pca", "subset"])
def test_our_stale_graph_is_rebuilt_with_its_options(change):
    adata = types()
    st.pp.graphs(adata, n_neighbors=8)
    if change == "subset":
        adata = adata[::2].copy()
    else:
        points = adata.obsm["X_pca"]
        adata.obsm["X_pca"] = points[::-1] if change == "shuffled pca" else points[:, :5]
    fresh = st.pp.graphs(adata, n_neighbors=8, copy=True)
    st.tl.tec_u(adata)
    assert (adata.obsp["tec_connectivities"] != fresh.obsp["tec_connectivities"]).nnz == 0


@pytest.mark.parametrize(
    "kind", [np.float16, np.float64, np.longdouble, "frame", "sparse", "frozen"]
)
def test_embeddings_of_every_kind(kind):
    adata = types()
    points = adata.obsm["X_pca"]
    points.flags.writeable = False
    frame = pd.DataFrame(points, adata.obs_names)
    special = {"frame": frame, "sparse": sparse.csr_matrix(points), "frozen": points}
    adata.obsm["X_pca"] = special[kind] if kind in special else np.asfortranarray(points, kind)
    st.tl.tec_u(adata)
    assert ari(adata.obs["label"], adata.obs["tec_u"]) == 1


def test_sparse_counts_get_a_pca_and_copy_leaves_the_input_alone():
    adata = st.datasets.simulate_counts(300, 400, changed=0.5)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    before, result = adata.copy(), st.tl.tec_u(adata, copy=True)
    assert_same_slots(adata, before)
    assert result.varm["PCs"].shape == (400, 50)
    assert ari(result.obs["label"], result.obs["tec_u"]) == 1


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_a_view_is_clustered_and_its_parent_left_alone(adata):
    before, view = adata.copy(), adata[adata.obs["label"] != "0"]
    st.tl.tec_u(view)
    assert ari(view.obs["label"], view.obs["tec_u"]) == 1
    assert_same_slots(adata, before)


def test_backed_objects(tmp_path):
    st.datasets.simulate_markers(4, 40).write_h5ad(tmp_path / "cells.h5ad")
    adata = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    st.tl.tec_u(adata)
    st.tl.split_markers(adata)
    assert adata.isbacked
    assert ari(adata.obs["label"], adata.obs["tec_u"]) == 1


def test_a_lazy_x_is_not_loaded_when_an_embedding_exists(adata):
    def explode(block):
        raise AssertionError("X was loaded")

    lazy = da.zeros((400, 100)).map_blocks(explode, meta=np.empty((0, 0)))
    adata = ad.AnnData(lazy, obs=adata.obs, obsm=dict(adata.obsm))
    assert used(adata) == ("obsp['tec_connectivities']", "X_pca")
