"""Tracks meet bins by their coordinates."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hic_files import counts
from scipy import sparse

import sc_topo as st
from sc_topo._genome.tracks import track_on_bins


@pytest.fixture
def bins():
    return st.hic.from_matrix(counts(10), chrom="chr1", resolution=20, start=40)


@pytest.mark.parametrize("seed", range(10))
def test_average_against_every_base_pair(bins, seed):
    rng = np.random.default_rng(seed)
    start = rng.choice(280, 8, replace=False)
    track = pd.DataFrame({"Chrom": 1, "Start": start, "End": start + rng.integers(1, 50, 8)})
    track["GC"] = np.where(rng.random(8) < 0.2, np.nan, rng.random(8))
    total, cover = np.zeros(400), np.zeros(400)
    for row in track.dropna().itertuples():
        total[row.Start : row.End] += row.GC
        cover[row.Start : row.End] += 1
    with np.errstate(invalid="ignore"):
        expected = total[40:240].reshape(10, 20).sum(1) / cover[40:240].reshape(10, 20).sum(1)
    np.testing.assert_allclose(track_on_bins(bins, track), expected)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("chr1\t40\t60\n", None),
        ("chr1\t40\t60\tpeak 1\t900\t+\n", None),
        ("chr1\t40\t60\t.\t900\t.\t7.5\n", None),
        ("chr1\t40\t60\t0.6\t0.4\n", None),
        ("chr1\t40\t60\t0.6\n", 0.6),
        ("1 40 60 0.6\n", 0.6),
        ("#chrom\tstart\tend\tAT\tvalue\nchr1\t40\t60\t0.4\t0.6\n", 0.6),
        ('"","seqnames","start","end","width","gc"\n"1","chr1",40,60,20,6e-01\n', 0.6),
        ("GC,End,Start,Chr\n0.6,60,40,chr1\n", 0.6),
    ],
)
def test_which_column_is_the_value(tmp_path, text, value):
    (tmp_path / "track.bed.gz").write_bytes(gzip.compress(text.encode()))
    table = st.hic.read_track(tmp_path / "track.bed.gz")
    assert table.iloc[0].tolist()[1:] == [40, 60, *([value] if value else [])]


def rows(*values):
    return pd.DataFrame(values, columns=["chrom", "start", "end", "value"][: len(values[0])])


@pytest.mark.parametrize(
    ("track", "error", "message"),
    [
        ("gc", KeyError, "neither a file nor a column"),
        ("chrom", ValueError, "holds numbers"),
        (np.ones(10), ValueError, "a file or a table"),
        (rows(("chr1", 0, 90), ("chr1", 90, 180)).assign(weight=0.1), ValueError, "track.tsv::GC"),
        (rows(("chr2", 0, 90, 1)), ValueError, "It covers chr2, and the map chr1"),
        (rows(("chr1", 0, 90, 1), ("chr1", 0, 90, 2)), ValueError, "two values for chr1:0-90"),
        (rows(("chr1", 90, 0, 1)), ValueError, "not an interval"),
        (rows(("chr1", np.nan, 9, 1)), ValueError, "whole numbers"),
    ],
)
def test_track_refusals(bins, track, error, message):
    with pytest.raises(error, match=message):
        track_on_bins(bins, track)


def test_a_track_of_a_longer_assembly(bins):
    bins.uns["hic"]["chromsizes"] = pd.DataFrame({"chrom": ["chr1"], "length": [248_956_422]})
    with pytest.raises(ValueError, match="assembly"):
        track_on_bins(bins, rows(("chr1", 0, 90, 1), ("chr1", 249_200_000, 249_250_621, 1)))


def test_a_track_of_a_shorter_assembly(capsys):
    bins = st.hic.from_matrix(np.eye(62), chrom="chr19", resolution=10**6)
    bins.uns["hic"]["chromsizes"] = pd.DataFrame({"chrom": ["chr19"], "length": [61_342_430]})

    def windows(length):
        return rows(*(("19", at, min(at + 10**6, length), 1) for at in range(0, length, 10**6)))

    assert (track_on_bins(bins, windows(61_342_430)) == 1).all()
    assert np.nansum(track_on_bins(bins, windows(61_000_000))) == 61
    assert not capsys.readouterr().err
    with pytest.raises(ValueError, match="ends at 59,128,983, but the map's at 61,342,430"):
        track_on_bins(bins, windows(59_128_983))
    with pytest.raises(ValueError, match=r"ends at 50,000,000.*windows of NA"):
        track_on_bins(bins, windows(50_000_000))
    padded = windows(61_342_430).assign(value=lambda t: t["value"].where(t["end"] <= 50_000_000))
    assert np.nansum(track_on_bins(bins, padded)) == 50
    assert not capsys.readouterr().err
    assert np.nansum(track_on_bins(bins, windows(20_000_000))) == 20
    assert "only a part of chr19" in capsys.readouterr().err
    bins.obsp["contacts"] = sparse.diags(1.0 * (np.arange(62) < 50)).tocsr()
    bins.obsp["contacts"].eliminate_zeros()
    assert np.nansum(track_on_bins(bins, windows(50_000_000))) == 50


@pytest.mark.parametrize(
    "use",
    [
        lambda bins, other: st.metrics.boundary_enrichment(bins, other, [0, 10**6, 2 * 10**6]),
        lambda bins, other: st.metrics.histone_enrichment(bins, other, other, [0, 2 * 10**6]),
        lambda bins, other: st.metrics.contact_density(bins, other),
        lambda bins, other: st.pl.contacts(bins, tracks=other, show=False),
        lambda bins, other: st.pl.contacts(bins, compare=other, show=False),
    ],
)
def test_peaks_and_domains_of_another_assembly(use):
    bins = st.hic.from_matrix(counts(21), chrom="chr1", resolution=100_000)
    bins.uns["hic"]["chromsizes"] = pd.DataFrame({"chrom": ["chr1"], "length": [2_000_123]})
    with pytest.raises(ValueError, match="assembly"):
        use(bins, rows(("chr1", 0, 900_000), ("chr1", 2_100_000, 2_400_000)))


def test_a_sequence_of_a_longer_assembly(tmp_path):
    pytest.importorskip("pysam")
    bins = st.hic.from_matrix(np.eye(11), chrom="chr1", resolution=100_000)
    bins.uns["hic"]["chromsizes"] = pd.DataFrame({"chrom": ["chr1"], "length": [1_000_124]})
    (tmp_path / "own.fa").write_text(">chr1\n" + "AC" * 500_062)
    (tmp_path / "other.fa").write_text(">chr1\n" + "AC" * 510_000)
    st.hic.compartments(bins, track=tmp_path / "own.fa")
    with pytest.raises(ValueError, match="ends at 1,020,000, but the map's at 1,000,124"):
        st.hic.compartments(bins, track=tmp_path / "other.fa")


@pytest.mark.parametrize("indexed", [False, True])
def test_gc_content(tmp_path, indexed):
    pysam = pytest.importorskip("pysam")
    path = tmp_path / "genome.fa"
    path.write_text(">2\nGGGG\n>1 first\nACGTgg\ncaNNNN\nNNgA\n")
    if indexed:
        pysam.faidx(str(path))
    bins = st.hic.from_matrix(np.eye(4), chrom="chr1", resolution=4)
    np.testing.assert_array_equal(track_on_bins(bins, path), [0.5, 0.75, np.nan, 0.5])
    assert len(list(tmp_path.iterdir())) == 1 + indexed
    with pytest.raises(ValueError, match="assembly"):
        track_on_bins(st.hic.from_matrix(np.eye(5), chrom="chr1", resolution=4), path)


@pytest.mark.parametrize("seed", range(5))
def test_intervals_give_the_share_that_they_cover(bins, seed):
    rng = np.random.default_rng(seed)
    start = rng.choice(280, 8)
    genes = pd.DataFrame({"chrom": "1", "start": start, "end": start + rng.integers(1, 50, 8)})
    covered = np.zeros(400)
    for gene in genes.itertuples():
        covered[gene.start : gene.end] = 1
    found = track_on_bins(bins, genes.assign(score=900, strand="+"))
    np.testing.assert_allclose(found, covered[40:240].reshape(10, 20).mean(1), atol=1e-12)


def test_a_column_is_chosen_as_in_cooltools(bins, tmp_path):
    table = bins.obs.assign(weight=0.1, GC=np.arange(10) / 8, genes=3)
    table.to_csv(path := tmp_path / "hg38.fa.tsv", sep="\t", index=False)
    for column in ("GC", "gc", 4):
        assert track_on_bins(bins, f"{path}::{column}").tolist() == table["GC"].tolist()
    with pytest.raises(ValueError, match="Name the column"):
        track_on_bins(bins, path)
    with pytest.raises(ValueError, match=r"no column AT of values. The file has weight, GC, genes"):
        track_on_bins(bins, f"{path}::AT")


def test_bigwig(bins, tmp_path):
    fine = st.hic.from_matrix(sparse.eye(25), chrom="1", resolution=8)
    fine.obs["x"] = np.where(np.arange(25) % 7 == 0, np.nan, np.arange(25) / 4)
    st.hic.write_bigwig(fine, path := tmp_path / "a.BigWig", "x")
    expected = track_on_bins(bins, fine.obs)
    np.testing.assert_allclose(track_on_bins(bins, path), expected)
    np.testing.assert_allclose(track_on_bins(bins, st.hic.read_track(path)), expected)
    bins.uns["hic"]["chromsizes"] = pd.DataFrame({"chrom": ["chr1"], "length": [248_956_422]})
    with pytest.raises(ValueError, match="assembly"):
        track_on_bins(bins, path)
    for size in (0, 40, 200, path.stat().st_size // 2):
        (tmp_path / "cut.bw").write_bytes(path.read_bytes()[:size])
        with pytest.raises(ValueError, match=r"cut\.bw: The file is truncated"):
            st.hic.read_track(tmp_path / "cut.bw")
