import numpy as np
import pytest
from anndata import read_h5ad
from cells import assert_same_slots, embedded, types

import sc_topo as st


def by_cluster(adata, groupby=None):
    table = st.get.hierarchy(adata, groupby=groupby)
    return table.dropna(subset="cluster").set_index("cluster")["stability"]


@pytest.fixture(scope="module")
def clustered():
    """Three distinct types, and a fourth that is forced into two clusters."""
    return st.tl.tec_u(types((300, 100, 90, 80)), n_clusters=5, copy=True)


def halves_of_one_type(adata):
    return list(adata.obs["tec_u"][adata.obs["label"] == "0"].unique())


def test_real_clusters_come_back_and_an_arbitrary_split_does_not(clustered, tmp_path):
    adata = st.tl.stability(clustered, n_resamples=8, copy=True)
    assert "stability" not in st.get.hierarchy(clustered)
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = read_h5ad(tmp_path / "a.h5ad")
    found, halves = by_cluster(adata), halves_of_one_type(adata)
    assert found.drop(halves).min() > 0.99
    assert found[halves].min() < 0.8
    table = st.get.hierarchy(adata)
    assert table["stability"][table["n_cells"] >= 300].tolist()[-1] == 1  # the type as a branch


def test_threads_do_not_change_the_result_and_the_seed_does(clustered):
    one, two, other = (
        st.tl.stability(clustered, n_resamples=3, copy=True, **options)
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert_same_slots(one, two)
    assert not by_cluster(one).equals(by_cluster(other))


def test_a_label_that_joins_clusters_is_matched_among_branches(clustered):
    adata = st.tl.stability(clustered, "label", n_resamples=3, copy=True)
    assert by_cluster(adata, "label").min() > 0.99


@pytest.mark.parametrize("how", ["adjacency", "obsp", "subset", "restricted", "paper", "no graph"])
def test_any_run_can_be_repeated(how):
    adata = types((150, 120, 100))
    st.pp.graphs(adata)
    adata.obsp["mine"] = graph = adata.obsp["tec_weights"].copy()
    options = {
        "adjacency": {"adjacency": graph},
        "obsp": {"obsp": "mine"},
        "restricted": {"restrict_to": ("label", ["0", "1"]), "key_added": "part"},
        "paper": {"recipe": "paper"},
    }.get(how, {})
    st.tl.tec_u(adata, n_clusters=2 if how == "restricted" else 3, **options)
    if how == "subset":
        adata = adata[50:].copy()
    if how == "no graph":
        adata.obsp.clear()
    key = options.get("key_added", "tec_u")
    st.tl.stability(adata, n_resamples=3, adjacency=options.get("adjacency"), key=key)
    assert st.get.hierarchy(adata, key=key).dropna(subset="cluster")["stability"].min() > 0.95


def test_a_graph_that_is_not_stored_is_asked_for():
    adata = types()
    st.tl.tec_u(adata, adjacency=st.pp.graphs(adata, copy=True).obsp["tec_weights"])
    with pytest.raises(ValueError, match="Pass it as adjacency"):
        st.tl.stability(adata)


@pytest.mark.parametrize("n_cells", [2, 3, 12])
def test_a_handful_of_cells(n_cells):
    adata = embedded(np.random.default_rng(0).normal(size=(n_cells, 3)))
    st.tl.tec_u(adata, n_clusters=2)
    st.tl.stability(adata, n_resamples=4)
    assert st.get.hierarchy(adata)["stability"].iloc[0] == 1


@pytest.mark.parametrize("option", [{"fraction": 1}, {"fraction": "half"}, {"n_resamples": 0}])
def test_bad_options_are_named(clustered, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        st.tl.stability(clustered, **option)
