"""BED and BEDPE export."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.bins import chromosomes, require_placed
from sc_topo._genome.export import within_chromosomes
from sc_topo._io.bed_output import write_rows
from sc_topo._io.names import kind_of
from sc_topo._logging import listing
from sc_topo.core.intervals import Intervals

_PLACE = ["chrom", "start", "end"]
#: Juicebox draws each level in its own colour.
_COLOURS = np.array(["0,0,255", "0,160,0", "255,140,0", "160,0,160"], dtype=object)
#: The colours of compartments in a genome browser.
_SIDES = {"A": "202,0,32", "1": "202,0,32", "B": "5,113,176", "2": "5,113,176"}


def write_bed(
    bins: AnnData,
    path: str | os.PathLike[str],
    key: str = "tec_o",
    *,
    level: int | None = None,
    details: bool = False,
) -> None:
    """Write domains as BED, or as BEDPE for Juicebox and HiGlass.

    A BED row holds a domain's `chrom`, `start` and `end`, a name, and its level as the score. In
    the name `level2_57`, 57 is the domain's row in `uns[key]["domains"]`, which is what the column
    `parent` refers to. Rows are in genome order, each domain before its parts. Compartments get a
    colour too, red for A and blue for B. The file appears whole or not at all.

    Parameters
    ----------
    bins
        A bin table with genomic coordinates.
        Of a subset, only the domains that lie within it are written.
    path
        The file to write, as BEDPE if it has the suffix `.bedpe`. If its name ends in `.gz` or
        `.bgz`, it is compressed so that tabix can index it.
    key
        The `key_added` of :func:`~sc_topo.hic.tec_o`. Or an `obs` column of labels, such as
        `"compartment"`, to write each run of one label under that name.
    level
        Write only the domains of this level; 1 is the top.
    details
        Add a header and the other columns of the table, such as `parent` and the boundaries'
        strengths. Genome browsers do not take such a BED file. BEDPE always has them.

    Examples
    --------
    >>> bins = st.hic.from_matrix(
    ...     np.kron(np.eye(3), np.full((10, 10), 9)) + 1, chrom="chr1", resolution=50_000
    ... )
    >>> st.hic.tec_o(bins, n_domains=3, levels=1)
    >>> st.hic.write_bed(bins, "tads.bed", level=1)
    >>> st.hic.read_track("tads.bed")["end"].tolist()
    [500000, 1000000, 1500000]
    >>> st.hic.write_bed(bins, "tads.bedpe")
    """
    chromosomes(bins)
    require_placed(bins, "BED export")
    result = bins.uns.get(key)
    is_nested = isinstance(result, dict) and "domains" in result
    columns = _domains(bins, key) if is_nested else _runs(bins, key)
    columns["end"] = within_chromosomes(bins, columns["chrom"], columns["end"])
    if level is not None and len(columns["end"]):
        if level not in (levels := np.unique(columns["level"]).tolist()):
            raise ValueError(
                f"There is no domain of level {level!r}. The levels are {listing(levels)}."
            )
        columns = {name: each[columns["level"] == level] for name, each in columns.items()}

    place = [columns.pop(name) for name in _PLACE]
    label = [columns.pop("name"), columns.pop("level")]
    if kind_of(Path(path)) == ".bedpe":
        colour = _COLOURS[(label[1] - 1) % len(_COLOURS)]
        header = ["chr1", "x1", "x2", "chr2", "y1", "y2", "name", "score", "strand1", "strand2"]
        fields = [*place, *place, *label, ".", ".", colour, *columns.values()]
        write_rows(path, fields, [*header, "color", *columns])
    elif details:
        header = [*_PLACE, "name", "level", "strand", *columns]
        write_rows(path, [*place, *label, ".", *columns.values()], header)
    elif len(label[0]) and not is_nested and set(label[0]) <= set(_SIDES):
        colour = np.array([_SIDES[side] for side in label[0]], object)
        write_rows(path, [*place, *label, ".", *place[1:], colour])
    else:
        write_rows(path, [*place, *label, "."])


def _domains(bins: AnnData, key: str) -> dict[str, Any]:
    """Return the stored domains whose first and last bins are in the table, named and sorted."""
    table, places = bins.uns[key]["domains"], Intervals.of(bins.obs)
    domains = Intervals.of(table)
    domains = domains.numbered_as(places.names, domains.names)
    first, levels = places.find(domains, "start"), table["level"].to_numpy()
    inside = np.flatnonzero((first >= 0) & (places.find(domains, "end") >= 0))
    if len(table) and not len(inside):
        raise ValueError(
            f"No domain of uns[{key!r}] lies within these bins. If their chromosomes were renamed "
            "or their coordinates changed, run st.hic.tec_o again."
        )
    rows = inside[np.lexsort((levels[inside], first[inside]))]
    names = zip(levels[rows].tolist(), table.index[rows].tolist(), strict=True)
    columns = {name: column.values[rows] for name, column in table.items()}
    return columns | {"name": np.array([f"level{level}_{row}" for level, row in names], object)}


def _runs(bins: AnnData, key: str) -> dict[str, Any]:
    """Return the runs of adjacent bins that share a label."""
    if key not in bins.obs:
        raise KeyError(
            f"There is neither uns[{key!r}]['domains'] nor obs[{key!r}]. "
            "Run st.hic.tec_o first, or give its key_added as key."
        )
    if bins.obs[key].dtype.kind == "f":
        raise ValueError(f"obs[{key!r}] holds numbers, not labels. Write it with write_bedgraph.")
    labels, chrom = (pd.factorize(bins.obs[name])[0] for name in (key, "chrom"))
    start, end = bins.obs["start"].to_numpy(), bins.obs["end"].to_numpy()
    opens = np.append(True, (np.diff(labels) != 0) | (np.diff(chrom) != 0) | (start[1:] > end[:-1]))
    first, last = np.flatnonzero(opens), np.flatnonzero(np.append(opens[1:], True))
    first, last = first[labels[first] >= 0], last[labels[first] >= 0]
    return {
        "chrom": bins.obs["chrom"].values[first],
        "start": start[first],
        "end": end[last],
        "name": bins.obs[key].values[first],
        "level": np.ones(len(first), int),
    }
