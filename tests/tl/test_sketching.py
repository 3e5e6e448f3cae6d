import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import scanpy as sc
import zarr
from anndata import AnnData, read_h5ad
from cells import assert_same_slots, embedded, types
from sklearn.metrics import adjusted_rand_score as ari

import sc_topo as st
from sc_topo._cells import blocks, sketching

SIZES = (14_000, 6_000, 3_000, 970, 30)


@pytest.fixture(scope="module")
def atlas():
    return types(SIZES, spread=2)


@pytest.fixture(scope="module")
def sketched(atlas):
    return st.tl.tec_u(atlas, sketch=1500, copy=True)


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "FEWEST_VALUES", 60_000)


def holding(points):
    return AnnData(shape=(points.shape[0], 0), obsm={"X_pca": points})


def test_all_types_are_found_and_all_slots_but_the_graph_written(sketched):
    assert ari(sketched.obs["label"], sketched.obs["tec_u"]) == 1
    assert not sketched.obsp
    assert sketched.uns["tec_u"]["params"]["sketch"] == 1500
    assert sketched.obs["tec_u_confidence"].between(0, 1).all()
    assert sketched.obs["tec_u_confidence"].median() > 0.8
    club_sizes = np.bincount(sketched.obs["tec_u_club"].cat.codes)
    assert np.array_equal(club_sizes, sketched.uns["tec_u"]["sizes"][: len(club_sizes)])
    assert (np.diff(club_sizes) <= 0).all()


def test_everything_that_reads_the_tree_works(sketched):
    adata = sketched.copy()
    st.tl.stability(adata, n_resamples=3)
    table = st.get.hierarchy(adata).dropna(subset="cluster")
    assert sorted(table["n_cells"], reverse=True) == list(SIZES)
    assert table["stability"].min() > 0.9
    st.tl.cut(adata, 8)
    assert adata.obs["tec_u_k8"].nunique() == 8
    st.pl.tec_tree(adata[::2].copy(), show=False)


def test_the_order_of_the_cells_does_not_matter(atlas, sketched):
    order = np.argsort(atlas.obs["label"].cat.codes.to_numpy(), kind="stable")
    by_type = st.tl.tec_u(atlas[order].copy(), sketch=1500, n_jobs=1, copy=True)
    assert by_type.obs["tec_u_club"].equals(sketched.obs["tec_u_club"].iloc[order])


