"""The lists that pipelines write give one map, and a doubt gets a question."""

import cooler
import numpy as np
import pandas as pd
import pytest
from hic_files import BINS, LENGTHS, SIZE, cis, counts, dense, pixels, read_pairs, tabbed

import sc_topo as st

MATRIX = counts(len(BINS)) // 3 + np.eye(len(BINS), dtype=int)
PAIRS = read_pairs(MATRIX)
LAYOUTS = {
    "short": "0\t{c}\t{p}\t0\t16\t{d}\t{q}\t1",
    "short with score": "0 {c} {p} 0 0 {d} {q} 1 1",
    "medium": "{r} 0 {c} {p} 7 16 {d} {q} 9 60 30",
    "long": "16 {c} {p} 5 0 {d} {q} 9 60 4M ACGT 0 4M TGCA {r}#0/1 {r}#0/2",
    "Dip-C": "{c},{p},.\t{d},{q},0",
    "BEDPE": "{c}\t{p0}\t{p}\t{d}\t{q0}\t{q}",
    "BEDPE with names": "{c}\t{p0}\t{p}\t{d}\t{q0}\t{q}\t{r}\t37",
    "BEDPE with strands": "{c}\t{p0}\t{p}\t{d}\t{q0}\t{q}\t.\t60\t+\t-",
    "valid pairs": "{r}\t{c}\t{p}\t+\t{d}\t{q}\t-\t300\tHIC_1\tHIC_9\t42\t42\t",
    "pairtools": "{r}\t{c}\t{p}\t{d}\t{q}\t+\t-\tUU\t60\t60",
    "stranded": "{c} {p} + {d} {q} -",
    "strands last": "{c} {p} {d} {q} + -",
    "counted": "{c} {p} {d} {q} 1",
}


