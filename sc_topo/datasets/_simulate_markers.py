"""Simulated cell types with marker genes, after Liang et al. (2025)."""

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo.datasets._cells import check_size, labelled


def simulate_markers(
    n_clusters: int = 16,
    cluster_size: int = 50,
    *,
    n_markers: int = 20,
    random_state: int | None = 0,
) -> AnnData:
    """Simulate cell types that each raise a few marker genes.

    Values are uniform on (0, 1), but on (0.5, 1.2) for a type's own markers.

    Parameters
    ----------
    n_clusters
        The number of types.
    cluster_size
        Their mean size; each is within a fifth of it.
    n_markers
        The marker genes of each type. There are no other genes.
    random_state
        The seed.

    Returns
    -------
    The values in `X`, the types in `obs["label"]`, and each gene's type in `var["marker_of"]`.

    Examples
    --------
    >>> adata = st.datasets.simulate_markers(n_clusters=2, n_markers=2)
    >>> adata.var["marker_of"].tolist()
    ['type 0', 'type 0', 'type 1', 'type 1']
    """
    check_size(n_clusters=n_clusters, cluster_size=cluster_size, n_genes=n_clusters * n_markers)
    rng = np.random.default_rng(random_state)
    sizes = cluster_size + rng.integers(-(cluster_size // 5), cluster_size // 5 + 1, n_clusters)
    labels = rng.permutation(np.arange(n_clusters).repeat(sizes))
    marker_of = np.arange(n_clusters).repeat(n_markers)
    values = rng.random((len(labels), len(marker_of)), np.float32)
    adata = labelled(np.where(labels[:, None] == marker_of, 0.5 + 0.7 * values, values), labels)
    adata.var["marker_of"] = pd.Categorical.from_codes(marker_of, adata.obs["label"].cat.categories)
    return adata
