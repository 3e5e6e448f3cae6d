from concurrent.futures import Executor, Future
from pickle import dumps, loads

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from anndata import AnnData
from anndata.io import sparse_dataset, write_elem
from scipy import sparse

from sc_topo._cells import blocks
from sc_topo._cells.blocks import embedding_blocks, is_in_memory

VALUES = np.random.default_rng(0).normal(size=(500, 6))
IN_MEMORY = ["array", "frame", "csc"]


class Pickling(Executor):
    """Sends its work as a pool of processes would."""

    def submit(self, function, item):
        future = Future()
        future.set_result(loads(dumps(function))(loads(dumps(item))))
        return future


@pytest.fixture(params=[*IN_MEMORY, "memmap", "hdf5", "sparse hdf5", "zarr", "dask"])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "FEWEST_VALUES", 600)
    np.save(tmp_path / "x.npy", VALUES)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("dense", data=VALUES, chunks=(30, 2))
        write_elem(file, "sparse", sparse.csr_matrix(VALUES))
    array = zarr.open_array(tmp_path / "z", mode="w", shape=(500, 6), chunks=(70, 4), dtype="f8")
    array[:] = VALUES
    with h5py.File(tmp_path / "x.h5") as file:
        values = {
            "array": lambda: VALUES,
            "frame": lambda: pd.DataFrame(VALUES).rename(index=str),
            "csc": lambda: sparse.csc_matrix(VALUES),
            "memmap": lambda: np.load(tmp_path / "x.npy", "r"),
            "hdf5": lambda: file["dense"],
            "sparse hdf5": lambda: sparse_dataset(file["sparse"]),
            "zarr": lambda: array,
            "dask": lambda: pytest.importorskip("dask.array").from_array(
                VALUES, ((10, 240, 0, 30, 220), 4)
            ),
        }[request.param]()
        assert is_in_memory(values) == (request.param in IN_MEMORY)
        yield AnnData(shape=(500, 0), obsm={"X_pca": values})


@pytest.mark.parametrize("executor", [None, Pickling()])
def test_blocks_add_up_to_the_matrix(stored, executor):
    whole = embedding_blocks(stored, "X_pca", 5, 2, executor)
    assert len(list(whole.scan(len, ""))) > 1
    assert np.array_equal(whole.read(), VALUES[:, :5].astype(np.float32))
    inside = (np.arange(500) % 3 == 0) & (np.arange(500) > 300)
    assert np.array_equal(whole._replace(inside=inside).read(), whole.read()[inside])
