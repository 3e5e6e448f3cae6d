"""`tl.abundance` against a t-test on each cluster's arcsine share: calls, and time.

python benchmarks/abundance.py [DATA_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
from _timing import best_time, print_table
from anndata import AnnData, read_h5ad
from scipy import stats

import sc_topo as st

STUDIES = 100


def t_test(adata):
    shares = pd.crosstab([adata.obs["ill"], adata.obs["sample"]], adata.obs["tec_u"], normalize=0)
    values = np.arcsin(np.sqrt(shares))
    pvalues = np.nan_to_num(stats.ttest_ind(values.loc[True], values.loc[False]).pvalue, nan=1)
    return pd.Series(stats.false_discovery_control(pvalues), shares.columns.astype(str))


def ours(adata):
    return st.tl.abundance(adata, "sample", "ill").dropna(subset="cluster").set_index("cluster")


def clustered(n_types, rng):
    """Cells with a tree, of which each study takes some."""
    adata = st.datasets.simulate_blobs(n_types, 4000, n_dims=10, random_state=rng.integers(99))
    st.tl.tec_u(adata, n_clusters=n_types)
    return AnnData(obs=adata.obs.filter(regex="tec_u(_club)?$"), uns=adata.uns)


def simulated(adata, rng, per_side):
    """Deal cells to samples: types are uneven, and each varies between samples in its own way."""
    kinds, n_types = adata.obs["tec_u"].cat.codes.to_numpy(), adata.obs["tec_u"].nunique()
    spread = rng.lognormal(np.log(0.3), 0.5, n_types)
    counts = rng.lognormal(0, 1.2, n_types) * rng.lognormal(0, spread, (2 * per_side, n_types))
    counts *= rng.uniform(0.4, 1.6, (2 * per_side, 1))
    chances = np.cumsum(counts / counts.sum(axis=0).max(), axis=0)
    adata.obs["sample"] = (rng.random(adata.n_obs) > chances[:, kinds]).sum(axis=0)
    return adata[adata.obs["sample"] < 2 * per_side]


def calls(adata, rng, rank):
    """Split the samples at random. In one half, the cluster of this rank loses 3 cells in 4."""
    samples = rng.permutation(np.unique(adata.obs["sample"]))
    ill = adata.obs["sample"].isin(samples[::2])
    hit = None if rank is None else adata.obs["tec_u"].value_counts().index[rank]
    kept = ~(ill & (adata.obs["tec_u"] == hit)) | (rng.random(adata.n_obs) < 0.25)
    study = AnnData(obs=adata.obs.assign(ill=ill)[kept], uns=dict(adata.uns))
    called = [ours(study)["pval_adj"] < 0.05, t_test(study) < 0.05]
    if hit is None:
        return [each.any() for each in called]
    return [each[hit] for each in called] + [each.drop(hit).mean() for each in called]


def accuracy(name, draw, rng):
    null, largest, third = (
        100 * np.mean([calls(draw(), rng, rank) for _ in range(STUDIES)], axis=0)
        for rank in (None, 0, 2)
    )
    pairs = np.concatenate([null, largest, third]).reshape(-1, 2)
    return name, *(f"{one:.0f}% ({other:.0f}%)" for one, other in pairs)


def speed(adata, rng, n_cells):
    cells = rng.integers(adata.n_obs, size=n_cells)
    large = AnnData(obs=adata.obs.iloc[cells].set_axis(np.arange(n_cells).astype(str)))
    large.uns["tec_u"] = adata.uns["tec_u"] | {"sizes": adata.uns["tec_u"]["sizes"] * n_cells}
    large.obs["sample"] = pd.Categorical(sample := rng.integers(200, size=n_cells))
    large.obs["ill"] = sample < 100
    seconds, peer = best_time(lambda: ours(large), 2), best_time(lambda: t_test(large), 2)
    return n_cells, seconds, peer, peer / seconds


if __name__ == "__main__":
    sc.settings.verbosity, rng = 0, np.random.default_rng(8)
    few, many = clustered(5, rng), clustered(20, rng)
    designs = {
        "5 types, 4 against 4": lambda: simulated(few, rng, 4),
        "20 types, 3 against 3": lambda: simulated(many, rng, 3),
        "20 types, 10 against 10": lambda: simulated(many, rng, 10),
    }
    if len(sys.argv) > 1:
        real = read_h5ad(Path(sys.argv[1]) / "cells" / "cillo.h5ad")
        real.obs["sample"] = real.obs["batch"]
        st.tl.tec_u(real)
        designs["Real samples, 5 against 5"] = lambda: real
    header = ["Study", "Any false call", "Largest found", "Others", "Third found", "Others"]
    print_table(header, (accuracy(name, draw, rng) for name, draw in designs.items()))
    header = ["Cells", "Seconds", "t-test", "Ratio"]
    print_table(header, (speed(many, rng, n_cells) for n_cells in (10**6, 10**7)))
