"""Simulated cells with known types, after the three simulations of Liang et al. (2025)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._slots import check_count
from sc_topo.core.types import Ints

MAX_VALUES = 2**30
ROWS_PER_DRAW = 2048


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
    """
    _check_size(n_clusters=n_clusters, cluster_size=cluster_size, n_dims=n_dims)
    rng = np.random.default_rng(random_state)
    labels = rng.permutation(np.arange(n_clusters).repeat(cluster_size))
    centres = rng.uniform(-spread, spread, (n_clusters, n_dims)).astype(np.float32)
    points = rng.standard_normal((len(labels), n_dims), np.float32)
    points *= np.float32(std)
    points += centres[labels]
    return _labelled(points, labels)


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
    """
    _check_size(n_clusters=n_clusters, cluster_size=cluster_size, n_genes=n_clusters * n_markers)
    rng = np.random.default_rng(random_state)
    sizes = cluster_size + rng.integers(-(cluster_size // 5), cluster_size // 5 + 1, n_clusters)
    labels = rng.permutation(np.arange(n_clusters).repeat(sizes))
    marker_of = np.arange(n_clusters).repeat(n_markers)
    values = rng.random((len(labels), len(marker_of)), np.float32)
    adata = _labelled(np.where(labels[:, None] == marker_of, 0.5 + 0.7 * values, values), labels)
    adata.var["marker_of"] = pd.Categorical.from_codes(marker_of, adata.obs["label"].cat.categories)
    return adata


def simulate_counts(
    n_cells: int = 1000,
    n_genes: int = 2000,
    *,
    shares: Sequence[float] = (0.4, 0.3, 0.3),
    changed: float = 0.1,
    depth: float = 10_000,
    random_state: int | None = 0,
) -> AnnData:
    """Simulate raw counts in the manner of Splatter (Zappia et al. 2017).

    Gene means are gamma-distributed, each type scales some genes by a log-normal factor, and the
    counts are gamma-Poisson around each cell's log-normal depth.

    Parameters
    ----------
    n_cells, n_genes
        The size of the matrix.
    shares
        The expected share of each type.
    changed
        The share of genes that each type raises or lowers.
    depth
        The median count per cell.
    random_state
        The seed.

    Returns
    -------
    Sparse counts in `X`, and the types in `obs["label"]`.
    """
    _check_size(n_cells=n_cells, n_genes=n_genes)
    if not len(shares) or min(shares) <= 0 or not 0 <= changed <= 1 or depth <= 0:
        raise ValueError("shares and depth must be positive, and changed between 0 and 1.")
    rng, shape = np.random.default_rng(random_state), (len(shares), n_genes)
    labels = rng.choice(len(shares), n_cells, p=np.divide(shares, sum(shares)))
    signs = rng.choice([-1, 0, 1], shape, p=[changed / 2, 1 - changed, changed / 2])
    profiles = rng.gamma(0.6, 1, n_genes) * rng.lognormal(0.1, 0.4, shape) ** signs
    profiles /= profiles.sum(axis=1, keepdims=True)
    blocks = []
    for start in range(0, n_cells, ROWS_PER_DRAW):
        types = labels[start : start + ROWS_PER_DRAW]
        means = profiles[types] * rng.lognormal(np.log(depth), 0.2, (len(types), 1))
        dispersion = (0.1 + (means + 1e-3) ** -0.5) ** 2
        counts = rng.poisson(rng.gamma(1 / dispersion, means * dispersion))
        blocks.append(sparse.csr_matrix(counts, dtype=np.float32))
    return _labelled(sparse.vstack(blocks, format="csr"), labels)


def _check_size(**counts: int) -> None:
    for name, count in counts.items():
        check_count(name, count)
    if np.prod(list(counts.values()), dtype=float) > MAX_VALUES:
        raise ValueError(f"{counts} makes over {MAX_VALUES:,} values. Simulate fewer.")


def _labelled(values: Any, labels: Ints) -> AnnData:
    types = pd.Categorical.from_codes(labels, [f"type {i}" for i in range(labels.max() + 1)])
    return AnnData(values, obs={"label": types})
