import warnings
from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData
from cells import assert_same_slots, embedded, types
from scipy import sparse

import sc_topo as st


def halves(adata):
    query = adata[::2].copy()
    return query, adata[1::2].copy(), query.obs.pop("label")


def accuracy(query, truth):
    return np.mean(query.obs["label"].astype(str) == truth.astype(str))


def counts(n_cells=900, n_genes=400, seed=0):
    """Four types that each switch on 25 genes of their own, at uneven depths."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=n_cells)
    means = np.tile(rng.gamma(0.6, 1.5, n_genes), (4, 1))
    means[:, :100] = 0.02 + 2 * np.eye(4).repeat(25, axis=1)
    values = rng.poisson(means[labels] * rng.lognormal(0, 0.3, (n_cells, 1)))
    adata = AnnData(sparse.csr_matrix(values, dtype=np.float32))
    adata.var_names = [f"Gene{gene}" for gene in range(n_genes)]
    adata.obs["label"] = pd.Categorical(labels.astype(str))
    return adata


def processed(adata, *steps):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for step in steps:
            STEPS[step](adata)
    return adata


STEPS = {
    "total": lambda a: sc.pp.normalize_total(a, target_sum=1e4),
    "median": sc.pp.normalize_total,
    "log": sc.pp.log1p,
    "log2": lambda a: sc.pp.log1p(a, base=2),
    "forget": lambda a: a.uns.clear(),
    "raw": lambda a: setattr(a, "raw", a.copy()),
    "layer": lambda a: a.layers.update(counts=a.X.copy()),
    "mask": lambda a: sc.pp.highly_variable_genes(a, n_top_genes=150),
    "subset": lambda a: sc.pp.highly_variable_genes(a, n_top_genes=250, subset=True),
    "scale": lambda a: sc.pp.scale(a, max_value=10),
    "unrecorded": lambda a: a.var.pop("mean"),
    "sqrt": sc.pp.sqrt,
    "dense": lambda a: setattr(a, "X", a.X.toarray().astype(int)),
    "pca": lambda a: sc.pp.pca(a, 20),
    "ours": st.pp.graphs,
}


def test_known_types_are_labelled_and_a_new_one_is_not():
    query, reference, truth = halves(types((400, 300, 200, 200)))
    reference = reference[reference.obs["label"] != "3"].copy()
    reference.uns["label_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    before = reference.copy()
    st.tl.project(query, reference, "label", use_rep="X_pca")
    new = (truth == "3").to_numpy()
    assert accuracy(query[~new], truth[~new]) == 1
    assert query.obs["label"][new].isna().all()
    assert np.array_equal(query.obs["label_confidence"] > 0.99, ~new)
    assert np.array_equal(query.obs["label_novelty"] > 0.4, new)
    assert list(query.uns["label_colors"]) == reference.uns["label_colors"]
    assert_same_slots(reference, before)
    forced = st.tl.project(query, reference, "label", use_rep="X_pca", max_novelty=None, copy=True)
    assert forced.obs["label"].notna().all()
    assert query.obs["label"].isna().any()


def test_a_query_of_only_a_new_type_gets_no_label(capsys):
    adata = types((300, 300, 300, 300, 300))
    query, reference = (adata[(adata.obs["label"] == "4") == new].copy() for new in (True, False))
    st.tl.project(query, reference, "label", use_rep="X_pca")
    assert query.obs["label"].isna().all()
    assert "100% of the query's cells" in capsys.readouterr().err


def test_a_shift_of_all_types_is_taken_for_a_batch_effect(capsys):
    query, reference, truth = halves(types((400, 400, 400, 400)))
    query.obsm["X_pca"] += np.float32(1)
    st.tl.project(query, reference, "label", use_rep="X_pca")
    assert accuracy(query, truth) > 0.99
    assert "batch effect" in capsys.readouterr().err


def test_confidence_is_about_the_share_of_right_labels():
    query, reference, truth = halves(types((1500, 1500, 1000), spread=0.35))
    st.tl.project(query, reference, "label", use_rep="X_pca")
    right = query.obs["label"] == truth
    sure = query.obs["label_confidence"] > query.obs["label_confidence"].median()
    assert right[sure].mean() > right[~sure].mean() + 0.15
    assert abs(query.obs["label_confidence"].mean() - right.mean()) < 0.2


@pytest.mark.parametrize(("n_query", "n_reference"), [(1, 400), (3, 12), (50, 1)])
def test_tiny_inputs(n_query, n_reference):
    adata = types((300, 300))
    query, reference = adata[-n_query:].copy(), adata[:n_reference].copy()
    st.tl.project(query, reference, "label", use_rep="X_pca", key_added="found", max_novelty=None)
    assert set(query.obs["found"]) <= set(reference.obs["label"])
    assert n_reference == 1 or list(query.obs["found"]) == list(query.obs["label"])


def test_plain_labels_with_gaps_serve_as_a_reference():
    query, reference, truth = halves(types())
    reference.obs["label"] = reference.obs["label"].astype(object).mask(np.arange(200) % 3 == 0)
    st.tl.project(query, reference, "label", use_rep="X_pca")
    assert accuracy(query, truth) == 1


@pytest.mark.parametrize(
    ("reference_steps", "query_steps"),
    [
        ("ours", ""),
        ("ours", "total log"),
        ("total log pca", "dense"),
        ("total log mask pca", "median log2 forget"),
        ("total log subset scale pca", "median"),
        ("median log mask scale pca", "total log scale"),
        ("total log raw subset scale unrecorded pca", "layer sqrt"),
        ("total log subset pca forget", "log forget"),
    ],
)
def test_genes_are_matched_by_name_however_each_side_was_processed(reference_steps, query_steps):
    query, reference, truth = halves(counts())
    reference = processed(reference[reference.obs["label"] != "3"].copy(), *reference_steps.split())
    query = processed(query[:, np.random.default_rng(0).permutation(400)[:370]].copy())
    processed(query, *query_steps.split())
    before = query.X.copy()
    st.tl.project(query, reference, "label")
    new = (truth == "3").to_numpy()
    assert accuracy(query[~new], truth[~new]) > 0.97
    assert query.obs["label"][new].isna().mean() > 0.9
    assert abs(query.X - before).max() == 0


@pytest.mark.parametrize("steps", ["total sqrt", "total log scale unrecorded"])
def test_a_query_whose_counts_are_lost_is_refused(steps):
    query, reference, _ = halves(counts(200))
    processed(reference, "total", "log", "pca")
    with pytest.raises(ValueError, match="query has neither counts"):
        st.tl.project(processed(query, *steps.split()), reference, "label")
    assert "label" not in query.obs


def test_values_that_are_not_counts_must_be_alike():
    adata = types(dims=30)
    query, reference, truth = halves(AnnData(adata.obsm["X_pca"] + 5, obs=adata.obs))
    processed(reference, "pca")
    assert accuracy(st.tl.project(query, reference, "label", copy=True), truth) == 1
    for changed in (query.X * 5, query.X - query.X.mean(axis=0)):
        with pytest.raises(ValueError, match="processed otherwise"):
            st.tl.project(AnnData(changed), reference, "label")


def test_too_few_shared_genes_are_refused():
    query, reference, _ = halves(counts(200))
    processed(reference, "total", "log", "pca")
    with pytest.raises(ValueError, match=r"has \d\d of the 3\d\d genes"):
        st.tl.project(query[:, 200:260].copy(), reference, "label")
    query.var_names = query.var_names.str.upper()
    with pytest.raises(ValueError, match=r"lacks \['Gene0'.*begin \['GENE0'"):
        st.tl.project(query, reference, "label")


def test_two_separate_pcas_are_not_a_shared_embedding():
    query, reference = (processed(each, "total", "log", "pca") for each in halves(counts(200))[:2])
    with pytest.raises(ValueError, match="PCA of its own"):
        st.tl.project(query, reference, "label", use_rep="X_pca")


def test_mudata_is_projected_by_its_genes():
    mudata = pytest.importorskip("mudata")
    query, reference, truth = halves(counts(400))
    processed(reference, "total", "log", "pca")
    with warnings.catch_warnings(action="ignore"):
        new, known = (mudata.MuData({"adt": a[:, :5].copy(), "rna": a}) for a in (query, reference))
    known.obs["label"] = reference.obs["label"]
    st.tl.project(new, known, "label")
    assert accuracy(new, truth) > 0.97


@pytest.mark.parametrize("how", ["backed", "lazy"])
def test_objects_on_disk_give_the_same_labels(how, tmp_path):
    query, reference, _ = halves(counts(400))
    processed(reference, "total", "log", "pca")
    query.write_h5ad(tmp_path / "query.h5ad")
    reference.write_h5ad(tmp_path / "reference.h5ad")
    if how == "lazy":
        pytest.importorskip("xarray")
    read = anndata.experimental.read_lazy if how == "lazy" else lambda p: anndata.read_h5ad(p, "r")
    on_disk = read(tmp_path / "query.h5ad")
    with ThreadPoolExecutor(2) as pool:
        st.tl.project(on_disk, read(tmp_path / "reference.h5ad"), "label", executor=pool)
    st.tl.project(query, reference, "label")
    assert list(np.asarray(on_disk.obs["label"])) == list(query.obs["label"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"groupby": "tec_u"}, KeyError, "Run st.tl.tec_u on the reference"),
        ({"groupby": "score"}, ValueError, "holds measurements"),
        ({"use_rep": None}, KeyError, "no varm"),
        ({"use_rep": "X_scvi"}, KeyError, "query.obsm has no"),
        ({"use_rep": "narrow"}, ValueError, "has 2 columns"),
        ({"use_rep": "broken"}, ValueError, "NaN"),
        ({"max_novelty": -1}, ValueError, "max_novelty"),
        ({"executor": 4}, ValueError, "executor must be"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(options, error, message):
    reference, query = types(), embedded(np.ones((5, 20)))
    reference.obs["score"] = np.linspace(0, 1, 400)
    reference.obsm["narrow"] = reference.obsm["broken"] = reference.obsm["X_pca"]
    query.obsm.update(narrow=np.ones((5, 2)), broken=np.full((5, 20), np.nan))
    before = query.copy()
    with pytest.raises(error, match=message):
        st.tl.project(query, reference, **{"groupby": "label", "use_rep": "X_pca"} | options)
    assert_same_slots(query, before)
