"""How the domains of two sets overlap each other, or a track."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from sc_topo._genome.domains import Domains, load_domains
from sc_topo._logging import listing
from sc_topo.core.chroms import UNPLACED, chrom_key, match_chroms
from sc_topo.core.intervals import Intervals, overlaps
from sc_topo.core.types import Floats


def shared_lengths(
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
    sides = []
    for each, own_names, own_keys in zip(sets, names, keys, strict=True):
        key_of = dict(zip(own_names, own_keys, strict=True))
        offsets = room * each.numbered_as(every, map(key_of.get, each.names)).codes
        order = np.argsort(offsets, kind="stable")
        sides += [(each.start + offsets)[order], (each.end + offsets)[order]]
    start, end, other_start, other_end = sides
    rows, columns, shared = overlaps(start, end, other_start, other_end)
    entries = shared.astype(float), (rows.astype(np.int32), columns.astype(np.int32))
    matrix = sparse.coo_array(entries, shape=(len(start), len(other_start)))
    return matrix, (end - start).astype(float), (other_end - other_start).astype(float)


def by_chromosome(domains: Intervals, track: Intervals) -> Iterator[tuple[slice, slice]]:
    """Yield the rows of the domains and of the track, for each chromosome that both have."""
    ours, theirs = domains.by_chrom(), track.by_chrom()
    spelling = match_chroms(ours, theirs)
    if not spelling:
        raise ValueError(
            f"The track covers {listing(theirs) or 'nothing'}, and the domains {listing(ours)}. "
            "Check the chromosome names."
        )
    for chrom, name in spelling.items():
        yield ours[chrom], theirs[name]
