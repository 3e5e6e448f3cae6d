"""Genomic intervals as plain arrays. Bins, tracks and domains become tables only for the user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sc_topo.core.chroms import UNPLACED, match_chroms
from sc_topo.core.types import Ints

#: A human genome at 100 bp has 31 million bins. More is a mistake in the units.
MAX_BINS = 50_000_000


@dataclass(frozen=True)
class Intervals:
    """Row `i` is `start[i]:end[i]` of the chromosome `names[codes[i]]`."""

    names: list[str]
    codes: Ints
    start: Ints
    end: Ints
    value: NDArray[Any] | None = None  #: A bin's weight, a track's value or a domain's level.

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Intervals":
        """Return the rows of a table that has `chrom`, `start` and `end`."""
        codes, names = table["chrom"].array.factorize()
        start, end = (table[name].to_numpy(np.int64) for name in ("start", "end"))
        return cls([str(name) for name in names], codes, start, end)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Intervals":
        value = None if self.value is None else self.value[rows]
        return Intervals(self.names, self.codes[rows], self.start[rows], self.end[rows], value)

    @property
    def widths(self) -> Ints:
        """The length of each interval."""
        return self.end - self.start

    def label(self, row: int) -> str:
        """Return a row as a UCSC string."""
        return f"{self.names[self.codes[row]]}:{self.start[row]}-{self.end[row]}"

    def same_places(self, other: "Intervals") -> bool:
        """Return whether both list the same intervals."""
        pairs = (self.start, other.start), (self.end, other.end), (self.codes, other.codes)
        return self.names == other.names and all(np.array_equal(*pair) for pair in pairs)

    def first_rows(self) -> Ints:
        """Return the first row of each chromosome, then the number of rows, which are sorted."""
        return np.searchsorted(self.codes, np.arange(len(self.names) + 1))

    def by_chrom(self) -> dict[str, slice]:
        """Return the sorted rows of each chromosome that has any."""
        edges = self.first_rows().tolist()
        limits = zip(self.names, edges, edges[1:], strict=False)
        return {name: slice(first, stop) for name, first, stop in limits if first < stop}

    def numbered_as(self, names: Sequence[str], spelt: Iterable[str | None]) -> "Intervals":
        """Renumber the chromosomes by `names`, where each is `spelt` so; -1 if it is missing."""
        code_of: dict[str | None, int] = {name: code for code, name in enumerate(names)}
        codes = np.array([code_of.get(name, -1) for name in spelt], np.int64)
        return replace(self, names=list(names), codes=codes[self.codes])

    def spelt_as(self, names: Sequence[str]) -> "Intervals":
        """Renumber the chromosomes by `names`, in which `1` matches `chr1`."""
        return self.numbered_as(names, map(match_chroms(self.names, names).get, self.names))

    def find(self, others: "Intervals", side: Literal["start", "end"]) -> Ints:
        """Return the sorted bin that shares its chromosome and a side with each other, or -1."""
        room = max(self.end.max(), others.end.max(initial=0)) + 1
        known, wanted = (each.codes * room + getattr(each, side) for each in (self, others))
        rows = known.searchsorted(wanted).clip(max=len(self) - 1)
        return np.where(known[rows] == wanted, rows, -1)

    def table(self, value: str = "value", index: Any = None, **columns: Any) -> pd.DataFrame:
        """Return `chrom`, `start`, `end`, the values under the name `value`, and `columns`."""
        chrom = pd.Categorical.from_codes(self.codes, self.names, validate=False)
        values = {} if self.value is None else {value: self.value}
        place = {"chrom": chrom, "start": self.start, "end": self.end}
        return pd.DataFrame(place | values | columns, index, copy=False)


def grid(names: Sequence[str], start: Ints, end: Ints, size: int) -> Intervals:
    """Return bins of one size that tile each chromosome from `start` to `end`."""
    counts = -((start - end) // size)
    if counts.sum() > MAX_BINS:
        raise ValueError(
            f"A resolution of {size:,} bp makes {counts.sum():,} bins, and the limit is "
            f"{MAX_BINS:,}. Give a coarser resolution, in base pairs."
        )
    codes, steps = runs(np.zeros_like(counts), counts)
    starts = start[codes] + steps * size
    return Intervals(list(names), codes, starts, np.minimum(starts + size, end[codes]))


def runs(first: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Return `i` and `x` for every `x` in each range `first[i] + arange(counts[i])`."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (first - counts.cumsum() + counts)[owner]


def overlaps(start: Ints, end: Ints, other_start: Ints, other_end: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the rows of each pair that overlaps, and by how much. `other_start` is sorted."""
    first = np.searchsorted(np.maximum.accumulate(other_end), start, "right")
    rows, others = runs(first, np.maximum(np.searchsorted(other_start, end) - first, 0))
    shared = np.minimum(end[rows], other_end[others]) - np.maximum(start[rows], other_start[others])
    real = shared > 0
    return rows[real], others[real], shared[real]


def placed_bins(count: int, chrom: str | None, size: int, start: int) -> Intervals:
    """Return the bins of a matrix that has no coordinates, where the caller put them."""
    if chrom is not None and size == 1:
        raise ValueError(f"To place the matrix on {chrom}, give its bin size as resolution.")
    name = UNPLACED if chrom is None else str(chrom)
    return grid([name], np.array([start]), np.array([start + count * size]), size)
