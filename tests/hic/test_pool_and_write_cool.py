"""Pooled replicates are the sum of their files, and a written cooler is the table."""

import cooler
import numpy as np
import pandas as pd
import pytest
from hic_files import BINS, SIZE, cis, counts, dense, places, read_pairs, tabbed, write_cooler

import sc_topo as st

ONE, TWO = counts(len(BINS), 1), counts(len(BINS), 2)


@pytest.fixture
def first(tmp_path):
    return write_cooler(tmp_path / "a.cool", ONE, BINS.assign(weight=1.0), assembly="toy1")


def test_replicates_add_up_whatever_their_order_and_spelling(first, tmp_path):
    order = np.r_[32:39, :32]
    turned = BINS.iloc[order].assign(chrom=lambda t: t["chrom"].astype(str).str[3:])
    second = write_cooler(tmp_path / "b.cool", TWO[np.ix_(order, order)], turned)
    (third := tmp_path / "c.txt").write_text(tabbed(read_pairs(TWO)))
    bins = st.hic.read([first, second, third], resolution=SIZE)
    assert places(bins.obs) == places(BINS)
    np.testing.assert_array_equal(dense(bins), cis(ONE + 2 * TWO))
    assert "weight" not in bins.obs
    assert bins.obsp["contacts"].dtype == np.int32
    assert bins.uns["hic"]["source"] == [str(first), str(second), str(third)]
    assert "weight" in st.hic.read([first]).obs


def test_pools_that_would_be_wrong_are_refused(first, tmp_path):
    longer = BINS.assign(end=BINS["start"] + SIZE)
    coarse = cooler.binnify(pd.Series({"chr1": 195_432}), 2 * SIZE)
    for matrix, table, message in [
        (TWO, longer, "one assembly"),
        (counts(10), coarse, "bin size is 20000"),
        (TWO / 3, BINS, "normalised"),
    ]:
        with pytest.raises(ValueError, match=rf"b\.cool: .*{message}"):
            st.hic.read([first, write_cooler(tmp_path / "b.cool", matrix, table)])
    with pytest.raises(ValueError, match="It is of toy2"):
        st.hic.read([first, write_cooler(tmp_path / "b.cool", TWO, assembly="toy2")])
    with pytest.raises(ValueError, match="listed twice"):
        st.hic.read([first, f"{first}::/"])
    with pytest.raises(ValueError, match="is empty"):
        st.hic.read([])


def test_cooler_reads_what_is_written(first, tmp_path, monkeypatch):
    monkeypatch.setattr("sc_topo.hic._write_cool.CHUNK", 50)
    st.hic.write_cool(st.hic.read(first), tmp_path / "out.cool")
    written = cooler.Cooler(str(tmp_path / "out.cool"))
    np.testing.assert_array_equal(written.matrix()[:], cis(ONE))
    assert places(written.bins()[:]) == places(BINS)
    assert (written.binsize, written.info["genome-assembly"]) == (SIZE, "toy1")
    cooler.zoomify_cooler(written.uri, str(tmp_path / "out.mcool"), [SIZE, 2 * SIZE], 999)
    assert np.isfinite(cooler.balance_cooler(written, cis_only=True, min_nnz=0)[0]).any()


def test_a_part_keeps_its_place_and_its_band(first, tmp_path):
    part = st.hic.read(first, regions="chr2:30k-90k", max_distance=20_000)
    st.hic.write_cool(part, tmp_path / "out.cool")
    written = cooler.Cooler(str(tmp_path / "out.cool"))
    assert (written.binsize, dict(written.chromsizes)) == (SIZE, {"chr2": 120_000})
    np.testing.assert_array_equal(written.matrix().fetch("chr2:30k-90k"), dense(part))
    assert st.hic.read(tmp_path / "out.cool").uns["hic"]["max_distance"] == 20_000


def test_bins_off_the_grid(tmp_path):
    bins = st.hic.from_matrix(counts(5) / 2, chrom="c", resolution=100, start=250)
    st.hic.write_cool(bins, tmp_path / "out.cool")
    again = st.hic.read(tmp_path / "out.cool", regions="c:250-")
    assert places(again.obs) == places(bins.obs)
    np.testing.assert_array_equal(dense(again), dense(bins))
