"""Marker genes of the splits."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import zarr
from scipy import sparse
from trees import clades, five_types

import sc_topo as st
from sc_topo._cells import expression
from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.markers import MarkerOptions, _draw_sides, current_markers


@pytest.fixture
def adata():
    adata = five_types()
    adata.X[adata.X < 0.5] = 0
    return adata


def markers(adata, **options):
    st.tl.split_markers(adata, **options)
    return adata.uns["tec_u_markers"]["table"]


def best_genes(adata, table, groupby=None):
    sides = clades(st.get.hierarchy(adata, groupby=groupby))
    best = table.groupby("side")["gene"].first()
    return {" ".join(sorted(sides[side])): gene for side, gene in best.items()}


@pytest.mark.parametrize("method", ["t-test", "t-test_overestim_var", "wilcoxon"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_figures_are_scanpys_on_both_sides(adata, method):
    adata.uns["log1p"] = {"base": 2}
    table = markers(adata, method=method)
    leaves = st.get.hierarchy(adata)["cluster"]
    sisters = adata[adata.obs["tec_u"].isin(["0", "1"])].copy()
    for own, other in ("01", "10"):
        sc.tl.rank_genes_groups(sisters, "tec_u", groups=[own], reference=other, method=method)
        ours = table[table["side"].map(leaves) == own]
        theirs = sc.get.rank_genes_groups_df(sisters, own).set_index("names").loc[ours["gene"]]
        assert ours["gene"].iloc[0] == f"gene{int(own) + 2}"
        np.testing.assert_allclose(
            ours[["score", "logfoldchange", "pval_adj"]],
            theirs[["scores", "logfoldchanges", "pvals_adj"]],
            rtol=1e-3,
        )
        shares = (sisters.to_df() > 0).groupby(sisters.obs["tec_u"], observed=True).mean()
        np.testing.assert_allclose(
            ours[["pct_side", "pct_other"]].T, shares.loc[[own, other], theirs.index]
        )


def test_a_gene_that_switches_on_beats_one_that_shifts(adata):
    rng, first = np.random.default_rng(0), (adata.obs["tec_u"] == "0").to_numpy()
    adata.X[:, 2] = first * (rng.random(adata.n_obs) < 0.5)
    adata.X[:, 9] = 4 + 0.5 * first + rng.normal(0, 0.2, adata.n_obs)
    table = markers(adata)
    own = table[table["n_cells"] == 160]
    assert list(own["gene"][:2]) == ["gene2", "gene9"]
    assert own["score"].iloc[0] < own["score"].iloc[1]
    assert best_genes(adata, markers(adata, min_in_group_fraction=0.8))["0"] == "gene9"


def test_symbols_and_masks(adata):
    adata.var["symbol"] = ["A", "A", "C", None, *"EFGHIJ"]
    adata.var["wanted"] = adata.var_names != "gene4"
    for mask in ("wanted", list(adata.var["wanted"])):
        table = markers(adata, gene_symbols="symbol", mask_var=mask)
        best = best_genes(adata, table)
        assert (best["0"], best["1"], best["3"]) == ("C", "gene3", "F")
        assert "E" not in set(table["gene"])
    with pytest.raises(ValueError, match="each of the 10 genes"):
        markers(adata, mask_var=[True, False])
    with pytest.raises(KeyError, match="no 'name'"):
        markers(adata, gene_symbols="name")


def test_raw_counts_are_normalised_aside(adata):
    adata.X = sparse.csr_matrix(np.random.default_rng(0).poisson(0.3 + 5 * adata.X))
    counts, table = adata.X.copy(), markers(adata)
    assert (counts != adata.X).nnz == 0
    adata.X = np.log1p(1e4 * counts.toarray() / np.asarray(counts.sum(axis=1)).clip(min=1))
    np.testing.assert_allclose(table["score"], markers(adata)["score"], rtol=1e-3, atol=1e-4)


def test_markers_follow_merges_and_subsets(adata, capsys):
    def now(cells):
        return current_markers(cells, "tec_u", load_clusters(cells, "tec_u", None)[1])

    stored = markers(adata)
    assert now(adata[1:]).equals(stored)
    left = adata[adata.obs["tec_u"] != "1"].copy()
    assert best_genes(left, now(left)) == best_genes(left, markers(left.copy()))
    st.tl.merge(adata, ["1", "4"])
    assert best_genes(adata, now(adata)) == best_genes(adata, markers(adata.copy()))
    assert set(best_genes(adata[:, :0], now(adata[:, :0]))) == {"2", "3"}
    assert "split_markers again" in capsys.readouterr().err


def test_markers_stored_without_the_newer_columns_are_still_used(adata):
    table = markers(adata).drop(columns=["n_other", "pct_side", "pct_other"]).assign(gene="old")
    adata.uns["tec_u_markers"] = {"params": {"key": "tec_u"}, "table": table}
    now = current_markers(adata, "tec_u", load_clusters(adata, "tec_u", None)[1])
    assert list(now["gene"]) == list(table["gene"])


def test_a_side_is_drawn_in_the_true_shares_of_its_clusters(adata):
    options, clusters = MarkerOptions(max_cells=53), load_clusters(adata, "tec_u", None)[1]
    root = _draw_sides(options.expression(adata), clusters, options)[-1]
    assert list(np.bincount(clusters.codes[root])) == [16, 13, 10, 8, 6]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_files_and_dask_give_the_same_markers(adata, container, tmp_path):
    adata.X = container(adata.X)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    adata.write_zarr(tmp_path / "cells.zarr")
    expected, in_dask = markers(adata, max_cells=50), adata.copy()
    in_dask.X = ad.experimental.read_elem_lazy(zarr.open(tmp_path / "cells.zarr")["X"])
    for cells in (ad.read_h5ad(tmp_path / "cells.h5ad", backed="r"), in_dask):
        pd.testing.assert_frame_equal(markers(cells, max_cells=50), expected, rtol=1e-4)


def test_an_atlas_on_disk_is_read_in_a_few_blocks(adata, monkeypatch):
    for name, value in {"N_BLOCKS": 20, "BLOCK_ROWS": 4, "FEWEST_CELLS": 3}.items():
        monkeypatch.setattr(expression, name, value)
    adata = adata[np.random.default_rng(0).permutation(adata.n_obs - 56)]  # 4 cells of the last
    on_disk = expression.find_expression(adata, None, None)._replace(matrix=None)
    clusters = load_clusters(adata, "tec_u", None)[1]
    cells = on_disk.draw(clusters, 50, np.random.default_rng(0))
    assert len(np.unique(cells // 4)) <= 23
    assert np.bincount(clusters.codes[cells]).min() == 3
