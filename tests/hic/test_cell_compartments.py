import os
from concurrent.futures import ThreadPoolExecutor

import anndata
import cooler
import h5py
import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import sc_topo as st
from sc_topo._genome import cell_batches

N, SIZE, N_CELLS = 300, 200_000, 30
TYPES = np.arange(N) // 30 % 2 == 0, (np.arange(N) // 30 % 2 == 0) ^ (np.arange(N) // 60 == 2)
BINS = cooler.binnify(pd.Series({"chr1": N * SIZE, "chr2": N * SIZE}), SIZE)
TRACK = BINS.assign(value=np.tile(np.add(*TYPES, dtype=float), 2))


def pixels(k):
    rng = np.random.default_rng(k)
    maps = [
        st.datasets.simulate_polymer(active=TYPES[k % 2], w_out=0.2, random_state=rng) for _ in "12"
    ]
    upper = sparse.triu(sparse.block_diag([m.obsp["contacts"] for m in maps]), format="csr").tocoo()
    return pd.DataFrame({"bin1_id": upper.row, "bin2_id": upper.col, "count": upper.data})


def write_pairs(path, k, header):
    table = pixels(k)
    one, other = (BINS.iloc[table[f"bin{side}_id"]].reset_index() for side in "12")
    rows = pd.concat([one["chrom"], one["start"] + 1, other["chrom"], other["start"] + 1], axis=1)
    sizes = "".join(f"#chromsize: chr{c} {N * SIZE}\n" for c in "12") if header else ""
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f"## pairs format v1.0\n{sizes}#columns: readID chrom1 pos1 chrom2 pos2\n"
        + rows.to_csv(sep="\t", header=False)
    )
    return path


@pytest.fixture(scope="module")
def scool(tmp_path_factory):
    path = tmp_path_factory.mktemp("cells") / "cells.scool"
    cooler.create_scool(str(path), BINS, {f"cell{k}": pixels(k) for k in range(N_CELLS)})
    return path


@pytest.fixture(scope="module")
def local(scool):
    return st.hic.cell_compartments(scool, n_jobs=1)


def assert_same(found, expected):
    np.testing.assert_array_equal(found.X, expected.X)
    pd.testing.assert_frame_equal(found.obs, expected.obs, check_categorical=False)
    pd.testing.assert_frame_equal(found.var, expected.var, check_categorical=False)


def test_two_cell_types_come_back_through_pca_and_tec_u(local):
    import scanpy as sc

    cells = local.copy()
    sc.pp.pca(cells, n_comps=5)
    st.tl.tec_u(cells)
    assert adjusted_rand_score(np.arange(N_CELLS) % 2, cells.obs["tec_u"]) == 1


def test_signs_follow_the_pool_in_each_region(local):
    assert local.obs_names.tolist() == [f"cell{k}" for k in range(N_CELLS)]
    for scores in np.split(local.X, 2, axis=1):
        agreement = np.corrcoef(scores, TRACK["value"][:N])[-1, :-1]
        assert abs(agreement).min() > 0.5
        assert len(set(np.sign(agreement))) == 1
    expected = np.corrcoef(local.X, local.var["pooled_score"])[-1, :-1]
    np.testing.assert_allclose(local.obs["pooled_correlation"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "key"), [("compartments", "compartment"), ("polymer_flow",) * 2]
)
def test_a_row_is_the_call_on_that_cell(scool, method, key):
    options = {"track": TRACK} | ({"exponent": 1, "gamma": 0.5} if key == "polymer_flow" else {})
    cells = st.hic.cell_compartments(
        [f"{scool}::/cells/cell{k}" for k in (2, 3)], method=method, **options
    )
    bins = st.hic.read(scool, cell="cell3")
    getattr(st.hic, method)(bins, **options)
    np.testing.assert_allclose(cells["cell3"].X[0], bins.obs[f"{key}_score"].fillna(0), atol=1e-5)
    assert cells.obs["n_contacts"]["cell3"] == pixels(3)["count"].sum()
    assert "pooled_score" not in cells.var


def test_groups_pool_contacts(scool):
    labels = pd.Series(["x", "y", "x", None], ["cell0", "cell1", "cell2", "cell3"], "category")
    pooled = st.hic.cell_compartments(scool, groups=labels, track=TRACK)
    assert pooled.obs["n_cells"].to_dict() == {"x": 2, "y": 1}
    bins = st.hic.read(scool, cell=["cell0", "cell2"])
    st.hic.compartments(bins, track=TRACK)
    np.testing.assert_allclose(pooled.X[0], bins.obs["compartment_score"], atol=1e-5)
    with pytest.raises(KeyError, match="cell99"):
        st.hic.cell_compartments(scool, groups={"cell99": "x"})


@pytest.mark.parametrize("header", [True, False])
def test_pairs_files_with_one_name(scool, tmp_path, header):
    paths = [write_pairs(tmp_path / f"c{k}" / "contacts.pairs", k, header) for k in range(3)]
    # Without a header, the first cell's map ends early and lacks chr2.
    paths[0].write_text("".join(paths[0].read_text().splitlines(keepends=True)[:600]))
    cells = st.hic.cell_compartments(paths, resolution=SIZE, track=TRACK)
    assert cells.obs_names.tolist() == ["c0/contacts", "c1/contacts", "c2/contacts"]
    tables = {k: st.hic.read(scool, cell=f"cell{k}") for k in (1, 2)}
    np.testing.assert_array_equal(cells.X[1:], st.hic.cell_compartments(tables, track=TRACK).X)
    assert cells.layers["masked"][0, N:].all()
    assert not cells.X[cells.layers["masked"]].any()
    with pytest.raises(ValueError, match="resolution"):
        st.hic.cell_compartments(paths)


