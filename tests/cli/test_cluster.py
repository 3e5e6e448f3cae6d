"""`sc-topo cluster` gives what the Python API gives."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from commands import COUNTS, RNG, TYPES, assert_one_line_and_no_file
from sklearn.metrics import adjusted_rand_score

import sc_topo as st


def test_cluster_keeps_the_counts_and_every_cell(run):
    counts = COUNTS.copy()
    counts.iloc[5] = 0
    counts.T.to_csv("counts.csv.gz")
    status, err = run("cluster counts.csv.gz -o out.h5ad -o out.tsv -k 3")
    assert status == 0
    assert "standard preprocessing" in err
    assert "1 cells have no data" in err
    adata = ad.read_h5ad("out.h5ad")
    pd.testing.assert_frame_equal(adata.to_df(), counts, check_dtype=False, check_index_type=False)
    assert adjusted_rand_score(np.delete(TYPES, 5), np.delete(adata.obs["tec_u"], 5)) == 1
    assert pd.read_csv("out.tsv", sep="\t", dtype=str)["tec_u"].tolist() == list(adata.obs["tec_u"])


def test_cluster_uses_an_existing_pca_and_replaces_the_input_if_asked(run):
    adata = ad.AnnData(
        COUNTS, obsm={"X_pca": RNG.normal(20 * (np.arange(120) % 2), size=(2, 120)).T}
    )
    adata.write_h5ad("cells.h5ad")
    status, err = run("cluster cells.h5ad -o cells.h5ad --overwrite-input")
    assert status == 0
    assert "preprocessing" not in err
    st.tl.tec_u(adata)
    assert ad.read_h5ad("cells.h5ad").obs["tec_u"].tolist() == adata.obs["tec_u"].tolist()


@pytest.mark.parametrize("kind", ["counts", "scores"])
def test_cells_without_data_get_no_label_and_change_no_other(run, tmp_path, kind):
    adata = st.datasets.simulate_counts(240, 200, changed=0.9)
    empty = np.arange(240) % 6 == 0
    adata.X = adata.X.toarray() if kind == "counts" else np.log1p(adata.X.toarray()) - 3
    adata.X[empty] = 0
    if kind == "scores":
        adata.layers["masked"], adata.obs["failed"] = adata.X == 0, empty
    adata.write_h5ad(tmp_path / "in.h5ad")
    status, err = run("cluster in.h5ad -o out.h5ad -o out.csv")
    assert (status, "40 cells have no data" in err) == (0, True)
    out = ad.read_h5ad(tmp_path / "out.h5ad")
    assert (empty == out.obs.filter(like="tec_u").isna().T).all(axis=None)
    assert pd.crosstab(out.obs["tec_u"], out.obs["label"]).astype(bool).sum().tolist() == [1, 1, 1]
    assert out.obsm["X_pca"].shape == (240, 50)
    st.tl.cut(out, 2)
    assert out.obs["tec_u_k2"].isna().tolist() == empty.tolist()
    assert len(st.pl.tec_tree(out, "label", show=False).get_yticks()) == 3


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster @counts.h5ad -o @counts.h5ad", "--overwrite-input"),
        ("cluster @unclear.csv -o @unclear.csv --overwrite-input", "is an input"),
        ("cluster @counts.h5ad -o out.bed", "must end in"),
        ("cluster @counts.h5ad -o out.h5ad -k 500", "too few"),
        ("cluster @counts.h5ad -o out.h5ad --use-rep X_scvi", "X_scvi"),
        ("cluster @unclear.csv -o out.h5ad", "--cells rows"),
        ("cluster @text.h5ad -o out.h5ad", "text.h5ad"),
        ("cluster @text.h5 -o out.h5ad", "text.h5"),
        ("cluster @map.cool -o out.h5ad", "map.cool"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(run, tmp_path, command, message):
    assert_one_line_and_no_file(run(command), tmp_path, message)
