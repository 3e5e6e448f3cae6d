"""What the TAD benchmarks share: maps as coolers, thinning, and cooltools' insulation."""

import logging
import warnings

import cooler
import numpy as np
import pandas as pd
from scipy import sparse

import sc_topo as st
from sc_topo.core.balance import balancing_weights

PROTEINS = ["CTCF", "RAD21", "SMC3"]


def bulk_map(data, name):
    return data / "hic" / "bulk" / f"GM12878_{name}.cool"


def track(data, name):
    return data / "hic" / "tracks" / f"GM12878_{name}_hg19.bed.gz"


def rebalanced(bins):
    """Give a table of one chromosome new weights."""
    bins.obs["weight"] = balancing_weights(bins.obsp["contacts"])
    return bins


def thinned(bins, share, seed=0):
    """Keep each contact of one chromosome with the probability `share`."""
    upper = sparse.triu(bins.obsp["contacts"], format="csr")
    upper.data = np.random.default_rng(seed).binomial(upper.data, share)
    chrom, start, end = bins.obs[["chrom", "start", "end"]].iloc[0]
    return rebalanced(st.hic.from_matrix(upper, chrom=chrom, resolution=end - start, start=start))


def write_cooler(bins, path):
    upper = sparse.triu(bins.obsp["contacts"], format="csr").tocoo()
    pixels = pd.DataFrame({"bin1_id": upper.row, "bin2_id": upper.col, "count": upper.data})
    table = bins.obs[["chrom", "start", "end", "weight"]].reset_index(drop=True)
    cooler.create_cooler(str(path), table, pixels, ordered=True, dupcheck=False)
    return path


def insulation(path, windows=(4, 10), nproc=1):
    """Return the middles of the bins that cooltools calls as boundaries, for each window."""
    import cooltools

    logging.getLogger().setLevel(logging.ERROR)  # cooltools sets it to INFO
    stored = cooler.Cooler(str(path))
    widths = [window * int(stored.binsize) for window in windows]
    with warnings.catch_warnings(action="ignore"):
        table = cooltools.insulation(stored, widths, ignore_diags=2, nproc=nproc)
    middles = ((table["start"] + table["end"]) // 2).to_numpy()
    return [middles[table[f"is_boundary_{width}"]] for width in widths]
