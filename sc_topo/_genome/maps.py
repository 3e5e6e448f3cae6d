"""From a contact file to the bins and contacts that were asked for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._genome.bins import bin_table
from sc_topo._genome.regions import View
from sc_topo._genome.selection import select_bins, select_weights
from sc_topo._io.contacts import open_map
from sc_topo._io.errors import naming
from sc_topo._io.stored import Options, StoredMap, inverse
from sc_topo._logging import listing, log
from sc_topo.core.balance import coverage_spreads
from sc_topo.core.chroms import UNPLACED, match_chroms
from sc_topo.core.intervals import Intervals
from sc_topo.core.pixel_sum import PixelSum
from sc_topo.core.symmetry import checked_counts
from sc_topo.core.types import Floats


class LoadedMap(NamedTuple):
    """What `read` returns, as arrays. For one cell, an AnnData would take as long as the file."""

    bins: Intervals
    contacts: sparse.csr_matrix
    lengths: Mapping[str, int] | None  #: Of the chromosomes, if the file gives them.
    facts: Mapping[str, Any]
    last_contacts: Mapping[str, int] | None = None  #: Of read pairs that give no lengths.

    def table(self) -> AnnData:
        """Return the bin table."""
        sizes, last = (
            pd.DataFrame({"chrom": list(each), "length": list(each.values())}) if each else None
            for each in (self.lengths, self.last_contacts)
        )
        return bin_table(
            self.bins, self.contacts, chromsizes=sizes, last_contacts=last, **self.facts
        )

    def with_lengths(self, lengths: Mapping[str, int]) -> "LoadedMap":
        """Record the chromosomes' lengths, and end their last bins there."""
        bins, spelling = self.bins, match_chroms(self.bins.names, lengths)
        if missing := [name for name in bins.names if name not in spelling]:
            raise ValueError(f"chromsizes has no {listing(missing)}. It has {listing(lengths)}.")
        own = {name: lengths[spelling[name]] for name in bins.names}
        end = np.array(list(own.values()))[bins.codes]
        for row in np.flatnonzero(bins.start >= end)[:1]:
            raise ValueError(
                f"The bin {bins.label(row)} lies past its chromosome's end, {end[row]:,}. "
                "Give the chromsizes of the map's assembly."
            )
        return self._replace(bins=replace(bins, end=np.minimum(bins.end, end)), lengths=own)


def load_map(uri: str, options: Options, regions: View | None, weight: str | None) -> LoadedMap:
    """Read a file, given checked options."""
    with naming(uri), open_map(uri, options) as stored:
        loaded = gather(stored, options, regions, weight)
    log.info(f"Read {len(loaded.bins):,} bins and {loaded.contacts.nnz:,} entries from {uri}.")
    bins = replace(loaded.bins, value=_checked_weights(loaded, uri))
    return loaded._replace(bins=bins, facts={**loaded.facts, "source": uri})


def gather(
    stored: StoredMap, options: Options, regions: View | None, weight: str | None
) -> LoadedMap:
    """Collect the part of a stored map that was asked for."""
    if stored.has_coordinates and (options.start or options.chrom is not None):
        if options.start or regions is not None:
            raise ValueError("The map has its own coordinates. Leave out chrom and start.")
        regions = str(options.chrom)
    placed = stored.has_coordinates or options.chrom is not None
    if not placed and regions is not None and UNPLACED not in str(regions):
        raise ValueError("The file names no chromosome. To pick regions, give it as chrom.")
    selection = select_bins(stored, options.resolution, regions, options.max_distance)
    bins = replace(selection.bins, value=select_weights(stored, selection, weight))
    total = PixelSum(selection.target, selection.reach)
    for rows, columns, values in stored.pixels(selection.stored_runs(), selection.stored_reach()):
        total.add(rows, columns, checked_counts(values))
    limits = filter(None, [options.max_distance, stored.max_distance])
    facts = {
        "placed": placed,
        "resolution": selection.size,
        "assembly": stored.assembly,
        "max_distance": min(limits, default=None),
        "view": selection.view,
    }
    return LoadedMap(bins, total.symmetric(), stored.lengths, facts, stored.last_contacts)


def _checked_weights(loaded: LoadedMap, uri: str) -> Floats | None:
    """Return the stored weights the way round in which they even out the bins' coverage."""
    if (weights := loaded.bins.value) is None:
        return None
    raw, multiplied, divided = coverage_spreads(loaded.contacts, weights, loaded.bins.codes)
    if divided < 0.8 * raw < multiplied:
        log.warning(f"{uri}: the weights even out the coverage only as divisors, and are read so.")
        return inverse(weights)
    if multiplied > 4 * raw:
        log.warning(
            f"{uri}: the weights make the coverage less even. If the counts are balanced already, "
            "or the weights are another map's, read it with weight=None."
        )
    return weights
