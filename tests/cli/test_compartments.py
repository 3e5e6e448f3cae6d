"""`sc-topo compartments` gives what the Python API gives."""

import shutil

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from commands import BLOCK, GC, GENOME, assert_one_line_and_no_file

import sc_topo as st


@pytest.mark.parametrize("method", ["compartments", "polymer_flow"])
def test_compartments(run, method):
    outputs = "-o a.bedGraph -o a.bed -o a.tsv"
    assert run(f"compartments @map.cool --track @gc.bedGraph --method {method} {outputs}")[0] == 0
    table = pd.read_csv("a.tsv", sep="\t")
    assert (table["compartment"] == np.where(BLOCK % 2, "A", "B")).mean() > 0.95
    np.testing.assert_allclose(st.hic.read_track("a.bedGraph")["value"], table["compartment_score"])
    assert set(pd.read_csv("a.bed", sep="\t", header=None)[3]) == {"A", "B"}


def test_replicates_are_pooled(run, data):
    shutil.copy(data / "map.cool", "copy.cool")
    status, err = run("compartments @map.cool copy.cool -o a.h5ad")
    assert status == 0
    assert "Pooling 2 files" in err
    single = st.hic.read(data / "map.cool").obsp["contacts"]
    assert ad.read_h5ad("a.h5ad").obsp["contacts"].sum() == 2 * single.sum()


def test_compartments_of_cells(run):
    assert run("compartments @cells.scool --track @gc.bedGraph -o a.h5ad -j 1")[0] == 0
    assert ad.read_h5ad("a.h5ad").shape == (4, len(GENOME))
    assert run("compartments @cells.scool --pool --track @gc.bedGraph -o a.bedGraph")[0] == 0
    assert np.corrcoef(st.hic.read_track("a.bedGraph")["value"], GC["value"])[0, 1] > 0.8


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compartments @map.cool -o out.bigBed", ".bigbed files are not written"),
        ("compartments @cells.scool -o out.bed", "--pool"),
        ("compartments @map.cool -o out.bed --track none.bg", "none.bg: No such file"),
        ("compartments @map.cool -o out.bed --track @map.txt", "map.txt"),
        ("compartments @map.cool -o @gc.bedGraph --track @gc.bedGraph", "is an input"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(run, tmp_path, command, message):
    assert_one_line_and_no_file(run(command), tmp_path, message)


def test_bigwig_in_and_out_and_a_chosen_column(run):
    GC.assign(other=-GC["value"]).to_csv("tracks.csv", index=False)
    assert run("compartments @map.cool --track tracks.csv::other -o a.bw")[0] == 0
    assert run("compartments @map.cool --track a.bw -o b.tsv.bgz")[0] == 0
    table = pd.read_csv("b.tsv.bgz", sep="\t", compression="gzip")
    assert (table["compartment"] == np.where(BLOCK % 2, "B", "A")).mean() > 0.95
    assert "is an input" in run("compartments @map.cool --track tracks.csv::other -o tracks.csv")[1]
