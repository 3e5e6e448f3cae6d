"""Reading many maps, one at a time, as streams of pixels on the bins that they share.

A *frame* is a `LoadedMap` without contacts: the bins, and what is known about them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import h5py
import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._genome import bins as _bins
from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.pooling import pool
from sc_topo._genome.regions import View, as_view, base_pairs
from sc_topo._genome.selection import select_bins, select_weights
from sc_topo._genome.sources import MapRef
from sc_topo._io.contacts import open_map
from sc_topo._io.cool import pixels_of
from sc_topo._io.errors import naming
from sc_topo._io.stored import CHUNK, Options, Pixels, StoredMap
from sc_topo.core.intervals import Intervals
from sc_topo.core.pixel_sum import select_pixels
from sc_topo.core.symmetry import checked_counts
from sc_topo.core.types import Bools, Ints


class Reading(NamedTuple):
    """How every map is read."""

    options: Options
    view: View | None

    @classmethod
    def of(
        cls,
        resolution: int | None,
        regions: View | None,
        format: str | None,
        columns: str | Sequence[str | None] | None,
    ) -> "Reading":
        """Check the options that a user gave."""
        size = None if resolution is None else base_pairs(resolution, "resolution")
        return cls(Options(size, None, format=format, columns=columns), regions)

    def within(self, max_distance: int) -> "Reading":
        """Return the same reading of only the contacts that are at most this far apart."""
        return self._replace(options=self.options._replace(max_distance=max_distance))


class OtherBinsError(Exception):
    """A map has bins that the shared frame lacks, so the frame must be made from all maps."""


class Stream(NamedTuple):
    """An open map."""

    frame: LoadedMap
    usable: Bools  #: False for the bins that the map's weights mask.
    #: Yields the pixels of the upper triangle, or those of another cell with the same bins.
    pixels: Callable[..., Iterator[Pixels]]


@contextmanager
def open_stream(
    ref: MapRef,
    reading: Reading,
    shared: LoadedMap | None = None,
    *,
    strict: bool = False,
    name: str = "A bin table",
) -> Iterator[Stream]:
    """Open a map on its own bins or on `shared` ones. Errors call a bin table by `name`.

    Unless `strict`, the map may lack some of the chromosomes that the reading names.
    """
    options, view = reading.options._replace(cell=ref.member), reading.view
    source = ref.map if isinstance(ref.map, str) else name
    with ExitStack() as stack:
        with naming(source):
            if isinstance(ref.map, str):
                stored, own_view = stack.enter_context(open_map(source, options)), None
            else:
                stored, own_view = _as_stored(ref.map), ref.map.uns.get("hic", {}).get("view")
            if view is not None and not strict:
                present = as_view(view, stored.bins.names, skip_unknown=True)
                view = view if present.empty else present
            selection = select_bins(stored, options.resolution, view, options.max_distance)
            weights = select_weights(stored, selection, "auto")
        facts = {
            "placed": stored.has_coordinates,
            "source": source,
            "resolution": selection.size,
            "assembly": stored.assembly,
            "max_distance": stored.max_distance,
            "view": own_view if view is None else selection.view,
        }
        empty = sparse.csr_matrix((len(selection.bins),) * 2, dtype=np.int32)
        bins = replace(selection.bins, value=None)
        frame = LoadedMap(bins, empty, stored.lengths, facts, stored.last_contacts)

        shared = frame if shared is None else shared
        rows, wanted = _rows_in(shared, frame), (selection.stored_runs(), selection.stored_reach())
        target = np.where(selection.target < 0, -1, rows[selection.target]).astype(np.int32)
        reach, usable = np.zeros(len(shared.bins), np.int32), np.ones(len(shared.bins), bool)
        reach[rows] = rows[selection.reach - 1] + 1
        usable[rows] = weights is None or weights > 0

        def pixels(cell: h5py.Group | None = None) -> Iterator[Pixels]:
            with naming(source):
                chunks = stored.pixels(*wanted) if cell is None else pixels_of(cell, *wanted)
                for i, j, values in chunks:
                    kept: Any = select_pixels(i, j, checked_counts(values), target, reach)
                    yield kept[:3]

        yield Stream(frame, usable, pixels)


def unite(frames: Iterable[LoadedMap]) -> LoadedMap:
    """Return a frame with every bin of the frames. Other bin sizes and assemblies are refused."""
    united = pool(frames)
    return united._replace(facts={**united.facts, "source": united.facts["source"][0]})


def require_far_contacts(frame: LoadedMap, purpose: str) -> None:
    """Refuse a map that holds only a band. `purpose` starts the message."""
    if frame.facts["max_distance"] is not None:
        _bins.require_far_contacts(frame.table(), purpose)


def _rows_in(shared: LoadedMap, own: LoadedMap) -> Ints:
    """Return the shared row of each of a map's bins."""
    alike = all(own.facts[name] == shared.facts[name] for name in ("assembly", "placed"))
    if alike and own.lengths == shared.lengths and own.bins.same_places(shared.bins):
        return np.arange(len(own.bins))
    if not unite([shared, own]).bins.same_places(shared.bins):
        raise OtherBinsError
    return shared.bins.find(own.bins.spelt_as(shared.bins.names), "start")


def _as_stored(table: AnnData) -> StoredMap:
    """Present a bin table as a file is presented, so that both are selected and read alike."""
    found, facts = _bins.chromosomes(table), table.uns.get("hic", {})
    bins = Intervals.of(table.obs)
    inner = np.unique(bins.widths[:-1][np.diff(bins.codes) == 0])
    return StoredMap(
        bins,
        int(inner[0]) if len(inner) == 1 else None,
        partial(_table_pixels, _bins.contact_matrix(table), found),
        weights={"weight": lambda: _bins.usable_bins(table).astype(np.float64)},
        lengths=_bins.stated_lengths(table) or None,
        assembly=facts.get("assembly"),
        max_distance=_bins.max_distance(table),
        has_coordinates=_bins.is_placed(table),
    )


def _table_pixels(
    matrix: sparse.csr_matrix, found: list[_bins.Region], *_: Any
) -> Iterator[Pixels]:
    for chromosome in found:
        block = _bins.block_of(matrix, chromosome)
        step = max(1, CHUNK * block.shape[0] // max(1, block.nnz))
        for first in range(0, block.shape[0], step):
            ends = block.indptr[first : first + step + 1]
            rows = np.repeat(np.arange(first, first + len(ends) - 1), np.diff(ends))
            columns, values = block.indices[ends[0] : ends[-1]], block.data[ends[0] : ends[-1]]
            upper = rows <= columns
            yield rows[upper] + chromosome.first, columns[upper] + chromosome.first, values[upper]
