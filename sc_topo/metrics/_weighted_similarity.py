"""How well one set of domains recovers another."""

import numpy as np

from sc_topo._genome.domain_overlap import shared_lengths
from sc_topo._genome.domains import Domains


def weighted_similarity(one: Domains, other: Domains, *, level: int | None = 1) -> float:
    r"""Score how well `one` recovers each domain of `other` (Li et al. 2018).

    .. math:: \frac{1}{\sum_j |Y_j|} \sum_j |Y_j| \max_i \frac{|X_i \cap Y_j|}{\sqrt{|X_i| |Y_j|}}

    Parameters
    ----------
    one, other
        The sets :math:`X` and :math:`Y`, in any form that :func:`overlapping_ratio` takes.
        `other` is the reference.
    level
        As in :func:`overlapping_ratio`.

    Returns
    -------
    A number from 0 to 1, which is 1 for equal sets.

    Examples
    --------
    >>> st.metrics.weighted_similarity([0, 10, 20, 30, 40], [0, 40])
    0.5
    """
    shared, lengths, other_lengths = shared_lengths(one, other, level)
    best = np.zeros(len(other_lengths))
    similarity = shared.data / np.sqrt(lengths[shared.row] * other_lengths[shared.col])
    np.maximum.at(best, shared.col, similarity)
    return float(np.average(best, weights=other_lengths))
