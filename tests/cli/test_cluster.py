"""`sc-topo cluster` gives what the Python API gives."""

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from cells import assert_same
from commands import COUNTS, RNG, TYPES, assert_one_line_and_no_file
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import sc_topo as st
from sc_topo._io import cells_on_disk
from sc_topo.cli import _cluster, _counts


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
    status, err = run("cluster cells.h5ad -o cells.h5ad --overwrite-input --min-size 20")
    assert status == 0
    assert "preprocessing" not in err
    st.tl.tec_u(adata, min_size=20)
    assert_same(ad.read_h5ad("cells.h5ad").obs, adata.obs)


@pytest.mark.parametrize("kind", ["counts", "scores"])
def test_cells_without_data_get_no_label_and_change_no_other(run, tmp_path, kind):
    adata = st.datasets.simulate_counts(240, 200, changed=0.9)
    empty = np.arange(240) % 6 == 0
    adata.X = adata.X.toarray() if kind == "counts" else np.log1p(adata.X.toarray()) - 3
    adata.X[empty] = 0
    if kind == "scores":
        adata.obs["failed"], adata.obs["error"] = empty, np.where(empty, "no contacts", "")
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
        ("cluster @counts.h5ad -o out.html.gz", "must end in"),
        ("cluster @counts.h5ad -o out.html --sample-key donor", "donor"),
        ("cluster @counts.h5ad -o out.html --condition-key state", "--sample-key"),
        ("cluster @counts.h5ad -o out.csv --markers out.txt", "--markers"),
        ("cluster @counts.h5ad -o out.csv --markers ./out.csv", "named twice"),
        ("cluster @unclear.csv -o out.h5ad", "--cells rows"),
        ("cluster @text.h5ad -o out.h5ad", "text.h5ad"),
        ("cluster @text.h5 -o out.h5ad", "text.h5"),
        ("cluster @map.cool -o out.h5ad", "map.cool"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(run, tmp_path, command, message):
    assert_one_line_and_no_file(run(command), tmp_path, message)


@pytest.fixture(scope="module")
def study():
    """Counts of three types in six samples, with something in every slot."""
    adata = st.datasets.simulate_counts(900, 120, changed=0.9)
    sample = np.arange(adata.n_obs) % 6
    adata.obs["sample"], adata.obs["state"] = (
        sample.astype(str),
        np.where(sample < 3, "well", "ill"),
    )
    adata.strings_to_categoricals()
    adata.raw, adata.layers["dense"] = adata.copy(), adata.X.toarray()
    adata.obsm["X_other"] = RNG.normal(size=(adata.n_obs, 2))
    adata.obsm["table"] = adata.obs[["state"]]
    adata.obsp["links"], adata.uns["note"] = sparse.eye(adata.n_obs, format="csr"), "kept"
    return adata


def test_every_output_of_one_run_agrees_with_the_api(run, study, tmp_path):
    study.write_h5ad("in.h5ad")
    status, err = run(
        "cluster in.h5ad -k 3 -o out.h5ad -o out.html -o out.nwk --markers markers.csv.gz "
        "--nodes nodes.tsv --sample-key sample --condition-key state --conditions well ill"
    )
    assert (status, "more in 'ill' than in 'well'" in err) == (0, True)
    out = ad.read_h5ad("out.h5ad")
    assert (tmp_path / "out.nwk").read_text() == st.get.newick(out) + "\n"
    assert '"conditions":["well","ill"]' in (tmp_path / "out.html").read_text("utf-8")
    table = st.tl.abundance(out, "sample", "state", conditions=["well", "ill"])
    nodes = pd.read_csv("nodes.tsv", sep="\t", index_col="node")
    np.testing.assert_allclose(nodes["log2_fold_change"], table["log2_fold_change"])
    markers = pd.read_csv("markers.csv.gz", dtype=str)
    assert markers["gene"].tolist() == out.uns["tec_u_markers"]["table"]["gene"].tolist()
    for labels, n_cells in zip(markers["clusters"], markers["n_cells"], strict=True):
        assert out.obs["tec_u"].isin(labels.split()).sum() == int(n_cells)
    st.tl.project(query := study[::9].copy(), out)
    assert np.mean(query.obs["tec_u"].to_numpy() == out.obs["tec_u"][::9].to_numpy()) > 0.9


@pytest.fixture
def every_file_is_large(monkeypatch):
    """Keep even small files on disk, in small blocks, and fail if a sparse X is read whole."""
    monkeypatch.setattr(_cluster, "LARGE", 0)
    monkeypatch.setattr(_counts, "N_RUNS", 3)
    monkeypatch.setattr(cells_on_disk, "COPIED_VALUES", 10_000)

    def unread(root):
        adata = as_stored(root)
        adata.X.to_memory = lambda: pytest.fail("X was read whole")
        return adata

    as_stored = cells_on_disk._unread
    monkeypatch.setattr(cells_on_disk, "_unread", unread)


@pytest.mark.usefixtures("every_file_is_large")
@pytest.mark.parametrize(
    ("name", "holds"), [("in.h5ad", "counts"), ("in.zarr", "logarithms"), ("in.zarr", "a PCA")]
)
def test_a_large_file_is_clustered_from_disk_and_copied_whole(run, study, name, holds):
    adata, empty = study.copy(), np.arange(study.n_obs) == 250
    if holds == "a PCA":
        adata.obsm["X_pca"] = RNG.normal(12 * np.eye(3)[adata.obs["label"].cat.codes])
        empty[:] = False
    else:
        adata.X = sparse.csr_matrix(adata.X.multiply(~empty[:, None]))
        adata.X = adata.X.log1p() if holds == "logarithms" else adata.X
    (adata.write_zarr if name == "in.zarr" else adata.write_h5ad)(name)
    status, err = run(f"cluster {name} -k 3 -o out.h5ad -o out.csv.gz -o out.html")
    assert (status, "on a sketch" in err) == (0, True)

    out = ad.read_h5ad("out.h5ad")
    assert out.obs["tec_u"].isna().tolist() == empty.tolist()
    assert adjusted_rand_score(adata.obs["label"][~empty], out.obs["tec_u"][~empty]) > 0.95
    labels = pd.read_csv("out.csv.gz", dtype=str).set_index("cell")["tec_u"]
    assert labels.dropna().to_dict() == out.obs["tec_u"].dropna().to_dict()
    assert_same(out.X, adata.X)
    assert_same(out.raw.X, adata.raw.X)
    assert list(out.raw.var_names) == list(adata.var_names)
    assert_same(out.obs[list(adata.obs)], adata.obs)
    for slot in ("obsm", "obsp", "layers", "uns"):
        for key in getattr(adata, slot):
            assert_same(getattr(out, slot)[key], getattr(adata, slot)[key])


@pytest.mark.usefixtures("every_file_is_large")
def test_a_large_file_keeps_its_graph_unless_a_sketch_is_asked_for(run, study):
    adata = study.copy()
    adata.obsm["X_pca"] = RNG.normal(12 * np.eye(3)[adata.obs["label"].cat.codes])
    # The graph joins each half of the cells, whatever their type, as an integration might.
    halves = np.arange(adata.n_obs) % 2
    links = (halves[:, None] == halves) & (RNG.random((adata.n_obs,) * 2) < 0.03)
    adata.obsp["connectivities"] = sparse.csr_matrix(links, dtype="f4")
    adata.write_h5ad("in.h5ad")
    for option, truth in (("-k 2", halves), ("-k 3 --sketch 300", adata.obs["label"])):
        assert run(f"cluster in.h5ad -o in.h5ad --overwrite-input {option}")[0] == 0
        assert adjusted_rand_score(truth, ad.read_h5ad("in.h5ad").obs["tec_u"]) == 1


@pytest.mark.usefixtures("every_file_is_large")
def test_a_large_file_from_a_newer_anndata_says_so(run, study):
    study.write_h5ad("in.h5ad")
    with h5py.File("in.h5ad", "r+") as file:
        file["obs/state"].attrs["encoding-version"] = "9.0.0"
    status, err = run("cluster in.h5ad -o out.csv")
    assert (status, "Upgrade anndata" in err) == (1, True)
