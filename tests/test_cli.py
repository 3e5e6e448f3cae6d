"""The command line gives what the Python API gives, and one line for a mistake."""

import gzip
import io
import signal
import subprocess
import sys

import anndata as ad
import cooler
import h5py
import numpy as np
import pandas as pd
import pytest
from hic_files import pixels, write_cooler
from scipy import io as matrix_market
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import sc_topo as st
from sc_topo.cli import main
from sc_topo.cli._expression import read_cells

RNG = np.random.default_rng(0)
TYPES = np.repeat([0, 1, 2], 40)
COUNTS = pd.DataFrame(
    RNG.poisson(1 + 12 * (np.arange(60) % 3 == TYPES[:, None])),
    index=["".join(RNG.choice(list("ACGT"), 16)) + "-1" for _ in TYPES],
    columns=[f"g{number}" for number in range(60)],
)
GENOME = cooler.binnify(pd.Series({"chr1": 6_000_000}), 50_000)
BLOCK = np.arange(len(GENOME)) // 12
GC = GENOME.assign(value=0.4 + 0.1 * (BLOCK % 2))


def contact_map(depth):
    distance = abs(np.subtract.outer(*[np.arange(len(GENOME))] * 2))
    boost = 1 + (BLOCK[:, None] % 2 == BLOCK % 2) + 2 * (BLOCK[:, None] == BLOCK)
    upper = np.triu(RNG.poisson(depth * boost / (1 + distance)))
    return upper + np.triu(upper, 1).T


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_cooler(folder / "map.cool", matrix := contact_map(300), GENOME)
    np.savetxt(folder / "map.txt", matrix)
    cells = {f"cell{number}": pixels(contact_map(3)) for number in range(4)}
    cooler.create_scool(str(folder / "cells.scool"), GENOME, cells)
    GC.to_csv(folder / "gc.bedGraph", sep="\t", header=False, index=False)
    ad.AnnData(COUNTS.astype(np.int32)).write_h5ad(folder / "counts.h5ad")
    COUNTS.reset_index(drop=True).to_csv(folder / "unclear.csv")
    for name in ("text.h5ad", "text.h5"):
        (folder / name).write_text("not HDF5")
    return folder


