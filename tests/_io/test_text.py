"""Text as people save it gives the clean file's result, or a message that names the cause."""

import re

import numpy as np
import pandas as pd
import pytest
from hic_files import BINS, SIZE, cis, counts, dense, pairs_header, pixels, read_pairs, tabbed
from scipy import sparse

import sc_topo as st
from sc_topo._io import text as text_layer
from sc_topo._io.bed import read_lengths
from sc_topo.core import repeats

N = 8
VALUES = counts(N) * 1.25
STARTS = np.arange(N) * 100_000
LABELS = [f"chr1:{start}-{start + 100_000}" for start in STARTS]
DUMP = pixels(VALUES) * np.array([100_000, 100_000, 1])
DUMP = DUMP.astype({"bin1_id": int, "bin2_id": int}).set_axis(["start1", "start2", "count"], axis=1)
JOINED = DUMP.assign(chrom1="chr1", chrom2="chr1")[
    ["chrom1", "start1", "chrom2", "start2", "count"]
]
TRACK = pd.DataFrame({"chrom": "chr1", "start": STARTS, "end": STARTS + 100_000})
TRACK["value"] = np.linspace(0.25, 2, N)
PAIRS = read_pairs(counts(len(BINS)) // 3)
PLACE = {"chrom": "chr1", "resolution": 100_000}

TABLES = {
    "matrix": tabbed(pd.DataFrame(VALUES)),
    "labelled": tabbed(pd.DataFrame(VALUES, LABELS, LABELS), header=True, index=True),
    "dump": tabbed(DUMP),
    "dump_named": tabbed(DUMP, header=True),
    "joined": tabbed(JOINED),
    "pairs": tabbed(PAIRS),
    "pairs_named": tabbed(PAIRS, header=True),
    "track": tabbed(TRACK),
    "track_named": tabbed(TRACK, header=True),
}


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def insert(text, line, at):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


def totals(row):
    return "\t".join(["Total", *("900000" * field[0].isdigit() for field in row[1:])]) + "\n"


def shuffled(text):
    first, *rest = text.splitlines(keepends=True)
    return "".join([first, *np.random.default_rng(0).permutation(rest)])


HABITS = {
    "commas": lambda text: text.replace("\t", ","),
    "padded commas": lambda text: text.replace("\t", ", "),
    "semicolons": lambda text: text.replace("\t", ";"),
    "decimal commas": lambda text: text.replace("\t", ";").replace(".", ","),
    "spaces": lambda text: text.replace("\t", " "),
    "aligned": lambda text: each_line(text, lambda line: "  " + line.replace("\t", "    ")),
    "quoted": lambda text: each_line(text, lambda line: '"' + line.replace("\t", '","') + '"'),
    "trailing tab": lambda text: text.replace("\n", "\t\n"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last newline": lambda text: text.rstrip("\n"),
    "blank lines": lambda text: "\n" + insert(text, "\n\t\t\n", 4) + "\n\n",
    "comments": lambda text: (
        "# made in 2024\n" + insert(text, "#" + text.splitlines()[3] + "\n", 4)
    ),
    "track lines": lambda text: (
        "browser position chr1:1-9\ntrack type=bedGraph name='a b'\n" + text
    ),
    "title": lambda text: "Liver, replicate 2\nExported 2024-05-01\n\n" + text,
    "padded title": lambda text: "Liver" + "\t" * text.split("\n")[1].count("\t") + "\n" + text,
    "upper-case header": lambda text: re.sub(r"\A[^\d].*[a-z].*[a-z]\d?\n", upper, text),
    "exponents": lambda text: re.sub(r"(?<![-:\d.])(\d)00000\b", r"\1e+05", text),
    "unsorted": shuffled,
    "totals row": lambda text: text + totals(text.splitlines()[1].split("\t")),
    "short totals row": lambda text: text + "Sum:\t12\n",
    "repeated row": lambda text: text + text.splitlines(keepends=True)[2],
}


def upper(match):
    return match[0].upper()


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("blocks", [1, 7])
@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("kind", TABLES)
def test_habits(saved, monkeypatch, kind, habit, blocks):
    if blocks > 1:
        monkeypatch.setattr(text_layer, "BLOCK_SIZE", len(TABLES[kind]) // blocks)
    path = saved(HABITS[habit](TABLES[kind]))
    if kind.startswith("track"):
        pd.testing.assert_frame_equal(st.hic.read_track(path), st.hic.read_track(TRACK))
    elif kind.startswith("pairs"):
        bins = st.hic.read(path, resolution=SIZE)
        expected = cis(counts(len(BINS)) // 3)
        np.testing.assert_array_equal(dense(bins)[:20, :20], expected[:20, :20])
        assert dense(bins).sum() == expected.sum()
    elif kind == "matrix" and habit in ("unsorted", "repeated row"):
        with pytest.raises(ValueError, match=r"table\.txt: The matrix is not (symmetric|square)"):
            st.hic.read(path)
    else:
        bins = st.hic.read(path, **PLACE)
        np.testing.assert_array_equal(dense(bins), VALUES)
        assert bins.obs_names.tolist() == LABELS


def frame(labels, values=VALUES):
    return pd.DataFrame(values, labels, labels)


CLOSED = [f"{n}|hg19|chr1:{start + 1}-{start + 100_000}" for n, start in enumerate(STARTS)]
MATRICES = {
    "upper triangle": tabbed(pd.DataFrame(np.triu(VALUES))),
    "lower triangle of NA": frame(LABELS).where(np.tri(N, dtype=bool)).to_csv(na_rep="NA"),
    "lower triangle of blanks": frame(LABELS).where(np.tri(N, dtype=bool)).to_csv(),
    "upper triangle of blanks": frame(LABELS).where(np.tri(N, dtype=bool).T).to_csv(),
    "margins": frame([*LABELS, "Total"], np.pad(VALUES, (0, 1), constant_values=99)).to_csv(),
    "pandas defaults": pd.DataFrame(VALUES).to_csv(),
    "pandas header only": pd.DataFrame(VALUES).to_csv(index=False),
    "pandas index only": pd.DataFrame(VALUES).to_csv(header=False),
    "named corner": pd.DataFrame(VALUES).to_csv(index_label="bin"),
    "R write.table": frame(LABELS).to_csv(sep=" ", index_label=False, quoting=2),
    "R defaults": pd.DataFrame(VALUES, range(1, N + 1), [f"V{n}" for n in range(N)]).to_csv(
        sep=" ", index_label=False
    ),
    "R mangled header": frame(LABELS).rename(columns=lambda n: re.sub(r"\W", ".", n)).to_csv(),
    "opaque labels": frame([f"bin_{n}" for n in range(N)]).to_csv(),
    "start labels": frame(STARTS).to_csv(),
    "cworld": tabbed(frame(CLOSED), header=True, index=True),
    "HOMER": "HiCMatrix (directory=x)\tRegions\t"
    + "\t".join(homer := [f"chr1-{start}" for start in STARTS])
    + "\n"
    + tabbed(pd.DataFrame(VALUES, [homer, homer]), index=True),
    "TopDom": tabbed(TRACK.drop(columns="value").join(pd.DataFrame(VALUES))),
    "TopDom with ids": tabbed(TRACK.drop(columns="value").join(pd.DataFrame(VALUES)), index=True),
    "numbered TopDom": tabbed(
        TRACK.drop(columns="value").assign(chrom=1).join(pd.DataFrame(VALUES)), index=True
    ),
    "TopDom with a header": TRACK.drop(columns="value").join(pd.DataFrame(VALUES)).to_csv(),
    "ids last": tabbed(TRACK.assign(value=range(N)).join(pd.DataFrame(VALUES))),
    "names last": tabbed(TRACK.assign(value=LABELS).join(pd.DataFrame(VALUES))),
    "starts and ends": tabbed(TRACK[["start", "end"]].join(pd.DataFrame(VALUES))),
    "starts all round": frame(STARTS).to_csv(index_label="0"),
    "a count of bins above": f"{N}\n" + TABLES["matrix"],
    "both triangles listed": tabbed(DUMP) + tabbed(DUMP[["start2", "start1", "count"]]),
    "lower triangle listed": tabbed(DUMP[["start2", "start1", "count"]]),
    "midpoints": tabbed(DUMP + np.array([50_000, 50_000, 0])),
    "starts from 1": tabbed(DUMP + np.array([1, 1, 0])),
    "bin numbers": tabbed(pixels(VALUES), header=True),
    "dump with row names": DUMP.to_csv(),
    "dump in another order": tabbed(DUMP[["count", "start1", "start2"]], header=True),
    "dump with NaN": tabbed(DUMP) + "{}\t{}\tNaN\n".format(*STARTS[np.argwhere(VALUES == 0)[0]]),
    "Fit-Hi-C midpoints": tabbed(JOINED.assign(**(DUMP[["start1", "start2"]] + 50_000))),
    "numbered chromosomes": tabbed(JOINED.assign(chrom1=1, chrom2=1)),
}


@pytest.mark.parametrize("name", MATRICES)
def test_ways_to_write_a_matrix(saved, name):
    bins = st.hic.read(saved(MATRICES[name]), **PLACE)
    np.testing.assert_array_equal(dense(bins), VALUES)
    assert bins.obs["start"].tolist() == STARTS.tolist()


def ragged(side, labelled=False):
    rows = [row[: n + 1] if side == "lower" else row[n:] for n, row in enumerate(VALUES)]
    labels = [f"{label}\t" * labelled for label in LABELS]
    lines = [a + "\t".join(map(str, b)) + "\n" for a, b in zip(labels, rows, strict=True)]
    return "".join(["\t".join(["", *LABELS]) + "\n"] * labelled + lines)


@pytest.mark.parametrize(
    "habit", sorted(set(HABITS) - {"unsorted", "repeated row", "upper-case header"})
)
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("side", ["lower", "upper"])
def test_triangles_with_short_rows(saved, side, labelled, habit):
    bins = st.hic.read(saved(HABITS[habit](ragged(side, labelled))), **({} if labelled else PLACE))
    np.testing.assert_array_equal(dense(bins), VALUES)
    assert bins.obs_names.tolist() == LABELS


def test_broken_triangles(saved):
    no_diagonal = re.sub(r"\t[\d.]+\n", "\n", ragged("lower", labelled=True))
    for text in (ragged("upper").rsplit("\n", 2)[0], ragged("lower")[:-12], no_diagonal):
        with pytest.raises(ValueError, match="do not make a triangle"):
            st.hic.read(saved(text))
    with pytest.raises(ValueError, match="Line 9, column 1: 'x' is not a plain number"):
        st.hic.read(saved(ragged("lower") + "x" + "\t1" * N + "\n"))


def test_repeats_do_not_depend_on_the_blocks(monkeypatch):
    def found(numbers, blocks):
        memory, text = repeats.Repeats(), np.zeros(0, np.uint8)
        parts = np.array_split(numbers, blocks)
        return np.concatenate(
            [memory.among(p, np.zeros(len(p) + 1, np.int32), text) for p in parts]
        )

    numbers = np.random.default_rng(0).integers(3000, size=5000)
    np.testing.assert_array_equal(found(numbers, 9), pd.Index(numbers).duplicated())
    monkeypatch.setattr(repeats, "MEMORY", 700)
    np.testing.assert_array_equal(found(numbers, 9), found(numbers, 1))
    numbers.sort()
    np.testing.assert_array_equal(found(numbers, 9), pd.Index(numbers).duplicated())


def test_a_list_on_an_unusual_grid(saved):
    bins = st.hic.read(saved(tabbed(JOINED.assign(**(DUMP[["start1", "start2"]] // 400)))))
    np.testing.assert_array_equal(dense(bins), VALUES)
    assert bins.obs_names[-1] == "chr1:1750-2000"


def test_a_corner_named_sum_is_still_a_header(saved):
    assert (
        text_layer.open_table(saved(frame(LABELS).to_csv(index_label="Sum"))).header[1:] == LABELS
    )


def test_placing(saved):
    path = saved(TABLES["matrix"])
    assert not st.hic.read(path).uns["hic"]["placed"]
    bins = st.hic.read(path, chrom="chr3", resolution=500, start=7000, regions="3:7500-8500")
    assert bins.obs_names.tolist() == ["chr3:7500-8000", "chr3:8000-8500"]
    assert not st.hic.read(saved(TABLES["dump"])).uns["hic"]["placed"]
    assert st.hic.read(saved(TABLES["dump"]), resolution=200_000).n_obs == N // 2


def test_skipped_bins_become_empty_ones(saved):
    keep = [0, 1, 4, 5, 7]
    expected = np.zeros_like(VALUES)
    expected[np.ix_(keep, keep)] = VALUES[np.ix_(keep, keep)]
    bins = st.hic.read(saved(frame(LABELS).iloc[keep, keep].to_csv()))
    assert bins.obs_names.tolist() == LABELS
    np.testing.assert_array_equal(dense(bins), expected)


def test_a_column_of_notes_leaves_the_matrix_placed(saved):
    bins = st.hic.read(saved(frame(LABELS).assign(note="checked").to_csv()))
    np.testing.assert_array_equal(dense(bins), VALUES)
    assert bins.obs_names.tolist() == LABELS


def test_a_masked_first_bin_is_not_a_title(saved):
    masked = VALUES.copy()
    masked[0] = masked[:, 0] = np.nan
    for text in (frame(LABELS, masked).to_csv(), frame(LABELS, masked).to_csv(na_rep="NA")):
        np.testing.assert_array_equal(dense(st.hic.read(saved(text))), np.nan_to_num(masked))


def test_tiny_matrices(saved):
    assert st.hic.read(saved("0 1 2 3\n1 0 1 2\n2 1 0 1\n3 2 1 0\n")).n_obs == 4
    assert dense(st.hic.read(saved("5 2 1\n2 6 3\n1 3 7\n")))[2].tolist() == [1, 3, 7]
    assert dense(st.hic.read(saved("0 0 4\n0 500 2\n500 500 9\n"))).tolist() == [[4, 2], [2, 9]]


@pytest.mark.parametrize("numbered", [False, True])
def test_valid_pairs_and_unmapped_reads(saved, numbered):
    pairs = PAIRS.replace({"chr1": "1", "chr2": "2"}) if numbered else PAIRS
    expected = dense(st.hic.read(saved(tabbed(PAIRS)), resolution=SIZE))
    valid = pairs[["readID", "chr1", "pos1", "strand1", "chr2", "pos2", "strand2"]]
    np.testing.assert_array_equal(
        dense(st.hic.read(saved(tabbed(valid)), resolution=SIZE)), expected
    )
    text = pairs_header() + "r\t!\t0\t!\t0\t-\t-\n" + tabbed(pairs)
    assert dense(st.hic.read(saved(text), resolution=SIZE)).sum() == expected.sum()


ASYMMETRIC = VALUES + np.eye(N, k=2)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no contacts"),
        (tabbed(pd.DataFrame(VALUES[:6])), {}, "not square: it has 6 rows and 8 columns"),
        (tabbed(pd.DataFrame(VALUES[:7])), {}, "not square"),
        (tabbed(pd.DataFrame(ASYMMETRIC)), {}, r"not symmetric: \[0, 2\]"),
        (tabbed(pd.DataFrame(-VALUES)), {}, "negative counts"),
        (TABLES["matrix"][:-9], {}, "Line 8 has .* truncated"),
        (TABLES["matrix"], {"chrom": "chr1"}, "give its bin size"),
        (frame(LABELS).rename(columns=lambda n: "chr2" + n[4:]).to_csv(), {}, "not the same bins"),
        (TABLES["dump"] + "0\t0\t99\n", {}, "repeated: unplaced:0-100000 and unplaced:0-100000"),
        (TABLES["dump"] + "700000\t0\t99\n0\t700000\t98\n", {}, "repeated|not symmetric"),
        (TABLES["dump"] + "0\t100000\n", {}, "truncated"),
        (TABLES["dump"] + "0\t9000003\t1\n", {}, "stray row"),
        (TABLES["dump"] + "NA\t0\t1\n", {}, "'NA' is not a position"),
        (TABLES["dump"] + "0\t900000\tmany\n", {}, "column 3: 'many' is not a plain number"),
        (TABLES["dump"].replace("00000\t", "00.000\t"), {}, "a whole, plain number"),
        ("0\t0\t1.202\n0\t500\t601\n500\t500\t998\n0\t900\t7\n", {}, "'1.202' seems to have"),
        (TABLES["dump"], {"resolution": 50_000}, "The file has 100000"),
        (tabbed(DUMP.assign(count=1)) * 2, {}, "copy or another contact"),
        (tabbed(pixels(VALUES) + np.array([1, 1, 0])), PLACE, "from 0 or from 1"),
        (TABLES["track"], {}, "not square"),
        (tabbed(JOINED.assign(**(DUMP[["start1", "start2"]] // 100_000))), {}, "bin numbers"),
        (tabbed(PAIRS.iloc[:, 1:5].assign(mapq1=60, mapq2=30)), {"resolution": SIZE}, "Column 5"),
        ("%%MatrixMarket matrix\n8 8 2\n1 1 5\n2 1 5\n3 2 5\n", {}, "Matrix Market"),
        (pairs_header() + "r\tchr2\t5\tchr2\t120001\t+\t+\n", {"resolution": SIZE}, "lies outside"),
        (pairs_header() + "r\tchr2\tx\tchr2\t9\t+\t+\n" + tabbed(PAIRS), {"resolution": 9}, "'x'"),
        ("#chromsize: chr1 900000000\n" + tabbed(PAIRS), {"resolution": 1}, "the limit is"),
    ],
)
def test_faults_name_the_file_and_the_cause(saved, text, options, message):
    with pytest.raises(ValueError, match=rf"table\.txt: .*({message})"):
        st.hic.read(saved(text), **options)


def test_other_encodings_are_named(tmp_path):
    (tmp_path / "map.txt").write_text(TABLES["dump"], encoding="utf-16")
    with pytest.raises(ValueError, match="UTF-8"):
        st.hic.read(tmp_path / "map.txt")


@pytest.mark.parametrize("kind", TABLES)
def test_random_damage_gives_a_table_or_our_error(saved, kind):
    rng = np.random.default_rng(0)
    for _ in range(40):
        text = list(TABLES[kind][: rng.integers(20, 600)])
        for at in rng.integers(len(text), size=3):
            text[at] = rng.choice(["", "\t", "\n", " ", ",", '"', "#", "-", "x", "e", "."])
        path = saved("".join(text))
        try:
            if kind.startswith("track"):
                table = st.hic.read_track(path)
                assert (table["start"] <= table["end"]).all()
            else:
                contacts = st.hic.read(path, resolution=100_000).obsp["contacts"]
                assert (contacts != contacts.T).nnz == 0
        except ValueError as error:
            message = str(error)
        else:
            continue
        assert re.fullmatch(rf"{re.escape(str(path))}: [A-Z].*\.|.* is not an interval.*", message)


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!"])
@pytest.mark.parametrize("row", [0, 5])
def test_a_spreadsheets_error_is_no_comment(saved, error, row):
    lines = [f"{k * SIZE}\t{k * SIZE}\t3\n" for k in range(9)]
    lines[row] = f"{error}\t0\t3\n"
    with pytest.raises(ValueError, match=rf"Line {row + 1}, column 1: '{re.escape(error)}'"):
        st.hic.read(saved("".join(lines)))


@pytest.mark.parametrize("value", ["", "NaN"])
def test_a_list_without_one_value(saved, value):
    lines = [f"{k * SIZE}\t{k * SIZE}\t{value}\n" for k in range(9)]
    with pytest.raises(ValueError, match="Every value is missing"):
        st.hic.read(saved("start1\tstart2\tcount\n" + "".join(lines)))


@pytest.mark.parametrize("separator", ["\t", " ", ";"])
@pytest.mark.parametrize("kind", ["dump", "joined", "pairs", "track"])
def test_tidy_rows_read_as_untidy_ones_do(saved, monkeypatch, kind, separator):
    def outcome(path):
        try:
            if kind == "track":
                return st.hic.read_track(path).to_csv()
            return np.array(
                sparse.find(st.hic.read(path, resolution=100_000).obsp["contacts"])
            ).tolist()
        except ValueError as error:
            return str(error)

    rng = np.random.default_rng(0)
    for word in ["", " ", "NA", "#x", "Total", " chr1", "chr1 ", "1e+05", "1.5", "-inf", '"0"']:
        for column in (0, 1, -1):
            rows = [line.split("\t") for line in TABLES[kind].splitlines()[:30]]
            rows[rng.integers(4, len(rows))][column] = word
            path = saved("".join(separator.join(row) + "\n" for row in rows))
            quick = outcome(path)
            with monkeypatch.context() as patch:
                patch.setattr(text_layer.Table, "_tidy_columns", lambda *_: None)
                assert outcome(path) == quick


@pytest.mark.parametrize("kind", ["dump", "pairs_named", "track"])
def test_tidy_rows_need_no_cleaning(saved, monkeypatch, kind):
    monkeypatch.delattr(text_layer.Table, "_block")
    path = saved(TABLES[kind])
    assert len(st.hic.read_track(path) if kind == "track" else st.hic.read(path, resolution=10**5))


@pytest.mark.parametrize("row", ["chr1\t8OOOOO", "chr1\tlong", "chrM\t16569bp", "chr1\t"])
def test_a_mistake_in_the_first_length_is_no_header(saved, row):
    rest = "chr2\t700000\nchr3\t600000\nchr4\t500000\n"
    with pytest.raises(ValueError, match=r"toy\.sizes: .*(not a plain number|not a position)"):
        read_lengths(saved(f"{row}\n{rest}", "toy.sizes"))
    for header in ("", "chr\tlength\n", "# hg38 2013\n\n", "V1\tV2\n"):
        assert list(read_lengths(saved(header + rest))) == ["chr2", "chr3", "chr4"]
