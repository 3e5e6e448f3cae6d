"""What the TAD benchmarks share: maps as coolers, thinning, and cooltools' insulation."""

import logging
import warnings

import cooler
import numpy as np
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


def thinned(bins, share):
    """Keep a share of the contacts of one chromosome."""
    return rebalanced(st.hic.thin(bins, round(share * sparse.triu(bins.obsp["contacts"]).sum())))


def write_cooler(bins, path):
    st.hic.write_cool(bins, path)
    return path


def boundaries(bins, level, key="tec_o"):
    domains = bins.uns[key]["domains"]
    return np.unique(domains.loc[domains["level"] <= level, ["start", "end"]])


def share_near(points, targets, slack):
    return np.mean(abs(points[:, None] - targets).min(axis=1) <= slack)


def f1(found, truth, slack):
    precision, recall = share_near(found, truth, slack), share_near(truth, found, slack)
    return 2 * precision * recall / (precision + recall)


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
