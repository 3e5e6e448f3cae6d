"""Expression tables and 10x files."""

import gzip
import io

import h5py
import numpy as np
import pytest
from commands import COUNTS
from scipy import io as matrix_market
from scipy import sparse

from sc_topo._io.expression import read_cells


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
    with pytest.raises(ValueError, match=f"Row {SMALL.index[0]} has a missing .* column g0"):
        read_cells(tmp_path / "holes.csv", None)
