"""Cooler export."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._genome.bins import (
    contact_matrix,
    max_distance,
    require_placed,
)
from sc_topo._genome.export import chromosome_ends
from sc_topo._io.cool import write_cooler
from sc_topo._io.stored import CHUNK, Pixels
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Ints


def write_cool(bins: AnnData, path: str | os.PathLike[str]) -> None:
    """Write a bin table as a `.cool` file, for cooler, cooltools and HiGlass.

    A cooler covers whole chromosomes, so the bins that the table lacks are added without
    contacts. `obs["weight"]` becomes the cooler's balancing weights. A bin table holds no
    contacts between chromosomes, so neither does the file. The file appears whole or not at all.

    Parameters
    ----------
    bins
        A bin table with genomic coordinates.
    path
        The file to write.

    Examples
    --------
    >>> bins = st.hic.from_matrix([[5, 2], [2, 7]], chrom="chr1", resolution=10_000)
    >>> st.hic.write_cool(bins, "map.cool")
    >>> st.hic.read("map.cool").obsp["contacts"].toarray().tolist()
    [[5, 2], [2, 7]]
    """
    ends = chromosome_ends(bins)
    require_placed(bins, "Writing a cooler")
    own, contacts = Intervals.of(bins.obs), contact_matrix(bins)
    whole = _whole_chromosomes(own, list(ends.values()), bins.uns.get("hic", {}).get("resolution"))
    rows = whole.find(own, "start")
    if "weight" in bins.obs:
        weights = np.full(len(whole), np.nan)
        weights[rows] = bins.obs["weight"].to_numpy(np.float64, na_value=np.nan)
        whole = replace(whole, value=weights)
    assembly = bins.uns.get("hic", {}).get("assembly")
    write_cooler(path, whole, _upper(contacts, rows), contacts.dtype, assembly, max_distance(bins))


def _whole_chromosomes(own: Intervals, ends: list[int], resolution: int | None) -> Intervals:
    """Fill each chromosome up with bins, of the usual size if the table's lie on a grid."""
    size = resolution or int(own.widths.max())
    on_grid = not (own.start % size).any() and own.widths.max() <= size
    edges = []
    for rows, end in zip(own.by_chrom().values(), ends, strict=True):
        others = np.arange(0, end, size) if on_grid else [0]
        known = np.concatenate([own.start[rows], own.end[rows], others, [end]])
        edges.append(np.unique(known.clip(max=end)))
    codes = np.repeat(np.arange(len(edges)), [len(each) - 1 for each in edges])
    start, stop = (np.concatenate([each[side] for each in edges]) for side in np.s_[:-1, 1:])
    return Intervals(own.names, codes, start, stop)


def _upper(contacts: sparse.csr_matrix, rows: Ints) -> Iterator[Pixels]:
    """Yield the upper triangle a strip at a time, with bin `i` numbered `rows[i]`."""
    height = max(1, CHUNK * len(rows) // max(contacts.nnz, 1))
    for first in range(0, len(rows), height):
        strip = contacts[first : first + height].tocoo()
        kept = (strip.col >= first + strip.row) & (strip.data != 0)
        yield rows[first + strip.row[kept]], rows[strip.col[kept]], strip.data[kept]
