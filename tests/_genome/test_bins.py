"""Bin tables from matrices, as subsets, and built by hand."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hic_files import BINS, cis, counts, dense
from scipy import sparse

import sc_topo as st
from sc_topo._genome.bins import bin_size, block_of, contact_matrix, is_placed, regions, select
from sc_topo.core.chroms import match_chroms

MATRIX = counts(len(BINS))


def contacts_of(bins, region):
    return block_of(contact_matrix(bins), region)


@pytest.fixture
def by_hand():
    """Plain strings, a dense matrix with trans contacts, and no uns."""
    obs = BINS.astype({"chrom": str}).rename(index=str)
    return AnnData(obs=obs, obsp={"contacts": MATRIX.astype(np.float32)})


@pytest.mark.parametrize("side", [np.asarray, np.triu, np.tril])
@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, sparse.coo_array, sparse.csc_matrix])
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_from_matrix(side, kind, dtype):
    given = kind(side(MATRIX).astype(dtype))
    bins = st.hic.from_matrix(given, chrom="chr2", resolution=10, start=50)
    np.testing.assert_array_equal(dense(bins), MATRIX)
    assert bins.obs_names[1] == "chr2:60-70"
    assert is_placed(bins)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix])
def test_nan_is_no_contact_and_the_input_is_left_alone(kind):
    values = MATRIX.astype(float)
    values[2] = values[:, 2] = np.nan
    given = kind(values)
    bins = st.hic.from_matrix(given)
    np.testing.assert_array_equal(dense(bins), np.nan_to_num(values))
    np.testing.assert_array_equal(sparse.csr_matrix(given).toarray(), values)
    assert not is_placed(bins)


def test_rounding_is_not_asymmetry():
    noisy = MATRIX * np.random.default_rng(0).normal(1, 1e-7, MATRIX.shape)
    found = dense(st.hic.from_matrix(noisy))
    np.testing.assert_array_equal(found, np.triu(noisy) + np.triu(noisy, 1).T)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.ones((2, 3)), {}, "square"),
        (np.ones(4), {}, "square"),
        (np.ones((0, 0)), {}, "not empty"),
        ([["a", "b"], ["b", "a"]], {}, "real numbers"),
        ([[1, 2], [3, 1]], {}, r"\[0, 1\] is 2, but \[1, 0\] is 3"),
        ([[1, -2], [-2, 1]], {}, "negative"),
        ([[np.inf, 0], [0, 1]], {}, "infinite"),
        (np.eye(2), {"chrom": "chr1"}, "bin size"),
        (np.eye(2), {"resolution": 2.5}, "whole number"),
        (np.eye(2), {"start": -1}, "at least 0"),
    ],
)
def test_from_matrix_refusals(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        st.hic.from_matrix(matrix, **options)


def test_regions_of_a_table_built_by_hand(by_hand):
    found = regions(by_hand)
    assert [(each.chrom, each.first, each.stop) for each in found] == [
        ("chr1", 0, 20),
        ("chr2", 20, 32),
        ("chrX", 32, 39),
    ]
    block = contacts_of(by_hand, found[1])
    assert block.dtype == np.float64
    np.testing.assert_array_equal(block.toarray(), MATRIX[20:32, 20:32])
    assert bin_size(by_hand, found[2]) == 10_000
    assert select(by_hand, "2:15,000-40k")[1:] == ("chr2", 21, 24)


def test_a_chromosome_shares_the_tables_values(by_hand):
    by_hand.obsp["contacts"] = sparse.csr_matrix(cis(MATRIX).astype(np.int32))
    block = contacts_of(by_hand, select(by_hand, "chrX"))
    assert np.shares_memory(block.data, by_hand.obsp["contacts"].data)
    np.testing.assert_array_equal(block.toarray(), MATRIX[32:, 32:])


def test_subsets(by_hand):
    part = by_hand[by_hand.obs["chrom"] == "chr2"][2:]
    block = contacts_of(part, select(part, None))
    np.testing.assert_array_equal(block.toarray(), MATRIX[22:32, 22:32])
    holed = by_hand[np.arange(by_hand.n_obs) != 5]
    with pytest.raises(ValueError, match="no bins for chr1:50000-60000"):
        regions(holed)
    assert len(regions(holed, ["chr1:0-50k", "chr1:60k-", "chr9"])) == 2
    with pytest.raises(ValueError, match="out of order"):
        regions(by_hand[::-1])
    with pytest.raises(ValueError, match="empty"):
        regions(by_hand[:0])


@pytest.mark.parametrize(
    ("matrix", "message"), [(np.triu(MATRIX), "not symmetric"), (MATRIX * np.nan, "missing")]
)
def test_bad_contacts_by_hand(by_hand, matrix, message):
    by_hand.obsp["contacts"] = matrix
    with pytest.raises(ValueError, match=message):
        contacts_of(by_hand, select(by_hand, "chr1"))


def test_match_chroms():
    found = match_chroms([1, "chrMT", "x", "2", "7"], ["chr1", "chrM", "chrX", "chr2", "2"])
    assert found == {"1": "chr1", "chrMT": "chrM", "x": "chrX", "2": "2"}


@pytest.mark.parametrize("options", [{}, {"resolution": 500}, {"start": 7000}])
def test_a_frames_labels_place_its_bins(options):
    starts = 7000 + 500 * np.arange(5)
    names = [f"chr3:{start}-{start + 500}" for start in starts]
    places = pd.MultiIndex.from_arrays([["chr3"] * 5, starts, starts + 500])
    for labels in (starts, names, places):
        frame = pd.DataFrame(counts(5), labels, labels).iloc[[3, 0, 4, 1, 2]]
        bins = st.hic.from_matrix(frame, chrom="chr3", **options)
        assert bins.obs_names.tolist() == names
        np.testing.assert_array_equal(dense(bins), counts(5))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 500, 1000], {"resolution": 100}, "The labels give bins of 500"),
        ([500, 1000, 1500], {"start": 100}, "Leave start out"),
        ([70, 71, 72], {"resolution": 100}, "number the bins from 70"),
        ([0, 1, 3], {"resolution": 100}, "Keep every bin"),
    ],
)
def test_labels_that_contradict_the_options(labels, options, message):
    with pytest.raises(ValueError, match=message):
        st.hic.from_matrix(pd.DataFrame(counts(3), labels, labels), chrom="1", **options)
