"""Finding the values of the genes by scanpy's rules, and reading some cells of them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.blocks import is_in_memory
from sc_topo._cells.clusters import Clusters, sample_cells
from sc_topo._cells.embedding import in_memory
from sc_topo._cells.preprocess import gene_columns
from sc_topo._logging import listing
from sc_topo._slots import lookup
from sc_topo.core.types import Ints

#: Files are read in blocks of rows, so a draw from all over an atlas would read all of it. Cells
#: are drawn from this many random blocks, and from elsewhere only for a rare cluster.
N_BLOCKS, BLOCK_ROWS, FEWEST_CELLS = 250, 1000, 100
GENES_AT_ONCE = 100  # of a matrix that lies on disk gene by gene


class Expression(NamedTuple):
    """A matrix of cells by genes, which may lie on disk or in Dask."""

    matrix: Any
    var: pd.DataFrame
    genes: pd.Index
    is_raw: bool
    log_base: float | None  #: as `sc.pp.log1p` recorded it
    rows: Ints | None  #: in a MuData, each cell's row of the matrix, or -1 if it has none

    def measured(self, clusters: Clusters) -> np.ndarray:
        """Return each cell's cluster, or -1 for a cell that has none or is not in the matrix."""
        return clusters.codes if self.rows is None else np.where(self.rows < 0, -1, clusters.codes)

    def draw(self, clusters: Clusters, most: int, rng: np.random.Generator) -> Ints:
        """Return up to `most` random cells of each cluster, which are quick to read."""
        codes = self.measured(clusters)
        if len(codes) <= N_BLOCKS * BLOCK_ROWS or is_in_memory(self.matrix):
            return sample_cells(codes, most, rng)
        blocks = rng.choice(-(-len(codes) // BLOCK_ROWS), N_BLOCKS, replace=False)
        near = np.ravel(np.sort(blocks)[:, None] * BLOCK_ROWS + np.arange(BLOCK_ROWS))
        near = near[near < len(codes)]
        near = near[sample_cells(codes[near], most, rng)]
        fewest = min(most, FEWEST_CELLS)
        is_rare = np.bincount(codes[near], minlength=len(clusters.names)) < fewest
        far = sample_cells(codes, fewest, rng)
        return np.union1d(near[~is_rare[codes[near]]], far[is_rare[codes[far]]])

    def read(self, cells: Ints, columns: Ints | None = None) -> Any:
        """Return some cells, and all genes or some, as a numpy array or a CSR matrix."""
        return read_rows(self.matrix, cells if self.rows is None else self.rows[cells], columns)

    def logarithms(self, counts: Any, target_sum: float) -> sparse.csr_matrix:
        """Scale cells that were read with all their genes to one total, and logarithmise them."""
        values = sparse.csr_matrix(counts, dtype=np.float32, copy=True)
        totals = values @ gene_columns(self.var).astype(np.float32)
        scales = target_sum / np.where(totals > 0, totals, 1)
        values.data = np.log1p(values.data * scales.repeat(np.diff(values.indptr)))
        return values


def read_rows(matrix: Any, rows: Ints, columns: Ints | None = None) -> Any:
    """Return part of a matrix that may lie on disk or in Dask, as a numpy array or a CSR matrix."""
    if is_in_memory(matrix):
        matrix = in_memory(matrix)
        values = (matrix if columns is None else matrix[:, columns])[rows]
    elif getattr(matrix, "format", None) == "csc":
        wanted = np.arange(matrix.shape[1]) if columns is None else columns
        parts = np.array_split(wanted, 1 + len(wanted) // GENES_AT_ONCE)
        values = sparse.hstack([in_memory(matrix[:, part])[rows] for part in parts])
    else:
        order = np.argsort(rows)  # as files need them
        values = in_memory(matrix[rows[order]])[np.argsort(order)]
        values = values if columns is None else values[:, columns]
    return sparse.csr_matrix(values) if sparse.issparse(values) else np.asarray(values)


def modalities(adata: AnnData) -> list[str | None]:
    """Return a MuData's modalities, with RNA first, or `[None]` for an AnnData."""
    return sorted(getattr(adata, "mod", [None]), key=lambda name: str(name).lower() != "rna")


def modality_rows(mdata: AnnData, modality: str) -> Ints:
    """Return each cell's row in one modality of a MuData, or -1 if it has none."""
    return np.ravel(mdata.obsmap[modality]).astype(np.int64) - 1


def find_expression(
    adata: AnnData,
    layer: str | None,
    use_raw: bool | None,
    gene_symbols: str | None = None,
    modality: str | None = None,
) -> Expression:
    """Return a layer, or `raw`, or `X`. By default `raw` is taken if there is one."""
    rows, known = None, modalities(adata)
    if modality is not None and modality not in known:
        raise KeyError(
            f"modality={modality!r} needs a MuData that has it. This object has: "
            f"{listing(filter(None, known)) or 'no modalities'}."
        )
    if (modality := modality or known[0]) is not None:
        adata, rows = adata.mod[modality], modality_rows(adata, modality)
    use_raw = adata.raw is not None and layer is None if use_raw is None else use_raw
    if use_raw and (adata.raw is None or layer is not None):
        raise ValueError("use_raw=True needs adata.raw, and no layer.")
    source = adata.raw if use_raw else adata
    matrix = source.X if layer is None else lookup(adata, "layers", layer)
    var = source.var if isinstance(source.var, pd.DataFrame) else source.var.to_memory()
    genes = var.index
    if gene_symbols is not None:
        if gene_symbols not in var:
            raise KeyError(
                f"adata.{'raw.' * use_raw}var has no {gene_symbols!r}. It has: {list(var)}."
            )
        symbols = var[gene_symbols].astype(object)
        genes = pd.Index(symbols.where(symbols.notna() & (symbols != ""), genes).astype(str))
    log_base = adata.uns.get("log1p", {}).get("base")
    return Expression(matrix, var, genes[:0] if matrix is None else genes, use_raw, log_base, rows)
