"""Names of clusters and branches."""

from io import StringIO

import anndata as ad
import pytest
from Bio import Phylo
from trees import clades, five_types

import sc_topo as st
from sc_topo._slots import level_columns

NAMES = {("0", "1"): "Lymphoid", ("2", "3"): "it's (myeloid)", "4": "CD4+ T"}


@pytest.fixture
def adata():
    return five_types()


def names_of(adata, **options):
    table = st.get.hierarchy(adata, **options).assign(clade=clades).dropna(subset="name")
    return {row.name: "".join(sorted(row.clade)) for row in table.itertuples()}


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_names_last_through_files_subsets_and_cuts(adata, suffix, tmp_path):
    st.tl.name(adata, NAMES)
    getattr(adata, f"write_{suffix}")(tmp_path / f"cells.{suffix}")
    loaded = getattr(ad, f"read_{suffix}")(tmp_path / f"cells.{suffix}")[::2].copy()
    st.tl.cut(loaded, 3)
    assert list(loaded.obs["tec_u_k3"].cat.categories) == list(NAMES.values())
    parsed = Phylo.read(StringIO(st.get.newick(loaded)), "newick")
    (lymphoid,) = parsed.find_clades("Lymphoid")
    assert {leaf.name for leaf in lymphoid.get_terminals()} == {"0", "1"}
    assert lymphoid.comment.startswith("&&NHX:support=")


def test_existing_cuts_and_levels_take_the_names_and_keep_their_colours(adata):
    st.tl.cut(adata, 3)
    before, finest = adata.copy(), level_columns(adata, "tec_u")[-1]
    st.tl.name(adata, {"0": "T", ("2", "3"): "Myeloid"})
    assert list(adata.obs["tec_u"].cat.categories) == ["T", "1", "2", "3", "4"]
    assert list(adata.obs["tec_u_k3"].cat.categories) == ["0", "Myeloid", "2"]
    assert {label[0] for label in adata.obs[finest][adata.obs["tec_u"] == "T"]} == {"T"}
    labels = {label for c in level_columns(adata, "tec_u") for label in adata.obs[c]}
    assert "Myeloid" in labels
    assert not any(label.startswith("0") for label in labels)
    for column in ["tec_u", "tec_u_k3", *level_columns(adata, "tec_u")]:
        assert adata.obs[column].cat.codes.equals(before.obs[column].cat.codes)
        assert adata.uns[f"{column}_colors"] == before.uns[f"{column}_colors"]


def test_a_name_passes_to_what_is_left_of_its_branch(adata):
    st.tl.name(adata, {("0", "1"): "Lymphoid", "0": "T"})
    for dropped, left in (("1", "T"), ("T", "Lymphoid")):
        cells = adata[adata.obs["tec_u"] != dropped].copy()
        st.tl.cut(cells, 3)
        assert left in set(cells.obs["tec_u_k3"])


def test_equal_names_make_one_label_and_a_cut_keeps_its_count(adata):
    st.tl.name(adata, {"0": "T", "1": "T", "2": "M", "4": "M"})
    assert adata.obs["tec_u"].value_counts().to_dict() == {"T": 290, "M": 160, "3": 80}
    st.tl.cut(adata, 3)
    assert "T" in set(adata.obs["tec_u_k3"])
    st.tl.cut(adata, 5)
    assert set(adata.obs["tec_u_k5"]) == {"T (1)", "T (2)", "M (1)", "M (2)", "3"}


def test_a_branch_is_renamed_and_unnamed_by_its_name(adata):
    st.tl.name(adata, {("0", "1"): "Lymph"})
    st.tl.name(adata, {"Lymph": "Lymphoid", ("Lymph", "2", "4"): "All"})
    assert names_of(adata) == {"Lymphoid": "01", "All": "01234"}
    st.tl.name(adata, {"All": None})
    assert names_of(adata) == {"Lymphoid": "01"}
    st.tl.merge(adata, ["0", "1"])
    assert "Lymphoid" in set(adata.obs["tec_u"])


def test_a_branch_that_holds_other_clusters_too_is_pointed_out(adata, capsys):
    st.tl.name(adata, {("0", "1"): "Sisters"})
    assert not capsys.readouterr().err
    st.tl.name(adata, {("Sisters", "2"): "Cousins"})
    assert "'Cousins' also covers 3" in capsys.readouterr().err


def test_naming_the_labels_of_a_level_or_the_clubs_leaves_the_tree_whole(adata):
    finest, clubs = level_columns(adata, "tec_u")[-1], adata.obs["tec_u_club"]
    first, second, *_ = labels = list(adata.obs[finest].cat.categories)
    st.tl.name(adata, {first: "same", second: "same"}, groupby=finest)
    assert list(adata.obs[finest].cat.categories) == ["same (1)", "same (2)", *labels[2:]]
    st.tl.name(adata, {"0": "first club"}, groupby="tec_u_club")
    assert adata.obs["tec_u_club"].equals(clubs)
    assert names_of(adata, groupby="tec_u_club")["first club"] == "0"


def test_names_from_a_file_apply_after_cells_are_dropped(adata, tmp_path):
    table = st.get.hierarchy(adata)
    texts = {frozenset("01"): "NA", frozenset("2"): "naïve, 1", frozenset("4"): "gone"}
    table["name"] = clades(table).map(texts)
    table[["name", "n_cells"]].to_csv(tmp_path / "names.csv", encoding="utf-8-sig")
    left = adata[adata.obs["tec_u"] != "4"][5:].copy()
    st.tl.name(left, tmp_path / "names.csv")
    assert names_of(left) == {"NA": "01", "naïve, 1": "naïve, 1"}
    table.assign(n_cells=table["n_cells"] + 1).to_csv(tmp_path / "other.csv")
    with pytest.raises(ValueError, match="other cells"):
        st.tl.name(adata, tmp_path / "other.csv")


def test_bad_names_are_refused_and_nothing_is_written(adata):
    for names, words in [
        ({"0": "T", "9": "B"}, "no label '9'"),
        ({"0": ""}, "some text"),
        ({"0": None}, "some text"),
        ({(): "T"}, "at least one label"),
        (["T", "B"], "dictionary"),
    ]:
        with pytest.raises(ValueError, match=words):
            st.tl.name(adata, names)
    assert adata.obs.equals(five_types().obs)
    assert "names" not in adata.uns["tec_u"]
