"""Intervals and tracks, from BED and bedGraph files and from tables."""

import pandas as pd

from sc_topo._genome.tracks import Track, load_track


def read_track(source: Track) -> pd.DataFrame:
    """Read intervals, such as peaks or domains, or a track of values, such as GC content.

    Parameters
    ----------
    source
        A BED or bedGraph file, which may be compressed, or a table with `chrom`, `start` and
        `end` columns. Coordinates count from 0 and are half-open.

    Returns
    -------
    A table of `chrom`, `start` and `end`, sorted and without repeated rows. It also has `value`
    if the source has a column of that name, or just one other column of numbers. In a file
    without a header, that must be the fourth.

    Examples
    --------
    >>> gc = st.hic.read_track("hg38_gc.bedGraph.gz")
    """
    return load_track(source).table()