def test_bad_cells_are_reported_and_the_rest_go_on(tmp_path, capsys):
    paths = {
        k: tmp_path / f"{k}.cool" for k in ("cut", "good", "empty", "missing", "coarse", "other")
    }
    cooler.create_cooler(str(paths["good"]), BINS, pixels(0))
    cooler.create_cooler(str(paths["empty"]), BINS, pixels(0)[:0])
    cooler.coarsen_cooler(str(paths["good"]), str(paths["coarse"]), 2, 10**6)
    other = cooler.binnify(pd.Series({"chr1": N * SIZE - 77, "chr2": N * SIZE}), SIZE)
    cooler.create_cooler(str(paths["other"]), other, pixels(0))
    paths["cut"].write_bytes(paths["good"].read_bytes()[:3000])
    cells = st.hic.cell_compartments(paths.values())
    assert cells.obs_names[~cells.obs["failed"]].tolist() == ["good"]
    causes = "damaged", "", "too few", "No such file", "bin size", "assembly"
    assert all(cause in error for cause, error in zip(causes, cells.obs["error"], strict=True))
    assert not cells.X[cells.obs["failed"]].any()
    assert "5 of 6 cells" in capsys.readouterr().err
    for kind in ("h5ad", "zarr"):
        getattr(cells, f"write_{kind}")(tmp_path / kind)
        assert_same(getattr(anndata, f"read_{kind}")(tmp_path / kind), cells)


def test_a_broken_cell_inside_an_scool(scool, tmp_path):
    path = tmp_path / "broken.scool"
    path.write_bytes(scool.read_bytes())
    with h5py.File(path, "r+") as file:
        del file["cells/cell0/pixels/bin2_id"]
    cells = st.hic.cell_compartments(path, regions="chr2")
    assert cells.shape == (N_CELLS, N)
    assert cells.obs_names[cells.obs["failed"]].tolist() == ["cell0"]


def test_refusals(scool, monkeypatch):
    for source, options, message in [
        ([], {}, "no cells"),
        ([scool, scool], {}, "twice"),
        (f"{scool}::/cells/cell0", {}, "not an .scool"),
        (scool, {"method": "e1"}, "method"),
        (scool, {"gamma": 1}, "polymer_flow"),
    ]:
        with pytest.raises(ValueError, match=message):
            st.hic.cell_compartments(source, **options)
    monkeypatch.setattr(cell_batches, "MAX_ENTRIES", 1000)
    with pytest.raises(ValueError, match="larger bins"):
        st.hic.cell_compartments(scool)


def test_same_result_on_any_local_workers(scool, local):
    assert_same(st.hic.cell_compartments(scool, n_jobs=2), local)
    with joblib.parallel_config(backend="loky"):
        assert_same(st.hic.cell_compartments(scool, n_jobs=2), local)
    with ThreadPoolExecutor(2) as pool:
        assert_same(st.hic.cell_compartments(scool, executor=pool), local)


def test_dask_cluster_survives_the_loss_of_a_worker(scool, local, tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = tmp_path / "died"

    class DiesOnce(distributed.WorkerPlugin):
        """Ends the first worker that starts a task, without a goodbye."""

        def transition(self, key, start, finish, **kwargs):
            if finish == "executing":
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler always serves its status over HTTP; keep that on loopback too.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster) as client:
        client.register_plugin(DiesOnce())
        assert_same(st.hic.cell_compartments(scool, executor=client), local)
        assert marker.exists()
        labels = dict.fromkeys(local.obs_names, "all")
        pooled = st.hic.pseudobulk(scool, labels, executor=client)["all"]
        assert (pooled.obsp["contacts"] != st.hic.read(scool).obsp["contacts"]).nnz == 0
        embedded = st.hic.embed_cells(scool, executor=client)
        np.testing.assert_array_equal(embedded.X, st.hic.embed_cells(scool).X)
        with joblib.parallel_config(backend="dask"):
            assert_same(st.hic.cell_compartments(scool), local)


def test_cells_too_thin_to_detect_anything_still_separate():
    from sklearn.decomposition import PCA

    rng, kinds = np.random.default_rng(0), np.arange(40) % 2
    shared = np.repeat(rng.random(100) < 0.5, 4)
    types = shared, shared ^ np.repeat(rng.random(100) < 0.3, 4)
    tables = [
        st.datasets.simulate_polymer(active=types[k], w_in=0.6, w_out=0.2, random_state=rng)
        for k in kinds
    ]
    track = tables[0].obs[["chrom", "start", "end"]].assign(value=np.add(*types, dtype=float))
    cells = st.hic.cell_compartments(tables, track=track)
    assert cells.obs["detected_share"].mean() < 0.3
    assert abs(np.corrcoef(PCA(1).fit_transform(cells.X)[:, 0], kinds)[0, 1]) > 0.9
