"""Dense matrices in text, bare or with labels."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sc_topo._io.stored import Options, StoredMap, as_counts, complete, in_chunks
from sc_topo._io.text import TOTAL, Layout, Matrix, is_even_series, read_matrix, read_triangle
from sc_topo.core.chroms import UNPLACED
from sc_topo.core.intervals import placed_bins
from sc_topo.core.symmetry import symmetric
from sc_topo.core.types import Ints

_POSITION = r"(\d[\d,]*(?:\.\d+)?(?:e\+?\d+)?)"
# chr1:0-500000, also after cworld's id|assembly| prefix; then HOMER's chr1-0; then a bare start.
_INTERVAL = re.compile(rf"(?:.*[| ])?([^| ]+?)[-:_ ]{_POSITION}[-_ ]{_POSITION}")
_START = re.compile(rf"(?:.*[| ])?([^| ]+?)[-:_ ]{_POSITION}")
_BARE = re.compile(rf"()X?{_POSITION}")


def open_dense(layout: Layout, options: Options) -> StoredMap:
    """Read a square matrix, and place it by its labels if they hold coordinates."""
    if len(layout.sample) > 2 * layout.width + 2 and not layout.slope:
        raise ValueError(
            f"The matrix is not square: it has {layout.width} columns and many more rows. If it "
            "is a list, name its columns in a header, such as chrom1 start1 chrom2 start2 count."
        )
    values, labels = _square(layout, (read_triangle if layout.slope else read_matrix)(layout))
    values.data = as_counts(values.data)
    upper = sparse.triu(symmetric(values))
    rows, columns = upper.row, upper.col
    found = _coordinates(labels)
    if found is None:
        size = options.resolution or 1
        bins = placed_bins(values.shape[0], options.chrom, size, options.start)
        return StoredMap(bins, size, in_chunks(rows, columns, upper.data), has_coordinates=False)

    chrom, start, end = found
    named = chrom[0] != ""
    if not named:
        name = UNPLACED if options.chrom is None else str(options.chrom)
        chrom, start, end = [name] * len(chrom), start + options.start, end + options.start
    bins, common_size, row_of = complete(chrom, start, end)
    if len(np.unique(row_of)) < len(row_of):
        raise ValueError("Two rows are labelled with the same bin. Keep one of them.")
    rows, columns = row_of[rows], row_of[columns]
    pixels = in_chunks(np.minimum(rows, columns), np.maximum(rows, columns), upper.data)
    return StoredMap(bins, common_size, pixels, has_coordinates=named)


def _square(layout: Layout, table: Matrix) -> tuple[sparse.csr_matrix, list[str]]:
    """Return the matrix with its rows in the order of its columns, and its bins' labels."""
    too_tall = table.column_labels is not None and table.values.shape[0] > table.values.shape[1]
    values, row_labels, header, _ = table.without_repeats() if too_tall else table
    if header and TOTAL.fullmatch(header[-1]):
        values, header = values[:, :-1], header[:-1]
    height, width = values.shape
    blank = layout.width - 1 - max(layout.data_columns(), default=0)
    for lead in range(max(0, width - height - blank), width - height + 1):
        leading = values[:, :lead].toarray() if 0 < lead <= 4 else np.empty((height, 0))
        if lead == 0 or _are_coordinates(leading):
            break
    else:
        raise ValueError(
            f"The matrix is not square: it has {height:,} rows and {width:,} columns of numbers. "
            "The file is truncated, or is not a contact map."
        )
    if width > height:
        values = values[:, lead : lead + height]
    labels = [
        " ".join([*text, *(f"{number:.0f}" for number in numbers)])
        for text, numbers in zip(row_labels, leading.tolist(), strict=True)
    ]
    if header is None or not labels[0]:
        return values, labels if header is None else header[lead : lead + height]
    header = header[lead : lead + height]
    # R's read.table turns punctuation into dots, and puts an X before a digit.
    row_keys, column_keys = (
        [re.sub(r"[\W_]+", ".", re.sub(r"^X(?=\d)", "", label)).lower() for label in side]
        for side in (labels, header)
    )
    if row_keys != column_keys and len(row_of := {k: i for i, k in enumerate(row_keys)}) == height:
        if set(column_keys) == set(row_keys):
            order = [row_of[key] for key in column_keys]
            return values[order], [labels[row] for row in order]
        _require_same_bins(labels, header)
    return values, labels if _coordinates(labels) else header


def _are_coordinates(columns: np.ndarray) -> bool:
    """Return whether leading columns are row numbers, or end with each bin's start and end."""
    if columns.shape[1] == 0 or (columns % 1 != 0).any():
        return False
    if columns.shape[1] == 1:
        return is_even_series(columns[:, 0].tolist())
    start, end = columns[:, -2], columns[:, -1]
    return bool((start < end).all() and 2 * np.isin(start, [end, end + 1]).sum() >= len(end) - 1)


def _require_same_bins(labels: list[str], header: list[str]) -> None:
    rows, columns = _coordinates(labels), _coordinates(header)
    if not (rows and columns and rows[0][0] and columns[0][0]):
        return
    if rows[0] != columns[0] or (np.abs(rows[1] - columns[1]) > 1).any():
        raise ValueError(
            f"The rows start at {labels[0]} and the columns at {header[0]}, and they are not "
            "the same bins. Give the contacts of a region with itself."
        )


def _coordinates(labels: Sequence[str]) -> tuple[list[str], Ints, Ints] | None:
    """Return the chromosome ("" if none), start and end in each label, if all have them."""
    for pattern in (_INTERVAL, _START, _BARE):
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
