"""A bin table from a file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._logging import log
from sc_topo._text import naming
from sc_topo.core.pixel_sum import PixelSum
from sc_topo.hic._bins import UNPLACED, bin_table
from sc_topo.hic._formats.cool import open_cooler
from sc_topo.hic._formats.stored import Options, StoredMap
from sc_topo.hic._formats.text import open_text
from sc_topo.hic._from_matrix import checked_counts
from sc_topo.hic._genome import View, base_pairs
from sc_topo.hic._intervals import Intervals
from sc_topo.hic._selection import select_bins, select_weights


def read(
    path: str | os.PathLike[str],
    *,
    resolution: int | None = None,
    regions: View | None = None,
    cell: str | Sequence[str] | None = None,
    bins: str | os.PathLike[str] | pd.DataFrame | None = None,
    chrom: str | None = None,
    start: int = 0,
    max_distance: int | None = None,
    weight: str | None = "auto",
) -> AnnData:
    """Read the cis contacts of a Hi-C map into a bin table.

    The format is told from the file's content; :doc:`/formats` describes each one.

    Parameters
    ----------
    path
        A `.cool`, `.mcool` or `.scool` file, a cooler URI such as `map.mcool::resolutions/5000`,
        a Juicer `.hic` file, or text, which may be compressed: read pairs, a HiC-Pro matrix, a
        list of binned contacts or a dense matrix.
    resolution
        The bin size in base pairs: one that is stored, or a multiple, to which bins are merged.
        Pairs and files with several resolutions need it. For a matrix without coordinates, it
        says how large the bins are.
    regions
        What to read: a chromosome or UCSC string, a list of them, or a table with `chrom`,
        `start`, `end` and maybe `name`. `1` and `chr1` match. Each region is later analysed on
        its own, like those of a `view_df` in cooltools.
    cell
        The cell of an `.scool` file, or several to pool. By default all are pooled.
    bins
        The BED file that goes with a HiC-Pro matrix, or a table of chrom, start, end and id.
    chrom
        The chromosome of a file that names none. Without it such a map is unplaced: it can be
        analysed and drawn, but not exported or joined with a track.
    start
        Where such a map starts on `chrom`, in base pairs from 0.
    max_distance
        Keep only contacts between bins whose starts are at most this many base pairs apart.
        Memory then follows the band. TADs need a few megabases; compartments need everything.
    weight
        The stored balancing weights to keep, by name, or `None` for none. `"auto"` takes a
        cooler's `weight`, else the first of `ICE`, `KR`, `SCALE`, `VC` and `VC_SQRT`.

    Returns
    -------
    A bin table, with one observation per bin.

    `obs["chrom"]`, `obs["start"]`, `obs["end"]`
        Each bin's half-open interval.
    `obs["weight"]`
        Stored weights, as factors: Juicer's are inverted. NaN masks a bin. Merged bins and pooled
        cells have none.
    `obsp["contacts"]`
        The symmetric sparse matrix of counts as stored, without the weights applied.
    `uns["hic"]`
        `placed` and `source`; and where they are known or given, `resolution`, `assembly`,
        `chromsizes`, `max_distance` and `view`, the regions.

    Examples
    --------
    >>> bins = st.hic.read("GM12878.mcool", resolution=10_000, regions="chr2:20M-40M")
    >>> bins = st.hic.read("sample_40000.matrix", bins="sample_40000_abs.bed")
    """
    if not isinstance(path, str | os.PathLike):
        raise ValueError(
            f"path must be a file; got {type(path).__name__}. For arrays, use st.hic.from_matrix."
        )
    if resolution is not None:
        resolution = base_pairs(resolution, "resolution")
    if max_distance is not None:
        max_distance = base_pairs(max_distance, "max_distance")
    start = base_pairs(start, "start", minimum=0)
    options = Options(resolution, cell, bins, chrom, start, max_distance)
    return load_map(os.fspath(path), options, regions, weight).table()


class LoadedMap(NamedTuple):
    """What `read` returns, as arrays. For one cell, an AnnData would take as long as the file."""

    bins: Intervals
    contacts: sparse.csr_matrix
    lengths: Mapping[str, int] | None  #: Of the chromosomes, if the file gives them.
    facts: Mapping[str, Any]

    def table(self) -> AnnData:
        """Return the bin table."""
        sizes = None
        if self.lengths:
            sizes = pd.DataFrame({"chrom": list(self.lengths), "length": [*self.lengths.values()]})
        return bin_table(self.bins, self.contacts, chromsizes=sizes, **self.facts)


def load_map(uri: str, options: Options, regions: View | None, weight: str | None) -> LoadedMap:
    """Read a file, given checked options."""
    with naming(uri), _opened(uri, options) as stored:
        if stored.has_coordinates and (options.start or options.chrom is not None):
            if options.start or regions is not None:
                raise ValueError(
                    "The file has its own coordinates. Pick a part with regions alone."
                )
            regions = str(options.chrom)
        placed = stored.has_coordinates or options.chrom is not None
        if not placed and regions is not None and UNPLACED not in str(regions):
            raise ValueError("The file names no chromosome. To pick regions, give it as chrom.")
        selection = select_bins(stored, options.resolution, regions, options.max_distance)
        bins = replace(selection.bins, value=select_weights(stored, selection, weight))
        total = PixelSum(selection.target, selection.reach)
        for rows, columns, values in stored.pixels(
            selection.stored_runs(), selection.stored_reach()
        ):
            total.add(rows, columns, checked_counts(values))
    contacts = total.symmetric()
    log.info(f"Read {len(bins):,} bins and {contacts.nnz:,} matrix entries from {uri}.")
    facts = {
        "placed": placed,
        "source": uri,
        "resolution": selection.size,
        "assembly": stored.assembly,
        "max_distance": options.max_distance,
        "view": selection.view,
    }
    return LoadedMap(bins, contacts, stored.lengths, facts)


@contextmanager
def _opened(uri: str, options: Options) -> Iterator[StoredMap]:
    name, _, group = uri.partition("::")
    path = Path(name).expanduser()
    with path.open("rb") as file:
        magic = file.read(4)
    is_hdf5 = magic == b"\x89HDF"
    if options.bins is not None and (is_hdf5 or magic == b"HIC\0"):
        raise ValueError("bins goes with a HiC-Pro matrix, and this file has its own.")
    if is_hdf5:
        with h5py.File(path) as hdf5:
            try:
                yield open_cooler(hdf5, group or "/", options)
            except (KeyError, RuntimeError) as error:  # how h5py reports a broken link or table
                raise OSError(error) from None
    elif group or options.cell is not None:
        raise ValueError("Only coolers hold cells and :: groups, and this file is not one.")
    elif magic == b"HIC\0":
        from sc_topo.hic._formats.juicer import open_juicer

        yield open_juicer(path, options)
    elif magic == b"%%Ma":  # its line of sizes would pass for a pixel
        raise ValueError("Read Matrix Market files with scipy.io.mmread and st.hic.from_matrix.")
    elif path.suffix in (".cool", ".mcool", ".scool", ".hic"):
        raise OSError(f"it does not start like a {path.suffix} file")
    else:
        yield open_text(path, options)
