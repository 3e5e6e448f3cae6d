"""Exports say what the table says."""

import gzip

import bioframe
import numpy as np
import pandas as pd
import pytest
from hic_files import BINS, counts, write_cooler
from scipy import sparse

import sc_topo as st
from sc_topo._genome.tracks import track_on_bins


@pytest.fixture
def bins():
    return st.hic.from_matrix(counts(10), chrom="chr1", resolution=20, start=40)


@pytest.fixture
def called(tmp_path):
    bins = st.hic.read(write_cooler(tmp_path / "map.cool", counts(len(BINS))))
    bins.uns["tec_o"] = {
        "domains": pd.DataFrame(
            [
                ("chr1", 0, 100_000, 1, -1, np.nan),
                ("chr1", 100_000, 195_432, 1, -1, 0.25),
                ("chr2", 0, 120_000, 1, -1, np.nan),
                ("chr1", 0, 30_000, 2, 0, np.nan),
            ],
            columns=["chrom", "start", "end", "level", "parent", "start_strength"],
        )
    }
    (tmp_path / "map.cool").unlink()
    return bins


def test_bed(called, tmp_path):
    st.hic.write_bed(called, path := tmp_path / "tads.bed")
    assert path.read_text().splitlines() == [
        "chr1\t0\t100000\tlevel1_0\t1\t.",
        "chr1\t0\t30000\tlevel2_3\t2\t.",
        "chr1\t100000\t195432\tlevel1_1\t1\t.",
        "chr2\t0\t120000\tlevel1_2\t1\t.",
    ]
    st.hic.write_bed(called[10:], path, level=1)
    assert bioframe.read_table(path, schema="bed6")["name"].tolist() == ["level1_1", "level1_2"]
    st.hic.write_bed(called, path, details=True)
    table = pd.read_csv(path, sep="\t")
    np.testing.assert_array_equal(table["start_strength"], [np.nan, np.nan, 0.25, np.nan])


def test_bedpe(called, tmp_path):
    st.hic.write_bed(called, path := tmp_path / "tads.bedpe.gz")
    header, first, *_ = gzip.decompress(path.read_bytes()).decode().splitlines()
    assert header.startswith("#chr1\tx1\tx2\tchr2\ty1\ty2\tname\tscore\tstrand1\tstrand2\tcolor\t")
    assert first == "chr1\t0\t100000\tchr1\t0\t100000\tlevel1_0\t1\t.\t.\t0,0,255\t-1\tNA"


def test_labels_become_runs_and_stay_in_their_field(bins, tmp_path):
    bins.obs["state"] = pd.Categorical(["A"] * 4 + [None] + ["A"] + ['b\t"x"\n'] * 4)
    st.hic.write_bed(bins, path := tmp_path / "states.bed", "state")
    assert [line.split("\t")[1:4] for line in path.read_text().splitlines()] == [
        ["40", "120", "A"],
        ["140", "160", "A"],
        ["160", "240", 'b%09"x"%0A'],
    ]


def test_bedgraph_round_trip(bins, tmp_path):
    bins.obs["compartment"] = "A"
    bins.obs["compartment_score"] = [np.nan, 1e-30, *np.random.default_rng(0).normal(size=8)]
    st.hic.write_bedgraph(bins, path := tmp_path / "score.bedGraph", "compartment")
    assert path.read_text().startswith("chr1\t60\t80\t1e-30\n")
    np.testing.assert_array_equal(track_on_bins(bins, path), bins.obs["compartment_score"])


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_export_leaves_the_earlier_file(called, tmp_path, monkeypatch, failure):
    def fail(scratch, _):
        scratch.write_text("half")
        raise failure

    (path := tmp_path / "tads.bed").write_text("earlier")
    monkeypatch.setattr("pyarrow.output_stream", fail)
    with pytest.raises(type(failure)):
        st.hic.write_bed(called, path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "earlier")]


def test_export_refusals(called, tmp_path):
    path = tmp_path / "out.bed"
    unplaced = st.hic.from_matrix(np.eye(3))
    for write in (st.hic.write_bed, st.hic.write_bedgraph):
        with pytest.raises(ValueError, match="genomic coordinates"):
            write(unplaced, path)
        with pytest.raises(KeyError, match="other"):
            write(called, path, "other")
    with pytest.raises(ValueError, match="The levels are 1, 2"):
        st.hic.write_bed(called, path, level=3)
    with pytest.raises(ValueError, match="genomic coordinates"):
        track_on_bins(unplaced, rows(("chr1", 0, 9, 1)))
    assert not path.exists()


def rows(*values):
    return pd.DataFrame(values, columns=["chrom", "start", "end", "value"][: len(values[0])])


@pytest.mark.parametrize("suffix", [".gz", ".bgz"])
def test_tabix_indexes_compressed_output(called, tmp_path, suffix):
    pysam = pytest.importorskip("pysam")
    bins = st.hic.from_matrix(sparse.eye(9000), chrom="chr1", resolution=100)  # several blocks
    bins.obs["score"] = np.arange(9000) / 8
    st.hic.write_bedgraph(bins, track := f"{tmp_path}/a.bedGraph{suffix}", "score")
    st.hic.write_bed(called, domains := f"{tmp_path}/a.bed{suffix}", details=True)
    for path in (track, domains):
        pysam.tabix_index(path, preset="bed")
    assert list(pysam.TabixFile(track).fetch("chr1", 800_050, 800_060)) == [
        "chr1\t800000\t800100\t1000"
    ]
    assert len(list(pysam.TabixFile(domains).fetch())) == len(called.uns["tec_o"]["domains"])
    assert st.hic.read_track(track)["value"].tolist() == bins.obs["score"].tolist()


def test_no_domains_make_an_empty_file(called, tmp_path):
    called.uns["tec_o"]["domains"] = called.uns["tec_o"]["domains"][:0]
    st.hic.write_bed(called, tmp_path / "a.bed", level=1)
    assert (tmp_path / "a.bed").read_text() == ""


def test_compartments_have_colours(bins, tmp_path):
    bins.obs["compartment"] = list("AAABBBBBBB")
    st.hic.write_bed(bins, tmp_path / "a.bed", "compartment")
    first = (tmp_path / "a.bed").read_text().splitlines()[0]
    assert first == "chr1\t40\t100\tA\t1\t.\t40\t100\t202,0,32"
