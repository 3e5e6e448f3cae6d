"""The stored tree through subsets, foreign columns and the results kept for its nodes."""

from io import StringIO
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from Bio import Phylo
from scipy.cluster import hierarchy
from trees import clades, five_types

import sc_topo as st
from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.colors import default_colors, oklab, stored_colors
from sc_topo._cells.node_results import node_result, read_node_result
from sc_topo._slots import level_columns


@pytest.fixture
def adata():
    return five_types()


@pytest.mark.parametrize("seed", range(5))
def test_a_subset_has_the_same_clades_and_numbers(adata, seed):
    rng = np.random.default_rng(seed)
    before = st.get.hierarchy(adata, groupby="tec_u_club")
    clubs = adata.obs["tec_u_club"]
    left = adata[(rng.random(adata.n_obs) < 0.7) & (rng.random(adata.n_obs) < 0.6)[clubs.cat.codes]]
    after = st.get.hierarchy(left, groupby="tec_u_club")
    remaining = clades(before).map(lambda clade: clade & set(left.obs["tec_u_club"]))
    assert clades(after).to_dict() == remaining[after.index].to_dict()
    assert set(clades(after)) == set(remaining) - {frozenset()}
    assert after["support"].equals(before["support"][after.index])
    assert after["n_cells"].iloc[0] == left.n_obs
    for count in (2, 6):
        assert st.tl.cut(left, count, copy=True).obs[f"tec_u_k{count}"].nunique() == count


def test_one_cell_is_still_a_tree(adata):
    assert st.get.newick(adata[:1]) == "'0';"
    with pytest.raises(ValueError, match="None of these cells"):
        st.get.newick(adata[:0])


def test_a_column_may_join_cousins_and_move_single_cells(adata):
    kinds = adata.obs["tec_u"].astype(str).map(dict(zip("01234", "PQRSR", strict=True)))
    kinds.iloc[[3, 200, 400]], kinds.iloc[5] = "doublet", None
    adata.obs["kind"] = kinds
    table, plain = st.get.hierarchy(adata, groupby="kind"), st.get.hierarchy(adata)
    leaves = table.dropna(subset="cluster").reset_index().set_index("cluster")
    assert leaves["n_cells"].to_dict() == kinds.value_counts().to_dict()
    assert table.index.is_unique
    assert {frozenset("PQ"), frozenset("RS")} <= {c - {"doublet"} for c in clades(table)}
    assert plain["cluster"][leaves["node"][["P", "Q", "S"]]].tolist() == ["0", "1", "3"]
    assert leaves["node"]["R"] not in plain.index


@pytest.mark.parametrize("n_labels", [2, 7, 300])
def test_labels_without_any_order_still_make_a_valid_tree(adata, n_labels):
    adata.obs["random"] = np.random.default_rng(0).permutation(adata.n_obs) % n_labels
    assert hierarchy.is_valid_linkage(linkage := st.get.linkage(adata, groupby="random"))
    assert hierarchy.is_monotonic(linkage)
    parsed = Phylo.read(StringIO(st.get.newick(adata, groupby="random")), "newick")
    assert parsed.count_terminals() == n_labels


def test_measurements_and_empty_columns_are_refused(adata):
    adata.obs["depth"], adata.obs["empty"] = adata.X[:, 0], None
    with pytest.raises(ValueError, match="holds measurements"):
        st.get.hierarchy(adata, groupby="depth")
    with pytest.raises(ValueError, match="no label for any cell"):
        st.get.hierarchy(adata, groupby="empty")


def test_any_clusters_merge_and_split_again(adata):
    before = adata.obs["tec_u"].astype(str)
    st.tl.merge(adata, ["3", "1"])
    assert list(adata.obs["tec_u"].cat.categories) == ["0", "1+3", "2", "4"]
    st.tl.split(adata, "1+3")
    assert list(adata.obs["tec_u"]) == list(before.replace({"1": "1+3,0", "3": "1+3,1"}))


