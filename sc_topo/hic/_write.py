"""BED, BEDPE and bedGraph export."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from sc_topo._atomic import atomic_path
from sc_topo.hic._bins import chromosomes, require_placed
from sc_topo.hic._genome import listing

_PLACE = ["chrom", "start", "end"]
_BREAKS = re.compile(r"[\t\r\n]")
#: Juicebox draws each level in its own colour.
_COLOURS = np.array(["0,0,255", "0,160,0", "255,140,0", "160,0,160"], dtype=object)


def write_bed(
    bins: AnnData,
    path: str | os.PathLike[str],
    key: str = "tec_o",
    *,
    level: int | None = None,
    details: bool = False,
) -> None:
    """Write domains as BED, or as BEDPE for Juicebox and HiGlass.

    A BED row is `chrom`, `start`, `end`, a name such as `level2_57`, the level as its score, and
    no strand. The name ends with the domain's row in `uns[key]["domains"]`, which `parent` refers
    to. Rows are in genome order, each domain before its parts. The file appears whole or not at
    all.

    Parameters
    ----------
    bins
        A placed bin table. Of a subset, only the domains that lie within it are written.
    path
        The file: BEDPE if it has the suffix `.bedpe`, and compressed if it ends in `.gz`.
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
    >>> st.hic.write_bed(bins, "tads.bed", level=1)
    >>> st.hic.write_bed(bins, "tads.bedpe")
    """
    chromosomes(bins)
    require_placed(bins, "BED export")
    table = _domains(bins, key) if "domains" in _result(bins, key) else _runs(bins, key)
    if level is not None:
        if level not in set(table["level"]):
            found = listing(sorted(set(table["level"])))
            raise ValueError(f"There is no domain of level {level!r}. The levels are {found}.")
        table = table[table["level"] == level]

    place = [table[name] for name in _PLACE]
    label = [table["name"], table["level"]]
    rest = [name for name in table if name not in (*_PLACE, "name", "level")]
    if ".bedpe" in Path(str(path).lower()).suffixes:
        colour = pd.Series(_COLOURS[(table["level"].to_numpy() - 1) % len(_COLOURS)])
        columns = [*place, *place, *label, ".", ".", colour]
        header = ["chr1", "x1", "x2", "chr2", "y1", "y2", "name", "score", "strand1", "strand2"]
        _write(path, [*columns, *(table[name] for name in rest)], [*header, "color", *rest])
    elif details:
        columns = [*place, *label, ".", *(table[name] for name in rest)]
        _write(path, columns, [*_PLACE, "name", "level", "strand", *rest])
    else:
        _write(path, [*place, *label, "."])


def write_bedgraph(
    bins: AnnData, path: str | os.PathLike[str], key: str = "compartment_score"
) -> None:
    """Write a value per bin as bedGraph. Bins without a finite value are left out.

    The file appears whole or not at all.

    Parameters
    ----------
    bins
        A placed bin table.
    path
        The file, compressed if it ends in `.gz`.
    key
        A column of numbers in `obs`. A column of labels, such as `"compartment"`, stands for its
        score.

    Examples
    --------
    >>> st.hic.write_bedgraph(bins, "compartments.bedGraph")
    """
    chromosomes(bins)
    require_placed(bins, "bedGraph export")
    if key not in bins.obs:
        raise KeyError(f"There is no obs[{key!r}]. The columns are {listing(bins.obs)}.")
    column = bins.obs[key]
    if not pd.api.types.is_numeric_dtype(column):
        if f"{key}_score" not in bins.obs:
            raise ValueError(f"obs[{key!r}] holds labels, not numbers. Write it with write_bed.")
        column = bins.obs[f"{key}_score"]
    if column.dtype.kind == "b":
        column = column.astype("Int8")
    finite = np.isfinite(column.to_numpy(np.float64, na_value=np.nan))
    _write(path, [each[finite] for each in (*(bins.obs[name] for name in _PLACE), column)])


def _result(bins: AnnData, key: str) -> dict[str, object]:
    result = bins.uns.get(key)
    return result if isinstance(result, dict) else {}


def _domains(bins: AnnData, key: str) -> pd.DataFrame:
    """Return the stored domains whose first and last bins are in the table, named and sorted."""
    table = bins.uns[key]["domains"].reset_index(drop=True)
    rows = bins.uns[key]["domains"].index.astype(str)
    table["name"] = "level" + table["level"].astype(str) + "_" + rows.to_numpy()

    def row_of(side: str) -> np.ndarray:
        known = pd.MultiIndex.from_arrays([bins.obs["chrom"], bins.obs[side]])
        return np.asarray(known.get_indexer(pd.MultiIndex.from_frame(table[["chrom", side]])))

    first = row_of("start")
    inside = np.flatnonzero((first >= 0) & (row_of("end") >= 0))
    if len(table) and not len(inside):
        raise ValueError(
            f"No domain of uns[{key!r}] lies within these bins. If their chromosomes were renamed "
            "or their coordinates changed, run st.hic.tec_o again."
        )
    return table.iloc[inside[np.lexsort((table["level"].to_numpy()[inside], first[inside]))]]


def _runs(bins: AnnData, key: str) -> pd.DataFrame:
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
    table = bins.obs.loc[opens, ["chrom", "start"]].assign(
        end=end[np.append(opens[1:], True)], name=bins.obs[key].array[opens], level=1
    )
    return table[labels[opens] >= 0]


def _write(
    path: str | os.PathLike[str], columns: list[pd.Series | str], header: Sequence[str] = ()
) -> None:
    """Write columns between tabs. Arrow formats numbers ten times faster than pandas."""
    fields = [each if isinstance(each, str) else _as_text(each) for each in columns]
    lines = pc.binary_join_element_wise(
        *fields, "\t", null_handling="replace", null_replacement="NA"
    )
    text = ["#" + "\t".join(header)] if header else []
    with atomic_path(path) as scratch, pa.output_stream(scratch) as file:
        file.write("\n".join([*text, *lines.to_pylist(), ""]).encode())


def _as_text(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column).cast(pa.string())
    codes, names = pd.factorize(column)
    # A tab or line break in a name would start another field or row.
    safe = [_BREAKS.sub(lambda match: f"%{ord(match[0]):02X}", str(name)) for name in names]
    return pa.array(safe, pa.string()).take(pa.array(codes, mask=codes < 0))
