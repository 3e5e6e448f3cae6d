"""Reading, editing, storing and drawing a hierarchy."""

from io import StringIO
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from Bio import Phylo
from cells import assert_same_slots, types
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score as ari

import sc_topo as st

NAMES = ["CD4+ T (naïve)", "it's; a,b:c", "$\\bad{$ [x]", "under_score"]


@pytest.fixture(scope="module")
def _clustered():
    adata = st.datasets.simulate_markers(4, 100, n_markers=15)
    st.tl.tec_u(adata)
    return adata


@pytest.fixture
def adata(_clustered):
    return _clustered.copy()


def siblings(adata):
    leaves = st.get.hierarchy(adata).dropna(subset="cluster")
    return next(list(pair) for _, pair in leaves.groupby("parent")["cluster"] if len(pair) == 2)


def test_hierarchy_lists_parents_first_with_their_sizes(adata):
    table = st.get.hierarchy(adata, groupby="tec_u_club")
    below = table.iloc[1:]
    assert (table.index.get_indexer(below["parent"]) < np.arange(1, len(table))).all()
    sums = below.groupby("parent")["n_cells"].sum()
    assert list(sums) == list(table.loc[sums.index, "n_cells"])
    leaves = table.dropna(subset="cluster").set_index("cluster")["n_cells"]
    assert leaves.to_dict() == adata.obs["tec_u_club"].value_counts().to_dict()


def test_scipy_cuts_the_linkage_as_we_do(adata):
    linkage = st.get.linkage(adata, groupby="tec_u_club")
    assert hierarchy.is_valid_linkage(linkage, throw=True)
    for k in (2, 4, 9):
        st.tl.cut(adata, k)
        theirs = hierarchy.fcluster(linkage, k, "maxclust")[adata.obs["tec_u_club"].cat.codes]
        assert ari(theirs, adata.obs[f"tec_u_k{k}"]) == 1
        st.tl.dendrogram(adata, f"tec_u_k{k}")
        stored = adata.uns[f"dendrogram_tec_u_k{k}"]
        drawn = hierarchy.dendrogram(stored["linkage"], no_plot=True)
        assert list(stored["categories_idx_ordered"]) == drawn["leaves"]
        for name in ("icoord", "dcoord"):
            assert sorted(stored["dendrogram_info"][name].tolist()) == sorted(drawn[name])


def test_newick_is_read_back_whatever_the_names(adata):
    pair = [NAMES[int(label)] for label in siblings(adata)]
    adata.obs["tec_u"] = adata.obs["tec_u"].cat.rename_categories(NAMES)
    parsed = Phylo.read(StringIO(st.get.newick(adata)), "newick")
    leaves = {leaf.name: leaf for leaf in parsed.get_terminals()}
    assert set(leaves) == set(NAMES)
    assert parsed.common_ancestor([leaves[name] for name in pair]).count_terminals() == 2
    assert np.ptp([parsed.distance(leaf) for leaf in leaves.values()]) < 1e-4


def test_split_and_merge_leave_the_other_labels_alone(adata):
    before = adata.obs["tec_u"].astype(str)
    st.tl.split(adata, "1", 3)
    after = adata.obs["tec_u"]
    assert list(after.cat.categories) == ["0", "1,0", "1,1", "1,2", "2", "3"]
    assert list(after.astype(str).str[0]) == list(before)
    assert list(adata.obs["tec_u_confidence"].isna()) == list(before == "1")
    assert len(st.get.linkage(adata)) == 5
    st.tl.merge(adata, ["1,0", "1,1", "1,2"], name="1")
    assert list(adata.obs["tec_u"]) == list(before)
    pair = siblings(adata)
    st.tl.merge(adata, pair, key_added="fewer")
    assert list(adata.obs["fewer"]) == list(before.mask(before.isin(pair), "+".join(sorted(pair))))


