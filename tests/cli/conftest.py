import anndata as ad
import cooler
import numpy as np
import pytest
from commands import COUNTS, GC, GENOME, contact_map
from hic_files import pixels, write_cooler

from sc_topo.cli import main


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_cooler(folder / "map.cool", matrix := contact_map(300), GENOME)
    np.savetxt(folder / "map.txt", matrix)
    cells = {f"cell{number}": pixels(contact_map(3)) for number in range(4)}
    cooler.create_scool(str(folder / "cells.scool"), GENOME, cells)
    GC.to_csv(folder / "gc.bedGraph", sep="\t", header=False, index=False)
    ad.AnnData(COUNTS.astype(np.int32)).write_h5ad(folder / "counts.h5ad")
    COUNTS.reset_index(drop=True).to_csv(folder / "unclear.csv")
    for name in ("text.h5ad", "text.h5"):
        (folder / name).write_text("not HDF5")
    return folder


@pytest.fixture
def run(data, tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, with @name for an input. Return its status and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = main([word.replace("@", f"{data}/") for word in command.split()])
        out, err = capsys.readouterr()
        assert out == ""
        return status, err

    return run
