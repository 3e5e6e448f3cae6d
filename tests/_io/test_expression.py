"""Expression tables and 10x files."""

import gzip
import io

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from commands import COUNTS
from scipy import io as matrix_market
from scipy import sparse

from sc_topo._io.expression import read_cells
from sc_topo._io.names import files_read_with
from sc_topo.cli._common import write_h5ad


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


def test_tables_without_telling_names(tmp_path):
    COUNTS.reset_index(drop=True).to_csv(tmp_path / "unclear.csv")
    assert read_cells(tmp_path / "unclear.csv", "rows").shape == COUNTS.shape
    assert read_cells(tmp_path / "unclear.csv", "columns").shape == COUNTS.shape[::-1]
    SMALL.assign(Total=SMALL.sum(axis=1)).to_csv(tmp_path / "totals.csv")
    with pytest.raises(ValueError, match="neither a cell nor a gene"):
        read_cells(tmp_path / "totals.csv", None)
    SMALL.mask(np.eye(9, 6, dtype=bool)).to_csv(tmp_path / "holes.csv", na_rep="NA")
    with pytest.raises(ValueError, match=f"Cell {SMALL.index[0]} has a missing .* for g0"):
        read_cells(tmp_path / "holes.csv", None)


def read_table(tmp_path, table, cells=None, **options):
    table.to_csv(tmp_path / "table.csv")
    write_h5ad(read_cells(tmp_path / "table.csv", cells, **options), tmp_path / "table.h5ad")
    return ad.read_h5ad(tmp_path / "table.h5ad")


def assert_counts(adata, expected=COUNTS):
    np.testing.assert_array_equal(adata.X.toarray(), expected)
    assert adata.obs_names.tolist() == expected.index.tolist()
    assert adata.var_names.tolist() == expected.columns.tolist()


def test_annotations_are_kept_apart_wherever_they_stand(tmp_path):
    table, notes = COUNTS.rename(index={COUNTS.index[7]: "#77"}), []
    expected = table.copy()
    for place, name, values in [(4, "sample", "s1"), (30, "kind", "T"), (9, "x", 0.5), (9, "y", 3)]:
        table.insert(place, name, values)
    adata = read_table(tmp_path, table.assign(nCount_RNA=99, batch=2), say=notes.append)
    assert_counts(adata, expected)
    assert adata.obs.iloc[0].tolist() == ["s1", "T", 3, 0.5, 99, 2]
    assert "(--annotations): sample, kind, y, x, nCount_RNA, batch" in notes[0]


def test_annotations_of_a_table_with_genes_in_rows(tmp_path):
    table = COUNTS.assign(x=1.5, y=2.5).T.assign(Length=1000)
    adata = read_table(tmp_path, table)
    assert_counts(adata)
    assert (list(adata.obs), list(adata.var)) == (["x", "y"], ["Length"])


@pytest.mark.parametrize("values", [0.25, COUNTS.sum(axis=1)])
def test_numbers_unlike_counts_get_a_question(tmp_path, values):
    with pytest.raises(ValueError, match="--annotations 'depth'"):
        read_table(tmp_path, COUNTS.assign(depth=values))
    assert_counts(read_table(tmp_path, COUNTS.assign(depth=values), annotations=["depth"]))
    assert "depth" in read_table(tmp_path, COUNTS.assign(depth=values), annotations=[]).var_names


def test_coordinates_alone_are_the_data(tmp_path):
    points = SMALL.iloc[:, :2].set_axis(["x", "y"], axis=1)
    assert_counts(read_table(tmp_path, points.assign(label=1)), points)


def test_which_column_names_the_cells(tmp_path):
    table = COUNTS.rename_axis("barcode").reset_index()
    table.insert(0, "well", [f"w{number}" for number in table.index])
    table.insert(0, "sample", "s1")
    assert_counts(read_table(tmp_path, table))
    assert read_table(tmp_path, table, "rows", names="well").obs_names[1] == "w1"
    for options in ({"names": "none"}, {"annotations": ["none"]}):
        with pytest.raises(ValueError, match="none"):
            read_table(tmp_path, table, **options)


BARE = {"sep": "\t", "header": False, "index": False}


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (("matrix.mtx.gz", "genes.tsv.gz", "barcodes.tsv.gz"), BARE),
        (("GSM1_a.counts.mtx", "GSE9_features.tsv", "GSM1_a.barcodes.tsv"), BARE),
        (("hg19/matrix.mtx", "hg19/genes.tsv", "hg19/barcodes.tsv"), BARE),
        (
            ("matrix.mtx", "genes.txt", "barcodes.txt"),
            {"sep": " ", "quoting": 1, "index_label": False},
        ),
        (("count_matrix.mtx", "all_genes.csv", "cells.csv"), {}),
    ],
)
def test_folders_as_geo_and_r_write_them(tmp_path, names, options):
    matrix, genes, barcodes = (tmp_path / name for name in names)
    matrix.parent.mkdir(exist_ok=True)
    with (gzip.open if matrix.suffix == ".gz" else open)(matrix, "wb") as file:
        matrix_market.mmwrite(file, sparse.coo_matrix(COUNTS if not options else COUNTS.T))
    for path, values in ((genes, COUNTS.columns), (barcodes, COUNTS.index)):
        pd.DataFrame({"x": values}, range(1, len(values) + 1)).to_csv(path, **options)
    assert_counts(read_cells(tmp_path, None))
    (matrix.parent / "GSM2_b.barcodes.tsv").write_text("other\n")
    assert_counts(read_cells(matrix, None))
    assert {genes, barcodes} <= set(files_read_with(matrix)) & set(files_read_with(tmp_path))
    barcodes.unlink()
    with pytest.raises(ValueError, match="Use the files of one run"):
        read_cells(matrix, None)


def test_loom(tmp_path):
    with h5py.File(tmp_path / "a.loom", "w") as file:
        file["matrix"] = COUNTS.T.to_numpy(np.uint16)
        file["row_attrs/Gene"] = np.array(COUNTS.columns, "S")
        file["col_attrs/CellID"] = np.array(COUNTS.index, object)
        file["col_attrs/Age"], file["col_attrs/TSNE"] = np.arange(120), np.zeros((120, 2))
    write_h5ad(read_cells(tmp_path / "a.loom", None), tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    assert_counts(adata)
    assert adata.obs["Age"].tolist() == list(range(120))


def test_a_file_of_a_newer_anndata(tmp_path):
    ad.AnnData(COUNTS).write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(tmp_path / "a.h5ad", "r+") as file:
        file["obs"].attrs["encoding-version"] = "9.0.0"
    with pytest.raises(ValueError, match="Upgrade anndata"):
        read_cells(tmp_path / "a.h5ad", None)


def test_numbers_with_thousands_separators_are_not_set_aside_as_text(tmp_path):
    with pytest.raises(ValueError, match="no thousands separator"):
        read_table(tmp_path, COUNTS.assign(Actb="1\xa0202"))


def test_cells_are_never_taken_for_annotations(tmp_path):
    table = COUNTS.rename(
        index=dict(zip(COUNTS.index, ["batch", "x", "y", "S1_counts"], strict=False))
    )
    assert_counts(read_table(tmp_path, table.T), table)