def test_impossible_edits_are_refused(adata):
    before, (first, second) = adata.copy(), siblings(adata)
    stranger = min(set("0123") - {first, second})
    for call, words in [
        (lambda: st.tl.merge(adata, [first]), "at least two"),
        (lambda: st.tl.merge(adata, [first, second], name=stranger), "already has"),
        (lambda: st.tl.split(adata, "7"), "no label '7'"),
        (lambda: st.tl.split(adata, "0", 99), "restrict_to"),
        (lambda: st.tl.cut(adata, 300), "predefined mode"),
        (lambda: st.tl.cut(adata, 2, key_added="tec_u"), "destroy"),
        (lambda: st.tl.cut(adata, 2, key_added="tec_u_club"), "destroy"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    assert_same_slots(adata, before)


def test_reordered_cells_keep_their_labels(adata):
    shuffled = adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()
    shuffled.obs["tec_u_club"] = shuffled.obs["tec_u_club"].astype(str).astype("category")
    for cells in (adata, shuffled):
        st.tl.cut(cells, 7)
    assert list(shuffled.obs["tec_u_k7"][adata.obs_names]) == list(adata.obs["tec_u_k7"])


@pytest.mark.parametrize(
    "read", [lambda a: st.tl.cut(a, 2), st.get.newick, st.pl.tec_tree, st.tl.split_markers]
)
def test_a_tree_of_other_cells_is_refused(adata, read):
    more = ad.concat([adata, adata[:1]], index_unique="-", uns_merge="first")
    with pytest.raises(ValueError, match="were added"):
        read(more)
    with pytest.raises(KeyError, match=r"Run st\.tl\.tec_u"):
        read(types())


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_slot_survives_a_file(adata, suffix, tmp_path):
    st.tl.cut(adata, 3)
    st.tl.split_markers(adata)
    st.tl.split(adata, "0", key_added="edited")
    st.tl.tec_u(adata, n_clusters=1, obsp="tec_weights", restrict_to=("tec_u", ["0"]))
    getattr(adata, f"write_{suffix}")(tmp_path / f"cells.{suffix}")
    loaded = getattr(ad, f"read_{suffix}")(tmp_path / f"cells.{suffix}")
    assert_same_slots(adata, loaded)
    assert st.get.newick(loaded) == st.get.newick(adata)
    assert list(st.tl.tec_u(loaded, copy=True).obs["tec_u"]) == list(adata.obs["tec_u"])
    sc.pl.dotplot(loaded, ["0", "1"], "tec_u", dendrogram=True, show=False)


def test_simulated_cells_have_the_stated_shape():
    blobs = st.datasets.simulate_blobs()
    spreads = blobs.to_df().groupby(blobs.obs["label"], observed=True).std()
    assert spreads.shape == (14, 2)
    assert spreads.mean(axis=None) == pytest.approx(1.2, rel=0.05)
    assert st.datasets.simulate_markers().obs["label"].value_counts().between(40, 60).all()
    counts = st.datasets.simulate_counts(300, 500, depth=2000)
    assert np.median(counts.X.toarray().sum(axis=1)) == pytest.approx(2000, rel=0.1)
    assert (counts.X != st.datasets.simulate_counts(300, 500, depth=2000).X).nnz == 0


def test_edits_keep_the_colours_of_the_other_clusters(adata):
    adata.uns["tec_u_colors"] = ["red", "#1f77b4", "green", "black"]
    st.tl.split(adata, "1", 3)
    first, inherited, *fresh, third, fourth = adata.uns["tec_u_colors"]
    assert [first, inherited, third, fourth] == ["#ff0000", "#1f77b4", "#008000", "#000000"]
    assert len({inherited, *fresh}) == 3
    st.tl.merge(adata, ["1,0", "1,1", "1,2"], key_added="back")
    assert adata.uns["back_colors"] == ["#ff0000", "#1f77b4", "#008000", "#000000"]


@pytest.mark.parametrize("count", [None, 2.0, "2", True, 0])
def test_a_count_that_is_none_or_not_whole(adata, count):
    for call in (
        lambda: st.tl.cut(adata, count),
        lambda: st.tl.split(adata, "0", count),
        lambda: st.tl.split_markers(adata, n_genes=count),
        lambda: st.pp.graphs(adata, n_neighbors=count),
        lambda: st.datasets.simulate_blobs(count),
    ):
        with pytest.raises(ValueError, match="must be a whole number"):
            call()


def test_a_tree_stored_in_format_1_opens():
    adata = ad.read_h5ad(Path(__file__).parents[1] / "data" / "tree_format_1.h5ad")
    assert st.get.newick(adata) == "('2':3.32193,('0':2.32193,'1':2.32193)0.952:1)0.952;"
    st.tl.cut(adata, 5)
    assert adata.obs["tec_u_k5"].value_counts().tolist() == [20, 20, 10, 7, 3]


@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_genes_come_from_raw_a_layer_or_x(adata, container, backed, tmp_path):
    means = pd.Series(adata.X[:, 3]).groupby(adata.obs["tec_u"].to_numpy()).mean()
    adata.X = container(adata.X)
    adata.raw, adata.layers["thrice"] = ad.AnnData(2 * adata.X), 3 * adata.X
    if backed:
        adata.write_h5ad(tmp_path / "cells.h5ad")
        adata = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    for factor, options in enumerate([{"use_raw": False}, {}, {"layer": "thrice"}], 1):
        leaves = st.pl.tec_tree(adata, "3", show=False, **options).collections[-1]
        np.testing.assert_allclose(leaves.get_array(), factor * means, rtol=1e-5)
        st.tl.split_markers(adata, **options)
        assert adata.uns["tec_u_markers"]["params"]["use_raw"] == (factor == 2)
    with pytest.raises(KeyError, match="names 0 genes"):
        st.pl.tec_tree(adata, "CD4", show=False)
