"""`embed_cells` and `pseudobulk`, and the way of reading cells that they share."""

from concurrent.futures import ThreadPoolExecutor

import anndata
import cooler
import h5py
import numpy as np
import pandas as pd
import pytest
from hic_studies import cell_bins, cell_pixels, write_cells
from sklearn.metrics import adjusted_rand_score

import sc_topo as st
from sc_topo._genome import cell_batches
from sc_topo.hic import _pseudobulk

N_CELLS = 45
TYPES = pd.Series(np.arange(N_CELLS) % 3, [f"cell{k}" for k in range(N_CELLS)])


@pytest.fixture(scope="module")
def scool(tmp_path_factory):
    write_cells(path := tmp_path_factory.mktemp("cells") / "cells.scool", N_CELLS)
    return path


@pytest.fixture(scope="module")
def cells(scool):
    return st.hic.embed_cells(scool, n_jobs=1)


def total(table):
    return (table.obsp["contacts"].sum() + table.obsp["contacts"].diagonal().sum()) // 2


def test_tec_u_finds_the_types_and_depth_leads_nothing(cells):
    cells = cells.copy()
    st.tl.tec_u(cells)
    assert adjusted_rand_score(TYPES, cells.obs["tec_u"]) == 1
    points = pd.DataFrame(cells.obsm["X_pca"][:, :2])
    within = points - points.groupby(TYPES.to_numpy()).transform("mean")
    assert within.var().sum() < 0.05 * points.var().sum()


def test_quality_and_features(cells, tmp_path):
    pixels, own = cell_pixels(4), cells.obs.loc["cell4"]
    span = pixels["bin2_id"] - pixels["bin1_id"]
    assert own["n_contacts"] == pixels["count"].sum()
    assert own["n_informative"] == pixels["count"][span > 0].sum()
    assert own["far_share"] == pytest.approx(pixels["count"][span >= 4].sum() / own["n_contacts"])
    assert cells.var_names.is_unique
    assert cells.var.iloc[-1].tolist() == ["chr2", 39_500_000, 40_000_000, "upstream", 5_000_000]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    assert anndata.read_h5ad(tmp_path / "cells.h5ad").obs_names.equals(TYPES.index)


def test_failed_cells_are_marked_and_move_no_other(scool, cells, tmp_path, capsys):
    cooler.create_cooler(str(tmp_path / "few.cool"), cell_bins(), cell_pixels(0)[:5])
    (tmp_path / "cut.cool").write_bytes(scool.read_bytes()[:3000])
    bad = [tmp_path / f"{name}.cool" for name in ("cut", "few", "absent")]
    found = st.hic.embed_cells([*bad, scool])
    assert found.obs["failed"].tolist() == [True] * 3 + [False] * N_CELLS
    for cause, error in zip(
        ("damaged", "min_contacts", "No such"), found.obs["error"], strict=False
    ):
        assert cause in error
    assert not found.obsm["X_pca"][:3].any()
    np.testing.assert_allclose(found.obsm["X_pca"][3:, :2], cells.obsm["X_pca"][:, :2], atol=1e-3)
    assert "3 of 48 cells" in capsys.readouterr().err
    with pytest.raises(ValueError, match=r"needs 3 usable cells.*min_contacts"):
        st.hic.embed_cells(scool, min_contacts=10**9)


@pytest.mark.parametrize("regions", [None, ["chr1", "chr2"]])
def test_cells_may_have_different_chromosomes(scool, tmp_path, regions):
    bins, pixels = cell_bins().query("chrom == 'chr1'").astype({"chrom": str}), cell_pixels(99)
    pixels = pixels[pixels["bin2_id"] < len(bins)]
    cooler.create_cooler(str(tmp_path / "short.cool"), bins, pixels)
    source = [tmp_path / "short.cool", scool]
    found = st.hic.embed_cells(source, regions=regions)
    assert not found.obs["failed"].any()
    assert not found.X[0, found.var["chrom"] == "chr2"].any()
    nearest = (found.obsm["X_pca"][1:] @ found.obsm["X_pca"][0]).argsort()[-10:]
    assert set(TYPES.iloc[nearest]) == {0}
    labels = {"short": "x", "cells:cell1": "x"}
    pooled = st.hic.pseudobulk(source, labels, regions=regions)["x"]
    assert total(pooled) == pixels["count"].sum() + cell_pixels(1)["count"].sum()
    scores = st.hic.cell_compartments(source, groups=labels, regions=regions)
    assert scores.var["chrom"].nunique() == 2


