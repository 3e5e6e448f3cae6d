"""Read pairs, one contact to a line: the 4DN .pairs format and its relatives."""

from collections.abc import Iterator

import numpy as np

from sc_topo._io.lists import CisRows, Columns, cis_rows, note_ends
from sc_topo._io.stored import Options, Pixels, StoredMap, as_counts, whole_genome
from sc_topo._io.text import Layout
from sc_topo._logging import log
from sc_topo.core.chroms import match_chroms, natural_order
from sc_topo.core.repeats import Repeats
from sc_topo.core.types import Ints


def open_pairs(layout: Layout, columns: Columns, options: Options, *, base: int = 1) -> StoredMap:
    """Open pairs to bin at the requested resolution. Their positions count from `base`."""
    size = options.resolution
    if size is None:
        raise ValueError("Read pairs have no bins. Give the bin size as resolution.")
    stated = {words[0]: int(float(words[1])) for words in header_lines(layout, "chromsize")}
    lengths = stated or _extents(layout, columns, base, size)
    bins = whole_genome(lengths, size)
    first_of = dict(zip(lengths, bins.first_rows().tolist(), strict=False))
    spelling = {name: name for name in lengths}

    def pixels(*_: object) -> Iterator[Pixels]:
        copies, memory = 0, Repeats()
        for block in cis_rows(layout, columns):
            names, codes = block.chrom
            if new := set(names) - set(spelling) - {"!"}:
                spelling.update(match_chroms(new, lengths))
            known = [spelling.get(name, "") for name in names]
            first = np.array([first_of.get(name, 0) for name in known])[codes]
            length = np.array([lengths.get(name, -1) for name in known])[codes]
            low, high = np.minimum(block.pos1, block.pos2), np.maximum(block.pos1, block.pos2)
            for k in np.flatnonzero((low < 0) | (high > length))[:1]:
                raise ValueError(
                    f"The pair at {names[codes[k]]}:{low[k]} and {high[k]} lies outside the "
                    "chromosomes that the #chromsize lines give. Correct or remove those lines."
                )
            values = np.array(block.others.get("value", np.ones(len(low), np.int32)))
            repeats = _repeats(block, first, memory)
            values[repeats], copies = 0, copies + len(repeats)
            rows, others = (first + np.maximum(at - base, 0) // size for at in (low, high))
            yield rows, others, as_counts(values)
        if copies:
            log.warning(f"{layout.path}: {copies:,} rows repeat a read, and are counted once.")

    assembly = [" ".join(words) for words in header_lines(layout, "genome_assembly")]
    return StoredMap(bins, size, pixels, {}, stated or None, assembly[0] if assembly else None)


def header_lines(layout: Layout, key: str) -> list[list[str]]:
    """Return the words of each `#key: ...` line."""
    fields = (line.lstrip("# ").partition(":") for line in layout.comments)
    return [
        text.replace(layout.separator, " ").split()
        for name, _, text in fields
        if name.lower() == key
    ]


def _extents(layout: Layout, columns: Columns, base: int, size: int) -> dict[str, int]:
    """Return where each chromosome's last bin ends, at the price of reading the file twice."""
    ends: dict[str, int] = {}
    for block in cis_rows(layout, columns._replace(read_id=None, value=None)):
        note_ends(ends, block.chrom, np.maximum(block.pos1, block.pos2) + 1 - base)
    if not ends:
        raise ValueError("There are no contacts within a chromosome.")
    return {name: -(-ends[name] // size) * size for name in natural_order(ends)}


def _repeats(block: CisRows, first: Ints, memory: Repeats) -> Ints:
    """Return the rows that have the read name and both positions of an earlier one."""
    if "read_id" not in block.others or len(first) == 0:
        return np.empty(0, np.int64)
    reads = block.others["read_id"]
    offsets, text = (
        np.frombuffer(buffer, kind)
        for buffer, kind in zip(reads.buffers()[1:], (np.int32, np.uint8), strict=True)
    )
    places = ((block.pos1 << 32) + block.pos2) * 1_000_003 + first
    rows = np.flatnonzero(memory.among(places, offsets[reads.offset :], text))
    return rows[[name not in (b".", b"", b"*") for name in reads.take(rows).to_pylist()]]
