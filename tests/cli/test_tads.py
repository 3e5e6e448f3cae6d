"""`sc-topo tads` gives what the Python API gives."""

import shutil

import anndata as ad
import pytest
from commands import assert_one_line_and_no_file

import sc_topo as st


def test_tads(run, data, tmp_path):
    status, err = run("tads @map.cool -o a.bed -o a.bedpe -o a.h5ad --levels 1 --region 1:0-4.8M")
    assert status == 0
    assert "domains of 96 bins" in err
    bins = st.hic.read(data / "map.cool", regions="chr1:0-4800000")
    st.hic.tec_o(bins, levels=1)
    for name in ("a.bed", "a.bedpe"):
        st.hic.write_bed(bins, tmp_path / f"api_{name}")
        assert (tmp_path / name).read_text() == (tmp_path / f"api_{name}").read_text()
    assert ad.read_h5ad("a.h5ad").obs["tec_o"].tolist() == bins.obs["tec_o"].tolist()


def test_replicates_are_pooled(run, data):
    shutil.copy(data / "map.cool", "copy.cool")
    assert run("tads @map.cool copy.cool -o a.h5ad")[0] == 0
    single = st.hic.read(data / "map.cool").obsp["contacts"]
    assert ad.read_h5ad("a.h5ad").obsp["contacts"].sum() == 2 * single.sum()


def test_tads_of_a_placed_matrix(run):
    assert run("tads @map.txt -o a.bed --chrom chr7 -r 50kb --start 1Mb --levels 1 -q")[0] == 0
    table = st.hic.read_track("a.bed")
    assert set(table["chrom"]) == {"chr7"}
    assert table["start"].tolist() == list(range(1_000_000, 7_000_000, 600_000))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tad @map.cool", "No such command"),
        ("tads @map.cool", "Missing option"),
        ("tads none.cool -o out.bed", "none.cool: No such file"),
        ("tads @map.cool -o none/out.bed", "create the folder"),
        ("tads @map.cool -o .", "it is a folder"),
        ("tads @map.cool::/ -o @map.cool", "is an input"),
        ("tads @map.cool -o out.csv", ".bed, .bedpe or .h5ad"),
        ("tads @map.txt -o out.h5ad --region chr1", "names no chromosome"),
        ("tads @map.cool -o out.bed -r fine", "not a length"),
        ("tads @map.cool -o out.bed -r 75kb", "The file has 50000"),
        ("tads @map.cool -o out.bed --region chr9", "There are chr1"),
        ("tads @map.cool -o out.bed --objective best", "topology"),
        ("tads @map.cool -o out.bed --levels 99", "levels"),
        ("tads @map.txt -o out.bed", "--chrom"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(run, tmp_path, command, message):
    assert_one_line_and_no_file(run(command), tmp_path, message)
