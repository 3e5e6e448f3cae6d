"""Adding up the maps of replicates."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse

from sc_topo._genome.maps import LoadedMap
from sc_topo._io.errors import naming
from sc_topo.core.chroms import match_chroms
from sc_topo.core.intervals import Intervals
from sc_topo.core.pixels import storage_dtype, wrap_csr


def pool(maps: Iterable[LoadedMap]) -> LoadedMap:
    """Add up maps, one at a time, on every bin that any of them has. Weights are dropped."""
    maps = iter(maps)
    total = next(maps)
    sources = [total.facts["source"]]
    for each in maps:
        sources.append(each.facts["source"])
        with naming(sources[-1]):
            total = _add(total, each)
    return total._replace(facts={**total.facts, "source": sources})


def _add(total: LoadedMap, other: LoadedMap) -> LoadedMap:
    sizes = [each.facts["resolution"] for each in (other, total)]
    if sizes[0] != sizes[1]:
        raise ValueError(
            f"Its bin size is {sizes[0] or 'variable'}, but that of the first map is "
            f"{sizes[1] or 'variable'}. Give a resolution that all the maps have."
        )
    if other.facts["placed"] != total.facts["placed"]:
        raise ValueError("Only some of the maps name their chromosome. Give it as chrom.")
    if len({_holds_counts(each.contacts) for each in (total, other) if each.contacts.nnz}) > 1:
        raise ValueError("Some maps hold counts and others normalised values. Use raw counts.")
    _require_one_assembly(other.facts.get("assembly"), total.facts.get("assembly"))
    spelling = match_chroms(other.bins.names, total.bins.names)
    lengths = dict(total.lengths or {})
    for name, length in (other.lengths or {}).items():
        if (known := lengths.setdefault(spelling.get(name, name), length)) != length:
            raise ValueError(
                f"Its {name} is {length:,} bp long, but {known:,} in an earlier map. "
                "Use maps of one assembly."
            )
    spelt = [spelling.get(name, name) for name in other.bins.names]
    names = list(dict.fromkeys([*total.bins.names, *spelt]))
    sides = replace(total.bins, names=names), other.bins.numbered_as(names, spelt)
    bins = _union(*sides, lengths)
    one, two = (
        _moved(each.contacts, side, bins) for each, side in zip((total, other), sides, strict=True)
    )
    if int(one.data.max(initial=0)) + int(two.data.max(initial=0)) >= 2**31:
        one = one.astype(np.float64)
    contacts = one + two
    contacts.data = contacts.data.astype(storage_dtype(contacts.data), copy=False)
    limits = [each.facts.get("max_distance") for each in (total, other)]
    facts = {**total.facts, "max_distance": min(filter(None, limits), default=None)}
    last = dict(total.last_contacts or {})
    for name, position in (other.last_contacts or {}).items():
        last[spelling.get(name, name)] = max(position, last.get(spelling.get(name, name), 0))
    return LoadedMap(bins, contacts, lengths or None, facts, last)


def _require_one_assembly(own: str | None, first: str | None) -> None:
    """Refuse hg19 beside hg38. Names of different kinds, such as hg38 and GRCh38, say nothing."""
    one, other = (re.fullmatch(r"([a-z]+)(\d+)", str(name).lower()) for name in (own, first))
    if one and other and one[1] == other[1] and one[2] != other[2]:
        raise ValueError(f"It is of {own}, but the first map of {first}. Use maps of one assembly.")


def _holds_counts(contacts: sparse.csr_matrix) -> bool:
    return contacts.dtype.kind == "i" or not (contacts.data % 1).any()


def _union(one: Intervals, other: Intervals, lengths: dict[str, int]) -> Intervals:
    """Return the bins of both. A file without lengths may end in a longer last bin, or early."""
    codes, start, end = np.hstack([(each.codes, each.start, each.end) for each in (one, other)])
    end = np.minimum(end, np.array([lengths.get(name, end.max()) for name in one.names])[codes])
    bins = Intervals(one.names, codes, start, end)[np.lexsort((-end, start, codes))]
    bins = bins[np.append(True, (np.diff(bins.codes) != 0) | (np.diff(bins.start) != 0))]
    overlapping = np.append((np.diff(bins.codes) == 0) & (bins.start[1:] < bins.end[:-1]), False)
    for row in np.flatnonzero(overlapping | (bins.widths <= 0))[:1]:
        raise ValueError(
            f"Its bins do not line up with those of the first map, at {bins.label(row)}. "
            "Use maps of one assembly and resolution."
        )
    return bins


def _moved(contacts: sparse.csr_matrix, own: Intervals, bins: Intervals) -> sparse.csr_matrix:
    """Return contacts between the `own` bins as contacts between `bins`, which include them."""
    rows = bins.find(own, "start")
    if np.array_equal(rows, np.arange(len(bins))):
        return contacts
    lengths = np.zeros(len(bins) + 1, np.int64)
    lengths[rows + 1] = np.diff(contacts.indptr)
    ordered = contacts[rows.argsort()]
    return wrap_csr(lengths.cumsum(), rows[ordered.indices], ordered.data)
