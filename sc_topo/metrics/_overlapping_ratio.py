"""How well two sets of domains agree."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from sc_topo._genome.domain_overlap import shared_lengths
from sc_topo._genome.domains import Domains
from sc_topo.core.types import Floats, Ints32

DOMAINS_AT_ONCE = 800


def overlapping_ratio(one: Domains, other: Domains, *, level: int | None = 1) -> float:
    r"""Score two sets of domains by their best one-to-one matching (Zhang et al. 2021).

    .. math:: \frac{2 \sum_{(i, j)} |X_i \cap Y_j|}{\sum_i |X_i| + \sum_j |Y_j|}

    Lengths are in base pairs, so the sets may come from different bin sizes.

    Parameters
    ----------
    one, other
        Each a bin table with the result of :func:`~sc_topo.hic.tec_o`, a table of `chrom`,
        `start` and `end`, a BED file, or an increasing list of one chromosome's boundaries.
    level
        Compare the domains of this level, with the unsplit ones above it. Without a `level`
        column, nesting decides. `None` compares all domains as they are.

    Returns
    -------
    A number from 0 to 1, which is 1 for equal sets. The order of the sets does not matter.

    Examples
    --------
    >>> st.metrics.overlapping_ratio([0, 10, 20], [0, 15, 20])
    0.75
    """
    shared, lengths, other_lengths = shared_lengths(one, other, level)
    # The matcher's time grows with the square of its input, so it gets a few components at once.
    links = sparse.block_array([[None, shared], [shared.T, None]])
    component = connected_components(links, directed=False)[1]
    batch = np.bincount(component).cumsum()[component[shared.row]] // DOMAINS_AT_ONCE
    order = np.argsort(batch, kind="stable")
    batches = np.split(order, np.flatnonzero(np.diff(batch[order])) + 1) if shared.nnz else []
    matched = sum(_best_match(shared.row[k], shared.col[k], shared.data[k]) for k in batches)
    return float(2 * matched / (lengths.sum() + other_lengths.sum()))


def _best_match(rows: Ints32, columns: Ints32, shared: Floats) -> float:
    """Return the most length that pairs can share, if no domain is in two of them."""
    rows, columns = (
        np.unique(side, return_inverse=True)[1].astype(np.int32) for side in (rows, columns)
    )
    # Every domain gets a spare partner, so that a full matching exists; the matcher takes no zeros.
    own = np.arange(rows.max() + 1, dtype=np.int32)
    places = np.append(rows, own), np.append(columns, columns.max() + 1 + own)
    edges = sparse.csr_array((np.append(shared + 1, np.ones(len(own))), places))
    return float(edges[min_weight_full_bipartite_matching(edges, maximize=True)].sum() - len(own))
