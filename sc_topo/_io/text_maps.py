"""Telling the text formats apart, by their columns."""

from pathlib import Path

import numpy as np

from sc_topo._io.dense import open_dense
from sc_topo._io.lists import Columns, open_dump, open_hicpro, open_joined
from sc_topo._io.pairs import header_lines, open_pairs
from sc_topo._io.stored import Options, StoredMap
from sc_topo._io.text import Layout, layout_of, read_matrix

_NAMES = {
    "pos1": ("pos1", "start1", "bin1_id", "bin1", "position1", "x1"),
    "pos2": ("pos2", "start2", "bin2_id", "bin2", "position2", "y1"),
    "chrom1": ("chrom1", "chr1", "chromosome1"),
    "chrom2": ("chrom2", "chr2", "chromosome2"),
    "value": ("count", "counts", "value", "contacts", "if", "balanced"),
    "end1": ("end1", "x2"),
    "end2": ("end2", "y2"),
    "read_id": ("readid", "read_id"),
}
# Lists without a header: c is a chromosome, p a position, v a value, s a strand and ? anything.
_PATTERNS = {
    "?cpscp": Columns(2, 5, 1, 4, read_id=0),  # HiC-Pro's valid pairs
    "cppcppv": Columns(1, 4, 0, 3, value=6, end1=2, end2=5),  # cooler dump --join
    "?cpcp": Columns(2, 4, 1, 3, read_id=0),  # 4DN pairs
    "cpcpv": Columns(1, 3, 0, 2, value=4),
    "cpcp": Columns(1, 3, 0, 2),
}


def open_text(path: Path, options: Options) -> StoredMap:
    """Open a matrix, a list of binned contacts or a list of read pairs."""
    layout = layout_of(path)
    if layout.slope and options.bins is None:
        return open_dense(layout, options)
    columns = _by_name(layout)
    if not layout.sample and not (columns and header_lines(layout, "chromsize")):
        raise ValueError("There are no contacts: the file has no rows of numbers.")
    columns = columns or _by_content(layout, options)
    if options.bins is not None:
        if columns is None or columns.chrom1 is not None:
            raise ValueError("bins goes with a HiC-Pro matrix, which has three columns.")
        return open_hicpro(layout, columns, options)
    if columns is None:
        return open_dense(layout, options)
    if columns.chrom1 is None:
        return open_dump(layout, columns, options)
    if columns.value is not None and columns.end1 is not None:
        from_one = all(start % 10 == 1 for start in layout.numbers(columns.pos1))
        return open_joined(layout, columns, options, base=int(from_one))
    offset = None if columns.read_id is not None else _grid_offset(layout, columns)
    if columns.value is None:
        return open_pairs(layout, columns, options, base=int(offset != 0))
    if offset is not None:
        return open_joined(layout, columns, options, base=offset)
    if not _by_name(layout) and columns.value < layout.data_columns()[-1]:
        raise ValueError(
            f"Column {columns.value + 1} may count contacts, or be something else, such as a "
            "mapping quality. Name the columns in a header, such as chrom1 pos1 chrom2 pos2 count."
        )
    return open_pairs(layout, columns, options)


def _by_name(layout: Layout) -> Columns | None:
    stated = header_lines(layout, "columns")
    names = [name.lower() for name in stated[0]] if stated else layout.names()
    found = {
        field: indices[0]
        for field, known in _NAMES.items()
        if (indices := [names.index(name) for name in known if name in names])
    }
    if layout.sample and max(found.values(), default=0) >= layout.width:
        raise ValueError(
            f"The header names {len(names)} columns, but the rows have {layout.width}."
        )
    if {"pos1", "pos2", "chrom1", "chrom2"} <= set(found):
        return Columns(**found)
    if {"pos1", "pos2", "value"} == set(found):
        return Columns(**found)
    return None


def _by_content(layout: Layout, options: Options) -> Columns | None:
    """Return the columns of a list, or `None` for a dense matrix."""
    present = layout.data_columns()
    if len(present) == 3 and all(map(layout.is_numeric, present)):
        if options.bins is None and _is_three_bins(layout):
            return None
        return Columns(present[0], present[1], value=present[2])
    for pattern, columns in _PATTERNS.items():
        kinds = list(zip(pattern, present, strict=False))
        if len(kinds) < len(pattern) or not all(_holds(layout, i, kind) for kind, i in kinds):
            continue
        # Numbered chromosomes look like counts, so then the rest must be unlike a matrix.
        numbered = all(layout.is_numeric(i) for kind, i in kinds if kind == "c")
        far = all(max(layout.numbers(i), default=0) >= 1000 for kind, i in kinds if kind == "p")
        if not numbered or (far and len(layout.sample) > layout.width + 1):
            return Columns._make(None if index is None else present[index] for index in columns)
    return None


def _is_three_bins(layout: Layout) -> bool:
    """Tell a matrix of three bins, which is symmetric or a triangle, from three rows of a dump."""
    if len(layout.sample) != 3:
        return False
    values = np.nan_to_num(read_matrix(layout).values.toarray()[:, :3])
    upper, lower = np.triu(values, 1), np.triu(values.T, 1)
    return not (upper.any() and lower.any()) or np.allclose(upper, lower)


def _holds(layout: Layout, index: int, kind: str) -> bool:
    """Return whether a column can be of this kind in a pattern."""
    values = set(layout.column(index))
    if kind == "s":
        return bool(values) and values <= {"+", "-"}
    if kind == "c" and layout.is_numeric(index):
        return bool(values) and all(number in range(1, 100) for number in layout.numbers(index))
    if kind == "c":
        return not values <= {"+", "-"}
    return kind == "?" or layout.is_numeric(index)


def _grid_offset(layout: Layout, columns: Columns) -> int | None:
    """Return how far positions lie past the starts of their bins, or `None` if they are reads."""
    one, other = (np.array(layout.numbers(i), np.int64) for i in (columns.pos1, columns.pos2))
    positions = np.append(one, other)
    remainders = set((positions % 100).tolist())
    # A few rows may share any step by chance.
    step = int(np.gcd.reduce(np.diff(positions))) if len(set(positions)) >= 8 else 0
    if step >= 10 and (offset := int(positions[0] % step)) in (0, 1, step / 2):
        return offset
    if remainders == {0} or (remainders == {1} and columns.value is not None):
        return remainders.pop()
    # The two ends of a read pair are hardly ever this close.
    if step == 1 and len(one) == len(other) and (abs(one - other) < 10).mean() > 0.05:
        raise ValueError(
            "The positions look like bin numbers. Multiply them by the bin size, counting from 0."
        )
    return None