def written(path, layout, pairs=PAIRS, header=""):
    rows = pairs.iloc[:, :5].itertuples(index=False)
    lines = (layout.format(r=r, c=c, p=p, d=d, q=q, p0=p - 1, q0=q - 1) for r, c, p, d, q in rows)
    path.write_text(header + "\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_pipelines_lists(tmp_path, layout, numbered):
    pairs = PAIRS.replace({"chr1": "1", "chr2": "2", "chrX": "X"}) if numbered else PAIRS
    bins = st.hic.read(written(tmp_path / "a.txt", LAYOUTS[layout], pairs), resolution=SIZE)
    np.testing.assert_array_equal(dense(bins), cis(MATRIX))


@pytest.mark.parametrize(
    "header", ["", "#columns: readID chrom1 pos1 chrom2 pos2 s1 s2 pair_type\n"]
)
def test_marked_duplicates_are_no_contacts(tmp_path, header):
    layout = "{r}\t{c}\t{p}\t{d}\t{q}\t+\t-\tUR\n{r}b\t{c}\t{p}\t{d}\t{q}\t+\t-\tDD"
    bins = st.hic.read(written(tmp_path / "a.pairs", layout, header=header), resolution=SIZE)
    np.testing.assert_array_equal(dense(bins), cis(MATRIX))


@pytest.mark.parametrize(
    ("layout", "header", "columns"),
    [
        ("{c} {d} {p} {q}", "", "chrom1,chrom2,pos1,pos2"),
        ("7 {r} {c} {p} {d} {q}", "", [None, "read", "chrom1", "pos1", "chrom2", "pos2"]),
        ("cell1 {c} {p} {d} {q} 1", "", "- chrom1 pos1 chrom2 pos2 count"),
        ("{c} {p} {d} {q} 60 1", "", "chrom1,pos1,chrom2,pos2,-,count"),
        ("{c} {p} {d} {q} 1", "chr1 pos1 chr2 pos2 n\n", "chrom1,pos1,chrom2,pos2,count"),
        ("{c} {p0} {p} {d} {q0} {q} 60", "", "chrom1,start1,end1,chrom2,start2,end2"),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(tmp_path, layout, header, columns):
    path = written(tmp_path / "a.txt", layout, header=header)
    with pytest.raises(ValueError, match=r"columns= \(--columns\)"):
        st.hic.read(path, resolution=SIZE)
    bins = st.hic.read(path, resolution=SIZE, columns=columns)
    np.testing.assert_array_equal(dense(bins), cis(MATRIX))


def test_format_settles_a_doubt_and_is_checked(tmp_path):
    path = written(tmp_path / "a.txt", "{c} {p0} {p} {d} {q0} {q} 60")
    bins = st.hic.read(path, resolution=SIZE, format="bedpe")
    np.testing.assert_array_equal(dense(bins), cis(MATRIX))
    for options, message in [
        ({"format": "juicer"}, "not the columns of juicer"),
        ({"format": "sam"}, "format is one of"),
        ({"columns": "chrom1,pos1,cuont"}, "not cuont"),
        ({"columns": "chrom1,pos1"}, "columns needs"),
    ]:
        with pytest.raises(ValueError, match=message):
            st.hic.read(path, resolution=SIZE, **options)


def test_a_score_beside_bins_is_not_dropped(tmp_path):
    joined = cooler.annotate(pixels(MATRIX), BINS, replace=True)
    joined.insert(6, "name", ".")
    (path := tmp_path / "a.bedpe").write_text(tabbed(joined.assign(one="+", other="-")))
    with pytest.raises(ValueError, match="Column 8 may count contacts"):
        st.hic.read(path, resolution=SIZE)
    bins = st.hic.read(path, columns="chrom1,start1,end1,chrom2,start2,end2,-,count")
    np.testing.assert_array_equal(dense(bins), cis(MATRIX))


def test_the_header_that_pandas_numbers_is_no_pixel(tmp_path):
    (pixels(counts(9)) * [SIZE, SIZE, 1]).set_axis(range(3), axis=1).to_csv(
        tmp_path / "a.csv", index=False
    )
    with pytest.raises(ValueError, match="may be a header"):
        st.hic.read(tmp_path / "a.csv")


@pytest.mark.parametrize("n_bins", [20, 39])  # one chromosome, or three
def test_ids_from_zero_against_bins_from_one(tmp_path, n_bins):
    matrix, table = (20 * cis(MATRIX) + MATRIX)[:n_bins, :n_bins], BINS[:n_bins]
    matrix[0] = matrix[:, 0] = 0
    ids, path = table.assign(id=table.index + 1), tmp_path / "a.matrix"
    path.write_text(tabbed(pixels(matrix)))
    with pytest.raises(ValueError, match=r"count its bins from 0.*format='hicpro'"):
        st.hic.read(path, bins=ids)
    # The ids match, and the last bin is empty: the borders show it, or else format says so.
    matrix[-1] = matrix[:, -1] = 0
    path.write_text(tabbed(pixels(matrix) + np.array([1, 1, 0])))
    bins = st.hic.read(path, bins=ids, format="hicpro" if n_bins == 20 else None)
    np.testing.assert_array_equal(dense(bins), cis(matrix, table["chrom"]))


def test_exports_of_pairs_stay_within_the_chromosomes(tmp_path):
    path = written(tmp_path / "a.txt", LAYOUTS["short"])
    pd.Series(LENGTHS).to_csv(tmp_path / "toy.sizes", sep="\t", header=False)
    for sizes in (None, tmp_path / "toy.sizes", LENGTHS):
        bins = st.hic.read(path, resolution=SIZE, chromsizes=sizes)
        bins.obs["score"], bins.obs["side"] = 1.0, "A"
        st.hic.write_bedgraph(bins, tmp_path / "a.bg", "score")
        st.hic.write_bigwig(bins, tmp_path / "a.bw", "score")
        st.hic.write_bed(bins, tmp_path / "a.bed", "side")
        st.hic.write_cool(bins, tmp_path / "a.cool")
        tables = [st.hic.read_track(tmp_path / f"a.{kind}") for kind in ("bg", "bw", "bed")]
        for table in [*tables, (again := st.hic.read(tmp_path / "a.cool")).obs]:
            ends = table.groupby("chrom", observed=True)["end"].max().to_dict()
            assert ends == {name: n if sizes else n // 1000 * 1000 for name, n in LENGTHS.items()}
        np.testing.assert_array_equal(dense(again), dense(bins))
    with pytest.raises(ValueError, match="lies past its chromosome's end"):
        st.hic.read(path, resolution=SIZE, chromsizes=LENGTHS | {"chr2": 50_000})


def test_a_sorted_dump_of_numbered_chromosomes(tmp_path):
    table = cooler.binnify(pd.Series({"1": 120 * SIZE}), SIZE)  # its sample has one first bin
    joined = cooler.annotate(pixels(1 + counts(120)), table, replace=True)
    (tmp_path / "a.bg2").write_text(tabbed(joined))
    np.testing.assert_array_equal(dense(st.hic.read(tmp_path / "a.bg2")), 1 + counts(120))
