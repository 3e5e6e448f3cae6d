"""bedGraph export."""

import os

import pandas as pd
from anndata import AnnData

from sc_topo._genome.export import scored_bins
from sc_topo._io.bed_output import write_rows


def write_bedgraph(
    bins: AnnData, path: str | os.PathLike[str], key: str = "compartment_score"
) -> None:
    """Write a value per bin as bedGraph. Bins without a finite value are left out.

    The file appears whole or not at all.

    Parameters
    ----------
    bins
        A bin table with genomic coordinates.
    path
        The file to write. If its name ends in `.gz` or `.bgz`, it is compressed so that tabix
        can index it.
    key
        A column of numbers in `obs`. For a column of labels, such as `"compartment"`, the column
        of their scores is written.

    Examples
    --------
    >>> bins = st.hic.from_matrix(np.ones((2, 2)), chrom="chr1", resolution=10_000)
    >>> bins.obs["gc"] = [0.4, 0.5]
    >>> st.hic.write_bedgraph(bins, "gc.bedGraph", "gc")
    >>> open("gc.bedGraph").read().split()
    ['chr1', '0', '10000', '0.4', 'chr1', '10000', '20000', '0.5']
    """
    track = scored_bins(bins, key)
    write_rows(
        path,
        [pd.Categorical.from_codes(track.codes, track.names), track.start, track.end, track.value],
    )
