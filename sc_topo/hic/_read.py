"""A bin table from a file."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from anndata import AnnData

from sc_topo._genome.maps import load_map
from sc_topo._genome.pooling import pool
from sc_topo._genome.regions import View, base_pairs
from sc_topo._io.bed import Lengths, read_lengths
from sc_topo._io.names import file_of
from sc_topo._io.stored import Options


def read(
    path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    resolution: int | None = None,
    regions: View | None = None,
    cell: str | Sequence[str] | None = None,
    bins: str | os.PathLike[str] | pd.DataFrame | None = None,
    chrom: str | None = None,
    start: int = 0,
    max_distance: int | None = None,
    weight: str | None = "auto",
    format: str | None = None,
    columns: str | Sequence[str | None] | None = None,
    chromsizes: Lengths | None = None,
) -> AnnData:
    r"""Read the cis contacts of a Hi-C map into a bin table.

    Cis contacts are those within one chromosome. The file's content shows its format;
    :doc:`/formats` describes each one.

    Parameters
    ----------
    path
        A `.cool`, `.mcool` or `.scool` file, a cooler URI such as `map.mcool::resolutions/5000`,
        a Juicer `.hic` file, a HiCExplorer `.h5` file, or text, which may be compressed: read
        pairs, a HiC-Pro matrix, a list of binned contacts or a dense matrix. The contacts of a
        list of files, such as replicates, are added up.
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
        The chromosome of a file that names none. Without it such a map can be analysed and drawn,
        but not exported or joined with a track.
    start
        Where such a map starts on `chrom`, in base pairs from 0.
    max_distance
        Keep only contacts between bins whose starts are at most this many base pairs apart.
        This saves memory. TADs need a few megabases; compartments need everything.
    weight
        The stored balancing weights to keep, by name, or `None` for none. `"auto"` takes a
        cooler's `weight`, else the first of `ICE`, `KR`, `SCALE`, `VC` and `VC_SQRT`.
    format
        The format of a text file, where its content leaves a doubt: `"pairs"`, `"validpairs"`,
        `"juicer"`, `"bedpe"`, `"dipc"`, `"binned"`, `"dump"`, `"hicpro"` or `"matrix"`.
    columns
        What the columns of any other list hold, in their order: `chrom1`, `pos1`, `chrom2`,
        `pos2`, and maybe `end1`, `end2`, `count` and `read`. `"-"` or `None` skips a column.
    chromsizes
        The chromosomes' lengths, as a mapping or a file of names and lengths. With them, the last
        bin ends where its chromosome does.

    Returns
    -------
    A bin table, with one observation per bin.

    `obs["chrom"]`, `obs["start"]`, `obs["end"]`
        Each bin's place, counted from 0. A bin stops just before its `end`.
    `obs["weight"]`
        The file's balancing weights, by which the counts are to be multiplied. NaN masks a bin.
        Merged bins, pooled cells and pooled files have none.
    `obsp["contacts"]`
        The symmetric sparse matrix of counts as stored, without the weights applied.
    `uns["hic"]`
        `placed` and `source`; and where they are known or given, `resolution`, `assembly`,
        `chromsizes`, `last_contacts`, `max_distance` and `view`, the regions.

    Examples
    --------
    >>> st.hic.write_cool(st.hic.from_matrix(np.ones((8, 8)), chrom="2", resolution=5000), "a.cool")
    >>> bins = st.hic.read("a.cool", resolution=10_000, regions="chr2:0-20k")
    >>> bins.obs_names.tolist()
    ['2:0-10000', '2:10000-20000']

    A list in a layout of your own:

    >>> _ = open("reads.txt", "w").write("cell7 chr1 chr1 1234 56789\n")
    >>> columns = ["-", "chrom1", "chrom2", "pos1", "pos2"]
    >>> st.hic.read("reads.txt", resolution=50_000, columns=columns).obsp["contacts"].toarray()
    array([[0, 1],
           [1, 0]], dtype=int32)
    """
    uris = _uris(path)
    if resolution is not None:
        resolution = base_pairs(resolution, "resolution")
    if max_distance is not None:
        max_distance = base_pairs(max_distance, "max_distance")
    start = base_pairs(start, "start", minimum=0)
    options = Options(resolution, cell, bins, chrom, start, max_distance, format, columns)
    if len(uris) > 1 and weight not in ("auto", None):
        raise ValueError("One file's weights do not fit a pool of several. Leave weight out.")
    lengths = None if chromsizes is None else read_lengths(chromsizes)
    if len(uris) == 1:
        loaded = load_map(uris[0], options, regions, weight)
    else:
        loaded = pool(load_map(uri, options, regions, None) for uri in uris)
    return (loaded if lengths is None else loaded.with_lengths(lengths)).table()


def _uris(path: Any) -> list[str]:
    several = isinstance(path, Iterable) and not isinstance(path, str)
    paths: list[Any] = list(path) if several and getattr(path, "ndim", 1) == 1 else [path]
    if not paths:
        raise ValueError("The list of files is empty. Check the pattern that made it.")
    if not all(isinstance(each, str | os.PathLike) for each in paths):
        raise ValueError(
            f"path must be a file or a list of files; got {type(path).__name__}. "
            "For a matrix in memory, use st.hic.from_matrix."
        )
    uris = [os.fspath(each) for each in paths]
    places = [(file_of(uri).resolve(), uri.partition("::")[2].strip("/")) for uri in uris]
    for (file, _), count in Counter(places).most_common(1):
        if count > 1:
            raise ValueError(f"{file} is listed twice, which would double its contacts.")
    return uris
