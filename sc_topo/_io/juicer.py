"""Juicer's .hic files, through hictkpy."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import hictkpy
import numpy as np

from sc_topo._io.stored import (
    Options,
    Pixels,
    StoredMap,
    as_counts,
    choose_resolution,
    inverse,
    whole_genome,
)
from sc_topo._logging import progress
from sc_topo.core.types import Floats, Ints

#: A file's blocks are about this many bins tall, and a thinner strip unpacks them repeatedly.
_STRIP = 1000
_STRIP_PIXELS = 1 << 22


@contextmanager
def _damage() -> Iterator[None]:
    """Report hictkpy's failures as what they mean for a file that starts like a .hic."""
    try:
        yield
    except (RuntimeError, IndexError) as error:
        raise OSError(" ".join(str(error).split())) from None


def open_juicer(path: Path, options: Options) -> StoredMap:
    """Open the observed counts at the resolution that serves the options."""
    with _damage():
        size = choose_resolution(hictkpy.MultiResFile(path).resolutions(), options.resolution)
        file = hictkpy.File(path, size)
        lengths, normalisations = file.chromosomes(), file.avail_normalizations()
    bins = whole_genome(lengths, size)
    codes, start, end = bins.codes, bins.start, bins.end

    def strips(runs: list[tuple[int, int]], reach: Ints) -> Iterator[Pixels]:
        for first, stop in runs:
            height = max(_STRIP, 4 * _STRIP_PIXELS // int(reach[first] - first))
            while first < stop:
                last = min(stop, first + height, codes.searchsorted(codes[first], "right")) - 1
                corner = f"{bins.names[codes[first]]}\t{start[first]}"
                rows, columns = f"{corner}\t{end[last]}", f"{corner}\t{end[reach[last] - 1]}"
                with _damage():
                    query = file.fetch(rows, columns, count_type="float64", query_type="BED")
                    table = query.to_arrow()
                one, other, counts = (column.to_numpy() for column in table.columns)
                yield one, other, as_counts(counts)
                if last + 1 - first == height:
                    height = max(_STRIP, int(height * min(4, _STRIP_PIXELS / (len(counts) + 1))))
                first = last + 1

    def pixels(runs: list[tuple[int, int]], reach: Ints) -> Iterator[Pixels]:
        return progress(strips(runs, reach), total=0, label="Reading", unit="block")

    weights = {name: partial(_weights, file, name) for name in normalisations}
    return StoredMap(bins, size, pixels, weights, lengths, file.attributes().get("assembly"))


def _weights(file: Any, name: str) -> Floats:
    with _damage():
        return inverse(np.asarray(file.weights(name, divisive=True)))
