import numpy as np
import pandas as pd
import pytest
from hic_studies import BINS, EDGES, SIDE, SIZE, TRACK, hits, insulated, sample, study

import sc_topo as st

both = pytest.mark.parametrize("name", ["compare_boundaries", "compare_compartments"])
MOVED = np.array([55, 56, 150, 250, 345])


def write(folder, groups):
    paths = {g: [folder / f"{g}{k}.cool" for k in range(len(own))] for g, own in groups.items()}
    for group, tables in groups.items():
        for table, path in zip(tables, paths[group], strict=True):
            st.hic.write_cool(table, path)
    return paths


@both
@pytest.mark.parametrize("n", [1, 3])
def test_depth_decay_and_coverage_are_not_changes(name, n, capsys):
    tables = [getattr(st.hic, name)(study(seed, n)) for seed in range(3)]
    assert sum(len(hits(table)) for table in tables) <= 1
    assert all(abs(table.attrs["strength_ratio"] - 1) < 0.05 for table in tables)
    assert tables[0].attrs["noise"] == ("counting" if n == 1 else "replicates")
    assert ("no replicates" in capsys.readouterr().err) == (n == 1)


@both
def test_a_change_of_strength_everywhere_is_reported_once(name, capsys):
    table = getattr(st.hic, name)(study(contrast=0.15, tads=0.6**0.5))
    assert hits(table).empty
    assert table.attrs["strength_ratio"] == pytest.approx(0.5, abs=0.06)
    assert capsys.readouterr().err.count("times as strong") == 1
    assert table["change"].corr(table["control"]) < 0


def test_gained_and_lost_boundaries_are_found_and_their_neighbours_are_not():
    gained, lost = np.array([EDGES[2] + 6, EDGES[8] + 12]), EDGES[12]
    table = st.hic.compare_boundaries(study(factor=insulated(gained, 0.5) * insulated([lost], 1.8)))
    found = hits(table)
    assert (found["end"] // SIZE - 1).tolist() == [*gained, lost]
    assert np.sign(found["local_change"]).tolist() == [1, 1, -1]
    assert set(EDGES) <= set(table["end"] // SIZE - 1)
    np.testing.assert_allclose(table["change"], table["treated"] - table["control"])


@pytest.mark.parametrize("sign", [1, -1])
def test_moved_bins_are_found_with_the_sign_that_the_track_gives(sign):
    side = SIDE.copy()
    side[MOVED] *= -1
    table = st.hic.compare_compartments(study(side=side), track=TRACK.assign(value=sign * SIDE))
    found = hits(table).set_index("start")
    assert len(found) <= len(MOVED) + 1
    np.testing.assert_array_equal(np.sign(found["change"][MOVED * SIZE]), sign * side[MOVED])
    assert table["oriented"].all()


def test_without_a_track_the_sign_is_said_to_be_unknown(capsys):
    assert not st.hic.compare_compartments(study())["oriented"].any()
    assert "either A or B in chr1" in capsys.readouterr().err


def test_a_difference_in_one_replicate_is_no_difference_between_groups():
    rng = np.random.default_rng(0)
    maps = [sample(k, side=SIDE + rng.normal(0, 0.4, len(SIDE))) for k in range(6)]
    assert len(hits(st.hic.compare_compartments({"a": maps[0], "b": maps[3]}))) > 20
    assert len(hits(st.hic.compare_compartments({"a": maps[:3], "b": maps[3:]}))) <= 2


@both
def test_files_tables_and_the_order_of_groups_agree(name, tmp_path):
    compare, groups = getattr(st.hic, name), study(factor=insulated([100], 0.5))
    table, from_files = compare(groups), compare(write(tmp_path, groups))
    assert from_files.columns[-2:].tolist() == ["treated:treated0", "treated:treated1"]
    pd.testing.assert_frame_equal(table, from_files.set_axis(table.columns, axis=1))
    swapped = compare(dict(reversed(groups.items())))
    np.testing.assert_allclose(swapped["change"], -table["change"], atol=1e-9)
    np.testing.assert_allclose(swapped["pval"], table["pval"], rtol=1e-5)
    coarse = compare(groups, resolution=2 * SIZE, regions="chr1:0-12M")
    assert coarse["end"].max() <= 12e6
    assert not (coarse["start"] % (2 * SIZE)).any()


@both
def test_normalised_values_are_tested_only_against_replicates(name, capsys):
    side = SIDE.copy()
    side[102:108] *= -1
    groups = study(side=side)
    for scale, table in zip(
        [1e-4, 0.37, 2e-3, 91.3], [*groups["control"], *groups["treated"]], strict=True
    ):
        table.obsp["contacts"] = table.obsp["contacts"] * scale
    found = hits(getattr(st.hic, name)(groups))
    assert (found["start"] // SIZE).between(95, 115).sum() >= max(1, 0.7 * len(found))
    alone = getattr(st.hic, name)({group: tables[0] for group, tables in groups.items()})
    assert alone["pval_adj"].isna().all()
    assert alone["change"].notna().all()
    assert "normalised" in capsys.readouterr().err


@both
def test_bins_that_one_sample_lacks_or_masks_are_not_changes(name):
    kept = ~np.isin(np.arange(len(BINS)), [*range(100, 112), 200])
    groups = study(factor=np.outer(kept, kept))
    groups["control"][0].obs["weight"] = np.where(np.arange(len(BINS)) == 300, np.nan, 1)
    table = getattr(st.hic, name)(groups)
    assert hits(table).empty
    if name == "compare_compartments":
        assert not {105, 200, 300} & set(table["start"] // SIZE)


@both
def test_a_chromosome_that_the_first_sample_lacks_is_compared_in_the_rest(name):
    def genome(seed, names):
        table = st.datasets.simulate_genome(resolution=100_000, contacts_per_mb=200_000)
        table = st.hic.thin(table, 2_000_000, random_state=seed)
        return table[table.obs["chrom"].isin(names)].copy()

    groups = {"a": [genome(0, ["chr1"]), genome(1, ["chr1", "chr2"])]}
    table = getattr(st.hic, name)(groups | {"b": genome(2, ["chr1", "chr2"])})
    assert table["a:0"].notna().groupby(table["chrom"], observed=True).mean().tolist() == [1, 0]
    assert hits(table).empty


@both
def test_refusals(name, tmp_path):
    compare, one, other = getattr(st.hic, name), sample(0), sample(1)
    matrix = other.obsp["contacts"]
    paths = write(tmp_path, {"a": [one], "b": [other[:-1].copy()]})
    for groups, message in [
        ([one, other], "exactly two"),
        ({"a": one}, "exactly two"),
        ({"a": one, "b": []}, "no maps"),
        ({"a": one, "pval": other}, "names other than"),
        ({"a": one, "b": [other, one]}, "a:0, b:1 repeat"),
        ({"a": one, "b": st.hic.from_matrix(matrix, chrom="chr1", resolution=10)}, "b:0.*bin size"),
        ({"a": one, "b": st.hic.from_matrix(matrix, chrom="2", resolution=SIZE)}, "same chromo"),
        ({"a": one, "b": st.hic.read(paths["a"][0], max_distance=4 * SIZE)}, "max_distance"),
        (paths, "assembly"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare(groups)


def test_the_window_is_checked():
    with pytest.raises(ValueError, match="200,000 base pairs"):
        st.hic.compare_boundaries(study(n=1), window=10)


def test_maps_without_domains_have_no_boundaries_to_compare():
    table = st.hic.compare_boundaries({k: sample(k, contrast=0, tads=1, depth=9) for k in (0, 1)})
    assert table.empty
    assert "pval_adj" in table
