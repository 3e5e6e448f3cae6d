"""Sets of domains, in every form that the scores and plots take."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from sc_topo._genome.assembly import check_assembly
from sc_topo._genome.bins import chromosomes
from sc_topo._genome.tracks import load_track
from sc_topo._logging import listing
from sc_topo._slots import check_count
from sc_topo.core.chroms import UNPLACED
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Ints

Domains: TypeAlias = AnnData | pd.DataFrame | str | os.PathLike[str] | ArrayLike


def load_domains(source: Domains, bins: AnnData | None, level: int | None = None) -> Intervals:
    """Return domains with their levels as values, each domain before those inside it.

    `source` is a bin table with TEC-O's result, a table, a BED file, a list of boundaries, or a
    key of `bins.uns`. Given `bins`, only domains that touch them stay, under their names for
    the chromosomes. Levels count from 1; where none are given, they follow from the nesting.
    Given a `level`, only its domains stay, with the unsplit ones above it.
    """
    check_count("level", level, optional=True)
    if isinstance(source, AnnData):
        domains = _touching(_nested(_stored(source, "tec_o")), source)
    elif isinstance(source, str) and bins is not None and not Path(source).expanduser().is_file():
        domains = _nested(_stored(bins, source))
    elif isinstance(source, str | os.PathLike | pd.DataFrame):
        domains = _nested(source)
        if bins is not None:
            check_assembly(bins, domains)
    else:
        domains = _nested(_between(np.asarray(source), bins))
    if not len(domains):
        raise ValueError("There are no domains in this set.")
    domains = domains if bins is None else _touching(domains, bins)
    return domains if level is None else _at_level(domains, level)


def require_domains(source: Domains, bins: AnnData, level: int | None) -> Intervals:
    """Return the domains of a level that touch `bins`, and refuse a set that has none."""
    domains = load_domains(source, bins, level)
    if not len(domains):
        raise ValueError(
            f"No domain lies on these bins, which cover {listing(domains.names)}. "
            "Check the chromosome names, or call the domains again."
        )
    return domains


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


def _nested(source: str | os.PathLike[str] | pd.DataFrame) -> Intervals:
    found = load_track(source, "level")
    found = found[np.lexsort((-found.end, found.start, found.codes))]
    places = np.column_stack([found.codes, found.start, found.end])
    found = found[np.diff(places, axis=0, prepend=-1).any(axis=1) & (found.end > found.start)]
    if isinstance(source, pd.DataFrame) and "level" in source and len(found):
        level = np.asarray(found.value, np.int64)
        return replace(found, value=level + 1 - level.min())
    return replace(found, value=_nesting_depth(found.codes, found.end))


def _nesting_depth(chroms: Ints, ends: Ints) -> Ints:
    depths = np.empty(len(ends), np.int64)
    open_ends: list[tuple[int, int]] = []
    for row, end in enumerate(zip(chroms.tolist(), ends.tolist(), strict=True)):
        while open_ends and open_ends[-1] < end:
            open_ends.pop()
        open_ends.append(end)
        depths[row] = len(open_ends)
    return depths


def _touching(domains: Intervals, bins: AnnData) -> Intervals:
    found = chromosomes(bins)
    domains = domains.spelt_as([each.chrom for each in found])
    low = bins.obs["start"].to_numpy()[[each.first for each in found]][domains.codes]
    high = bins.obs["end"].to_numpy()[[each.stop - 1 for each in found]][domains.codes]
    rows = np.flatnonzero((domains.codes >= 0) & (domains.end > low) & (domains.start < high))
    return domains[rows[domains.codes[rows].argsort(kind="stable")]]


def _at_level(domains: Intervals, level: int) -> Intervals:
    levels = np.asarray(domains.value)
    rows = np.flatnonzero(levels <= level)
    chrom, end, depth = (np.diff(column[rows]) for column in (domains.codes, domains.end, levels))
    return domains[np.delete(rows, np.flatnonzero((chrom == 0) & (end <= 0) & (depth > 0)))]


def write_truth(bins: AnnData, labels: Sequence[Ints]) -> None:
    """Record nested domains, given as one label per bin and level, which is -1 in a gap."""
    tables, rows, count = [], np.full(bins.n_obs, -1), 0
    for level, label in enumerate(labels, 1):
        table = (
            bins.obs[["chrom", "start", "end"]]
            .assign(parent=rows, label=label)[label >= 0]
            .groupby("label")
            .agg({"chrom": "first", "start": "first", "end": "last", "parent": "first"})
        )
        split = (table["parent"].duplicated(keep=False) | (level == 1)).to_numpy()
        names = np.where(split, count + np.cumsum(split) - 1, table["parent"])
        codes = table.index.get_indexer(label)
        rows, count = np.where(codes < 0, -1, names[codes]), count + split.sum()
        column = "truth" if level == 1 else f"truth_level_{level}"
        bins.obs[column] = pd.Categorical.from_codes(codes, names.astype(str).astype(object))
        tables.append(table[split].assign(level=level))
    domains = pd.concat(tables, ignore_index=True)
    bins.uns["truth"] = {"domains": domains[["chrom", "start", "end", "level", "parent"]]}
