"""Projection, confidence, stability and the sketch, on labelled data sets.

python benchmarks/placing.py DATA_FOLDER
"""

import numpy as np
import pandas as pd
import scanpy as sc
from _labelled_cells import labelled_cells
from _timing import best_time, print_table
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score, f1_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import sc_topo as st


def clustered(points, **options):
    return st.tl.tec_u(AnnData(obsm={"X_pca": points}), copy=True, **options)


def projected(query, reference):
    options = {"use_rep": "X_pca", "key_added": "found", "copy": True}
    return st.tl.project(query, reference, "label", **options).obs


def projection(adata):
    """Label half of the cells from the other half, and again with each distinct type left out."""
    query, reference = adata[::2].copy(), adata[1::2].copy()
    truth, obs = query.obs["label"].astype(str), projected(query, reference)
    vote = KNeighborsClassifier(15).fit(reference.obsm["X_pca"], reference.obs["label"].astype(str))
    voted = vote.predict(query.obsm["X_pca"])
    right = obs["found"].astype(str) == truth
    common = [label for label, size in truth.value_counts().items() if size >= 20]
    distinct = [label for label in common if f1_score(truth == label, voted == label) > 0.95]
    noticed = [
        projected(query, reference[reference.obs["label"].astype(str) != label])["found"]
        .isna()[truth == label]
        .mean()
        for label in distinct[:3] * (len(common) > 2)
    ]
    return {
        "Right labels, `project`": right.mean(),
        "Right labels, vote of 15 neighbours": np.mean(voted == truth),
        "Mean confidence less right labels": obs["found_confidence"].mean() - right.mean(),
        "Cells of known types without a label": obs["found"].isna().mean(),
        "Cells of a left-out type without a label": np.mean(noticed) if noticed else np.nan,
    }


def doublets(adata):
    """Add one mix of two cells from different clusters for every fifty cells."""
    rng, points = np.random.default_rng(0), adata.obsm["X_pca"]
    labels = adata.obs["tec_u"].to_numpy()
    one, other = rng.integers(adata.n_obs, size=(2, adata.n_obs // 50))
    shares = rng.uniform(0.3, 0.7, (len(one), 1)).astype(np.float32)
    mixes = (shares * points[one] + (1 - shares) * points[other])[labels[one] != labels[other]]
    if len(mixes) < 3:
        return {}
    confidence = clustered(np.vstack([points, mixes])).obs["tec_u_confidence"].to_numpy()
    added = np.arange(len(confidence)) >= adata.n_obs
    return {
        "AUROC of confidence for doublets": roc_auc_score(added, -confidence),
        "Doublets with a confidence under 0.25": np.mean(confidence[added] < 0.25),
        "Other cells with a confidence under 0.25": np.mean(confidence[~added] < 0.25),
    }


def stability(adata):
    """Compare with runs that search the neighbours of each subsample anew."""
    st.tl.stability(adata)
    found = st.get.hierarchy(adata).dropna(subset="cluster").set_index("cluster")["stability"]
    labels, again = adata.obs["tec_u"].to_numpy(), []
    for kept in np.random.default_rng(1).random((8, adata.n_obs)) < 0.8:
        fresh = clustered(adata.obsm["X_pca"][kept]).obs["tec_u"].to_numpy()
        table = pd.crosstab(labels[kept], fresh)
        union = np.add.outer(table.sum(axis=1).to_numpy(), table.sum().to_numpy()) - table
        again.append((table / union).max(axis=1))
    error = pd.concat(again, axis=1).mean(axis=1) - found
    return {"Error of stability against fresh runs": error.abs().mean()}


def sketch(adata):
    scores = {
        size: [
            adjusted_rand_score(
                adata.obs["label"],
                clustered(adata.obsm["X_pca"], sketch=size, random_state=seed).obs["tec_u"],
            )
            for seed in range(3)
        ]
        for size in (False, adata.n_obs // 4)
    }
    whole, quarter = map(np.mean, scores.values())
    return {"ARI on the full graph": whole, "ARI from a sketch of a quarter": quarter}


def figures(sets):
    rows = []
    for adata in sets.values():
        row = projection(adata) if adata.n_obs >= 400 else {}
        if 1000 <= adata.n_obs <= 6000:
            st.tl.tec_u(adata)
            row |= doublets(adata) | stability(adata)
        rows.append(row | (sketch(adata) if adata.n_obs >= 9000 else {}))
    table = pd.DataFrame(rows)
    summary = table.count(), table.mean(), table.min(), table.max()
    header = ["Figure", "Sets", "Mean", "Lowest", "Highest"]
    print_table(header, zip(table, *summary, strict=True), ".3f")


def stability_speed(adata):
    sc.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
    st.tl.tec_u(adata)

    def sweep():
        for resolution in np.linspace(0.1, 2, 10):
            sc.tl.leiden(adata, resolution=resolution, flavor="igraph", n_iterations=2)

    ours, theirs = best_time(lambda: st.tl.stability(adata)), best_time(sweep, 1)
    return adata.n_obs, ours, theirs, theirs / ours


if __name__ == "__main__":
    sets = labelled_cells(__doc__)
    sets = {name: adata for name, adata in sets.items() if adata.obsm["X_pca"].shape[1] > 2}
    figures(sets)
    by_size = sorted(sets.values(), key=len)
    print_table(
        ["Cells", "Twenty resamples (s)", "Ten Leiden resolutions (s)", "Ratio"],
        (stability_speed(by_size[len(by_size) * share // 10 - 1]) for share in (3, 5, 7, 10)),
    )
