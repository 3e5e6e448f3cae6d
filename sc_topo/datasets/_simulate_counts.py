"""Simulated raw counts of known cell types, after Liang et al. (2025)."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo.datasets._cells import check_size, labelled

ROWS_PER_DRAW = 2048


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

    Examples
    --------
    >>> adata = st.datasets.simulate_counts(200, 500, shares=(0.9, 0.1))
    >>> adata.shape, adata.obs["label"].nunique()
    ((200, 500), 2)
    """
    check_size(n_cells=n_cells, n_genes=n_genes)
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
    return labelled(sparse.vstack(blocks, format="csr"), labels)