def test_a_cell_with_its_own_bins_inside_an_scool_is_not_read_on_the_others(scool, tmp_path):
    path = tmp_path / "mixed.scool"
    path.write_bytes(scool.read_bytes())
    renamed = cell_bins().astype({"chrom": str}).replace({"chr1": "chr7"})
    cooler.create_cooler(f"{path}::/cells/odd", renamed, cell_pixels(0), mode="a")
    with h5py.File(path, "r+") as file:
        del file["cells/cell5/pixels/count"]
    found = st.hic.embed_cells(path)
    assert found.obs_names[found.obs["failed"]].tolist() == ["cell5"]
    assert not found["odd"].X[0, found.var["chrom"] == "chr1"].any()


def test_results_do_not_depend_on_batches_or_workers(scool, cells, monkeypatch):
    monkeypatch.setattr(cell_batches, "_PER_BATCH", 0.005)
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(st.hic.embed_cells(scool, executor=pool).X, cells.X)


@pytest.mark.parametrize("name", ["embed_cells", "pseudobulk", "cell_compartments"])
def test_workers_that_cannot_see_the_files_say_so(scool, tmp_path, name):
    path, hidden = tmp_path / "cells.scool", tmp_path / "hidden"
    path.write_bytes(scool.read_bytes())

    class Elsewhere(ThreadPoolExecutor):
        """Runs each task at once, while the file is away."""

        def submit(self, work, item):
            path.rename(hidden)
            (future := super().submit(work, item)).result()
            hidden.rename(path)
            return future

    with Elsewhere() as pool, pytest.raises(FileNotFoundError, match="workers cannot open"):
        getattr(st.hic, name)(path, *[TYPES] * (name == "pseudobulk"), executor=pool)


def test_too_large_a_result_is_refused(scool, monkeypatch):
    monkeypatch.setattr(cell_batches, "MAX_ENTRIES", 1000)
    with pytest.raises(ValueError, match="fewer cells"):
        st.hic.embed_cells(scool)


@pytest.mark.parametrize("part_seconds", [0.004, 1])
def test_pools_hold_exactly_the_contacts_of_their_cells(scool, monkeypatch, part_seconds):
    monkeypatch.setattr(_pseudobulk, "_PART_SECONDS", part_seconds)
    labels = TYPES.map({0: "b", 1: "a"}).astype(pd.CategoricalDtype(["b", "a", "unused"]))
    pooled = st.hic.pseudobulk(scool, labels, resolution=1_000_000)
    assert list(pooled) == ["b", "a"]
    for label, table in pooled.items():
        expected = st.hic.read(
            scool, cell=list(labels.index[labels == label]), resolution=1_000_000
        )
        assert (table.obsp["contacts"] != expected.obsp["contacts"]).nnz == 0
        assert table.obs.equals(expected.obs)
        assert table.uns["pseudobulk"]["n_cells"] == 15


def test_pools_by_donor_are_the_replicates_of_a_comparison(scool, tmp_path):
    donors = pd.Series(np.arange(N_CELLS) % 2, TYPES.index)
    pooled = st.hic.pseudobulk(scool, TYPES, replicates=donors)
    own = [cell_pixels(k)["count"].sum() for k in range(1, N_CELLS, 6)]
    assert total(pooled["1"]["1"]) == sum(own)
    pooled["1"]["1"].write_h5ad(tmp_path / "pool.h5ad")
    table = st.hic.compare_compartments({label: pooled[label] for label in "01"})
    assert table.attrs["noise"] == "replicates"
    assert (table["pval_adj"] < 0.05).any()
    with pytest.raises(ValueError, match="no value for cell0"):
        st.hic.pseudobulk(scool, TYPES, replicates=donors[1:])


def test_pooling_lists_the_cells_that_it_leaves_out(scool, tmp_path, capsys):
    source = {"good": f"{scool}::/cells/cell0", "bad": tmp_path / "absent.cool"}
    pooled = st.hic.pseudobulk(source, {"good": "x", "bad": "x"})["x"]
    assert pooled.uns["pseudobulk"]["failed"].index.tolist() == ["bad"]
    assert "1 of 2 cells" in capsys.readouterr().err
    with pytest.raises(KeyError, match="other"):
        st.hic.pseudobulk(source, {"other": "x"})
