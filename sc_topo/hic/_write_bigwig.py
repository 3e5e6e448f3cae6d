"""bigWig export."""

import os

from anndata import AnnData

from sc_topo._genome.export import chromosome_ends, scored_bins
from sc_topo._io.bigwig import write_track


def write_bigwig(
    bins: AnnData, path: str | os.PathLike[str], key: str = "compartment_score"
) -> None:
    """Write a value per bin as bigWig, for genome browsers and deepTools.

    Bins without a finite value are left out, and the format keeps about seven digits of the
    others. The file appears whole or not at all.

    Parameters
    ----------
    bins
        A bin table with genomic coordinates.
    path
        The file to write.
    key
        A column of numbers in `obs`. For a column of labels, such as `"compartment"`, the column
        of their scores is written.

    Examples
    --------
    >>> bins = st.hic.from_matrix(np.ones((2, 2)), chrom="chr1", resolution=10_000)
    >>> bins.obs["gc"] = [0.25, 0.5]
    >>> st.hic.write_bigwig(bins, "gc.bw", "gc")
    >>> st.hic.read_track("gc.bw")["value"].tolist()
    [0.25, 0.5]
    """
    track = scored_bins(bins, key)
    if not len(track):
        raise ValueError(f"obs[{key!r}] has no finite value, and a bigWig file needs one.")
    write_track(path, track, chromosome_ends(bins))
