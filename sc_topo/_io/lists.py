"""Lists of contacts: read pairs, which we bin, and pixels, which come binned."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from sc_topo._io.bed import read_bin_ids
from sc_topo._io.columns import ASK, header_lines
from sc_topo._io.stored import (
    Options,
    Pixels,
    StoredMap,
    as_counts,
    complete,
    in_chunks,
    whole_genome,
)
from sc_topo._io.text import NAME, NUMBER, POSITION, TEXT, Table, as_floats, kind
from sc_topo._logging import log
from sc_topo.core.chroms import match_chroms, natural_order
from sc_topo.core.intervals import placed_bins
from sc_topo.core.pixel_lists import NEAR, distinct_pixels, shift_at_borders
from sc_topo.core.repeats import Repeats
from sc_topo.core.symmetry import checked_counts
from sc_topo.core.types import Ints, Ints32

#: What pairtools, BEDPE and SAM write for a read that did not map.
_UNMAPPED = ("!", ".", "*")
_TYPES = {"chrom1": NAME, "chrom2": NAME, "count": NUMBER, "read": TEXT, "pair_type": TEXT}
_TYPES |= dict.fromkeys(["pos1", "pos2", "end1", "end2"], POSITION)


class _Rows(NamedTuple):
    """The contacts of one block that lie within a chromosome, `names[codes[i]]`."""

    names: list[str]
    codes: Ints32
    sides: Ints  #: `pos1` and `pos2`, then `end1` and `end2` if the list has them.
    counts: NDArray[Any]
    reads: Any  #: Their names, if any.


def open_list(
    table: Table, columns: dict[str, int], others: list[int], options: Options
) -> StoredMap:
    """Open a list with these columns. `others` are columns of numbers that no format explains."""
    is_told = bool(options.columns or options.format)
    if "chrom1" not in columns:
        if table.sample[0] == ["0", "1", "2"] and not (table.header or is_told):
            raise ValueError("The row 0 1 2 may be a header. Remove it, or give format (--format).")
        return (_open_dump if options.bins is None else _open_hicpro)(table, columns, options)
    offset = _grid_offset(table, columns) if table.sample else None
    has_reads = bool({"read", "strand", "flag"} & set(columns)) or options.format == "pairs"
    has_bins = options.format == "binned" or offset is not None or "end1" in columns
    is_binned = "count" in columns and has_bins and not has_reads
    if "end1" in columns and offset is not None and not is_told:  # BEDPE's score, beside bins
        others = [i for i in table.used[6:8] if kind(table.sample[0][i]) > 0] or others
    if others and not is_binned and not ("strand" in columns and offset is None):
        raise ValueError(
            f"Column {columns.get('count', others[0]) + 1} may count contacts, or be something "
            f"else, such as a mapping quality. {ASK}."
        )
    if is_binned:
        return _open_binned(table, columns, options, offset or 0)
    return _open_pairs(table, columns, options, base=int(offset != 0 and "end1" not in columns))


def _rows(table: Table, columns: dict[str, int]) -> Iterator[_Rows]:
    roles = ["pos1", "pos2", *(["end1", "end2"] if {"end1", "end2"} <= set(columns) else [])]
    for block in table.read({i: _TYPES[role] for role, i in columns.items() if role in _TYPES}):
        of = {role: block[index] for role, index in columns.items() if role in _TYPES}
        sides = np.stack([np.asarray(of[role]) for role in roles])
        counts = np.ones(sides.shape[1], np.int32)
        if "count" in of:
            counts = as_counts(checked_counts(np.asarray(of["count"])))
        names, codes, reads = [""], np.zeros(len(counts), np.int32), of.get("read")
        if "chrom1" in of:
            names, codes = of["chrom1"].dictionary.to_pylist(), np.asarray(of["chrom1"].indices)
            code_of = {name: code for code, name in enumerate(names) if name not in _UNMAPPED}
            others = [code_of.get(name, -1) for name in of["chrom2"].dictionary.to_pylist()]
            kept = codes == np.take(others, of["chrom2"].indices)
            if "pair_type" in of:  # pairtools marks a duplicate as DD
                kept &= np.asarray(pc.not_equal(of["pair_type"], "DD"))
            codes, sides, counts = codes[kept], sides.compress(kept, axis=1), counts[kept]
            reads = None if reads is None else reads.filter(kept)
        if sides.min(initial=0) < 0:
            raise ValueError(f"There is a negative position, {sides.min()}.")
        if len(codes):
            yield _Rows(names, codes, sides, counts, reads)


def _note_ends(ends: dict[str, int], rows: _Rows, positions: Ints) -> Ints32:
    """Raise each chromosome's entry in `ends` to its furthest position. Return each row's."""
    furthest = np.full(len(rows.names), -1)
    np.maximum.at(furthest, rows.codes, positions)
    for code in np.flatnonzero(furthest >= 0):
        ends[rows.names[code]] = max(int(furthest[code]), ends.get(rows.names[code], 0))
    entry = {name: index for index, name in enumerate(ends)}
    return np.array([entry.get(name, -1) for name in rows.names], np.int32)[rows.codes]


def _open_pairs(table: Table, columns: dict[str, int], options: Options, base: int) -> StoredMap:
    """Open pairs whose positions count from `base`. An interval counts at its middle."""
    if (size := options.resolution) is None:
        raise ValueError("Read pairs have no bins. Give the bin size as resolution.")
    facts = header_lines(table)
    stated = {words[0]: int(float(words[1])) for key, words in facts if key == "chromsize"}
    ends: dict[str, int] = {}
    if not stated:  # at the price of reading the file twice
        for rows in _rows(table, columns):
            _note_ends(ends, rows, (_places(rows).max(axis=0) + 1 - base).clip(1))
    lengths = stated or {name: -(-ends[name] // size) * size for name in natural_order(ends)}
    bins = whole_genome(lengths, size)
    first_of = dict(zip(lengths, bins.first_rows().tolist(), strict=False))
    spelling: dict[str, str] = {}

    def pixels(*_: object) -> Iterator[Pixels]:
        copies, memory = 0, Repeats()
        for rows in _rows(table, columns):
            if new := set(rows.names) - {*spelling, *_UNMAPPED}:
                spelling.update(dict.fromkeys(new, "") | match_chroms(new, lengths))
            known = [spelling.get(name, "") for name in rows.names]
            first, length = (
                np.array([of.get(n, -1) for n in known])[rows.codes] for of in (first_of, lengths)
            )
            places = _places(rows)
            low, high = np.minimum(*places), np.maximum(*places)
            for k in np.flatnonzero(high > length)[:1]:
                raise ValueError(
                    f"The pair at {rows.names[rows.codes[k]]}:{low[k]} and {high[k]} lies outside "
                    "the chromosomes that the #chromsize lines give. Correct or remove those lines."
                )
            if rows.reads is not None:
                again = _repeats(memory, rows.reads, ((low << 32) + high) * 1_000_003 + first)
                rows.counts[again], copies = 0, copies + len(again)
            one, other = first + (np.stack([low, high]) - base).clip(0, length - 1) // size
            yield one, other, rows.counts
        if copies:
            log.warning(f"{table.path}: {copies:,} rows repeat a read, and are counted once.")

    assembly = next((" ".join(words) for key, words in facts if key == "genome_assembly"), None)
    return StoredMap(bins, size, pixels, {}, stated or None, assembly, last_contacts=ends)


def _repeats(memory: Repeats, reads: Any, places: Ints) -> Ints:
    """Return the rows that have the read name and the place of an earlier one."""
    _, offsets, text = reads.buffers()
    found = memory.among(places, np.frombuffer(offsets, np.int32), np.frombuffer(text, np.uint8))
    rows = np.flatnonzero(found)
    return rows[[name not in (".", "", "*") for name in reads.take(rows).to_pylist()]]


def _places(rows: _Rows) -> Ints:
    return rows.sides if len(rows.sides) == 2 else (rows.sides[:2] + rows.sides[2:]) // 2


def _gather(table: Table, columns: dict[str, int], options: Options) -> tuple[Any, ...]:
    """Return the pixels within `max_distance`; and of all, the starts, ends and width."""
    limit = (options.max_distance or 0) + (options.resolution or 0)  # bins may be merged
    parts, starts, width, ends = [], [], 0, dict[str, int]()
    for rows in _rows(table, columns):
        codes, (one, other) = _note_ends(ends, rows, rows.sides.max(axis=0)), rows.sides[:2]
        starts.append(pd.unique(rows.sides[:2].ravel()))
        width = max(width, int((rows.sides[-2] - one).max()))
        narrow = np.int32 if starts[-1].max() < 2**31 else np.int64
        near = abs(one - other) <= limit if options.max_distance else slice(None)
        one, other = one[near].astype(narrow), other[near].astype(narrow)
        parts.append((codes[near], one, other, rows.counts[near]))
    if not parts:
        raise ValueError("There are no contacts within a chromosome.")
    pixels = map(np.concatenate, zip(*parts, strict=True))
    return *pixels, np.unique(np.concatenate(starts)), ends, width


def _bin_size(starts: Ints, options: Options) -> int:
    step = int(np.gcd.reduce(starts))
    # A few rows may all fall on a coarser grid by chance.
    if options.resolution and step % options.resolution == 0 and len(starts) < 8:
        return options.resolution
    if step == 0:
        raise ValueError("One bin does not show the bin size. Give it as resolution.")
    return step


def _open_binned(table: Table, columns: dict[str, int], options: Options, offset: int) -> StoredMap:
    """Read pixels that name their chromosome, and lie `offset` past the starts of their bins."""
    codes, one, other, counts, starts, ends, width = _gather(table, columns, options)
    size = width + offset if width else _bin_size(starts - offset, options)
    size += bool(width and size % 10 == 9)  # closed intervals from 0
    if ((starts - offset) % size).any() or size == 1 or (offset > 1 and size != 2 * offset):
        raise ValueError(
            "The rows are not bins of one size. Make a cooler of them with `cooler load` or, if "
            "they are read pairs, give format= (--format) or columns= (--columns)."
        )
    rest = 0 if width else size - offset  # of the last bin, past its listed position
    bins = whole_genome({name: ends[name] + rest for name in natural_order(ends)}, size)
    first = bins.first_rows()[pd.Index(bins.names).get_indexer(list(ends))][codes]
    one, other = (first + (side - offset) // size for side in (one, other))
    pixels = distinct_pixels(one, other, counts, bins)
    return StoredMap(bins, size, in_chunks(*pixels))


def _open_dump(table: Table, columns: dict[str, int], options: Options) -> StoredMap:
    """Read the pixels of one unnamed chromosome, by the bins' starts or numbers."""
    if options.format == "hicpro" or (".matrix" in table.path.suffixes and not options.format):
        raise ValueError("A HiC-Pro matrix needs its table of bins. Give its _abs.bed as bins.")
    _, one, other, counts, starts, *_ = _gather(table, columns, options)
    low, high = int(starts[0]), int(starts[-1])
    if len(starts) > 1 and np.gcd.reduce(starts - low) == 1:
        if high > 1_000_000 + 100 * len(starts):
            raise ValueError(
                "The first two columns are neither the starts of equal bins nor bin numbers. "
                "Look for a stray row, or give the bins of a HiC-Pro matrix as bins."
            )
        if options.chrom is not None and low == 1 and options.format != "dump":
            raise ValueError(
                "The bin numbers start at 1, so they may count from 0 or from 1. If from 0, give "
                "format='dump' (--format); else a table of chrom, start, end and id as bins."
            )
        if options.chrom is not None and low > 1 and options.format != "dump":
            log.warning(f"{table.path} numbers its bins. They are taken to count from 0.")
        step, size, offset = 1, options.resolution or 1, 0
    else:
        size = step = _bin_size(starts - low, options)
        # Starts that count from 1 and midpoints still mean the usual grid.
        offset = 0 if low % step in (1, step / 2) else low % step
    bins = placed_bins(high // step + 1, options.chrom, size, options.start + offset)
    pixels = distinct_pixels(one // step, other // step, counts, bins)
    return StoredMap(bins, size, in_chunks(*pixels), has_coordinates=False)


def _open_hicpro(table: Table, columns: dict[str, int], options: Options) -> StoredMap:
    """Open a list of bin ids with the table that gives each id its place."""
    listed = read_bin_ids(options.bins)
    ids = pd.Index(listed.value)
    chrom = np.array(listed.names, object)[listed.codes]
    bins, size, row_of = complete(chrom, listed.start, listed.end)
    remedy = "Give the BED file that was made with this matrix"

    def pixels(_: object, reach: Ints) -> Iterator[Pixels]:
        parts, highest = [], -1
        for rows in _rows(table, columns):
            found = ids.get_indexer(rows.sides.ravel())
            for unknown in rows.sides.ravel()[found < 0][:1]:
                raise ValueError(
                    f"Bin {unknown} is not among the bins, whose ids run from {ids[0]} to "
                    f"{ids[-1]}. {remedy}."
                )
            one, other = row_of[found].astype(np.int32).reshape(2, -1)
            low, high = np.minimum(one, other), np.maximum(one, other)
            near = (high < reach[low]) | (high - low <= NEAR)
            kept = slice(None) if near.all() else near  # a slice copies nothing
            parts.append((one[kept], other[kept], rows.counts[kept]))
            highest = max(highest, int(rows.sides.max()))
        one, other, counts = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        one, other, counts = distinct_pixels(one, other, counts, bins)
        shift = shift_at_borders(one, other, counts, bins.first_rows())
        stops_short = shift is None and ids[0] == 1 and highest == ids[-1] - 1
        if options.format != "hicpro" and (shift or stops_short):
            raise ValueError(
                f"The matrix seems to count its bins from {ids[0] + (shift or -1)}, but the ids of "
                f"the bins start at {ids[0]}, so every contact would move by a bin. {remedy} or, "
                "if the ids do match, give format='hicpro' (--format)."
            )
        return in_chunks(one, other, counts)()

    return StoredMap(bins, size, pixels)


def _grid_offset(table: Table, columns: dict[str, int]) -> int | None:
    """Return how far positions lie past the starts of their bins, or `None` if they are reads."""
    sides = np.column_stack([as_floats(table.columns[columns[role]]) for role in ("pos1", "pos2")])
    sides = sides[np.isfinite(sides).all(axis=1)]
    starts = np.unique(sides.clip(0, 2**53)).astype(np.int64)
    # A few rows may share any step by chance.
    step = int(np.gcd.reduce(np.diff(starts))) if len(starts) >= 8 else 100
    for offset in (0, 1, step // 2)[: 3 if len(starts) >= 8 else 2]:
        if step >= 10 and len(starts) and (starts % step == offset).all():
            return offset
    # The two ends of a read pair are hardly ever this close.
    is_plain = not {"read", "strand", "flag", "-"} & set(columns)
    if step == 1 and is_plain and (abs(np.diff(sides)) < 10).mean() > 0.05:
        raise ValueError(
            "The positions look like bin numbers. Multiply them by the bin size, counting from 0."
        )
    return None
