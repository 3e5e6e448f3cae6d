import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import sc_topo as st


@pytest.fixture(scope="module")
def bins():
    bins = st.datasets.simulate_genome(resolution=50_000)
    st.hic.tec_o(bins)
    return bins


def random_intervals(rng):
    start = rng.choice(3_000_000_000, rng.integers(4, 15), replace=False)
    end = start + rng.integers(1, 1_000_000_000, len(start))
    return pd.DataFrame(
        {"chrom": np.resize(["chr1", "chr2"], len(start)), "start": start, "end": end}
    )


@pytest.mark.parametrize("seed", range(10))
def test_agreement_matches_dense_formulas(seed, monkeypatch):
    monkeypatch.setattr("sc_topo.metrics._overlapping_ratio.DOMAINS_AT_ONCE", 1 + seed)
    rng = np.random.default_rng(seed)
    one, other = random_intervals(rng), random_intervals(rng)
    shared = np.array(
        [
            [
                max(0, min(x.end, y.end) - max(x.start, y.start)) * (x.chrom == y.chrom)
                for y in other.itertuples()
            ]
            for x in one.itertuples()
        ]
    )
    x, y = ((table["end"] - table["start"]).to_numpy(float) for table in (one, other))
    ratio = 2 * shared[linear_sum_assignment(-shared)].sum() / (x.sum() + y.sum())
    similarity = (y * (shared / np.sqrt(np.outer(x, y))).max(axis=0)).sum() / y.sum()
    other["chrom"] = other["chrom"].str.removeprefix("chr")
    assert st.metrics.overlapping_ratio(one, other, level=None) == pytest.approx(ratio)
    assert st.metrics.weighted_similarity(one, other, level=None) == pytest.approx(similarity)


def test_boundaries_can_be_listed():
    assert st.metrics.overlapping_ratio([0, 10, 20], [0, 15, 20]) == 0.75
    assert st.metrics.overlapping_ratio([0, 10], [20, 30]) == 0
    assert st.metrics.weighted_similarity([0, 5, 20], [0, 20]) == pytest.approx(0.75**0.5)
    with pytest.raises(ValueError, match="increasing"):
        st.metrics.overlapping_ratio([0, 0, 1, 1], [0, 4])


def test_a_bed_file_keeps_its_levels(bins, tmp_path):
    st.hic.write_bed(bins, path := tmp_path / "tads.bed")
    for level in (1, 2):
        assert st.metrics.overlapping_ratio(path, bins, level=level) == 1
    top = bins.uns["tec_o"]["domains"].query("level == 1")
    assert st.metrics.overlapping_ratio(path, top, level=2) < 0.9


def test_sets_on_other_chromosomes_are_refused(bins):
    other = pd.DataFrame({"chrom": ["chrX"], "start": [0], "end": [9]})
    with pytest.raises(ValueError, match="share no chromosome"):
        st.metrics.overlapping_ratio(bins, other)
    with pytest.raises(ValueError, match="No domain lies"):
        st.metrics.contact_density(bins, other)
    with pytest.raises(KeyError, match="tec_o first"):
        st.metrics.contact_density(bins, "tads")


def test_contact_density_is_the_sum_over_the_length():
    matrix = np.triu(np.random.default_rng(0).random((12, 12)))
    small = st.hic.from_matrix(matrix, chrom="c", resolution=10)
    small.obs["weight"] = weights = np.linspace(1, 2, 12)
    balanced = np.triu(matrix, 1) * np.outer(weights, weights)
    table = st.metrics.contact_density(small, [0, 52, 120])
    expected = [balanced[:5, :5].sum() / 5, balanced[5:, 5:].sum() / 7]
    np.testing.assert_allclose(table["contact_density"], expected)


def test_contact_density_agrees_with_the_table_of_domains(bins):
    both = st.metrics.contact_density(bins, level=None).merge(
        bins.uns["tec_o"]["domains"], on=["chrom", "start", "end", "level"], how="outer"
    )
    np.testing.assert_allclose(both["contact_density_x"], both["contact_density_y"])


def test_boundary_enrichment_is_the_fold_change_less_one(bins):
    def peaks(middles):
        return pd.DataFrame({"chrom": "1", "start": middles - 50, "end": middles + 50})

    domain = pd.DataFrame({"chrom": ["chr1"], "start": [2_000_000], "end": [4_000_000]})
    even = np.arange(5_000, 6_000_000, 10_000)
    assert st.metrics.boundary_enrichment(bins, peaks(even), domain) == 0
    extra = np.append(even, 2_000_000 + np.arange(10))  # beside the 20 that are near by chance
    assert st.metrics.boundary_enrichment(bins, peaks(extra), domain) == pytest.approx(0.5)
    with pytest.raises(ValueError, match="no background"):
        st.metrics.boundary_enrichment(bins, peaks(np.array([2_000_000])), domain)
    with pytest.raises(ValueError, match="chromosome names"):
        st.metrics.boundary_enrichment(bins, peaks(even).assign(chrom="X"), domain)


def test_histone_enrichment_finds_planted_marks_and_nothing_in_noise(bins):
    bins, rng = bins.copy(), np.random.default_rng(0)
    active = (bins.obs["true_compartment"] == "A").to_numpy()
    bins.obs["k27"] = rng.poisson(np.where(active, 2, 20))
    peaks = bins.obs.loc[active, ["chrom", "start", "end"]]
    table = st.metrics.histone_enrichment(bins, "k27", peaks, "truth")
    side = table.merge(bins.obs, on=["chrom", "start"])["true_compartment"].astype(str)
    right = table["enriched"].astype(str) == side.map({"A": "H3K36me3", "B": "H3K27me3"})
    assert right.mean() > 0.9
    assert ((table["log_ratio"] > 0) == (side == "B")).all()

    start = np.arange(0, 30_000_000, 2_000)
    fine = pd.DataFrame({"chrom": "chr1", "start": start, "end": start + 2_000})
    marks = [fine.assign(value=rng.poisson(5, len(fine))) for _ in range(2)]
    null = st.metrics.histone_enrichment(bins, *marks, "truth")
    assert set(null["chrom"]) == {"chr1"}
    assert set(null["enriched"]) == {"neither"}
    assert null["pvalue"].mean() == pytest.approx(0.5, abs=0.12)
