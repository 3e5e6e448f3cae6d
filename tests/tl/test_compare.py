"""TEC-U beside other methods."""

import numpy as np
import pytest
from cells import assert_same_slots, types
from sklearn.metrics import adjusted_rand_score as ari

import sc_topo as st
from sc_topo.tl._peers import METHODS


def test_compare_runs_every_method_and_leaves_the_cells_alone():
    adata = types((60, 50, 40))
    before, table = adata.copy(), st.tl.compare(adata, reference="label", n_seeds=1)
    assert_same_slots(adata, before)
    scores = table.set_index("method")
    assert list(scores.index) == list(METHODS)
    assert (scores.loc[["tec_u", "leiden_0.1", "kmeans", "ward", "spectral"], "ARI"] == 1).all()
    assert scores[["clusters", "NMI", "seconds"]].gt(0).all(axis=None)
    assert len(st.pl.compare(table, show=False)) == 4


def test_compare_skips_what_is_too_slow_and_needs_no_reference(monkeypatch):
    monkeypatch.setitem(METHODS, "ward", METHODS["ward"]._replace(most_cells=100))
    table = st.tl.compare(types(), methods=["kmeans", "ward", "leiden_sweep"])
    assert len(table) == 12
    assert table["clusters"][0] == 4
    assert table["skipped"][1] == "too slow above 100 cells"
    assert table["ARI"].isna().all()
    assert len(st.pl.compare(table, show=False)) == 2
    with pytest.raises(ValueError, match="methods must"):
        st.tl.compare(types(), methods=["dbscan"])


def test_compare_averages_over_seeds_and_scores_the_users_columns():
    adata = types(spread=0.5)
    options = {"reference": "label", "methods": ["leiden_2", "ward"]}
    runs = [st.tl.compare(adata, n_seeds=1, random_state=s, **options)["ARI"][0] for s in (4, 5, 6)]
    adata.obs["mine"] = adata.obs["label"].astype(str).replace({"1": "0", "3": None})
    table = st.tl.compare(adata, columns="mine", random_state=4, **options)
    assert (table["ARI"][0], table["ARI_std"][0]) == pytest.approx(
        (np.mean(runs), np.std(runs, ddof=1))
    )
    assert 0 < table["seed_agreement"][0] < 1
    assert table["ARI_std"][1:].isna().all()
    assert table["ARI"][2] == ari(adata.obs["label"], adata.obs["mine"].fillna("none"))
    assert len(st.pl.compare(table, show=False)) == 4
    del adata.obsm["X_pca"]
    assert list(st.tl.compare(adata, methods=[], columns=["mine"])["clusters"]) == [3]
