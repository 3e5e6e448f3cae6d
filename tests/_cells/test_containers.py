"""The tree in a MuData, in a backed file and in a lazy object."""

import anndata as ad
import pytest
from trees import five_types

import sc_topo as st

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def read_all(cells):
    st.pl.levels(cells, show=False)
    st.pl.entropy(cells, show=False)
    st.pl.tec_tree(cells, "tec_u_level_1", show=False)
    ax = st.pl.tec_tree(cells, ["gene0", "gene3"], show=False)
    means = ax.collections[-2].get_array().round(4).tolist()
    return st.get.newick(cells), means, [text.get_text() for text in ax.texts]


def edit_all(cells):
    st.tl.split_markers(cells, n_genes=2)
    st.tl.name(cells, {("0", "1"): "Lymphoid", "4": "Stroma"})
    st.tl.cut(cells, 3)
    st.tl.split(cells, "0")
    st.tl.merge(cells, ["1", "2"])
    st.tl.refine(cells, "3", n_clusters=2)
    st.tl.dendrogram(cells)
    return st.get.newick(cells), st.get.newick(cells, groupby="tec_u_k3")


@pytest.fixture(scope="module")
def expected():
    adata = five_types()
    return edit_all(adata), read_all(adata), adata


def test_mudata_with_a_modality_in_another_order(expected):
    mudata = pytest.importorskip("mudata")
    adata = five_types()
    rna = ad.AnnData(adata.to_df()[::-1])
    protein = ad.AnnData(adata.to_df().iloc[:, :2].add_prefix("protein_"))
    mdata = mudata.MuData({"protein": protein, "rna": rna})
    mdata.obsm["X_pca"] = adata.obsm["X_pca"]
    st.tl.tec_u(mdata, n_clusters=5, use_rep="X_pca")
    assert edit_all(mdata) == expected[0]
    assert read_all(mdata) == expected[1]
    st.pl.tec_tree(mdata[5:], ["protein_gene0", "gene0"], show=False)
    marked = st.tl.split_markers(mdata, modality="protein", copy=True)
    assert set(marked.uns["tec_u_markers"]["table"]["gene"]) <= set(protein.var_names)


def test_cells_that_a_modality_lacks_are_left_out_of_its_markers():
    mudata = pytest.importorskip("mudata")
    adata = five_types()
    mdata = mudata.MuData({"other": ad.AnnData(obs=adata.obs[[]]), "rna": adata[::2].copy()})
    mdata.obs["tec_u"], mdata.obs["tec_u_club"] = adata.obs["tec_u"], adata.obs["tec_u_club"]
    mdata.uns["tec_u"] = adata.uns["tec_u"]
    st.tl.split_markers(mdata, n_genes=1)
    table = mdata.uns["tec_u_markers"]["table"].set_index("n_cells")
    assert list(table["gene"][[160, 130]]) == ["gene2", "gene3"]
    with pytest.raises(ValueError, match="80 of these cells"):
        st.tl.refine(mdata, "0")


@pytest.mark.parametrize("kind", ["backed", "lazy"])
def test_objects_on_disk(expected, kind, tmp_path):
    def on_disk(adata, name):
        if kind == "backed":
            adata.write_h5ad(tmp_path / name)
            return ad.read_h5ad(tmp_path / name, backed="r")
        pytest.importorskip("xarray")
        adata.write_zarr(tmp_path / name)
        return ad.experimental.read_lazy(tmp_path / name)

    assert read_all(on_disk(expected[2], "edited")) == expected[1]
    adata = five_types()
    assert edit_all(cells := on_disk(adata, "new")) == expected[0]
    assert "tec_u_k2" in st.tl.cut(cells, 2, copy=True).obs.columns
    assert st.get.hierarchy(cells[10:])["n_cells"].max() == adata.n_obs - 10
