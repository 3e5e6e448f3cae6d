"""Whether the command has to preprocess its input, and the PCA that it then adds."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.embedding import USUAL_KEYS
from sc_topo._cells.preprocess import gene_columns, holds_counts, principal_components
from sc_topo.core.types import Bools


def needs_preprocessing(adata: AnnData) -> bool:
    """Return whether `adata` has only counts, and no embedding or graph."""
    has_graph = any(name in adata.obsp for name in ("connectivities", "tec_connectivities"))
    has_embedding = any(name in adata.obsm for name in USUAL_KEYS)
    return not (has_graph or has_embedding or adata.X is None) and holds_counts(adata.X)


def add_pca(adata: AnnData, n_pcs: int | None) -> tuple[str, str, Bools]:
    """Add a PCA of the normalised counts to `obsm`.

    Return its key, the steps in words, and which cells have any counts.
    """
    if adata.X is None:
        raise ValueError("The input has no X, so there are no counts to preprocess.")
    counts, genes = sparse.csr_matrix(adata.X), gene_columns(adata.var)
    if not np.isfinite(counts.data).all() or counts.data.min(initial=0) < 0:
        raise ValueError("X has negative or missing values, so it is not counts to preprocess.")
    filled = counts @ genes.astype(float) > 0
    if 2 * (empty := int((~filled).sum())) > adata.n_obs:
        raise ValueError(
            f"{empty:,} of the {adata.n_obs:,} cells have no counts. Give the filtered matrix."
        )
    pca = principal_components(counts[filled], genes, counts=True, choose_genes=True, n_pcs=n_pcs)
    key = "X_pca_counts" if "X_pca" in adata.obsm else "X_pca"
    adata.obsm[key] = np.zeros((adata.n_obs, pca.points.shape[1]), np.float32)
    adata.obsm[key][filled] = pca.points
    adata.uns[f"{key}_preprocessing"] = pca.describe()
    return key, pca.describe(), filled
