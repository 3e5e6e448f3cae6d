"""The bin table: how one is made, and how it is checked and cut into regions.

`obs` has `chrom`, `start`, `end` and maybe `weight`, which multiplies. `obsp["contacts"]` is the
symmetric matrix of cis contacts. `uns["hic"]` may hold `placed`, `max_distance`, `resolution`,
`assembly`, `source` and `view`, the regions that were read.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from scipy import sparse

from sc_topo._genome.regions import View, as_view, rows_of_regions
from sc_topo._logging import listing
from sc_topo._slots import check_key, params
from sc_topo.core.intervals import Intervals
from sc_topo.core.pixels import diagonal_block, inspect, storage_dtype
from sc_topo.core.types import Bools


class Region(NamedTuple):
    """Adjacent bins of one chromosome: the rows `first:stop` of a bin table."""

    name: str
    chrom: str
    first: int
    stop: int

    @property
    def rows(self) -> slice:
        """The rows, to index with."""
        return slice(self.first, self.stop)


def bin_table(bins: Intervals, contacts: sparse.csr_matrix, **facts: Any) -> AnnData:
    """Return the bin table of these bins and contacts, with `facts` in `uns["hic"]`."""
    names = pa.array(bins.names, pa.string()).take(bins.codes)
    start, end = (pa.array(side).cast(pa.string()) for side in (bins.start, bins.end))
    labels = pc.binary_join_element_wise(names, ":", start, "-", end, "")
    obs = bins.table("weight", pd.Index(labels.to_pandas()))
    return AnnData(obs=obs, obsp={"contacts": contacts}, uns={"hic": params(**facts)})


def regions(bins: AnnData, view_df: View | None = None) -> list[Region]:
    """Check the table, and return the regions to analyse apart, in the order of its rows.

    They are those of `view_df`, else those that were read, else the chromosomes. A bin that two
    regions touch goes to the first. Regions of `view_df` that hold no bin are left out.
    """
    found = chromosomes(bins)
    view = bins.uns.get("hic", {}).get("view") if view_df is None else view_df
    if view is not None:
        inside = _in_view(bins, found, view)
        if view_df is not None and not inside:
            raise ValueError(f"view_df covers no bin. The table has {_extents(bins, found)}.")
        # A stored view outlives renamed chromosomes, and then describes nothing.
        found = inside or found
    _require_adjacent(bins, found)
    return found


def select(bins: AnnData, region: str | None) -> Region:
    """Return the rows of a chromosome, a UCSC string or a region that was read under a name.

    `None` stands for the table's only region.
    """
    if region is None or "view" in _facts(bins):
        known = regions(bins)
        if region is None and len(known) > 1:
            raise ValueError(f"Name a region. The table has {listing(r.name for r in known)}.")
        for candidate in known:
            if region in (None, candidate.name):
                return candidate
    whole = chromosomes(bins)
    view = as_view(str(region), [each.chrom for each in whole])
    found = _in_view(bins, whole, view)
    if not found:
        raise ValueError(f"{region} covers no bin. The table has {_extents(bins, whole)}.")
    _require_adjacent(bins, found)
    return found[0]


def contact_matrix(bins: AnnData) -> sparse.csr_matrix:
    """Return all contacts as canonical CSR. Each call on a view of a table makes a copy."""
    if "contacts" not in bins.obsp:
        raise KeyError(
            "There is no obsp['contacts']. Make the table with st.hic.read or st.hic.from_matrix."
        )
    matrix = bins.obsp["contacts"]
    if not sparse.issparse(matrix) or matrix.format != "csr":
        matrix = sparse.csr_matrix(matrix)
    if not matrix.has_canonical_format:
        matrix = sparse.csr_matrix(matrix, copy=True)
        matrix.sum_duplicates()
    return matrix


def block_of(matrix: sparse.csr_matrix, region: Region) -> sparse.csr_matrix:
    """Return a region's checked block of `contact_matrix(bins)`, with int32 or float64 values.

    The arrays may be the table's own, so never write to them.
    """
    block = diagonal_block(matrix, region.first, region.stop)
    block.data = block.data.astype(storage_dtype(block.data), copy=False)
    valid, symmetric = inspect(block.indptr, block.indices, block.data)
    if not valid:
        raise ValueError(
            f"obsp['contacts'] has negative, infinite or missing values in {region.name}. "
            "It must hold counts; mask a bin by setting its obs['weight'] to NaN."
        )
    if not symmetric:
        raise ValueError(
            f"obsp['contacts'] is not symmetric in {region.name}. "
            "st.hic.from_matrix makes a table from one triangle."
        )
    return block


def bin_size(bins: AnnData, region: Region) -> int:
    """Return the typical width of a region's bins, in base pairs."""
    rows = slice(region.first, max(region.stop - 1, region.first + 1))  # the last may be short
    return int(np.median(bins.obs["end"].to_numpy()[rows] - bins.obs["start"].to_numpy()[rows]))


