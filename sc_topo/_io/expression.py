"""Reading cells: AnnData files, 10x output, loom and tables."""

import csv
import warnings
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import io, sparse

from sc_topo._io.errors import expecting, naming
from sc_topo._io.expression_table import read_expression_table
from sc_topo._io.names import kind_of, matrix_files
from sc_topo._io.text import open_text
from sc_topo._logging import log

_KINDS = {".h5ad": "AnnData", ".zarr": "AnnData", ".h5": "10x Genomics", ".loom": "loom"}
#: What loom's writers call the names of cells and of genes.
_LOOM_NAMES = ["CellID", "obs_names", "Gene", "var_names", "Accession"]


def read_cells(
    path: Path,
    cells: str | None,
    *,
    names: str | None = None,
    annotations: Sequence[str] | None = None,
    say: Callable[[str], object] = log.info,
) -> AnnData:
    """Read cells by features. The options are those of `read_expression_table`."""
    kind = kind_of(path)
    with naming(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        if not path.is_dir() and kind not in (*_KINDS, ".mtx"):
            adata = read_expression_table(path, cells, names, annotations, say)
        elif cells or names or annotations:
            raise ValueError("--cells, --names and --annotations are for CSV and TSV tables.")
        elif kind not in _KINDS:
            adata = _read_matrix_market(*matrix_files(path))
        else:
            adata = _read_binary(path, kind)
    if _KINDS.get(kind) != "AnnData":
        adata.obs_names_make_unique()
        adata.var_names_make_unique()
    return adata


def _read_binary(path: Path, kind: str) -> AnnData:
    with expecting(_KINDS[kind]):
        if kind == ".h5":
            import scanpy as sc

            return sc.read_10x_h5(path, gex_only=False)
        return {".h5ad": ad.read_h5ad, ".zarr": ad.read_zarr, ".loom": _read_loom}[kind](path)


def _read_matrix_market(matrix: Path, features: Path, barcodes: Path) -> AnnData:
    values = io.mmread(matrix)
    genes, cells = _read_names(features), _read_names(barcodes)
    # 10x has a row for each gene. Other tools turn the matrix, or give the lists a header.
    for extra, counts in product(({0}, {0, 1}), (values.T, values)):
        if {len(cells) - counts.shape[0], len(genes) - counts.shape[1]} <= extra:
            break
    else:
        raise ValueError(
            f"The matrix is {values.shape[0]:,} by {values.shape[1]:,}, but {features.name} has "
            f"{len(genes):,} rows and {barcodes.name} {len(cells):,}. Use the files of one run."
        )
    obs = pd.DataFrame(index=[row[0] for row in cells[-counts.shape[0] :]])
    ids, *others = zip(*genes[-counts.shape[1] :], strict=False)
    var = pd.DataFrame({"gene_ids": ids}, list(others[0] if others else ids))
    if len(others) > 1 and {"Gene Expression", "Peaks"} & set(others[1]):
        var["feature_types"] = pd.Categorical(others[1])
    return AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs, var)


def _read_names(path: Path) -> list[list[str]]:
    """Return the rows of a list of names, with its header if any, but without R's row numbers."""
    with open_text(path) as file:
        lines = [line for line in file if line.strip()] or [""]
    separator = "," if kind_of(path) == ".csv" else " " if '" "' in lines[-1] else "\t"
    rows = list(csv.reader(lines, delimiter=separator))
    is_numbered = len(rows[-1]) > 1 and rows[-1][0] in map(str, range(len(rows) - 2, len(rows) + 1))
    return [row[is_numbered:] for row in rows]


def _read_loom(path: Path) -> AnnData:
    with h5py.File(path) as file:
        matrix = file["matrix"]
        step = max(64, 2**24 // matrix.shape[1] // 64 * 64)
        strips = [sparse.csr_matrix(matrix[k : k + step]) for k in range(0, len(matrix), step)]
        obs, var = (_attributes(file[name]) for name in ("col_attrs", "row_attrs"))
    return AnnData(sparse.vstack(strips, dtype=np.float32).T.tocsr(), obs, var)


def _attributes(group: h5py.Group) -> pd.DataFrame | None:
    columns = {name: each for name, each in group.items() if each.ndim == 1}
    table = pd.DataFrame(
        {n: (c.asstr("utf-8") if c.dtype.kind in "SO" else c)[:] for n, c in columns.items()}
    )
    name = next((name for name in _LOOM_NAMES if name in table), None)
    table.index = table.pop(name).astype(str).to_numpy() if name else table.index.astype(str)
    return table if columns else None
