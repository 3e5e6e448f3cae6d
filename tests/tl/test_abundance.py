import anndata as ad
import numpy as np
import pandas as pd
import pytest
from cells import embedded

import sc_topo as st

#: The cells of each type in a sample. The largest type loses three quarters in the treated ones.
CELLS = {"control": [240, 60, 50, 40], "treated": [60, 60, 50, 40]}


@pytest.fixture(scope="module")
def clustered():
    rng, rows = np.random.default_rng(0), []
    for donor, (condition, cells) in ((d, item) for d in range(5) for item in CELLS.items()):
        kinds = np.arange(4).repeat(rng.poisson(cells))
        rows += [(kind, f"d{donor}", condition, f"{condition}{donor}") for kind in kinds]
    obs = pd.DataFrame(rows, columns=["kind", "donor", "condition", "sample"])
    adata = embedded(15 * np.eye(4)[obs["kind"]] + rng.normal(size=(len(obs), 4)), obs["kind"])
    adata.obs[list(obs)] = obs.set_axis(adata.obs_names)
    st.tl.tec_u(adata, n_clusters=4)
    assert (adata.obs["tec_u"].astype(int) == obs["kind"].to_numpy()).all()
    return adata


@pytest.fixture
def adata(clustered):
    return clustered.copy()


def leaves(table):
    return table.dropna(subset="cluster").set_index("cluster").sort_index()


def test_only_the_type_that_changed_is_called(adata):
    table = st.tl.abundance(adata, "sample", "condition")
    pd.testing.assert_frame_equal(table[list(rows := st.get.hierarchy(adata))], rows)
    assert table.iloc[0][["log2_fold_change", "pval", "pval_adj"]].isna().all()
    found = leaves(table)
    assert (found["pval_adj"] < 0.05).tolist() == [True, False, False, False]
    assert found["steady"].tolist() == [False, True, True, True]
    np.testing.assert_allclose(found["log2_fold_change"], [-2, 0, 0, 0], atol=0.3)
    shares = pd.crosstab(adata.obs["sample"], adata.obs["tec_u"], normalize="index")
    np.testing.assert_allclose(found["share_treated"], shares.filter(like="treated", axis=0).mean())


def test_conditions_choose_two_and_their_order(adata):
    forward = st.tl.abundance(adata, "sample", "condition")
    backward = st.tl.abundance(adata, "sample", "condition", conditions=["treated", "control"])
    np.testing.assert_allclose(
        backward["log2_fold_change"], -forward["log2_fold_change"], atol=0.02
    )
    adata.obs["arm"] = adata.obs["condition"].where(adata.obs["donor"] != "d0", "other")
    among_three = st.tl.abundance(adata, "sample", "arm", conditions=["control", "treated"])
    alone = st.tl.abundance(adata[adata.obs["arm"] != "other"].copy(), "sample", "arm")
    np.testing.assert_allclose(leaves(among_three)["pval"], leaves(alone)["pval"])


def test_donors_with_both_conditions_are_paired(adata):
    paired = st.tl.abundance(adata, "donor", "condition")
    explicit = st.tl.abundance(adata, "sample", "condition", covariates="donor")
    np.testing.assert_allclose(paired["pval"], explicit["pval"])


def test_a_covariate_takes_away_what_it_explains(adata):
    # One donor's samples are swapped, so the arms follow the true cause only in part.
    treated = adata.obs["condition"] == "treated"
    adata.obs["dose"], adata.obs["arm"] = 1e6 * treated, treated ^ (adata.obs["donor"] == "d0")
    naive = leaves(st.tl.abundance(adata, "sample", "arm"))["log2_fold_change"]
    adjusted = leaves(st.tl.abundance(adata, "sample", "arm", covariates=["dose"]))
    assert naive["0"] < -0.5
    assert abs(adjusted["log2_fold_change"]["0"]) < 0.3


def test_a_cluster_of_one_sample_is_dominated_and_not_a_change(adata):
    adata = adata[(adata.obs["kind"] != 3) | (adata.obs["sample"] == "treated2")].copy()
    table = st.tl.abundance(adata, "sample", "condition")
    found = leaves(table)
    assert found.loc["3", ["top_sample", "dominance"]].tolist() == ["treated2", 1]
    assert found["pval"]["3"] > 0.05
    assert found["dominance"].drop("3").max() < 0.1
    assert table["dominance"].iloc[0] == 0


def test_a_large_sample_does_not_dominate_by_its_size(adata):
    adata.obs["pool"] = np.where(np.arange(adata.n_obs) % 10, "large", "small")
    table = st.tl.abundance(adata, "pool")
    assert table["dominance"].max() < 0.2
    assert "pval" not in table


def test_cells_without_a_sample_are_left_out_and_one_cluster_is_not_tested(adata):
    known = np.arange(adata.n_obs) % 3 > 0
    expected = st.tl.abundance(adata[known].copy(), "sample", "condition")
    adata.obs.loc[~known, "sample"] = None
    np.testing.assert_allclose(
        st.tl.abundance(adata, "sample", "condition")["pval"], expected["pval"]
    )
    st.tl.cut(adata, 1)
    assert st.tl.abundance(adata, "sample", "condition", groupby="tec_u_k1")["pval"].isna().all()


def test_the_result_is_saved_and_a_backed_file_gives_the_same(adata, tmp_path):
    table = st.tl.abundance(adata, "sample", "condition", covariates="donor")
    adata.write_h5ad(tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    stored = backed.uns["tec_u_abundance"]
    assert list(stored["params"]["conditions"]) == ["control", "treated"]
    np.testing.assert_array_equal(
        stored["table"].set_index("node")["pval"][table.index], table["pval"]
    )
    again = st.tl.abundance(backed, "sample", "condition", covariates="donor")
    np.testing.assert_allclose(again["pval"], table["pval"])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("condition", "condition"), {}, "no replicates"),
        (("sample", "lone"), {}, "'True' has only one sample"),
        (("barcode", "condition"), {}, "too many to be samples"),
        (("sample", "donor"), {}, "two conditions"),
        (("sample", "condition"), {"conditions": ["control", "ill"]}, "no label 'ill'"),
        (("mixed", "condition"), {}, "'d0' has cells of both"),
        (("sample", "condition"), {"covariates": "condition"}, "already tell the conditions"),
        (("sample", "condition"), {"covariates": "kind"}, "differs between the cells"),
        (("sample", "condition"), {"covariates": "empty"}, "is missing"),
        (("sample", "condition"), {"covariates": "most"}, "use up all 10 samples"),
        (("empty",), {}, "has no values"),
        (("sample",), {"covariates": "donor"}, "Pass condition_key"),
    ],
)
def test_a_study_that_cannot_be_tested_is_refused(adata, arguments, options, message):
    obs = adata.obs
    obs["lone"], obs["barcode"], obs["empty"] = obs["sample"] == "control0", obs.index, np.nan
    obs["mixed"] = obs["most"] = obs["sample"].where(obs["donor"] != "d0", "d0")
    with pytest.raises(ValueError, match=message):
        st.tl.abundance(adata, *arguments, **options)
    assert "tec_u_abundance" not in adata.uns
