"""A bin table from a matrix in memory."""

import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from sc_topo._genome.maps import LoadedMap, gather
from sc_topo._genome.regions import base_pairs
from sc_topo._io.bed import Lengths, read_lengths
from sc_topo._io.dense import labelled_map
from sc_topo._io.stored import Options
from sc_topo.core.intervals import placed_bins
from sc_topo.core.symmetry import symmetric


def from_matrix(
    matrix: ArrayLike | sparse.spmatrix | sparse.sparray,
    *,
    chrom: str | None = None,
    resolution: int = 1,
    start: int = 0,
    chromsizes: Lengths | None = None,
) -> AnnData:
    """Make a bin table from the contact matrix of one chromosome or region.

    Parameters
    ----------
    matrix
        A square array, data frame or sparse matrix: symmetric, or with one triangle filled.
        NaN counts as no contact, so a row of NaN is a gap. A data frame's labels place the bins
        if they are starts or names such as `chr1:0-40000`. The matrix is copied, and never changed.
    chrom
        The chromosome. Without it the map has no genomic coordinates: it can be analysed and drawn,
        but not exported or joined with a track.
    resolution
        The size of a bin in base pairs. It is needed with `chrom`.
    start
        Where the first bin starts, in base pairs from 0.
    chromsizes
        The chromosomes' lengths, as a mapping or a file of names and lengths. With them, the last
        bin ends where its chromosome does.

    Returns
    -------
    A bin table, with one observation per bin.

    `obs["chrom"]`, `obs["start"]`, `obs["end"]`
        Each bin's place, counted from 0. A bin stops just before its `end`.
    `obsp["contacts"]`
        The symmetric sparse matrix.
    `uns["hic"]`
        `resolution`, and `placed`, which says whether the bins have genomic coordinates.

    Examples
    --------
    >>> counts = [[9, 4, 1], [4, 8, 3], [1, 3, 7]]
    >>> bins = st.hic.from_matrix(counts, chrom="chr19", resolution=25_000, start=30_000_000)
    >>> bins.obs_names[0]
    'chr19:30000000-30025000'
    """
    resolution, start = base_pairs(resolution, "resolution"), base_pairs(start, "start", minimum=0)
    if isinstance(matrix, pd.DataFrame) and matrix.shape[0] == matrix.shape[1]:
        loaded = _from_frame(matrix, chrom, resolution, start)
    else:
        contacts = symmetric(matrix)
        bins = placed_bins(contacts.shape[0], chrom, resolution, start)
        loaded = LoadedMap(
            bins, contacts, None, {"placed": chrom is not None, "resolution": resolution}
        )
    return (loaded if chromsizes is None else loaded.with_lengths(read_lengths(chromsizes))).table()


def _from_frame(frame: pd.DataFrame, chrom: str | None, resolution: int, start: int) -> LoadedMap:
    options = Options(None if resolution == 1 else resolution, None, chrom=chrom, start=start)
    labels, header = (
        [" ".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in side]
        for side in (frame.index, frame.columns)
    )
    stored = labelled_map(frame.to_numpy(), labels, header, options)
    if options.resolution not in (None, stored.size):
        raise ValueError(
            f"The labels give bins of {stored.size or 'varying'} bp, not {resolution}. Leave "
            "resolution out or, to ignore the labels, pass matrix.to_numpy()."
        )
    if stored.has_coordinates and start == stored.bins.start[0]:
        options = options._replace(start=0)
    return gather(stored, options, None, None)
