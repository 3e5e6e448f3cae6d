"""Checks on pixels that were listed in any order, by hand or by another tool."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sc_topo._logging import log
from sc_topo.core.intervals import Intervals
from sc_topo.core.symmetry import differ
from sc_topo.core.types import Ints

#: Contacts between bins this near show where chromosomes end.
NEAR = 8


def distinct_pixels(
    one: Ints, other: Ints, values: NDArray[Any], bins: Intervals
) -> tuple[Ints, Ints, NDArray[Any]]:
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


def shift_at_borders(rows: Ints, columns: Ints, values: NDArray[Any], firsts: Ints) -> int | None:
    """Return how many bins, -1, 0 or 1, the contacts put the chromosomes' starts past `firsts`.

    Few contacts cross the border between two chromosomes, and many any other place. `None` means
    that the contacts do not tell.
    """
    if len(firsts) < 3:
        return None
    near, size = columns - rows <= NEAR, firsts[-1] + 1
    rows, columns, values = rows[near], columns[near], values[near]
    crossing = (
        np.bincount(rows + 1, values, size) - np.bincount(columns + 1, values, size)
    ).cumsum()
    at = {shift: crossing[firsts[1:-1] + shift].mean() for shift in (0, -1, 1)}
    noise = np.median(crossing) / 20
    best = min(at, key=at.__getitem__)
    if at[0] > 2 * at[best] + noise:
        return best
    return 0 if at[-1] > 2 * at[0] + noise else None
