"""Intervals and tracks, from BED and bedGraph files and from tables."""

import pandas as pd

from sc_topo._genome.tracks import Track, load_track


def read_track(source: Track) -> pd.DataFrame:
    """Read intervals, such as peaks or domains, or a track of values, such as GC content.

    Parameters
    ----------
    source
        A BED or bedGraph file, which may be compressed, a bigWig file, or a table with `chrom`,
        `start` and `end` columns. Coordinates count from 0, and an interval stops before its end.
        As in cooltools, `"track.tsv::GC"` picks a column by its name, and `"track.tsv::4"` by
        its number from 0.

    Returns
    -------
    A table of `chrom`, `start` and `end`, sorted and without repeated rows. It also has `value`
    if the source has a column of that name, or just one other column of numbers. In a file
    without a header, that must be the fourth.

    Examples
    --------
    >>> table = pd.DataFrame({"chrom": ["chr1"], "start": 0, "end": 500, "GC": 0.4, "genes": 2})
    >>> table.to_csv("windows.csv", index=False)
    >>> st.hic.read_track("windows.csv::GC")
      chrom  start  end  value
    0  chr1      0  500    0.4
    """
    return load_track(source).table()
