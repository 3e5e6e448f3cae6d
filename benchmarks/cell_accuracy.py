"""TEC-U against Leiden on labelled cells: the same graph, default settings, ARI.

python benchmarks/cell_accuracy.py DATA_FOLDER
"""

import numpy as np
import pandas as pd
import scanpy as sc
from _labelled_cells import labelled_cells, print_frame
from anndata import AnnData
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

import sc_topo as st
from sc_topo.tl._peers import RESOLUTIONS

SEEDS = range(10)


def scores(adata, seeds):
    sc.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
    truth, sweep, rows = adata.obs["label"], {}, []

    def ari(column):
        return adjusted_rand_score(truth, adata.obs[column])

    for resolution in RESOLUTIONS:
        sc.tl.leiden(adata, resolution=resolution, flavor="igraph", n_iterations=2)
        sweep[resolution] = ari("leiden")
    for seed in seeds:
        st.tl.tec_u(adata, random_state=seed)
        row = {"Auto K": ari("tec_u")}
        row["Best level"] = max(map(ari, adata.obs.filter(like="tec_u_level_")))
        st.tl.tec_u(adata, n_clusters=truth.nunique(), random_state=seed)
        row["True K"] = ari("tec_u")
        st.tl.tec_u(adata, adjacency=adata.obsp["connectivities"], random_state=seed)
        row["Graph alone"] = ari("tec_u")
        rows.append(row | {"Leiden": sweep[1], "Best Leiden": max(sweep.values())})
    return pd.DataFrame(rows)


def subset(adata, rng):
    """Two thirds of the classes, at most 3,000 cells, and a new PCA of at most 30 components."""
    classes = rng.permutation(adata.obs["label"].unique().tolist())
    kept = np.flatnonzero(adata.obs["label"].isin(classes[: max(3, 2 * len(classes) // 3)]))
    kept = rng.permutation(kept)[:3000]
    points = adata.obsm["X_pca"][kept]
    pca = PCA(min(30, *points.shape), svd_solver="full").fit_transform(points)
    return AnnData(obs=adata.obs.iloc[kept], obsm={"X_pca": pca})


if __name__ == "__main__":
    sets, rng = labelled_cells(__doc__), np.random.default_rng(2027)
    runs = pd.concat({name: scores(adata, SEEDS) for name, adata in sets.items()})
    table = runs.groupby(level=0).mean().rename_axis("Data set")
    print_frame(table)
    by_seed = runs.groupby(level=1).mean()
    subsets = pd.concat([scores(subset(a, rng), [i]) for a in sets.values() for i in range(3)])
    summary = {
        "All, mean of 10 seeds": by_seed.mean(),
        "Worst seed": by_seed.min(),
        "Best seed": by_seed.max(),
        "Without the set that we lead most": table.drop(
            (table["Auto K"] - table["Best Leiden"]).idxmax()
        ).mean(),
        f"{len(subsets)} random subsets": subsets.mean(),
    }
    print_frame(pd.DataFrame(summary).T.rename_axis("Mean ARI"), ".3f")