@pytest.fixture
def run(data, tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, with @name for an input. Return its status and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = main([word.replace("@", f"{data}/") for word in command.split()])
        out, err = capsys.readouterr()
        assert out == ""
        return status, err

    return run


def test_help_imports_no_scientific_library():
    code = (
        "import sys; from sc_topo.cli import main\n"
        "for name in ('cluster', 'tads', 'compartments'): assert main([name, '--help']) == 0\n"
        "assert not {'numpy', 'pandas', 'anndata', 'numba'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.count("Usage: sc-topo") == 3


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


def test_tads_of_a_placed_matrix(run):
    assert run("tads @map.txt -o a.bed --chrom chr7 -r 50kb --start 1Mb --levels 1 -q")[0] == 0
    table = st.hic.read_track("a.bed")
    assert set(table["chrom"]) == {"chr7"}
    assert table["start"].tolist() == list(range(1_000_000, 7_000_000, 600_000))


@pytest.mark.parametrize("method", ["compartments", "polymer_flow"])
def test_compartments(run, method):
    outputs = "-o a.bedGraph -o a.bed -o a.tsv"
    assert run(f"compartments @map.cool --track @gc.bedGraph --method {method} {outputs}")[0] == 0
    table = pd.read_csv("a.tsv", sep="\t")
    assert (table["compartment"] == np.where(BLOCK % 2, "A", "B")).mean() > 0.95
    np.testing.assert_allclose(st.hic.read_track("a.bedGraph")["value"], table["compartment_score"])
    assert set(pd.read_csv("a.bed", sep="\t", header=None)[3]) == {"A", "B"}


def test_compartments_of_cells(run):
    assert run("compartments @cells.scool --track @gc.bedGraph -o a.h5ad -j 1")[0] == 0
    assert ad.read_h5ad("a.h5ad").shape == (4, len(GENOME))
    assert run("compartments @cells.scool --pool --track @gc.bedGraph -o a.bedGraph")[0] == 0
    assert np.corrcoef(st.hic.read_track("a.bedGraph")["value"], GC["value"])[0, 1] > 0.8


def test_cluster_keeps_the_counts_and_every_cell(run):
    counts = COUNTS.copy()
    counts.iloc[5] = 0
    counts.T.to_csv("counts.csv.gz")
    status, err = run("cluster counts.csv.gz -o out.h5ad -o out.tsv -k 3")
    assert status == 0
    assert "standard preprocessing" in err
    assert "1 cells have no data" in err
    adata = ad.read_h5ad("out.h5ad")
    pd.testing.assert_frame_equal(adata.to_df(), counts, check_dtype=False, check_index_type=False)
    assert adjusted_rand_score(np.delete(TYPES, 5), np.delete(adata.obs["tec_u"], 5)) == 1
    assert pd.read_csv("out.tsv", sep="\t", dtype=str)["tec_u"].tolist() == list(adata.obs["tec_u"])


def test_cluster_uses_an_existing_pca_and_replaces_the_input_if_asked(run):
    adata = ad.AnnData(
        COUNTS, obsm={"X_pca": RNG.normal(20 * (np.arange(120) % 2), size=(2, 120)).T}
    )
    adata.write_h5ad("cells.h5ad")
    status, err = run("cluster cells.h5ad -o cells.h5ad --overwrite-input")
    assert status == 0
    assert "preprocessing" not in err
    st.tl.tec_u(adata)
    assert ad.read_h5ad("cells.h5ad").obs["tec_u"].tolist() == adata.obs["tec_u"].tolist()


def test_10x(tmp_path):
    kinds = ["Gene Expression"] * 58 + ["Antibody Capture"] * 2
    matrix, market = sparse.csc_matrix(COUNTS.to_numpy().T), io.BytesIO()
    matrix_market.mmwrite(market, matrix)
    features = "".join(f"id{g}\t{g}\t{kind}\n" for g, kind in zip(COUNTS, kinds, strict=True))
    for name, content in {
        "matrix.mtx": market.getvalue(),
        "features.tsv": features.encode(),
        "barcodes.tsv": "\n".join(COUNTS.index).encode(),
    }.items():
        (tmp_path / f"GSM1_{name}.gz").write_bytes(gzip.compress(content))
    with h5py.File(tmp_path / "cells.h5", "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        file["matrix/barcodes"] = np.array(COUNTS.index, "S")
        for name, values in {
            "id": COUNTS.columns,
            "name": COUNTS.columns,
            "feature_type": kinds,
        }.items():
            file[f"matrix/features/{name}"] = np.array(values, "S")
    for path in (tmp_path, tmp_path / "GSM1_matrix.mtx.gz", tmp_path / "cells.h5"):
        adata = read_cells(path, None)
        np.testing.assert_array_equal(adata.X.toarray(), COUNTS)
        assert adata.obs_names.tolist() == COUNTS.index.tolist()


SMALL = COUNTS.iloc[:9, :6] / 4
GENES = ["Actb", "Cd3e", "mt-Co1", "Xist", "Sox2", "7SK"]
NUMBERED = SMALL.set_axis([101, 7, 305, 4, 18, 66, 90, 2, 11])
TABLES = {
    "barcodes down": SMALL.to_csv(),
    "barcodes across": SMALL.T.to_csv(sep="\t"),
    "R write.table": SMALL.T.to_csv(sep=" ", index_label=False, quoting=2),
    "European": "\ufeffMy run;;\n" + SMALL.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
    "genes down": NUMBERED.set_axis(GENES, axis=1).T.to_csv(),
    "genes across": NUMBERED.set_axis(GENES, axis=1).to_csv(),
    "numbered cells": NUMBERED.to_csv(index_label="Cell ID"),
    "numbered across": NUMBERED.T.to_csv(index_label="GENE"),
    "repeated row": SMALL.to_csv() + SMALL[:1].to_csv(header=False),
    "annotated": SMALL.assign(batch="b1").set_index("batch", append=True).to_csv(),
    "labelled at the end": SMALL.assign(kind="T cell").to_csv(),
    "trailing commas": SMALL.to_csv().replace("\n", ",\n"),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_are_turned_by_their_names(tmp_path, name):
    (tmp_path / "table.txt").write_bytes(TABLES[name].encode())
    np.testing.assert_array_equal(read_cells(tmp_path / "table.txt", None).X.toarray(), SMALL)


def test_tables_without_telling_names(data, tmp_path):
    assert read_cells(data / "unclear.csv", "rows").shape == COUNTS.shape
    assert read_cells(data / "unclear.csv", "columns").shape == COUNTS.shape[::-1]
    SMALL.assign(Total=SMALL.sum(axis=1)).to_csv(tmp_path / "totals.csv")
    with pytest.raises(ValueError, match="neither a cell nor a gene"):
        read_cells(tmp_path / "totals.csv", None)
    SMALL.mask(np.eye(9, 6, dtype=bool)).to_csv(tmp_path / "holes.csv", na_rep="NA")
    with pytest.raises(ValueError, match=f"Row {SMALL.index[0]} has a missing .* column g0"):
        read_cells(tmp_path / "holes.csv", None)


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
        ("compartments @map.cool -o out.bigWig", ".bigwig files are not written"),
        ("tads @map.txt -o out.h5ad --region chr1", "names no chromosome"),
        ("tads @map.cool -o out.bed -r fine", "not a length"),
        ("tads @map.cool -o out.bed -r 75kb", "The file has 50000"),
        ("tads @map.cool -o out.bed --region chr9", "There are chr1"),
        ("tads @map.cool -o out.bed --objective best", "topology"),
        ("tads @map.cool -o out.bed --levels 99", "levels"),
        ("tads @map.txt -o out.bed", "--chrom"),
        ("compartments @cells.scool -o out.bed", "--pool"),
        ("compartments @map.cool -o out.bed --track none.bg", "none.bg: No such file"),
        ("compartments @map.cool -o out.bed --track @map.txt", "map.txt"),
        ("compartments @map.cool -o @gc.bedGraph --track @gc.bedGraph", "is an input"),
        ("cluster @counts.h5ad -o @counts.h5ad", "--overwrite-input"),
        ("cluster @unclear.csv -o @unclear.csv --overwrite-input", "is an input"),
        ("cluster @counts.h5ad -o out.bed", "must end in"),
        ("cluster @counts.h5ad -o out.h5ad -k 500", "too few"),
        ("cluster @counts.h5ad -o out.h5ad --use-rep X_scvi", "X_scvi"),
        ("cluster @unclear.csv -o out.h5ad", "--cells rows"),
        ("cluster @text.h5ad -o out.h5ad", "text.h5ad"),
        ("cluster @text.h5 -o out.h5ad", "text.h5"),
        ("cluster @map.cool -o out.h5ad", "map.cool"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(run, tmp_path, command, message):
    status, err = run(command)
    assert status != 0
    assert err.startswith("sc-topo: error: ")
    assert err.count("\n") == 1
    assert message in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_earlier_outputs(run, tmp_path, monkeypatch, number):
    (tmp_path / "a.h5ad").write_text("earlier")
    monkeypatch.setattr(st.hic, "write_bed", lambda *_, **__: signal.raise_signal(number))
    try:
        status = run("tads @map.cool -o a.h5ad -o b.bed")[0]
    except SystemExit as stop:
        status = stop.code
    assert status == 128 + number
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"a.h5ad": "earlier"}


def test_a_full_disk_gets_one_line(data, tmp_path):
    (tmp_path / "out.h5ad").write_text("earlier")
    script = (
        "import resource, sys; from sc_topo.cli import main; sys.dont_write_bytecode = True;"
        "main([*sys.argv[1:], 'warm.bed', '-q']);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000));"
        "sys.exit(main([*sys.argv[1:], 'out.h5ad']))"
    )
    command = [sys.executable, "-c", script, "tads", data / "map.cool", "-o"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("sc-topo: error: Cannot write out.h5ad")
    assert "Traceback" not in done.stderr
    assert (tmp_path / "out.h5ad").read_text() == "earlier"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out.h5ad", "warm.bed"]


@pytest.mark.parametrize("kind", ["counts", "scores"])
def test_cells_without_data_get_no_label_and_change_no_other(run, tmp_path, kind):
    adata = st.datasets.simulate_counts(240, 200, changed=0.9)
    empty = np.arange(240) % 6 == 0
    adata.X = adata.X.toarray() if kind == "counts" else np.log1p(adata.X.toarray()) - 3
    adata.X[empty] = 0
    if kind == "scores":
        adata.layers["masked"], adata.obs["failed"] = adata.X == 0, empty
    adata.write_h5ad(tmp_path / "in.h5ad")
    status, err = run("cluster in.h5ad -o out.h5ad -o out.csv")
    assert (status, "40 cells have no data" in err) == (0, True)
    out = ad.read_h5ad(tmp_path / "out.h5ad")
    assert (empty == out.obs.filter(like="tec_u").isna().T).all(axis=None)
    assert pd.crosstab(out.obs["tec_u"], out.obs["label"]).astype(bool).sum().tolist() == [1, 1, 1]
    assert out.obsm["X_pca"].shape == (240, 50)
    st.tl.cut(out, 2)
    assert out.obs["tec_u_k2"].isna().tolist() == empty.tolist()
    assert len(st.pl.tec_tree(out, "label", show=False).get_yticks()) == 3
