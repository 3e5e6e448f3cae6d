"""Regions of a genome, in every form that users give them."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from sc_topo._logging import listing
from sc_topo.core.chroms import match_chroms
from sc_topo.core.types import Ints

#: A UCSC string, a (chrom, start, end) tuple, a list of either, or a table.
View: TypeAlias = str | Sequence[Any] | pd.DataFrame

_CHROMOSOME_END = np.iinfo(np.int64).max


def base_pairs(value: object, name: str, *, minimum: int = 1) -> int:
    """Return an option that is a length or position as an integer, or refuse it."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if number.is_integer() and minimum <= number < 2**53:
            return int(number)
    raise ValueError(
        f"{name} must be a whole number of base pairs, at least {minimum}; got {value!r}."
    )


def as_view(view: View, known: Sequence[str], *, skip_unknown: bool = False) -> pd.DataFrame:
    """Return regions as a `chrom/start/end/name` table, with chromosomes spelt as in `known`."""
    if isinstance(view, pd.DataFrame):
        view = view.rename(columns=lambda name: str(name).lower())
        if not {"chrom", "start", "end"} <= set(view.columns):
            raise ValueError(
                f"A table of regions needs chrom, start and end; it has {listing(view.columns)}."
            )
        columns = ["chrom", "start", "end", *(["name"] if "name" in view else [])]
        items: list[Any] = list(view[columns].itertuples(index=False))
    elif isinstance(view, str) or not isinstance(view, Iterable):
        items = [view]
    else:
        items = list(view)
        if len(items) == 3 and isinstance(items[0], str) and isinstance(items[1], Real):
            items = [items]
    items = [str(item) if isinstance(item, Integral) else item for item in items]
    # Some contigs have a colon in their names, so a whole name is tried first.
    whole = match_chroms((item for item in items if isinstance(item, str)), known)
    rows = [_region(item, whole) for item in items]
    spelling = match_chroms((row[0] for row in rows), known)
    unknown = [row[0] for row in rows if row[0] not in spelling]
    if unknown and not skip_unknown:
        raise ValueError(f"There is no chromosome {listing(unknown)}. There are {listing(known)}.")
    rows = [(spelling[row[0]], *row[1:]) for row in rows if row[0] in spelling]
    return pd.DataFrame(
        [
            (chrom, start, end, name or _default_name(chrom, start, end))
            for chrom, start, end, name in rows
        ],
        columns=["chrom", "start", "end", "name"],
    )


def _default_name(chrom: str, start: int, end: int) -> str:
    if end == _CHROMOSOME_END:
        return f"{chrom}:{start}-" if start else chrom
    return f"{chrom}:{start}-{end}"


def _region(item: Any, whole: Mapping[str, str]) -> tuple[str, int, int, str | None]:
    if isinstance(item, str) and (item in whole or ":" not in item):
        return item, 0, _CHROMOSOME_END, None
    if isinstance(item, str):
        from cooler.util import parse_region_string

        try:
            item = parse_region_string(item)
        except ValueError as error:
            raise ValueError(
                f"Cannot read the region {item!r} ({error}). Write it as chr1:2,000,000-5,000,000."
            ) from None
    if not isinstance(item, tuple | list) or len(item) < 3:
        raise ValueError(f"A region is a UCSC string or (chrom, start, end); got {item!r}.")
    chrom, start, end, name = (*item, None)[:4]
    start = base_pairs(start or 0, "A region's start", minimum=0)
    if end is None or end == _CHROMOSOME_END:
        end = _CHROMOSOME_END
    else:
        end = base_pairs(end, "A region's end", minimum=start + 1)
    return str(chrom), start, end, None if pd.isna(name) else str(name)


def rows_of_regions(
    view: pd.DataFrame, rows: Mapping[str, slice], start: Ints, end: Ints
) -> list[tuple[str, str, int, int]]:
    """Return `(name, chrom, first, stop)` for each region that holds a bin, in row order.

    `rows` gives each chromosome's rows. A bin that two regions touch goes to the first.
    """
    found: list[tuple[str, str, int, int]] = []
    before, taken = None, 0
    for region in sorted(view.itertuples(), key=lambda each: (rows[each.chrom].start, each.start)):
        if before is not None and before.chrom == region.chrom and region.start < before.end:
            raise ValueError(f"The regions {before.name} and {region.name} overlap. Drop one.")
        low, high = rows[region.chrom].start, rows[region.chrom].stop
        first = max(taken, low + int(end[low:high].searchsorted(region.start, "right")))
        stop = low + int(start[low:high].searchsorted(region.end))
        if first < stop:
            found.append((region.name, region.chrom, first, stop))
            taken = stop
        before = region
    return found
