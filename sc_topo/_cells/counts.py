"""Finding the counts behind a matrix of genes that may be normalised, logarithmised or scaled."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.embedding import in_memory
from sc_topo._cells.preprocess import gene_columns, holds_counts
from sc_topo.core.types import Floats32, Ints

INSPECTED_CELLS = 100
ROUNDING = 0.02  # how far values that were saved with few digits may be off
LARGEST_LOGARITHM = 25  # to any base that is in use


class Reader(NamedTuple):
    """Takes some genes from a block of cells, and undoes their scaling and their logarithm."""

    columns: Ints
    scaling: Floats32 | None  #: a row of means and a row of deviations
    log_base: float | None

    def __call__(self, block: Any) -> sparse.csr_matrix:
        """Return the values, as a copy."""
        values = block[:, self.columns].astype(np.float32, copy=False)
        if self.scaling is not None:
            mean, std = self.scaling
            values = values.toarray() if sparse.issparse(values) else values
            values = values * std + (mean if values.min() < 0 else 0)  # centring is optional
            values[np.abs(values) < ROUNDING] = 0
        values = sparse.csr_matrix(values)
        if self.log_base is not None:
            values.data = np.expm1(values.data * np.float32(math.log(self.log_base)))
        return values


class Source(NamedTuple):
    """A matrix of cells by genes, and the steps that it has been through."""

    name: str
    matrix: Any
    var: pd.DataFrame
    is_scaled: bool = False  #: by `sc.pp.scale`, which recorded each gene's mean and deviation
    log_base: float | None = None

    def reader(self, columns: Ints) -> Reader:
        """Return what undoes those steps for some columns."""
        if not self.is_scaled:
            return Reader(columns, None, self.log_base)
        scaling = self.var[["mean", "std"]].to_numpy(np.float32)[columns].T
        return Reader(columns, scaling, self.log_base)


def some_rows(matrix: Any, count: int) -> Any:
    """Read evenly spaced rows."""
    length = matrix.shape[0]
    return in_memory(matrix[np.linspace(0, length - 1, min(count, length)).astype(np.int64)])


def x_source(adata: Any, name: str) -> Source:
    """Return the `X` of an AnnData or of its `raw`."""
    var = adata.var if isinstance(adata.var, pd.DataFrame) else adata.var.to_memory()
    return Source(name, adata.X, var.set_axis(adata.var_names))


def find_counts(adata: AnnData, role: str) -> Source | None:
    """Return the first matrix that leads back to counts, up to a factor for each cell."""
    recorded = adata.uns.get("log1p")
    for source in _sources(adata, role):
        read = source.reader(np.flatnonzero(gene_columns(source.var)))
        values = read(some_rows(source.matrix, INSPECTED_CELLS))
        values.eliminate_zeros()
        if not values.nnz or not values.data.min() > 0:
            continue
        if holds_counts(values) or _is_proportional_to_counts(values):
            return source
        if values.data.max() > LARGEST_LOGARITHM:
            continue
        for base in (math.e, 2, 10):
            if _is_proportional_to_counts((values * math.log(base)).expm1()):
                return source._replace(log_base=base)
        if recorded is not None:
            return source._replace(log_base=recorded.get("base") or math.e)
    return None


def _sources(adata: AnnData, role: str) -> Iterator[Source]:
    """Yield the matrices of genes, those with the most genes and the fewest steps first."""
    x = x_source(adata, f"{role}.X")
    sources = [x] if adata.raw is None else [x, x_source(adata.raw, f"{role}.raw")]
    sources.sort(key=lambda source: -len(source.var))
    if "counts" in adata.layers:
        sources.append(x._replace(name=f"{role}.layers['counts']", matrix=adata.layers["counts"]))
    if {"mean", "std"} <= set(x.var):
        sources.append(x._replace(is_scaled=True))
    return (source for source in sources if source.matrix is not None and len(source.var))


def _is_proportional_to_counts(values: sparse.csr_matrix) -> bool:
    """Return whether the cells have one total, or whole multiples of their own lowest values."""
    values = values[np.diff(values.indptr) > 0].astype(float)
    totals = np.ravel(values.sum(axis=1))
    if len(totals) > 1 and totals.std() < ROUNDING / 10 * totals.mean():
        return True
    lowest = np.minimum.reduceat(values.data, values.indptr[:-1])
    multiples = values.data / lowest.repeat(np.diff(values.indptr))
    multiples = multiples[(multiples > 1 + ROUNDING) & (multiples < 5)]
    return bool(len(multiples) and np.mean(abs(multiples - multiples.round()) < ROUNDING) > 0.8)
