"""Embedding a lineage anew, and grafting its tree."""

from itertools import pairwise

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score as ari
from trees import clades, five_types

import sc_topo as st
from sc_topo._cells import lineage
from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.node_results import node_result
from sc_topo._slots import level_columns


@pytest.fixture
def adata():
    """Every type has two subtypes, which the genes show and the embedding does not."""
    adata, rng = five_types(), np.random.default_rng(0)
    adata.obs["subtype"] = (np.arange(adata.n_obs) % 3 == 0).astype(int)
    adata.X = rng.normal(3, 0.2, adata.shape).astype("f4")
    adata.X[:, :3] += adata.obs[["subtype"]].to_numpy()
    return adata


def assert_sound(adata):
    """The tree fits its cells, and its levels nest."""
    stored, clubs = adata.uns["tec_u"], adata.obs["tec_u_club"]
    assert list(clubs.value_counts(sort=False)) == list(stored["sizes"][: len(stored["centres"])])
    linkage = st.get.linkage(adata, groupby="tec_u_club")
    assert hierarchy.is_valid_linkage(linkage, throw=True)
    np.testing.assert_array_equal(linkage[:, :2], stored["children"])
    centres = pd.DataFrame(adata.obsm["X_pca"]).groupby(clubs.cat.codes.values).mean()
    assert np.median(np.abs(stored["centres"] - centres)) < 0.05  # thinned clubs keep theirs
    for coarse, fine in pairwise([*level_columns(adata, "tec_u"), "tec_u_club"]):
        assert (adata.obs.groupby(fine, observed=True)[coarse].nunique() == 1).all()


def test_subtypes_take_the_place_of_their_cluster(adata):
    before, inside = adata.obs["tec_u"].astype(str), adata.obs["tec_u"] == "1"
    colors = adata.uns["tec_u_colors"]
    st.tl.name(adata, {("0", "1"): "Lymphoid", "1": "T"})
    st.tl.refine(adata, "T")
    expected = before.mask(inside, "T," + adata.obs["subtype"].astype(str))
    assert list(adata.obs["tec_u"]) == list(expected)
    assert adata.uns["tec_u_colors"][:2] + adata.uns["tec_u_colors"][3:] == colors
    table = st.get.hierarchy(adata)
    named = dict(zip(table["name"], clades(table), strict=True))
    assert (named["T"], named["Lymphoid"]) == ({"T,0", "T,1"}, {"0", "T,0", "T,1"})
    assert any(list(adata.obs[c]) == list(expected) for c in level_columns(adata, "tec_u"))
    for count, labels in ((5, before), (6, expected)):
        st.tl.cut(adata, count)
        assert ari(labels, adata.obs[f"tec_u_k{count}"]) == 1
    assert adata.obs["tec_u_confidence"].notna().all()
    assert_sound(adata)


@pytest.mark.parametrize("chosen", [["1", "3"], ["0", "1"], list("01234"), ["odd"]])
def test_any_cells_of_a_subset_can_be_refined_and_saved(adata, chosen, tmp_path):
    adata = adata[adata.obs["tec_u_club"] != "0"][3:].copy()
    kinds = adata.obs["tec_u"].astype(str)
    if chosen == ["odd"]:
        kinds.iloc[::7] = "odd"
    adata.obs["kind"], inside = kinds, kinds.isin(chosen)
    st.tl.refine(adata, chosen, groupby="kind", n_clusters=2)
    for column in ("kind", "tec_u"):
        assert ari(adata.obs["subtype"][inside], adata.obs[column][inside]) == 1
        assert list(adata.obs[column][~inside]) == list(kinds[~inside])
    assert_sound(adata)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    loaded = ad.read_h5ad(tmp_path / "cells.h5ad")
    st.tl.refine(loaded, "+".join(chosen) + ",0", n_clusters=2)
    assert_sound(loaded)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_tree_of_some_cells_leaves_the_others_alone(adata, recipe):
    st.tl.tec_u(adata, n_clusters=2, restrict_to=("tec_u", ["2", "3"]), recipe=recipe)
    before, inside = adata.obs["tec_u_R"].astype(str), adata.obs["tec_u_R"] == "2-3,1"
    st.tl.refine(adata, "2-3,1", key="tec_u_R", n_clusters=2)
    st.tl.cut(adata, 3, key="tec_u_R")
    expected = before.mask(inside, "2-3,1," + adata.obs["subtype"].astype(str))
    assert list(adata.obs["tec_u_R"]) == list(expected)
    assert ari(expected, adata.obs["tec_u_R_k3"]) == 1


