"""The two groups of maps that a comparison reads."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TypeAlias, TypeVar

import numpy as np
from anndata import AnnData

from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.sources import Map, MapRef, name_maps
from sc_topo._genome.streams import OtherBinsError, Reading, open_stream, unite
from sc_topo._io.stored import Pixels
from sc_topo._logging import listing, progress
from sc_topo.core.types import Bools

Result = TypeVar("Result")
Groups: TypeAlias = Mapping[str, Map | Iterable[Map] | Mapping[str, Map]]

#: The columns of a comparison that no group may be named after.
RESERVED = "chrom", "start", "end", "change", "local_change", "pval", "pval_adj", "oriented"


class Samples:
    """The samples of both groups. They are read one at a time, and never held."""

    def __init__(self, groups: Groups, reading: Reading) -> None:
        if not isinstance(groups, Mapping) or len(groups) != 2:
            given = listing(groups) if isinstance(groups, Mapping) else type(groups).__name__
            raise ValueError(
                "groups must name exactly two groups of maps, such as "
                f"{{'control': [c1, c2], 'treated': [t1, t2]}}; got {given}."
            )
        self.groups = [str(name) for name in groups]
        if set(self.groups) & set(RESERVED) or len(set(self.groups)) < 2:
            raise ValueError(f"Give the groups two names other than {listing(RESERVED)}.")
        named = [_members(*each) for each in zip(self.groups, groups.values(), strict=True)]
        self.names = [name for members in named for name, _ in members]  #: As "group:sample".
        self.is_second: Bools = np.repeat([False, True], [len(members) for members in named])
        self._refs = [ref for members in named for _, ref in members]
        keys = [ref.map if isinstance(ref.map, str) else id(ref.map) for ref in self._refs]
        uses = Counter(keys)
        if twice := [name for name, key in zip(self.names, keys, strict=True) if uses[key] > 1]:
            raise ValueError(f"The samples {listing(twice)} repeat a map. List each map once.")
        self.reading = reading
        #: These two are known once the samples have been read.
        self.normalised: set[str] = set()
        self.usable: Bools = np.ones(0, bool)

    def analyse(self, analysis: Callable[[LoadedMap], Result]) -> Result:
        """Return `analysis(frame)`, for a frame that has the bins of every sample."""
        with suppress(OtherBinsError):
            return analysis(self._frame(self._refs[0]))
        return analysis(unite(map(self._frame, self._refs)))

    def each(
        self, frame: LoadedMap, reading: Reading, label: str
    ) -> Iterator[tuple[LoadedMap, Iterator[Pixels]]]:
        """Yield each sample's own frame, and its pixels on the bins of `frame`."""
        self.usable = np.ones(len(frame.bins), bool)
        named = zip(self.names, self._refs, strict=True)
        for name, ref in progress(named, total=len(self.names), label=label, unit="sample"):
            with open_stream(ref, reading, frame, name=name) as stream:
                self.usable &= stream.usable
                yield stream.frame, self._in_contacts(name, stream.pixels())

    def _frame(self, ref: MapRef) -> LoadedMap:
        with open_stream(ref, self.reading, strict=True) as stream:
            return stream.frame

    def _in_contacts(self, name: str, chunks: Iterator[Pixels]) -> Iterator[Pixels]:
        """Scale normalised values so that the small ones, probably single contacts, are about 1."""
        unit = None
        for rows, columns, values in (chunk for chunk in chunks if len(chunk[0])):
            is_whole = values.dtype.kind == "i" or not (values % 1).any()
            if not is_whole:
                self.normalised.add(name)
            unit = unit or (1.0 if is_whole else float(np.quantile(values, 0.1)))
            yield rows, columns, values / unit


def _members(group: str, maps: Map | Iterable[Map] | Mapping[str, Map]) -> list[tuple[str, MapRef]]:
    is_one = isinstance(maps, str | AnnData) or not isinstance(maps, Iterable)
    named = name_maps([maps] if is_one else maps)  # type: ignore[arg-type]
    if not named:
        raise ValueError(f"The group {group} has no maps. Check the pattern that listed the files.")
    return [(f"{group}:{name}", ref) for name, ref in named]