def test_the_dendrogram_is_written_on_request_and_follows_renaming(adata):
    assert "dendrogram_tec_u" not in adata.uns
    adata.obs["tec_u"] = adata.obs["tec_u"].cat.rename_categories(list("EDCBA"))
    st.tl.dendrogram(adata)
    plot = sc.pl.dotplot(adata, ["gene0"], "tec_u", dendrogram=True, show=False)
    drawn = [label.get_text() for label in plot["mainplot_ax"].get_yticklabels()]
    assert drawn == list(st.get.hierarchy(adata)["cluster"].dropna())
    centres = pd.DataFrame(adata.obsm["X_pca"]).groupby(adata.obs["tec_u"].cat.codes.values).mean()
    stored = adata.uns["dendrogram_tec_u"]["correlation_matrix"]
    np.testing.assert_allclose(stored, np.corrcoef(centres), atol=1e-4)
    st.tl.merge(adata, ["E", "A"])
    assert "dendrogram_tec_u" not in adata.uns


def test_labels_outside_the_tree_join_the_dendrogram_at_the_top(adata):
    st.tl.tec_u(adata, n_clusters=2, restrict_to=("tec_u", ["2", "3"]))
    st.tl.dendrogram(adata, key="tec_u_R")
    entry = adata.uns["dendrogram_tec_u_R"]
    assert hierarchy.is_valid_linkage(entry["linkage"])
    assert set(entry["categories_ordered"][:2]) == {"2-3,0", "2-3,1"}
    sc.pl.dotplot(adata, ["gene0"], "tec_u_R", dendrogram=True, show=False)


def test_a_cluster_keeps_its_label_and_colour_from_level_to_level(adata):
    columns = level_columns(adata, "tec_u")
    seen = {}
    for column in ["tec_u", *columns]:
        colors, table = stored_colors(adata, column), st.get.hierarchy(adata, groupby=column)
        assert len(set(colors.values())) == len(colors)
        for node, label in table["cluster"].dropna().items():
            assert seen.setdefault(node, (label, colors[label])) == (label, colors[label])
    assert len({label for label, _ in seen.values()}) == len(seen)
    for coarse, fine in pairwise(columns):
        for above, below in set(zip(adata.obs[coarse], adata.obs[fine], strict=True)):
            related = below.startswith(above) or set(below.split("+")) <= set(above.split("+"))
            assert related or "…" in above


def test_default_colours_can_be_told_apart():
    lab = oklab(default_colors(40))
    assert np.sort(np.linalg.norm(lab[:, None] - lab, axis=2))[:, 1].min() > 0.07
    assert len(default_colors(1000)) == 1000


def store(adata, name):
    clusters = load_clusters(adata, "tec_u", None)[1]
    values = {"stability": clusters.sizes / 1000, "top": [None] + ["a"] * 8}
    adata.uns.update(node_result("tec_u", name, clusters, values, {}))


def test_stability_stays_with_the_nodes_that_keep_their_cells(adata):
    store(adata, "stability")
    left = adata[(adata.obs["tec_u"] != "1") & (np.arange(adata.n_obs) > 0)].copy()
    table = st.get.hierarchy(left)
    kept = dict(zip(clades(table), table["stability"], strict=True))
    assert (kept[frozenset("0")], kept[frozenset("23")]) == (0.16, 0.18)
    assert np.isnan(kept[frozenset("0234")])
    assert ")0.180:" in st.get.newick(left)
    st.tl.merge(adata, ["2", "4"])
    leaves = st.get.hierarchy(adata).set_index("cluster")["stability"]
    assert np.isnan(leaves["2+4"])
    assert leaves["3"] == 0.08
    assert "stability" not in st.get.hierarchy(adata[::2])
    st.tl.tec_u(adata)
    assert "tec_u_stability" not in adata.uns


def test_a_test_holds_only_for_the_cells_that_were_tested(adata):
    store(adata, "abundance")
    for cells, holds in ((adata, True), (adata[1:], False)):
        clusters = load_clusters(cells, "tec_u", None)[1]
        assert (read_node_result(cells, "tec_u", "abundance", clusters) is not None) == holds


def test_a_sample_takes_as_many_of_each_label_as_it_may(adata):
    clusters = load_clusters(adata, "tec_u", None)[1]
    for most in (3, 90):
        cells = clusters.sample(most, np.random.default_rng(0))
        assert (np.diff(cells) > 0).all()
        assert list(np.bincount(clusters.codes[cells])) == list(clusters.sizes[:5].clip(max=most))
