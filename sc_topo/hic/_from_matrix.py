"""A bin table from a matrix in memory."""

from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from sc_topo._genome.bins import bin_table
from sc_topo._genome.regions import base_pairs
from sc_topo.core.intervals import placed_bins
from sc_topo.core.symmetry import symmetric


def from_matrix(
    matrix: ArrayLike | sparse.spmatrix | sparse.sparray,
    *,
    chrom: str | None = None,
    resolution: int = 1,
    start: int = 0,
) -> AnnData:
    """Make a bin table from the contact matrix of one chromosome or region.

    Parameters
    ----------
    matrix
        A square array, data frame or sparse matrix: symmetric, or with one triangle filled.
        NaN counts as no contact, so a row of NaN is a gap. It is copied, and never changed.
    chrom
        The chromosome. Without it the map is unplaced: it can be analysed and drawn, but not
        exported or joined with a track.
    resolution
        The size of a bin in base pairs. It is needed with `chrom`.
    start
        Where the first bin starts, in base pairs from 0.

    Returns
    -------
    A bin table, with one observation per bin.

    `obs["chrom"]`, `obs["start"]`, `obs["end"]`
        Each bin's half-open interval.
    `obsp["contacts"]`
        The symmetric sparse matrix.
    `uns["hic"]`
        `placed` and `resolution`.

    Examples
    --------
    >>> bins = st.hic.from_matrix(counts, chrom="chr19", resolution=25_000, start=30_000_000)
    """
    resolution, start = base_pairs(resolution, "resolution"), base_pairs(start, "start", minimum=0)
    contacts = symmetric(matrix)
    bins = placed_bins(contacts.shape[0], chrom, resolution, start)
    return bin_table(bins, contacts, placed=chrom is not None, resolution=resolution)