def test_results_stay_with_the_nodes_that_were_not_rebuilt(adata):
    clusters = load_clusters(adata, "tec_u", None)[1]
    for name in ("stability", "abundance"):
        adata.uns.update(node_result("tec_u", name, clusters, {name: clusters.sizes}, {}))
    st.tl.refine(adata, ["2", "3"])
    table = st.get.hierarchy(adata)
    is_new = table["cluster"].isin(["2+3,0", "2+3,1"])
    assert list(table["stability"].isna()) == list(is_new)
    assert (table["stability"] == table["n_cells"])[~is_new].all()
    assert "tec_u_abundance" not in adata.uns


def test_the_users_own_embedding_in_every_form(adata):
    inside = (adata.obs["tec_u"] == "0").to_numpy()
    own, adata.X = adata.to_df()[inside], None
    adata.obsm["own"] = own.reindex(adata.obs_names).to_numpy()
    for use_rep in ("own", adata.obsm["own"], own.to_numpy(), own[::-1]):
        found = st.tl.refine(adata, "0", use_rep=use_rep, copy=True).obs["tec_u"]
        assert ari(adata.obs["subtype"][inside], found[inside]) == 1
    before = adata.copy()
    for options, words in [
        ({}, "no expression values"),
        ({"use_rep": own[1:]}, "name of each cell"),
        ({"use_rep": own.to_numpy()[1:]}, "each of the 160 cells"),
        ({"use_rep": own * np.nan}, "NaN"),
    ]:
        with pytest.raises(ValueError, match=words):
            st.tl.refine(adata, "0", **options)
    assert adata.obs.equals(before.obs)


@pytest.mark.parametrize(("batch_key", "width"), [(None, 10), (None, 8), ("batch", 0)])
def test_a_batch_effect_that_was_removed_does_not_come_back(adata, batch_key, width):
    adata.obs["batch"] = batch = np.arange(adata.n_obs) % 2
    adata.X[:, 5:] += 2 * batch[:, None]
    if batch_key is None:
        adata.obsm["X_integrated"] = adata.obsm["X_pca"][:, :width]
        adata.obsm["X_pca"] = adata.obsm["X_pca"] + 3 * batch[:, None]
        st.tl.tec_u(adata, n_clusters=5, use_rep="X_integrated")
    inside = adata.obs["tec_u"] == "0"
    st.tl.refine(adata, "0", batch_key=batch_key, n_clusters=2)
    assert ari(adata.obs["subtype"][inside], adata.obs["tec_u"][inside]) > 0.9


def test_a_large_lineage_of_counts_is_embedded_from_a_sample(adata, monkeypatch):
    monkeypatch.setattr(lineage, "FITTED_CELLS", 50)
    adata.X = np.random.default_rng(0).poisson(10 * np.expm1(adata.X))
    inside = adata.obs["tec_u"] == "0"
    st.tl.refine(adata, "0", n_clusters=2)
    assert ari(adata.obs["subtype"][inside], adata.obs["tec_u"][inside]) == 1


def test_a_sketched_tree_refines_a_larger_lineage_on_a_sketch(adata):
    st.tl.tec_u(adata, n_clusters=3, sketch=200)
    inside = adata.obs["tec_u"] == "0"
    assert inside.sum() > adata.uns["tec_u"]["params"]["sketch"]
    st.tl.refine(adata, "0", n_clusters=2)
    assert ari(adata.obs["subtype"][inside], adata.obs["tec_u"][inside]) == 1


def test_a_cluster_without_subtypes_keeps_its_label(adata, capsys):
    before, adata.X = adata.obs["tec_u"], np.random.default_rng(0).normal(size=adata.shape)
    st.tl.refine(adata, "0")
    assert list(adata.obs["tec_u"]) == list(before)
    assert capsys.readouterr().err.startswith("TEC-U found no subtypes in '0'")
