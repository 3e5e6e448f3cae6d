"""Sets of domains, in every form that the scores and plots take."""

import os
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from sc_topo.core.types import Ints
from sc_topo.hic._bins import UNPLACED, chromosomes
from sc_topo.hic._genome import listing, match_chroms
from sc_topo.hic._tracks import read_track

Domains: TypeAlias = AnnData | pd.DataFrame | str | os.PathLike[str] | ArrayLike


def domain_table(source: Domains, bins: AnnData | None = None) -> pd.DataFrame:
    """Return `chrom`, `start`, `end` and `level`, each domain before those inside it.

    `source` is a bin table with TEC-O's result, a table, a BED file, a list of boundaries, or a
    key of `bins.uns`. Given `bins`, only domains that touch them stay, under their names for
    the chromosomes. Levels count from 1; where none are given, they follow from the nesting.
    """
    if isinstance(source, AnnData):
        source = domain_table("tec_o", source)
    elif isinstance(source, str) and bins is not None and not Path(source).expanduser().is_file():
        source = _stored(bins, source)
    elif not isinstance(source, str | os.PathLike | pd.DataFrame):
        source = _between(np.asarray(source), bins)
    leveled = False
    if isinstance(source, pd.DataFrame) and (leveled := "level" in source):
        source = source.assign(value=source["level"])  # the one column that read_track keeps
    track = read_track(source)
    chrom, start, end = track["chrom"].array, track["start"].to_numpy(), track["end"].to_numpy()
    rows = np.lexsort((-end, start, chrom.codes))
    places = np.column_stack([chrom.codes, start, end])[rows]
    rows = rows[np.diff(places, axis=0, prepend=-1).any(axis=1) & (end > start)[rows]]
    if not len(rows):
        raise ValueError("There are no domains in this set.")
    if leveled:
        level = track["value"].to_numpy(np.int64)[rows]
        level += 1 - level.min()
    else:
        level = _nesting_depth(chrom.codes[rows], end[rows])
    table = pd.DataFrame(
        {"chrom": chrom[rows], "start": start[rows], "end": end[rows], "level": level}
    )
    return table if bins is None else _touching(table, bins).reset_index(drop=True)


def at_level(table: pd.DataFrame, level: int | None) -> pd.DataFrame:
    """Return the domains of `level`, with the unsplit ones above it. `None` keeps them all."""
    if level is None:
        return table
    given: object = level
    if not isinstance(given, Integral) or level < 1:
        raise ValueError(f"level must be a whole number, at least 1, or None; got {level!r}.")
    rows = np.flatnonzero(table["level"].to_numpy() <= level)
    columns = table["chrom"].array.codes, table["end"].to_numpy(), table["level"].to_numpy()
    chrom, end, depth = (np.diff(column[rows]) for column in columns)
    split = np.flatnonzero((chrom == 0) & (end <= 0) & (depth > 0))
    return table.take(np.delete(rows, split)).reset_index(drop=True)


def _stored(bins: AnnData, key: str) -> pd.DataFrame:
    result = bins.uns.get(key)
    if not isinstance(result, dict) or "domains" not in result:
        raise KeyError(
            f"There is no uns[{key!r}]['domains'], and no such file. Run st.hic.tec_o first, or "
            "give its key_added."
        )
    return result["domains"]


def _between(edges: np.ndarray, bins: AnnData | None) -> pd.DataFrame:
    if edges.ndim != 1 or edges.dtype.kind not in "iuf" or not (np.diff(edges) > 0).all():
        raise ValueError(
            "Domains are a bin table, a table of chrom, start and end, a BED file, or an "
            "increasing list of boundaries."
        )
    names = [UNPLACED] if bins is None else [each.chrom for each in chromosomes(bins)]
    if len(names) > 1:
        raise ValueError("A list of boundaries names no chromosome. Give chrom, start and end.")
    return pd.DataFrame({"chrom": names[0], "start": edges[:-1], "end": edges[1:]})


def _nesting_depth(chroms: Ints, ends: Ints) -> Ints:
    depths = np.empty(len(ends), np.int64)
    open_ends: list[tuple[int, int]] = []
    for row, end in enumerate(zip(chroms.tolist(), ends.tolist(), strict=True)):
        while open_ends and open_ends[-1] < end:
            open_ends.pop()
        open_ends.append(end)
        depths[row] = len(open_ends)
    return depths


def _touching(table: pd.DataFrame, bins: AnnData) -> pd.DataFrame:
    found, names = chromosomes(bins), table["chrom"].cat.categories
    index = pd.Index([each.chrom for each in found])
    spelling = match_chroms(names, index)
    codes = index.get_indexer([spelling.get(name) for name in names])[table["chrom"].cat.codes]
    low = bins.obs["start"].to_numpy()[[each.first for each in found]][codes]
    high = bins.obs["end"].to_numpy()[[each.stop - 1 for each in found]][codes]
    touching = (codes >= 0) & (table["end"] > low) & (table["start"] < high)
    return table.assign(chrom=pd.Categorical.from_codes(codes, index))[touching]


def require_domains(source: Domains, bins: AnnData, level: int | None) -> pd.DataFrame:
    """Return the domains of a level that touch `bins`, and refuse a set that has none."""
    table = at_level(domain_table(source, bins), level)
    if table.empty:
        raise ValueError(
            f"No domain lies on these bins, which cover {listing(bins.obs['chrom'].unique())}. "
            "Check the chromosome names, or call the domains again."
        )
    return table
