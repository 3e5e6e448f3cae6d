"""How well two sets of domains agree."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from sc_topo.core.types import Floats, Ints32
from sc_topo.hic._bins import UNPLACED
from sc_topo.hic._domains import Domains, load_domains
from sc_topo.hic._genome import chrom_key, listing
from sc_topo.hic._intervals import overlaps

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
    shared, lengths, other_lengths = _overlaps(one, other, level)
    # The matcher's time grows with the square of its input, so it gets a few components at once.
    links = sparse.block_array([[None, shared], [shared.T, None]])
    component = connected_components(links, directed=False)[1]
    batch = np.bincount(component).cumsum()[component[shared.row]] // DOMAINS_AT_ONCE
    order = np.argsort(batch, kind="stable")
    batches = np.split(order, np.flatnonzero(np.diff(batch[order])) + 1) if shared.nnz else []
    matched = sum(_best_match(shared.row[k], shared.col[k], shared.data[k]) for k in batches)
    return float(2 * matched / (lengths.sum() + other_lengths.sum()))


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
    """
    shared, lengths, other_lengths = _overlaps(one, other, level)
    best = np.zeros(len(other_lengths))
    similarity = shared.data / np.sqrt(lengths[shared.row] * other_lengths[shared.col])
    np.maximum.at(best, shared.col, similarity)
    return float(np.average(best, weights=other_lengths))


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


def _overlaps(
    one: Domains, other: Domains, level: int | None
) -> tuple[sparse.coo_array, Floats, Floats]:
    """Return the length that each pair of domains shares, and the domains' own lengths."""
    sets = [load_domains(each, None, level) for each in (one, other)]
    names = [list(each.by_chrom()) for each in sets]
    keys = [[chrom_key(name) for name in each] for each in names]
    if [chrom_key(UNPLACED)] in keys and len(keys[0]) == len(keys[1]) == 1:
        keys[1] = keys[0]
    if set(keys[0]).isdisjoint(keys[1]):
        raise ValueError(
            f"The sets share no chromosome: one has {listing(names[0])}, other {listing(names[1])}."
        )

    # Lay the chromosomes end to end, so that one search serves them all.
    every, room = sorted({*keys[0], *keys[1]}), max(each.end.max() for each in sets)
    spans = []
    for each, own_names, own_keys in zip(sets, names, keys, strict=True):
        key_of = dict(zip(own_names, own_keys, strict=True))
        offsets = room * each.numbered_as(every, map(key_of.get, each.names)).codes
        order = np.argsort(offsets, kind="stable")
        spans += [(each.start + offsets)[order], (each.end + offsets)[order]]
    start, end, other_start, other_end = spans
    rows, columns, shared = overlaps(start, end, other_start, other_end)
    entries = shared.astype(float), (rows.astype(np.int32), columns.astype(np.int32))
    matrix = sparse.coo_array(entries, shape=(len(start), len(other_start)))
    return matrix, (end - start).astype(float), (other_end - other_start).astype(float)
