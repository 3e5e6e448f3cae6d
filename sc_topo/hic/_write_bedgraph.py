"""bedGraph export."""

import os

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.bins import chromosomes, require_placed
from sc_topo._io.bed import write_rows
from sc_topo._logging import listing


def write_bedgraph(
    bins: AnnData, path: str | os.PathLike[str], key: str = "compartment_score"
) -> None:
    """Write a value per bin as bedGraph. Bins without a finite value are left out.

    The file appears whole or not at all.

    Parameters
    ----------
    bins
        A placed bin table.
    path
        The file, compressed if it ends in `.gz`.
    key
        A column of numbers in `obs`. A column of labels, such as `"compartment"`, stands for its
        score.

    Examples
    --------
    >>> st.hic.write_bedgraph(bins, "compartments.bedGraph")
    """
    chromosomes(bins)
    require_placed(bins, "bedGraph export")
    if key not in bins.obs:
        raise KeyError(f"There is no obs[{key!r}]. The columns are {listing(bins.obs)}.")
    column = bins.obs[key]
    if not pd.api.types.is_numeric_dtype(column):
        if f"{key}_score" not in bins.obs:
            raise ValueError(f"obs[{key!r}] holds labels, not numbers. Write it with write_bed.")
        column = bins.obs[f"{key}_score"]
    if column.dtype.kind == "b":
        column = column.astype("Int8")
    finite = np.isfinite(column.to_numpy(np.float64, na_value=np.nan))
    columns = *(bins.obs[name] for name in ("chrom", "start", "end")), column
    write_rows(path, [each.values[finite] for each in columns])
