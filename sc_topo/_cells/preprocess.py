"""From a matrix of cells by genes to its principal components, by scanpy's standard steps."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo.core.types import Bools, Floats32

N_GENES, N_COMPONENTS = 2000, 50
#: With fewer features, whole numbers are more likely coordinates or scores than counts.
FEWEST_GENES = 10
#: No logarithm of a count is this large.
LARGEST_LOGARITHM = 100


class Pca(NamedTuple):
    """Principal components, with what it takes to apply them to other cells."""

    points: Floats32
    loadings: Floats32  #: a row for every gene, of zeros where the gene was not used
    variance: Floats32
    variance_ratio: Floats32
    target_sum: float | None  #: the total to which counts were scaled, if the values were counts

    def describe(self) -> str:
        """Return the steps in words."""
        first = "" if self.target_sum is None else "normalize_total, log1p, and "
        n_genes = self.loadings.any(axis=1).sum()
        return f"{first}{self.points.shape[1]} principal components of {n_genes:,} genes"


def holds_counts(matrix: Any) -> bool:
    """Return whether a matrix in memory holds counts, whole or estimated, and not logarithms."""
    values = matrix.data if sparse.issparse(matrix) else np.ravel(matrix, "K")
    if matrix.shape[1] < FEWEST_GENES or not values.size or not values.min() >= 0:
        return False
    sample = values[:: 1 + len(values) // 1_000_000]
    # Intensities of a small panel are large too, but are not counts.
    estimated = matrix.shape[1] > N_COMPONENTS and values.max() > LARGEST_LOGARITHM
    return bool(estimated or (sample % 1 == 0).all())


def gene_columns(var: pd.DataFrame) -> Bools:
    """Mark the genes. A 10x matrix also holds antibody and guide counts, on a far larger scale."""
    genes = np.broadcast_to(var.get("feature_types") == "Gene Expression", len(var))
    return np.array(genes | ~genes.any())


def principal_components(
    matrix: Any, genes: Bools, *, counts: bool, choose_genes: bool, n_pcs: int | None = None
) -> Pca:
    """Return the PCA of the `genes` of a matrix in memory, which is left as it is.

    If it holds `counts`, they are first scaled to the median total and logarithmised. With
    `choose_genes`, only the 2,000 most variable genes among these cells are used.
    """
    import scanpy as sc

    used = np.flatnonzero(genes)
    if min(matrix.shape[0], len(used)) < 3:
        raise ValueError(
            f"A PCA needs 3 cells and 3 genes; there are {matrix.shape[0]} and {len(used)}."
        )
    values = sparse.csr_matrix(matrix) if counts or sparse.issparse(matrix) else matrix
    aside, target_sum = AnnData(values[:, used].astype(np.float32)), None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about empty genes and cells
        if counts:
            totals = np.ravel(aside.X.sum(axis=1))
            target_sum = float(np.median(totals[totals > 0]))
            sc.pp.normalize_total(aside, target_sum=target_sum)
            sc.pp.log1p(aside)
        if choose_genes and len(used) > N_GENES:
            table = sc.pp.highly_variable_genes(
                aside, n_top_genes=N_GENES, flavor="seurat", inplace=False
            )
            variable = table["highly_variable"].to_numpy()
            aside, used = AnnData(aside.X[:, variable]), used[variable]
        sc.pp.pca(aside, n_comps=min(n_pcs or N_COMPONENTS, min(aside.shape) - 1))
    # The names of these slots depend on scanpy's preset.
    (points,), (components,) = aside.obsm.values(), aside.varm.values()
    loadings = np.zeros((matrix.shape[1], points.shape[1]), np.float32)
    loadings[used] = components
    variances = aside.uns["pca"]["variance"], aside.uns["pca"]["variance_ratio"]
    return Pca(np.ascontiguousarray(points, np.float32), loadings, *variances, target_sum)
