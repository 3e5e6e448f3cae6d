"""Reading cells: AnnData files, 10x files, and tables that may lie either way round."""

import inspect
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._io.errors import naming
from sc_topo._io.names import kind_of
from sc_topo._io.text import TOTAL, Layout, is_even_series, layout_of, read_matrix
from sc_topo._logging import log

# What a column of names is called, and what such names look like.
_CELL_COLUMN = re.compile(r"(cell|barcode|sample|spot)s?[ _.]?(id|name|barcode)?s?", re.I)
_GENE_COLUMN = re.compile(r"(gene|feature|symbol|ensembl|entrez)s?[ _.]?(id|name|symbol)?s?", re.I)
_OTHER_COLUMN = re.compile(r"id|index|name|x|unnamed: 0|length|start|end", re.I)
_CELL = re.compile(r".*[ACGT]{12}.*|(?i:cell[ _.-]?\d+)")
_GENE = re.compile(
    r"ENS[A-Z]*G\d{6}.*|FBgn\d+|WBGene\d+|AT\dG\d{5}|gene[ _.-]?\d+|MT[-.](ND|CO|ATP)\d"
    r"|RP[LS]\d\d?|CD\d+[A-G]?|ACTB|GAPDH|MALAT1|B2M|LYZ|NKG7|MS4A1",
    re.I,
)


def read_cells(path: Path, cells: str | None) -> AnnData:
    """Read cells by features. `cells` says whether they are a table's "rows" or "columns"."""
    kind = kind_of(path)
    is_table = not path.is_dir() and kind not in (".h5ad", ".h5", ".mtx")
    if cells and not is_table:
        raise ValueError(f"--cells is for CSV and TSV tables, and {path} is not one.")
    with naming(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* names are not unique")
        if is_table:
            return read_table(path, cells)
        try:
            if kind in (".h5ad", ".zarr"):
                return ad.read_zarr(path) if kind == ".zarr" else ad.read_h5ad(path)
            return _read_10x(path)
        except OSError:
            raise
        except Exception as error:  # these readers report a foreign file in many ways
            expected = "an AnnData file" if kind in (".h5ad", ".zarr") else "10x Genomics output"
            raise ValueError(f"This is not {expected} ({error}).") from None


def _read_10x(path: Path) -> AnnData:
    import scanpy as sc

    if kind_of(path) == ".h5":
        adata = sc.read_10x_h5(path, gex_only=False)
        adata.var_names_make_unique()
        return adata
    matrices = sorted(path.glob("*matrix.mtx*")) if path.is_dir() else [path]
    if len(matrices) != 1 or "matrix.mtx" not in matrices[0].name:
        raise ValueError("expected one matrix.mtx, with its features and barcodes beside it")
    folder, prefix = matrices[0].parent, matrices[0].name.partition("matrix.mtx")[0]
    options = {}
    if (folder / f"{prefix}features.tsv").exists() and matrices[0].suffix == ".mtx":  # STARsolo
        if "compressed" not in inspect.signature(sc.read_10x_mtx).parameters:
            raise ValueError("scanpy before 1.12 needs the three files gzipped")
        options["compressed"] = False
    return sc.read_10x_mtx(folder, prefix=prefix, gex_only=False, **options)


def read_table(path: Path, cells: str | None) -> AnnData:
    """Read a table of expression, and turn it so that its rows are cells."""
    layout = _with_numeric_header(layout_of(path))
    if not layout.sample:
        raise ValueError("There are no rows of numbers.")
    whole = read_matrix(layout, lead=_name_columns(layout))
    values, labels, header, titles = whole.without_repeats()
    if repeats := len(whole.row_labels) - len(labels):
        log.warning(f"{path}: {repeats:,} rows repeat an earlier one, and are read once.")
    lead = len(labels[0])
    if (width := layout.data_columns()[-1] + 1 - lead) < values.shape[1]:
        values, header = values[:, :width], header and header[:width]
    for k in np.flatnonzero(~np.isfinite(values.data))[:1]:
        row, column = values.indptr.searchsorted(k, "right") - 1, values.indices[k]
        raise ValueError(
            f"Row {labels[row][0] if lead else row + 1} has a missing or infinite value in column "
            f"{header[column] if header else lead + column + 1}. Fill it in, with 0 for no counts."
        )
    if (values.data.astype(np.float32) == values.data).all():
        values = values.astype(np.float32)

    names = [row[0] for row in labels] if lead else [str(n) for n in range(len(labels))]
    for name in filter(TOTAL.fullmatch, (header or [])[-1:]):
        raise ValueError(f"{name!r} is neither a cell nor a gene. Remove that column.")
    rows = pd.DataFrame([row[1:] for row in labels], pd.Index(names))
    rows.columns = [_column_name(titles, index) for index in range(1, lead)]
    columns = pd.DataFrame(index=header or [str(n) for n in range(values.shape[1])])
    if (cells or _cell_axis(titles, labels, header or [])) == "rows":
        adata = AnnData(values, obs=rows, var=columns)
    else:
        adata = AnnData(values.T.tocsr(), obs=columns, var=rows)
    adata.obs_names_make_unique()
    adata.var_names_make_unique()
    return adata


def _is_name_column(title: str) -> bool:
    return any(each.fullmatch(title) for each in (_CELL_COLUMN, _GENE_COLUMN, _OTHER_COLUMN))


def _with_numeric_header(layout: Layout) -> Layout:
    """Take a first row such as `gene, 101, 205` for the header."""
    if layout.header is None and len(layout.sample) > 1:
        first, *rest = layout.sample
        if len(first) == layout.width and (first[0] == "" or _is_name_column(first[0])):
            return replace(layout, header=first, sample=rest, skip=layout.skip + 1)
    return layout


def _name_columns(layout: Layout) -> int:
    """Count the leading columns that describe the rows even though they may be numbers."""
    titles = (layout.header or [])[: min(8, layout.width - 1)]
    named = [index + 1 for index, title in enumerate(titles) if _is_name_column(title)]
    if titles and titles[0].lower() == "x" and titles[1:2] in (["y"], ["Y"]):
        return 0  # coordinates, not the X that R calls a column of row names
    numbered = len(layout.sample) > 4 and is_even_series(layout.column(0))
    return max(named, default=int(numbered))


def _column_name(titles: list[str], index: int) -> str:
    title = titles[index].replace("/", "_")
    return title if title and titles.count(titles[index]) == 1 else f"column_{index + 1}"


def _cell_axis(titles: list[str], labels: list[list[str]], header: list[str]) -> str:
    """Tell from the names where the cells are. The table's shape says nothing, and is not used."""
    rows = [name for row in labels for name in row[:2]]
    corner = titles[0] if titles else ""
    in_rows = _CELL_COLUMN.fullmatch(corner) or _are_cells(rows) or _are_genes(header)
    in_columns = _GENE_COLUMN.fullmatch(corner) or _are_cells(header) or _are_genes(rows)
    if bool(in_rows) == bool(in_columns):
        raise ValueError(
            "The names do not show whether the cells are rows or columns. "
            "Add --cells rows or --cells columns."
        )
    return "rows" if in_rows else "columns"


def _are_cells(names: Sequence[str]) -> bool:
    return 3 * sum(bool(_CELL.fullmatch(name)) for name in names[:200]) > len(names[:200])


def _are_genes(names: Sequence[str]) -> bool:
    # A plate has wells such as B2 and samples such as CD4, so one or two prove nothing.
    return len({name for name in names if _GENE.fullmatch(name)}) >= 3
