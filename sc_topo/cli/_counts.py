"""The PCA that `sc-topo cluster` adds to an input that has only its genes."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.blocks import Blocks, is_in_memory
from sc_topo._cells.counts import Reader
from sc_topo._cells.embedding import PCA_KEY, in_memory
from sc_topo._cells.gene_space import Projection
from sc_topo._cells.preprocess import gene_columns, principal_components
from sc_topo._slots import params
from sc_topo.core.types import Bools, Floats32

#: The PCA of a matrix on disk is fitted to this many runs of cells, and applied to the others.
N_RUNS, RUN = 500, 100


def add_pca(
    adata: AnnData, n_pcs: int | None, workers: int, *, counts: bool
) -> tuple[str, str, Bools]:
    """Add a PCA of `X` to `obsm`, after normalising it if it holds `counts`.

    Return its key, the steps in words, and which cells have any data.
    """
    if adata.X is None:
        raise ValueError("The input has no X, so there are no counts to preprocess.")
    # A matrix that is stored gene by gene cannot be read a few cells at a time.
    matrix = in_memory(adata.X) if getattr(adata.X, "format", None) == "csc" else adata.X
    fitted = sparse.csr_matrix(matrix if is_in_memory(matrix) else spread_rows(matrix, N_RUNS))
    if not np.isfinite(fitted.data).all() or (counts and fitted.data.min(initial=0) < 0):
        raise ValueError("X has negative or missing values, so it is not counts to preprocess.")
    genes = gene_columns(adata.var)
    if not counts and "highly_variable" in adata.var:
        genes = adata.var["highly_variable"].to_numpy(bool)
    filled = fitted @ genes.astype(float) != 0
    if filled.mean() < 0.5:
        raise ValueError(
            f"{1 - filled.mean():.0%} of the cells have no counts. Give the filtered matrix."
        )
    pca = principal_components(
        fitted[filled], genes, counts=counts, choose_genes=counts, n_pcs=n_pcs
    )
    if len(filled) == adata.n_obs:
        points: Floats32 = np.zeros((adata.n_obs, pca.points.shape[1]), np.float32)
        points[filled] = pca.points
    else:
        loadings = pca.loadings[genes]
        used = np.flatnonzero(loadings.any(axis=1))
        read = Reader(np.flatnonzero(genes), None, None)
        project = Projection("X", read, pca.target_sum, used, loadings[used])
        points = Blocks(matrix, project, workers).read()
        centre, filled = project(fitted[filled]).mean(axis=0), points.any(axis=1)
        np.subtract(points, centre, out=points, where=filled[:, None])

    key = "X_pca_counts" if PCA_KEY in adata.obsm else PCA_KEY
    adata.obsm[key], adata.uns[f"{key}_preprocessing"] = points, pca.describe()
    if key == PCA_KEY:  # with these, the output can be the reference of `tl.project`
        adata.varm["PCs"] = pca.loadings
        adata.uns["pca"] = params(
            variance=pca.variance, variance_ratio=pca.variance_ratio, target_sum=pca.target_sum
        )
    return key, pca.describe(), filled


def spread_rows(matrix: Any, n_runs: int) -> sparse.csr_matrix:
    """Read runs of cells from all over a matrix, which a file serves faster than single cells."""
    starts = range(0, matrix.shape[0], max(matrix.shape[0] // n_runs, RUN))
    runs = [sparse.csr_matrix(in_memory(matrix[start : start + RUN])) for start in starts]
    return sparse.vstack(runs, "csr")
