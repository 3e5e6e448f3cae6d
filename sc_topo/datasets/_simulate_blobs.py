"""Simulated round clusters, after Liang et al. (2025)."""

import numpy as np
from anndata import AnnData

from sc_topo.datasets._cells import check_size, labelled


def simulate_blobs(
    n_clusters: int = 14,
    cluster_size: int = 150,
    *,
    n_dims: int = 2,
    std: float = 1.2,
    spread: float = 10.0,
    random_state: int | None = 0,
) -> AnnData:
    """Simulate round Gaussian clusters.

    Parameters
    ----------
    n_clusters, cluster_size, n_dims
        The number of clusters, of cells in each, and of coordinates.
    std
        Each cluster's standard deviation.
    spread
        The centres are uniform within this distance of 0 along each axis, so some may overlap.
    random_state
        The seed.

    Returns
    -------
    The coordinates in `X`, and the clusters in `obs["label"]`.

    Examples
    --------
    >>> st.datasets.simulate_blobs(n_clusters=3, cluster_size=20).shape
    (60, 2)
    """
    check_size(n_clusters=n_clusters, cluster_size=cluster_size, n_dims=n_dims)
    rng = np.random.default_rng(random_state)
    labels = rng.permutation(np.arange(n_clusters).repeat(cluster_size))
    centres = rng.uniform(-spread, spread, (n_clusters, n_dims)).astype(np.float32)
    points = rng.standard_normal((len(labels), n_dims), np.float32)
    points *= np.float32(std)
    points += centres[labels]
    return labelled(points, labels)