@pytest.mark.parametrize("kind", ["zarr", "hdf5", "dask", "backed"])
def test_what_lies_on_disk_is_sketched_unasked(atlas, sketched, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(sketching, "default_size", lambda n_cells: 1500)
    points = atlas.obsm["X_pca"]
    atlas.write_h5ad(tmp_path / "a.h5ad")
    zarr.save_array(tmp_path / "a.zarr", points)
    with h5py.File(tmp_path / "a.h5ad") as file:
        adata = {
            "zarr": lambda: holding(zarr.open_array(tmp_path / "a.zarr")),
            "hdf5": lambda: holding(file["obsm/X_pca"]),
            "dask": lambda: holding(pytest.importorskip("dask.array").from_array(points, (999, 7))),
            "backed": lambda: read_h5ad(tmp_path / "a.h5ad", "r"),
        }[kind]()
        st.tl.tec_u(adata)
    assert not adata.obsp
    assert np.array_equal(adata.obs["tec_u_club"], sketched.obs["tec_u_club"])


def test_other_calls_keep_the_full_graph(monkeypatch):
    monkeypatch.setattr(sketching, "LEAST_SIZE", 100)
    adata = types()
    assert st.tl.tec_u(adata, copy=True).obsp
    lazy = holding(pytest.importorskip("dask.array").from_array(adata.obsm["X_pca"]))
    assert st.tl.tec_u(lazy, sketch=False, copy=True).obsp
    st.pp.graphs(lazy)
    assert "sketch" not in st.tl.tec_u(lazy, copy=True).uns["tec_u"]["params"]


def test_a_sketch_takes_the_embedding_of_the_stored_graph():
    adata = types()
    adata.obsm["X_harmony"], adata.obsm["X_pca"] = adata.obsm["X_pca"], np.ones((400, 3))
    sc.pp.neighbors(adata, use_rep="X_harmony", n_pcs=15, transformer="sklearn")
    st.tl.tec_u(adata, sketch=200)
    assert adata.uns["tec_u"]["centres"].shape[1] == 15
    assert ari(adata.obs["label"], adata.obs["tec_u"]) == 1


def test_options_apply_to_a_sketch(atlas):
    restriction = {"restrict_to": ("label", ["1", "2", "3"]), "key_added": "part"}
    adata = st.tl.tec_u(atlas, sketch=500, n_clusters=7, copy=True, **restriction)
    inside = adata.obs["label"].isin(["1", "2", "3"])
    assert adata.obs["part"][inside].nunique() == 7
    assert set(adata.obs["part"][~inside]) == {"0", "4"}
    assert np.array_equal(adata.obs["part_confidence"].notna(), inside)


def test_counts_get_their_pca():
    adata = st.datasets.simulate_counts(600, 300, changed=0.3)
    st.tl.tec_u(adata, sketch=300)
    assert adata.obsm["X_pca"].shape == (600, 50)
    assert adata.obs["tec_u"].nunique() == 3


@pytest.mark.parametrize("n_distinct", [1, 2])
def test_an_atlas_of_copies(n_distinct):
    adata = embedded(np.eye(3)[:n_distinct].repeat(200, axis=0))
    st.tl.tec_u(adata, sketch=50)
    assert ari(np.arange(adata.n_obs) // 200, adata.obs["tec_u"]) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sketch": 0.25}, "sketch must be"),
        ({"sketch": 1}, "sketch must be"),
        ({"sketch": True, "obsp": "any"}, "combined with obsp"),
        ({"sketch": True, "recipe": "paper"}, "combined with recipe='paper'"),
        ({"sketch": 30, "n_clusters": 40}, "larger sketch"),
        ({"sketch": 30, "use_rep": "broken"}, "NaN"),
        ({"sketch": 30, "executor": "dask"}, "executor must be"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(options, message):
    adata = types()
    adata.obsm["broken"] = np.where(np.arange(400)[:, None] == 399, np.nan, adata.obsm["X_pca"])
    before = adata.copy()
    with pytest.raises(ValueError, match=message):
        st.tl.tec_u(adata, **options)
    assert_same_slots(adata, before)


def test_dask_workers_give_the_same_labels_though_one_dies(atlas, sketched, tmp_path):
    distributed, da = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    da.from_array(atlas.obsm["X_pca"], (3000, 20)).to_zarr(str(tmp_path / "a.zarr"))
    caller, folder = os.getpid(), str(tmp_path)

    def read(block, block_id=None):
        """End the worker that reads the fourth block in the last pass."""
        assert os.getpid() != caller
        if block_id[0] == 3:
            with Path(folder, "reads").open("a") as reads:
                reads.write(".")
            if Path(folder, "reads").read_text() == "...":
                os._exit(1)
        return block

    stored = da.from_zarr(str(tmp_path / "a.zarr"))
    adata = holding(stored.map_blocks(read, meta=np.empty((0, 0), np.float32)))
    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        st.tl.tec_u(adata, sketch=1500, executor=client)
        held = holding(stored.persist())  # its chunks exist only on the workers
        st.tl.tec_u(held, sketch=1500)
    assert len((tmp_path / "reads").read_text()) > 3
    for found in (adata, held):
        assert np.array_equal(found.obs["tec_u_club"], sketched.obs["tec_u_club"])
        assert np.allclose(found.obs["tec_u_confidence"], sketched.obs["tec_u_confidence"], 0, 1e-5)
