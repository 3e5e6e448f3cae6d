"""Dense matrices, bare or with labels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from sc_topo._io.columns import ASK
from sc_topo._io.stored import Options, StoredMap, as_counts, complete, in_chunks
from sc_topo._io.text import TOTAL, Table, kind, rises
from sc_topo.core.chroms import UNPLACED, chrom_key
from sc_topo.core.intervals import placed_bins
from sc_topo.core.symmetry import symmetric
from sc_topo.core.types import Ints

_POSITION = r"(\d[\d,]*(?:\.\d+)?(?:e\+?\d+)?)"
_CHROM = r"(?:.*[| ])?([^| ]+?)[-:_ ]"  # also after an id, or cworld's id|assembly|
_RANGE = rf"{_POSITION}[-_ ]{_POSITION}"
#: chr1:0-500000, maybe before an id; HOMER's chr1-0; a bare range; and a bare start.
_LABELS = (
    _CHROM + _RANGE,
    rf"{_CHROM}{_RANGE} \S+",
    _CHROM + _POSITION,
    "()" + _RANGE,
    "()X?" + _POSITION,
)


def open_dense(table: Table, options: Options) -> StoredMap:
    """Read a square matrix, or rows that each start or end on its diagonal."""
    first = table.sample[0]
    if len(table.sample) > 2 * table.width + 2 and not table.slope:
        raise ValueError(f"This is no matrix, nor a list of a known format: {first[:9]}. {ASK}.")
    tail = first[len(first) // 2 if min(map(kind, first[1:3]), default=0) < 0 else 1 :]
    if not table.header and len(first) > 4 and rises(tail):
        table = table.under_first_row()
    text = [i for i, numeric in enumerate(table.numeric) if not numeric]
    lead = max(
        [i + 1 for i in text if i < min(6, len(first) - 1)] or [int(table.header[:1] == [""])]
    )
    values, names, lengths = table.matrix(sorted({*range(lead), *text}))
    height, header = len(lengths), table.header
    labels = [" ".join(row[: lead or 1]) for row in names]
    if table.slope:
        if (lengths - lead - (first[-1] == ""))[:: table.slope].tolist() != [*range(1, height + 1)]:
            raise ValueError(
                "The rows differ in length, but do not make a triangle. If the file is not "
                "truncated, keep the diagonal and remove any title."
            )
        values.data = np.nan_to_num(values.data)
        values.eliminate_zeros()
        pixels = values.tocoo()
        columns = pixels.col - lead + pixels.row * (table.slope < 0)
        square = sparse.coo_matrix((pixels.data, (pixels.row, columns)), (height, height))
        return labelled_map(square, labels, [name for name in header if name][-height:], options)
    sums = [i for i, title in enumerate(header) if re.fullmatch(TOTAL, title)]
    kept = [i for i in range(lead, table.width) if i not in {*text, *sums}]
    # Further columns are labels if they rise, as ids and positions do, or else empty padding.
    leading = values[:, kept[: np.clip(len(kept) - height, 0, 4)]].toarray()
    steps_up = (np.diff(leading, axis=0) > 0).sum(axis=0)
    rising = (leading % 1 == 0).all(axis=0) & (steps_up > 0.7 * (height - 1))
    count = np.flatnonzero(rising).max(initial=-1) + 1
    kept, padding = kept[count : count + height], kept[count + height :]
    if len(kept) < height or not np.isnan(values[:, padding].toarray()).all():
        raise ValueError(
            f"The matrix is not square: it has {height:,} rows and {len(kept + padding):,} columns "
            f"of numbers. It may be truncated. If it is a list: {ASK}."
        )
    labels = [
        " ".join([label, *(f"{n:.0f}" for n in row[:count])]).strip()
        for label, row in zip(labels, leading, strict=True)
    ]
    if count > 1 and _coordinates(labels) is None:
        raise ValueError(f"A row starts with {labels[0]!r}. Expected chrom, start and end.")
    return labelled_map(values[:, kept], labels, [header[i] for i in kept if header], options)


def labelled_map(matrix: Any, labels: list[str], header: list[str], options: Options) -> StoredMap:
    """Place a square matrix by the labels of its rows or columns, if they hold coordinates."""
    # R's read.table turns punctuation into dots, and puts an X before a digit.
    row_keys, column_keys = (
        [re.sub(r"[\W_]+", ".", re.sub(r"^X(?=\d)", "", label)).lower() for label in side]
        for side in (labels, header)
    )
    if len(set(row_keys)) == len(labels) and sorted(row_keys) == sorted(column_keys):
        order = np.argsort(row_keys)[np.argsort(np.argsort(column_keys))]
        matrix, labels = sparse.csr_matrix(matrix)[order], [labels[row] for row in order]
    down, across = (
        _coordinates(side) if len(side) == matrix.shape[0] else None for side in (labels, header)
    )
    if (
        down
        and across
        and down[0][0]
        and across[0][0]
        and (
            [*map(chrom_key, down[0])] != [*map(chrom_key, across[0])]
            or (abs(down[1] - across[1]) > 1).any()
        )
    ):
        raise ValueError(
            f"The rows start at {labels[0]} and the columns at {header[0]}, and they are not "
            "the same bins. Give the contacts of a region with itself."
        )
    upper = sparse.triu(symmetric(matrix))
    rows, columns, counts = upper.row, upper.col, as_counts(upper.data)
    if (found := down or across) is None:
        numbers = np.array([int(label) for label in labels or header if label.isdigit()] or [0])
        if options.chrom and (
            (numbers[0] > 1 and not options.start) or (np.diff(numbers) != 1).any()
        ):
            raise ValueError(
                f"The labels number the bins from {numbers[0]} to {numbers[-1]}. Keep every bin, "
                "in order, and give the place of the first as start."
            )
        size = options.resolution or 1
        bins = placed_bins(matrix.shape[0], options.chrom, size, options.start)
        return StoredMap(bins, size, in_chunks(rows, columns, counts), has_coordinates=False)
    chrom, start, end = found
    if not (named := chrom[0] != ""):
        if start.min() and options.start not in (0, start.min()):
            raise ValueError(f"The labels put the first bin at {start.min():,}. Leave start out.")
        shift = 0 if start.min() else options.start
        name = UNPLACED if options.chrom is None else str(options.chrom)
        chrom, start, end = [name] * len(chrom), start + shift, end + shift
    bins, common_size, row_of = complete(chrom, start, end)
    if len(np.unique(row_of)) < len(row_of):
        raise ValueError("Two rows are labelled with the same bin. Keep one of them.")
    rows, columns = row_of[rows], row_of[columns]
    pixels = in_chunks(np.minimum(rows, columns), np.maximum(rows, columns), counts)
    return StoredMap(bins, common_size, pixels, has_coordinates=named)


def _coordinates(labels: Sequence[str]) -> tuple[list[str], Ints, Ints] | None:
    """Return the chromosome ("" if none), start and end in each label, if all have them."""
    for pattern in map(re.compile, _LABELS):
        matches = [match for label in labels if (match := pattern.fullmatch(label))]
        if len(matches) < len(labels):
            continue
        chrom = [match[1] for match in matches]
        numbers = [[float(n.replace(",", "")) for n in match.groups()[1:]] for match in matches]
        start, *end = np.array(numbers, np.int64).T
        if end and (end[0] > start).all():
            return chrom, start, end[0]
        size = int(np.gcd.reduce(np.diff(start)[np.array(chrom[1:]) == np.array(chrom[:-1])]))
        if not end and size > 1:  # else they only number the bins
            start -= start % size == 1
            return chrom, start, start + size
    return None
