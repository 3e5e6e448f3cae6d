from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from hic_studies import SIDE, SIZE, TRACK, insulated, study, write_cells

import sc_topo as st

SHEET = "path,group\n" + "".join(f"{g}{k}.cool,{g}\n" for g in ("control", "treated") for k in "01")


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    for group, tables in study(factor=insulated([104], 0.5) * insulated([212], 1.8)).items():
        for k, table in enumerate(tables):
            st.hic.write_cool(table, folder / f"{group}{k}.cool")
    (folder / "sheet.csv").write_text(SHEET)
    return folder


def fields(path):
    return [line.split("\t") for line in Path(path).read_text().splitlines()]


def test_compare_writes_the_table_and_bed_files(run, maps):
    outputs = "-o all.tsv -o all.bed -o all.bedGraph --gained up.bed --lost down.bed"
    status, err = run(f"compare {maps}/sheet.csv {outputs}")
    assert status == 0
    assert "From control (n = 2) to treated (n = 2), 2 of" in err
    groups = {g: [maps / f"{g}{k}.cool" for k in "01"] for g in ("control", "treated")}
    expected = st.hic.compare_boundaries(groups).astype({"chrom": str})
    pd.testing.assert_frame_equal(pd.read_csv("all.tsv", sep="\t"), expected, check_dtype=False)
    assert [row[:4] for row in fields("all.bed")] == [
        ["chr1", str(103 * SIZE), str(105 * SIZE), "gained"],
        ["chr1", str(211 * SIZE), str(213 * SIZE), "lost"],
    ]
    assert fields("up.bed") + fields("down.bed") == fields("all.bed")
    assert len(fields("all.bedGraph")) == len(expected)
    assert run(f"compare {maps}/sheet.csv --group treated --group control -o back.bed")[0] == 0
    assert [row[3] for row in fields("back.bed")] == ["lost", "gained"]
    assert run(f"compare {maps}/sheet.csv --fdr 1e-300 -o none.bed")[0] == 0
    assert fields("none.bed") == []


def test_compartments_are_named_only_with_a_track(run):
    side = np.where(np.arange(len(SIDE)) == 32, -SIDE, SIDE)
    for group, tables in study(side=side).items():
        for k, table in enumerate(tables):
            st.hic.write_cool(table, f"{group}{k}.cool")
    Path("sheet.csv").write_text(SHEET)
    TRACK.to_csv("gc.bedGraph", sep="\t", header=False, index=False)
    for options, name in (("", "changed"), ("--track gc.bedGraph", "towards_B")):
        assert run(f"compare sheet.csv --what compartments {options} -o ab.bed")[0] == 0
        assert fields("ab.bed")[0][1:4] == [str(32 * SIZE), str(33 * SIZE), name]


@pytest.mark.parametrize(
    "text",
    [
        SHEET.replace(",", "\t").replace("path", "File").replace("group", "Condition"),
        "\ufeff" + SHEET.replace(",", ";").replace("\n", "\r\n"),
        "My samples\n\n" + SHEET.replace(",", ", ") + ",\n",
    ],
)
def test_sheets_as_people_save_them(run, maps, text):
    (maps / "saved.csv").write_text(text)
    for name in ("sheet", "saved"):
        assert run(f"compare {maps}/{name}.csv -o {name}.tsv")[0] == 0
    assert fields("saved.tsv") == fields("sheet.tsv")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SHEET.replace("group", "kind"), "", "named group or condition"),
        (SHEET.replace("l1.cool,control", "l1.cool,Control"), "", "control, Control, treated"),
        (SHEET.replace("l1.cool,control", "l1.cool,"), "", "has no group"),
        (SHEET.replace("control1", "control7"), "", "no file"),
        (SHEET.replace("control1", "control0"), "", "twice"),
        (SHEET + "control0.cool,Control", "--group control --group treated", "misspelling"),
        (SHEET, "--track gc.bedGraph", "--what compartments"),
        (SHEET, "-o x.h5ad", "Rename"),
    ],
)
def test_bad_sheets_and_options_write_nothing(run, maps, text, options, message):
    (maps / "bad.csv").write_text(text)
    status, err = run(f"compare {maps}/bad.csv -o out.tsv {options}")
    assert status == 1
    assert message in err
    assert not list(Path().iterdir())


def test_a_whole_single_cell_study(run):
    pixels = write_cells("cells.scool", 30)
    assert "30 of 30 cells" in run("embed-cells cells.scool -o cells.h5ad")[1]
    assert run("cluster cells.h5ad -o typed.h5ad")[0] == 0
    assert "3 maps of 30 cells" in run("pseudobulk cells.scool --labels typed.h5ad -o types")[1]

    labels = anndata.read_h5ad("typed.h5ad").obs[["tec_u"]].assign(donor=np.arange(30) % 2)
    labels["Type"] = labels["tec_u"].map({"0": "L2/3", "1": "l2/3"})
    labels.to_csv("labels.csv")
    options = "--labels labels.csv --groupby type --replicates donor"
    assert "4 maps of 20 cells" in run(f"pseudobulk cells.scool {options} -o pools")[1]
    sheet = pd.read_csv("pools/samples.tsv", sep="\t")
    assert sheet["path"].str.lower().is_unique
    contacts = st.hic.read(f"pools/{sheet['path'][0]}").obsp["contacts"]
    own = labels.query("Type == 'L2/3' and donor == 0").index
    assert contacts.sum() + contacts.diagonal().sum() == 2 * sum(
        pixels[k]["count"].sum() for k in own
    )

    assert run("compare pools/samples.tsv --what compartments -o ab.csv")[0] == 0
    assert pd.read_csv("ab.csv").columns[-1] == "l2/3:1"


def test_cell_compartments_takes_a_file_for_each_cell(run):
    cells = " ".join(f"@cells.scool::/cells/cell{k}" for k in range(3))
    assert run(f"cell-compartments {cells} --track @gc.bedGraph -o cells.h5ad")[0] == 0
    assert anndata.read_h5ad("cells.h5ad").obs_names.tolist() == ["cell0", "cell1", "cell2"]
    assert ".h5ad" in run(f"cell-compartments {cells} -o cells.bed")[1]