def check_result_key(key: str) -> None:
    """Refuse a `key_added` that cannot be stored, or that names a part of the bin table."""
    check_key(key)
    if key in ("chrom", "start", "end", "weight", "hic"):
        raise ValueError(f"key_added={key!r} would overwrite the bin table. Choose another.")


def usable_bins(bins: AnnData) -> Bools:
    """Return False for the bins that `obs["weight"]` masks."""
    if "weight" not in bins.obs:
        return np.ones(bins.n_obs, dtype=bool)
    usable: Bools = bins.obs["weight"].to_numpy(np.float64, na_value=np.nan) > 0
    return usable


def is_placed(bins: AnnData) -> bool:
    """Return whether the bins have genomic coordinates."""
    return bool(_facts(bins).get("placed", True))


def require_placed(bins: AnnData, purpose: str) -> None:
    """Refuse a map without coordinates. `purpose` starts the message, as in "BED export"."""
    if not is_placed(bins):
        raise ValueError(
            f"{purpose} needs genomic coordinates, and this map has none. Give chrom, resolution "
            "and start to st.hic.read or st.hic.from_matrix."
        )


def max_distance(bins: AnnData) -> int | None:
    """Return the distance between bin starts beyond which contacts were not read, if any."""
    limit = _facts(bins).get("max_distance")
    return None if limit is None else int(limit)


def stated_lengths(bins: AnnData) -> dict[str, int]:
    """Return the chromosomes' lengths, if the map's file gave them."""
    sizes = _facts(bins).get("chromsizes")
    return {} if sizes is None else dict(zip(sizes["chrom"], sizes["length"], strict=True))


def require_far_contacts(bins: AnnData, purpose: str) -> None:
    """Refuse a table that holds only a band. `purpose` starts the message."""
    if (limit := max_distance(bins)) is not None:
        raise ValueError(
            f"{purpose} needs contacts at every distance, but this table was read with "
            f"max_distance={limit:,}. Read the map again without max_distance."
        )


def _facts(bins: AnnData) -> dict[str, Any]:
    if not isinstance(bins, AnnData):
        raise ValueError(
            f"Expected a bin table, got {type(bins).__name__}. "
            "Make one with st.hic.read or st.hic.from_matrix."
        )
    return dict(bins.uns.get("hic", {}))


def chromosomes(bins: AnnData) -> list[Region]:
    """Check the coordinates, and return each chromosome's rows."""
    _facts(bins)
    if missing := [name for name in ("chrom", "start", "end") if name not in bins.obs]:
        raise KeyError(
            f"This is not a bin table: obs has no {listing(missing)}. "
            "Make one with st.hic.read or st.hic.from_matrix."
        )
    if bins.n_obs == 0:
        raise ValueError("The bin table is empty. Check the chromosome name that selected it.")
    codes, names = bins.obs["chrom"].array.factorize()
    start, end = bins.obs["start"].to_numpy(), bins.obs["end"].to_numpy()
    whole = start.dtype.kind in "iu" and end.dtype.kind in "iu"
    if not whole or codes.min() < 0 or start.min() < 0 or (end <= start).any():
        raise ValueError("Every bin needs a chrom, and integers with 0 <= start < end.")
    step = np.diff(codes)
    if (step < 0).any() or ((step == 0) & (start[1:] < end[:-1])).any():
        raise ValueError(
            "The bins are out of order or overlap. Keep each chromosome's rows together and "
            "sorted by start."
        )
    edges = np.searchsorted(codes, np.arange(len(names) + 1)).tolist()
    return [Region(str(name), str(name), *edges[i : i + 2]) for i, name in enumerate(names)]


def _in_view(bins: AnnData, whole: list[Region], view: View) -> list[Region]:
    rows = {each.chrom: each.rows for each in whole}
    table = as_view(view, list(rows), skip_unknown=True)
    found = rows_of_regions(table, rows, bins.obs["start"].to_numpy(), bins.obs["end"].to_numpy())
    return [Region(*span) for span in found]


def _require_adjacent(bins: AnnData, found: Iterable[Region]) -> None:
    start, end = bins.obs["start"].to_numpy(), bins.obs["end"].to_numpy()
    # A step of one base pair is a table in closed coordinates, not a missing bin.
    holes = np.flatnonzero(start[1:] > end[:-1] + 1)
    for region in found:
        low, high = holes.searchsorted([region.first, region.stop - 1])
        if low < high:
            raise ValueError(
                f"The table has no bins for {region.chrom}:{end[holes[low]]}-"
                f"{start[holes[low] + 1]}, inside {region.name}. Keep unwanted bins and set their "
                "obs['weight'] to NaN, or name regions on either side."
            )


def _extents(bins: AnnData, found: Iterable[Region]) -> str:
    start, end = bins.obs["start"].to_numpy(), bins.obs["end"].to_numpy()
    return listing(f"{each.chrom}:{start[each.first]}-{end[each.stop - 1]}" for each in found)
