"""From a contact file to the bins and contacts that were asked for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._genome.bins import bin_table
from sc_topo._genome.regions import View
from sc_topo._genome.selection import select_bins, select_weights
from sc_topo._io.contacts import open_map
from sc_topo._io.errors import naming
from sc_topo._io.stored import Options
from sc_topo._logging import log
from sc_topo.core.chroms import UNPLACED
from sc_topo.core.intervals import Intervals
from sc_topo.core.pixel_sum import PixelSum
from sc_topo.core.symmetry import checked_counts


class LoadedMap(NamedTuple):
    """What `read` returns, as arrays. For one cell, an AnnData would take as long as the file."""

    bins: Intervals
    contacts: sparse.csr_matrix
    lengths: Mapping[str, int] | None  #: Of the chromosomes, if the file gives them.
    facts: Mapping[str, Any]

    def table(self) -> AnnData:
        """Return the bin table."""
        sizes = None
        if self.lengths:
            sizes = pd.DataFrame({"chrom": list(self.lengths), "length": [*self.lengths.values()]})
        return bin_table(self.bins, self.contacts, chromsizes=sizes, **self.facts)


def load_map(uri: str, options: Options, regions: View | None, weight: str | None) -> LoadedMap:
    """Read a file, given checked options."""
    with naming(uri), open_map(uri, options) as stored:
        if stored.has_coordinates and (options.start or options.chrom is not None):
            if options.start or regions is not None:
                raise ValueError(
                    "The file has its own coordinates. Pick a part with regions alone."
                )
            regions = str(options.chrom)
        placed = stored.has_coordinates or options.chrom is not None
        if not placed and regions is not None and UNPLACED not in str(regions):
            raise ValueError("The file names no chromosome. To pick regions, give it as chrom.")
        selection = select_bins(stored, options.resolution, regions, options.max_distance)
        bins = replace(selection.bins, value=select_weights(stored, selection, weight))
        total = PixelSum(selection.target, selection.reach)
        for rows, columns, values in stored.pixels(
            selection.stored_runs(), selection.stored_reach()
        ):
            total.add(rows, columns, checked_counts(values))
    contacts = total.symmetric()
    log.info(f"Read {len(bins):,} bins and {contacts.nnz:,} matrix entries from {uri}.")
    facts = {
        "placed": placed,
        "source": uri,
        "resolution": selection.size,
        "assembly": stored.assembly,
        "max_distance": min(
            filter(None, [options.max_distance, stored.max_distance]), default=None
        ),
        "view": selection.view,
    }
    return LoadedMap(bins, contacts, stored.lengths, facts)
