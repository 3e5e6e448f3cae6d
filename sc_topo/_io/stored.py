"""What every format makes of its file: the bins as stored, and a stream of their pixels."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sc_topo._logging import listing
from sc_topo.core.intervals import Intervals, grid
from sc_topo.core.types import Floats, Ints

#: Rows, columns and values, in the upper triangle of the stored bins.
Pixels: TypeAlias = tuple[Ints, Ints, NDArray[Any]]
#: Pixels are read this many at a time, which bounds both memory and the wait after Ctrl-C.
CHUNK = 1 << 20
#: Juicer's normalisation vectors, which divide, from the best to the crudest.
DIVISIVE = ("KR", "SCALE", "VC", "VC_SQRT")


class Options(NamedTuple):
    """The options of `read` that formats look at."""

    resolution: int | None
    cell: str | Sequence[str] | None
    bins: str | os.PathLike[str] | pd.DataFrame | None = None
    chrom: str | None = None
    start: int = 0
    max_distance: int | None = None
    format: str | None = None
    columns: str | Sequence[str | None] | None = None


@dataclass
class StoredMap:
    """An open contact file."""

    bins: Intervals  #: Sorted.
    size: int | None  #: `None` if the bins vary.
    #: Given the runs of rows that are wanted, and the column at which each row may stop, yields
    #: at least those pixels.
    pixels: Callable[[list[tuple[int, int]], Ints], Iterable[Pixels]]
    weights: Mapping[str, Callable[[], Floats]] = field(default_factory=dict)  #: They multiply.
    lengths: Mapping[str, int] | None = None
    assembly: str | None = None
    #: Where `lengths` are unknown, how far each chromosome is known to reach.
    last_contacts: Mapping[str, int] = field(default_factory=dict)
    max_distance: int | None = None  #: Set if the file holds only a band.
    has_coordinates: bool = True  #: False if the chromosome, if any, came from the caller.


def in_chunks(rows: Ints, columns: Ints, values: NDArray[Any]) -> Callable[..., Iterator[Pixels]]:
    """Return `StoredMap.pixels` for pixels that are already in memory."""

    def pixels(*_: object) -> Iterator[Pixels]:
        for first in range(0, len(rows), CHUNK):
            part = slice(first, first + CHUNK)
            yield rows[part], columns[part], values[part]

    return pixels


def as_counts(values: NDArray[Any]) -> NDArray[Any]:
    """Return floats as integers if all are whole, for formats that cannot tell the two apart."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int32)
    return whole if (whole == values).all() else values


def inverse(divisors: Floats) -> Floats:
    """Turn weights that divide into weights that multiply."""
    with np.errstate(divide="ignore"):
        return 1 / divisors


def choose_resolution(stored: Iterable[int], wanted: int | None) -> int:
    """Return the stored resolution to read: the coarsest of which `wanted` is a multiple."""
    sizes = sorted(map(int, stored))
    if wanted is None and len(sizes) == 1:
        return sizes[0]
    if wanted is None:
        raise ValueError(f"Choose a resolution. The file has {listing(sizes)}.")
    if usable := [size for size in sizes if wanted % size == 0]:
        return usable[-1]
    raise ValueError(
        f"There is no resolution {wanted}. The file has {listing(sizes)}; "
        "choose one of those, or a multiple."
    )


def whole_genome(lengths: Mapping[str, int], size: int) -> Intervals:
    """Return bins of one size over whole chromosomes."""
    if not lengths:
        raise ValueError("There are no contacts within a chromosome.")
    ends = np.array(list(lengths.values()), np.int64)
    return grid(list(lengths), np.zeros_like(ends), ends, size)


def complete(chrom: ArrayLike, start: Ints, end: Ints) -> tuple[Intervals, int | None, Ints]:
    """Sort the bins that a file lists, and add those that it skips for being empty.

    Return the bins, their size if they share one, and the row of each listed bin.
    """
    codes, names = pd.factorize(np.asarray(chrom, dtype=object))
    order = np.lexsort((end, start, codes))
    listed = np.stack([codes, start, end])[:, order]
    new = np.append(True, np.diff(listed).any(axis=0))
    row = np.empty_like(order)
    row[order] = new.cumsum() - 1
    codes, start, end = listed[:, new]
    inner = codes[1:] == codes[:-1]
    steps = (start[1:] - end[:-1])[inner]
    if (steps == 1).any() and not (steps == 0).any():  # closed intervals
        counts_from_zero = (start % 10 == 0).all()
        start, end = (start, end + 1) if counts_from_zero else (np.maximum(start - 1, 0), end)
    if start.min() < 0 or (end <= start).any() or (start[1:] < end[:-1])[inner].any():
        raise ValueError("The bins overlap, or have no length. Each needs 0 <= start < end.")

    first = np.flatnonzero(np.append(True, ~inner))
    last = np.append(first[1:], len(codes)) - 1
    size = int((end - start).max())
    offset = start - start[first][codes]
    if ((end - start)[:-1][inner] == size).all() and not (offset % size).any():
        bins = grid(list(names), start[first], end[last], size)
        return bins, size, (bins.first_rows()[codes] + offset // size)[row]
    holes = np.flatnonzero(inner & (start[1:] > end[:-1]))
    bins = Intervals(
        list(names),
        np.insert(codes, holes + 1, codes[holes]),
        np.insert(start, holes + 1, end[holes]),
        np.insert(end, holes + 1, start[holes + 1]),
    )
    position = np.arange(len(codes))
    return bins, None, (position + holes.searchsorted(position))[row]
