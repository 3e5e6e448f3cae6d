"""Scanpy's standard preprocessing, on a copy of the counts."""

import warnings

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo.core.types import Bools

N_GENES, N_COMPONENTS = 2000, 50
#: With fewer features, whole numbers are more likely coordinates or scores than counts.
_FEWEST_GENES = 10
#: No logarithm of a count is this large.
_UNLOGGED = 100


def needs_preprocessing(adata: AnnData) -> bool:
    """Return whether `adata` has only counts, whole or estimated, and no PCA or graph."""
    has_graph = any(name in adata.obsp for name in ("connectivities", "tec_connectivities"))
    if has_graph or "X_pca" in adata.obsm or adata.X is None or adata.n_vars < _FEWEST_GENES:
        return False
    values = adata.X.data if sparse.issparse(adata.X) else np.ravel(adata.X, "K")
    if not values.size or not values.min() >= 0:
        return False
    sample = values[:: 1 + len(values) // 1_000_000]
    return bool((sample % 1 == 0).all() or (adata.n_vars > 50 and values.max() > _UNLOGGED))


def add_pca(adata: AnnData, n_pcs: int | None, seed: int) -> tuple[str, str, Bools]:
    """Add a PCA of the normalised counts to `obsm`.

    Return its key, the steps in words, and which cells have any counts.
    """
    import scanpy as sc

    if adata.X is None or min(adata.shape) < 3:
        raise ValueError(f"Preprocessing needs 3 cells and 3 genes in X; it has {adata.shape}.")
    counts = sparse.csr_matrix(adata.X, dtype=np.float32, copy=True)
    if not np.isfinite(counts.data).all() or counts.data.min(initial=0) < 0:
        raise ValueError("X has negative or missing values, so it is not counts to preprocess.")
    # Antibody and guide counts share a 10x matrix with the genes, on a far larger scale.
    if (genes := np.asarray(adata.var.get("feature_types") == "Gene Expression")).any():
        counts = counts[:, genes]
    filled = np.ravel(counts.sum(axis=1)) > 0
    if 2 * (empty := int((~filled).sum())) > adata.n_obs:
        raise ValueError(
            f"{empty:,} of the {adata.n_obs:,} cells have no counts. Give the filtered matrix."
        )

    copy = AnnData(counts[filled])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the empty genes
        sc.pp.normalize_total(copy)
        sc.pp.log1p(copy)
        if copy.n_vars > N_GENES:
            sc.pp.highly_variable_genes(copy, n_top_genes=N_GENES, subset=True)
        components = min(n_pcs or N_COMPONENTS, min(copy.shape) - 1)
        sc.pp.pca(copy, n_comps=components, random_state=seed)
    key = "X_pca_counts" if "X_pca" in adata.obsm else "X_pca"
    steps = (
        f"normalize_total, log1p, and {components} principal components of {copy.n_vars:,} genes"
    )
    adata.obsm[key] = np.zeros((adata.n_obs, components), np.float32)
    adata.obsm[key][filled] = copy.obsm["X_pca"]
    adata.uns[f"{key}_preprocessing"] = steps
    return key, steps, filled
