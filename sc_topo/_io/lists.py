"""Lists of binned contacts: three-column dumps, HiC-Pro matrices and cooler's joined dumps."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sc_topo._io.bed import coordinate_columns
from sc_topo._io.errors import naming
from sc_topo._io.stored import (
    Options,
    Pixels,
    StoredMap,
    as_counts,
    complete,
    in_chunks,
    whole_genome,
)
from sc_topo._io.text import Layout, Names, layout_of, read_all, read_columns
from sc_topo._logging import log
from sc_topo.core.chroms import natural_order
from sc_topo.core.intervals import MAX_BINS, Intervals, placed_bins
from sc_topo.core.symmetry import checked_counts, differ
from sc_topo.core.types import Ints, Ints32


class Columns(NamedTuple):
    """Which column of a list holds what."""

    pos1: int
    pos2: int
    chrom1: int | None = None
    chrom2: int | None = None
    value: int | None = None
    end1: int | None = None
    end2: int | None = None
    read_id: int | None = None


class CisRows(NamedTuple):
    """The rows of one block whose two sides share a chromosome."""

    chrom: Names
    pos1: Ints
    pos2: Ints
    others: dict[str, Any]  #: Those of `value`, `end1`, `end2` and `read_id` that the list has.


def cis_rows(layout: Layout, columns: Columns) -> Iterator[CisRows]:
    """Yield the cis rows of a list that names chromosomes, a block at a time."""
    kinds = {"chrom1": str, "chrom2": str, "value": float, "read_id": bytes}
    fields = {name: index for name, index in columns._asdict().items() if index is not None}
    wanted = {index: kinds.get(name, int) for name, index in fields.items()}
    for parsed in read_columns(layout, wanted):
        block = dict(zip(fields, parsed, strict=True))
        one, other = block.pop("chrom1"), block.pop("chrom2")
        # pairtools writes ! for a side that did not map.
        code_of = {name: code for code, name in enumerate(one.names) if name != "!"}
        first, second = (
            np.array([code_of.get(name, unknown) for name in side.names])[side.codes]
            for side, unknown in ((one, -1), (other, -2))
        )
        cis = first == second
        if not cis.all():
            first = first[cis]
            block = {k: v.filter(cis) if k == "read_id" else v[cis] for k, v in block.items()}
        yield CisRows(Names(one.names, first), block.pop("pos1"), block.pop("pos2"), block)


def open_hicpro(layout: Layout, columns: Columns, options: Options) -> StoredMap:
    """Open a list of bin ids with the table that gives each id its place."""
    chrom, start, end, ids = _bin_list(options.bins)
    bins, size, row_of = complete(chrom, start, end)
    if ((np.diff(ids) == 0) & (np.diff(row_of) != 0)).any():
        raise ValueError("The table of bins gives one id to two bins.")
    if ids[-1] - ids[0] > MAX_BINS:
        raise ValueError("The fourth column of bins does not number the bins.")
    # Both ends stand for every id beyond them.
    lookup = np.full(ids[-1] - ids[0] + 3, -1, np.int32)
    lookup[ids - ids[0] + 1] = row_of

    def rows_of(numbers: Ints) -> Ints32:
        found: Ints32 = lookup.take(numbers - (ids[0] - 1), mode="clip")
        if found.min() < 0:
            raise ValueError(
                f"Bin {numbers[found.argmin()]} is not among the bins, whose ids run from "
                f"{ids[0]} to {ids[-1]}. Give the BED file that was made with this matrix."
            )
        return found

    def pixels(_: object, reach: Ints) -> Iterator[Pixels]:
        parts = []
        for one, other, values in _triples(layout, columns):
            part = rows_of(one), rows_of(other), values
            near = np.maximum(*part[:2]) < reach[np.minimum(*part[:2])]
            parts.append(part if near.all() else tuple(column[near] for column in part))
        one, other, values = _joined(parts)
        return in_chunks(*_distinct(one, other, values, bins))()

    return StoredMap(bins, size, pixels)


def open_dump(layout: Layout, columns: Columns, options: Options) -> StoredMap:
    """Read three columns of one chromosome: two bin starts, or two bin numbers, and a value."""
    parts, step, low, high, count = [], 0, np.iinfo(np.int64).max, 0, 0
    for one, other, values in _triples(layout, columns):
        step = _common_step(np.append(one, other) - (low if count else one[0]), step)
        low = min(low, int(one.min()), int(other.min()))
        high = max(high, int(one.max()), int(other.max()))
        count += len(one)
        near = _near(one, other, options, unit=(options.resolution or 1) if step == 1 else 1)
        narrow = np.int32 if high < 2**31 else np.int64
        parts.append((one[near].astype(narrow), other[near].astype(narrow), values[near]))
    if low < 0:
        raise ValueError(f"There is a negative position, {low}. Expected start1, start2, value.")
    if step == 1:
        _check_bin_numbers(layout.path, options, low, high, count)
        size, offset = options.resolution or 1, 0
    else:
        size = step = _bin_size(step, count, options)
        # Starts that count from 1 and midpoints still mean the usual grid.
        offset = 0 if low % step in (1, step / 2) else int(low % step)
    bins = placed_bins(int(high // step) + 1, options.chrom, size, options.start + offset)
    one, other, values = _joined(parts)
    one //= step
    other //= step
    pixels = _distinct(one, other, values, bins)
    return StoredMap(bins, size, in_chunks(*pixels), has_coordinates=False)


def open_joined(layout: Layout, columns: Columns, options: Options, *, base: int) -> StoredMap:
    """Read a list that gives both bins' chromosome, start plus `base`, and maybe their end."""
    ends: dict[str, int] = {}
    parts, step, widest, count = [], 0, 0, 0
    for chrom, one, other, rest in cis_rows(layout, columns):
        one, other = one - base, other - base
        if min(one.min(initial=0), other.min(initial=0)) < 0:
            raise ValueError("There is a negative position.")
        step, count = _common_step(one, _common_step(other, step)), count + len(one)
        far_end = np.maximum(one, other) + 1
        if "end1" in rest and "end2" in rest:
            widest = max(widest, (rest["end1"] - one).max(initial=0))
            far_end = np.maximum(rest["end1"], rest["end2"])
        note_ends(ends, chrom, far_end)
        code_of = {name: code for code, name in enumerate(ends)}
        codes = np.array([code_of.get(name, -1) for name in chrom.names], np.int32)[chrom.codes]
        near = _near(one, other, options)
        values = as_counts(checked_counts(rest["value"][near]))
        parts.append((codes[near], one[near], other[near], values))
    if not ends:
        raise ValueError("There are no contacts within a chromosome.")
    size = int(widest) or _bin_size(step, count, options)
    if step % size or (base > 1 and size != 2 * base):
        raise ValueError(
            "The rows are not bins of one size. Make a cooler of them with `cooler load`."
        )
    order = natural_order(ends)
    bins = whole_genome({n: ends[n] if widest else ends[n] - 1 + size for n in order}, size)
    first_of = dict(zip(order, bins.first_rows(), strict=False))
    codes, one, other, values = _joined(parts)
    first = np.array([first_of[name] for name in ends])[codes]
    pixels = _distinct(first + one // size, first + other // size, values, bins)
    return StoredMap(bins, size, in_chunks(*pixels))


def note_ends(ends: dict[str, int], chrom: Names, positions: Ints) -> None:
    """Raise each chromosome's entry in `ends` to the furthest of its positions."""
    furthest = np.zeros(len(chrom.names), np.int64)
    np.maximum.at(furthest, chrom.codes, positions)
    for name, end in zip(chrom.names, furthest.tolist(), strict=True):
        if end > ends.get(name, 0):
            ends[name] = end


def _triples(layout: Layout, columns: Columns) -> Iterator[Pixels]:
    assert columns.value is not None
    kinds = {columns.pos1: int, columns.pos2: int, columns.value: float}
    for one, other, values in read_columns(layout, kinds):
        yield one, other, as_counts(checked_counts(values))


def _joined(parts: list[Any]) -> tuple[Any, ...]:
    """Concatenate the blocks' columns, and free the blocks."""
    columns = tuple(map(np.concatenate, zip(*parts, strict=True)))
    parts.clear()
    return columns


def _near(one: Ints, other: Ints, options: Options, unit: int = 1) -> Any:
    """Select what may fall in the band once it is binned; the exact cut is made later."""
    if options.max_distance is None:
        return slice(None)
    return np.abs(one - other) * unit <= options.max_distance + (options.resolution or 0)


def _common_step(values: Ints, step: int) -> int:
    """Return the greatest common divisor of `step` and `values`, trying a few of them first."""
    step = int(np.gcd.reduce(values[:1000], initial=step))
    if step == 1 or (step and (values // step * step == values).all()):
        return step
    return int(np.gcd.reduce(values, initial=step))


def _bin_size(step: int, count: int, options: Options) -> int:
    # A few rows may all fall on a coarser grid by chance.
    if options.resolution and step % options.resolution == 0 and (count < 20 or step == 0):
        return options.resolution
    if step == 0:
        raise ValueError("One bin does not show the bin size. Give it as resolution.")
    return step


def _check_bin_numbers(path: Path, options: Options, low: int, high: int, count: int) -> None:
    if ".matrix" in path.suffixes:
        raise ValueError(
            "A HiC-Pro matrix needs its table of bins. Give the _abs.bed file as bins."
        )
    if high > 1_000_000 + 10 * count:
        raise ValueError(
            "The first two columns are neither the starts of equal bins nor bin numbers. "
            "Look for a stray row, or give the bins of a HiC-Pro matrix as bins."
        )
    if options.chrom is not None and low == 1:
        raise ValueError(
            "The bin numbers start at 1, so they may count from 0 or from 1. "
            "Give a table of chrom, start, end and id as bins."
        )
    if options.chrom is not None and low > 1:
        log.warning(f"{path} numbers its bins. They are taken to count from 0 on {options.chrom}.")


def _distinct(one: Ints, other: Ints, values: NDArray[Any], bins: Intervals) -> Pixels:
    """Return each pixel once, in the upper triangle, whichever way and however often listed."""
    if len(values) and not values.any():
        raise ValueError(
            "Every value is missing or 0. If a normalisation failed, export the raw counts."
        )
    upper_only = (one <= other).all()
    rows, columns = (one, other) if upper_only else (np.minimum(one, other), np.maximum(one, other))
    same_row = rows[1:] == rows[:-1]
    if ((rows[1:] > rows[:-1]) | (same_row & (columns[1:] > columns[:-1]))).all():
        return rows, columns, values
    upper = sparse.csr_matrix((values, (rows, columns)), (len(bins),) * 2).tocoo()  # a quick sort
    if upper.nnz == len(values):
        return upper.row, upper.col, upper.data
    key = rows.astype(np.int64) * len(bins) + columns
    order = key.argsort(kind="stable")
    key, values, below = key[order], values[order], (one > other)[order]
    again = np.flatnonzero(key[1:] == key[:-1])
    repeated = below[again] == below[again + 1]
    for k in again[differ(values[again], values[again + 1])][:1]:
        where = " and ".join(map(bins.label, divmod(key[k], len(bins))))
        cause = "A pixel is repeated" if below[k] == below[k + 1] else "The map is not symmetric"
        raise ValueError(
            f"{cause}: {where} have both {values[k]:g} and {values[k + 1]:g}. "
            "List each pixel once, in either triangle."
        )
    if repeated.any() and (values == 1).all():
        raise ValueError(
            "Rows are repeated and every value is 1, so a repeat may be a copy or another "
            "contact. List each pixel once, with its total."
        )
    if repeated.any():
        log.warning(f"{repeated.sum():,} rows repeat an earlier one, and are counted once.")
    keep = np.delete(order, again + 1)
    return rows[keep], columns[keep], np.delete(values, again + 1)


def _bin_list(source: Any) -> tuple[Any, Ints, Ints, Ints]:
    """Return the chrom, start, end and id of each bin in a HiC-Pro BED file or a table like it."""
    if isinstance(source, pd.DataFrame):
        if source.shape[1] < 4:
            raise ValueError("bins needs four columns: chrom, start, end and id.")
        chrom = source.iloc[:, 0].astype(str).to_numpy()
        start, end, ids = source.iloc[:, 1:4].to_numpy(np.int64).T
    else:
        path = Path(source).expanduser()
        with naming(path):
            layout = layout_of(path)
            columns = coordinate_columns(layout)
            columns += [index for index in layout.data_columns() if index not in columns][:1]
            if len(columns) < 4:
                raise ValueError("bins needs four columns: chrom, start, end and id.")
            kinds = dict(zip(columns, (str, int, int, int), strict=True))
            (names, codes), start, end, ids = read_all(layout, kinds)
            chrom = np.array(names, dtype=object)[codes]
    order = ids.argsort(kind="stable")  # the ids give the chromosomes' order
    return chrom[order], start[order], end[order], ids[order]
