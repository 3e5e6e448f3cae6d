"""Coolers of every kind, HiCExplorer's files, and what goes wrong with HDF5."""

import subprocess
import sys

import cooler
import h5py
import hdf5plugin
import numpy as np
import pytest
from hic_files import BINS, SIZE, cis, counts, dense, pixels, places, write_cooler
from scipy import sparse

import sc_topo as st

MATRIX = counts(len(BINS))


@pytest.mark.parametrize("triangle", [np.triu, np.array])
def test_hicexplorer(tmp_path, triangle):
    stored = sparse.csr_matrix(triangle(MATRIX) / 4)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name in ("data", "indices", "indptr"):
            file.create_dataset(f"matrix/{name}", data=getattr(stored, name), **hdf5plugin.Blosc())
        file["intervals/chr_list"] = np.array(BINS["chrom"], "S")
        file["intervals/start_list"], file["intervals/end_list"] = BINS["start"], BINS["end"]
    bins = st.hic.read(tmp_path / "a.h5")
    assert places(bins.obs) == places(BINS)
    np.testing.assert_array_equal(dense(bins), cis(MATRIX) / 4)


def test_unusual_coolers(tmp_path):
    plain = write_cooler(tmp_path / "plain.cool", MATRIX)
    with h5py.File(plain) as source, h5py.File(tmp_path / "a", "w", userblock_size=512) as file:
        source.copy("/", file, "3")  # a zoom level
        file["3"].attrs["bin-size"] = str(SIZE)
        file.move("3/pixels/count", "3/pixels/observed")
    bins = st.hic.read(tmp_path / "a", resolution=SIZE)
    np.testing.assert_array_equal(dense(bins), cis(MATRIX))

    with h5py.File(plain, "r+") as file:
        del file["pixels/count"]
        packing = {"chunks": (100,), "shuffle": True, "compression": "gzip", "fillvalue": 1}
        file["pixels"].create_dataset("count", (len(pixels(MATRIX)),), ">u2", **packing)
    np.testing.assert_array_equal(dense(st.hic.read(plain)), cis(MATRIX) > 0)


def test_weights_are_turned_so_that_they_even_out_the_coverage(tmp_path, capsys):
    bias = np.random.default_rng(0).lognormal(0, 0.5, len(BINS))
    matrix = np.rint(100 * np.outer(bias, bias)).astype(int)
    for name in ("weight", "KR", "GW_SCALE"):
        for stored in (bias, 1 / bias):
            path = write_cooler(tmp_path / "a.cool", matrix, BINS.assign(**{name: stored}))
            np.testing.assert_allclose(st.hic.read(path, weight=name).obs["weight"], 1 / bias)
            is_unusual = (name == "weight") == (stored is bias)
            assert ("only as divisors" in capsys.readouterr().err) == is_unusual
    st.hic.read(write_cooler(tmp_path / "a.cool", 50 + MATRIX, BINS.assign(weight=bias)))
    assert "less even" in capsys.readouterr().err


def test_early_hic2cool_stored_factors(tmp_path):
    path = write_cooler(tmp_path / "a.cool", MATRIX, BINS.assign(KR=4.0))
    with h5py.File(path, "r+") as file:
        file.attrs["generated-by"] = "hic2cool-0.4.2"
    assert (st.hic.read(path).obs["weight"] == 4).all()


def test_a_locked_cooler_is_not_called_damaged(tmp_path):
    path = write_cooler(tmp_path / "a.cool", MATRIX)
    hold = "import h5py, sys; file = h5py.File(sys.argv[1], 'r+'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, path], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(ValueError, match="is locked"):
            st.hic.read(path)
        writer.communicate(b"\n")


def test_a_full_disk_is_an_error_wherever_it_fills(tmp_path):
    table = cooler.binnify(BINS.groupby("chrom", observed=True)["end"].max(), 1000)
    write_cooler(tmp_path / "in.cool", counts(len(table)), table)
    script = """
import os, resource, sc_topo as st
from pathlib import Path
from sc_topo.cli._common import write_h5ad, writing
bins = st.hic.read("in.cool")
bins.obs["x"] = 1.5
writers = {"a.h5ad": write_h5ad, "a.cool": st.hic.write_cool}
writers["a.bw"] = lambda bins, path: st.hic.write_bigwig(bins, path, "x")
for name, write in writers.items():
    write(bins, Path(name))
    size = os.path.getsize(name)
    os.remove(name)
    for limit in (100, size // 20, size // 3, size // 2, size - 900, size - 9):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            with writing([Path(name)], [], also=[".cool", ".bw"]) as (scratch,):
                write(bins, scratch)
        except OSError as error:
            print(repr(error))
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert done.stdout.count("Cannot write a.") == 12
    assert done.stdout.count("OSError(") == 18
    assert [each.name for each in tmp_path.iterdir()] == ["in.cool"]
