"""The tree, the levels and the entropy curve."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from cells import types
from matplotlib.colors import to_hex
from matplotlib.text import Text
from scipy import sparse
from trees import five_types

import sc_topo as st
from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.node_results import node_result
from sc_topo._slots import level_columns
from sc_topo.pl._tree_branches import FEWER, MORE

NAMES = ["CD4+ T (naïve)", "it's; a,b:c", "$\\bad{$ [x]", "under_score", "_hidden"]


@pytest.fixture
def adata():
    return five_types()


@pytest.mark.parametrize("color", [None, "tec_u", "odd", "gene3", "tec_u_confidence", "flag"])
def test_the_tree_shows_names_sizes_and_markers_as_text(adata, color):
    adata.obs["tec_u"] = adata.obs["tec_u"].cat.rename_categories(NAMES)
    adata.obs["odd"] = pd.Categorical(np.resize([*NAMES, None], adata.n_obs))
    adata.obs["flag"] = np.arange(adata.n_obs) < 50
    st.tl.split_markers(adata)
    ax = plt.subplots(figsize=(8, 6))[1]
    assert st.pl.tec_tree(adata, color, n_markers=1, ax=ax, show=False) is ax
    ax.figure.canvas.draw()
    sizes = adata.obs["tec_u"].value_counts()
    drawn = {label.get_text().replace("\\$", "$") for label in ax.get_yticklabels()}
    assert drawn == {f"{name}  ({size})" for name, size in sizes.items()}
    assert adata.uns["tec_u_markers"]["table"]["gene"][0] in [text.get_text() for text in ax.texts]


def test_the_tree_colours_by_mean_and_keeps_scanpys_palette(adata):
    leaves = st.pl.tec_tree(adata, "gene3", show=False).collections[-1]
    means = pd.Series(adata.X[:, 3]).groupby(adata.obs["tec_u"].to_numpy()).mean()
    np.testing.assert_allclose(leaves.get_array(), means, rtol=1e-5)
    st.pl.tec_tree(adata, palette=["red", "blue"], show=False)
    assert adata.uns["tec_u_colors"] == ["#ff0000", "#0000ff"] * 2 + ["#ff0000"]


def test_levels_and_entropy(adata):
    columns = level_columns(adata, "tec_u")
    *panels, flow = st.pl.levels(adata, "pca", show=False)
    flow.figure.canvas.draw()
    for panel, column in zip(panels, columns, strict=True):
        colors = panel.collections[0].get_facecolors()
        assert (len(colors), len(np.unique(colors, axis=0))) == (
            adata.n_obs,
            adata.obs[column].nunique(),
        )
    curve = st.pl.entropy(adata, show=False).lines[0]
    np.testing.assert_array_equal(curve.get_ydata(), adata.uns["tec_u"]["entropy"])


def test_one_cluster_can_be_drawn_and_exported():
    adata = types([200])
    st.tl.tec_u(adata)
    assert "one cluster" in st.pl.tec_tree(adata, show=False).get_title()
    assert len(st.pl.tec_tree(adata, groupby="tec_u", show=False).get_yticks()) == 1
    assert st.get.newick(adata) == "'0';"
    with pytest.raises(ValueError, match="one cluster"):
        st.get.linkage(adata)


def test_a_list_of_genes_is_a_dot_plot(adata):
    adata.X[adata.X < 0.5] = 0
    adata.var["symbol"] = list("ABCDEFGHIJ")
    adata.obs["depth"] = adata.X.sum(axis=1)
    table = adata.to_df()[["gene4", "gene0"]].assign(depth=adata.obs["depth"])
    adata.X = sparse.csr_matrix(adata.X)
    dots = st.pl.tec_tree(
        adata, ["E", "A", "depth"], gene_symbols="symbol", show=False
    ).collections[-2]
    means, shares = (x.groupby(adata.obs["tec_u"].cat.codes).mean() for x in (table, table > 0))
    np.testing.assert_allclose(dots.get_array().reshape(5, 3), means / means.max(), rtol=1e-5)
    np.testing.assert_allclose(dots.get_sizes().reshape(5, 3) / dots.get_sizes().max(), shares)
    with pytest.raises(ValueError, match="holds labels"):
        st.pl.tec_tree(adata, ["gene0", "tec_u"], show=False)


@pytest.fixture
def annotated(adata):
    st.tl.name(adata, {("0", "1"): "Lymphoid", "4": "A very long name for a stromal cell type"})
    clusters = load_clusters(adata, "tec_u", None)[1]
    stability = {"stability": [0.91, 0.52, *[0.93] * 7]}
    adata.uns.update(node_result("tec_u", "stability", clusters, stability, {}))
    tested = {
        "log2_fold_change": [2, -1, 3, *[0] * 6],
        "pval_adj": [0.01, 0.01, *[0.5] * 7],
        "dominance": [0, 0, 0, 0.9, *[0] * 5],
        "top_sample": ["donor7"] * 9,
    }
    options = {"conditions": ["well", "ill"]}
    adata.uns.update(node_result("tec_u", "abundance", clusters, tested, options))
    return adata


def texts_of(ax):
    ax.figure.canvas.draw()
    return [text for text in ax.findobj(Text) if text.get_visible() and text.get_text()]


def test_names_stability_and_abundance_are_drawn_and_explained(annotated, capsys):
    ax = st.pl.tec_tree(annotated, show=False)
    written = [text.get_text() for text in ax.texts]
    assert {"Lymphoid", "0.91", "0.52", "×4.0", "÷2.0", "donor7"} <= set(written)
    assert "×8.0" not in written
    colors = [to_hex(color) for color in ax.collections[0].get_colors()]
    assert (colors.count(MORE), colors.count(FEWER)) == (1, 1)
    key = " ".join(text.get_text() for text in ax.get_legend().get_texts())
    assert all(word in key for word in ("support", "stability", "in ill", "one sample"))
    assert not st.pl.tec_tree(annotated, annotate=[], show=False).texts
    written = [text.get_text() for text in st.pl.tec_tree(annotated[1:], show=False).texts]
    assert "0.91" in written
    assert "×4.0" not in written
    assert "st.tl.abundance ran" in capsys.readouterr().err


@pytest.mark.parametrize("color", [None, "tec_u_level_1", "gene0", ["gene0", "gene1", "gene5"]])
@pytest.mark.parametrize("groupby", ["tec_u", "tec_u_k20"])
def test_a_journal_panel_has_no_text_cut_off_overlapping_or_tiny(annotated, color, groupby):
    st.tl.cut(annotated, 20)
    ax = st.pl.tec_tree(annotated, color, groupby=groupby, figsize=(3.4, 3.4), show=False)
    texts = texts_of(ax)
    assert tuple(ax.figure.get_size_inches()) == (3.4, 3.4)
    assert min(text.get_size() for text in texts) >= 5
    assert len(ax.get_yticklabels()) == annotated.obs[groupby].nunique()
    boxes = [(text.get_window_extent().padded(-1), text.get_text()) for text in texts]
    for box, text in boxes:
        assert ax.figure.bbox.contains(*box.min), text
        assert ax.figure.bbox.contains(*box.max), text
    for (one, text), (other, other_text) in combinations(boxes, 2):
        assert not one.overlaps(other), (text, other_text)


def test_levels_keep_a_clusters_colour_also_without_stored_ones(adata):
    adata = adata[adata.obs["tec_u"] != "3"].copy()
    for column in level_columns(adata, "tec_u"):
        del adata.uns[f"{column}_colors"]
    *panels, _ = st.pl.levels(adata, show=False)
    colors = [{to_hex(c) for c in panel.collections[0].get_facecolors()} for panel in panels]
    assert all(coarse <= fine for coarse, fine in combinations(colors, 2))
