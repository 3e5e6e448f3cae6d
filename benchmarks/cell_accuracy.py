"""TEC-U against Leiden on labelled cells: the same graph, and default settings.

python benchmarks/cell_accuracy.py DATA_FOLDER

Each set is clustered with weights that were fitted without its study.
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
import scanpy as sc
from _labelled_cells import crosstab, labelled_cells, print_frame, type_f1
from fit_split_model import MODELS, examples, held_out, samples_of
from sklearn.metrics import adjusted_rand_score

import sc_topo as st
from sc_topo.core.cells.tree import node_sums

RESOLUTIONS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5, 2.0)


def scores(adata):
    """The ARI and the F1 of each method, and each split's support beside the truth."""
    types, found = pd.factorize(adata.obs["label"])[0], {}
    sizes = np.bincount(types)

    def table(column):
        return crosstab(adata.obs[column].cat.codes.to_numpy(), types)

    def judged(column):
        return adjusted_rand_score(types, adata.obs[column]), type_f1(table(column), sizes)

    for resolution in RESOLUTIONS:
        key = f"Leiden at {resolution:g}"
        sc.tl.leiden(adata, resolution=resolution, flavor="igraph", n_iterations=2, key_added=key)
        found[key] = judged(key)
    nearest = min(found, key=lambda key: abs(adata.obs[key].nunique() - len(sizes)))
    found["Leiden, best of ten"] = np.max(list(found.values()), axis=0)
    found["Leiden, nearest to the true K"] = found[nearest]

    st.tl.tec_u(adata, adjacency=adata.obsp["connectivities"])
    found["TEC-U, graph alone"] = judged("tec_u")
    st.tl.tec_u(adata, n_clusters=len(sizes))
    found["TEC-U, true K"] = judged("tec_u")
    st.tl.tec_u(adata)
    found["TEC-U"] = judged("tec_u")
    levels = adata.obs.filter(like="tec_u_level_")
    found["TEC-U, best level"] = np.max(list(map(judged, levels)), axis=0)

    tree = adata.uns["tec_u"]
    nodes = node_sums(tree["children"], table("tec_u_club"))
    found["TEC-U, each type's best node"] = np.nan, type_f1(nodes, sizes)
    left, right = nodes[tree["children"].T]
    pairs = left.sum(axis=1) * right.sum(axis=1)
    splits = {
        "Support": tree["support"],
        "Pairs that differ": 1 - (left * right).sum(axis=1) / pairs,
        "weight": pairs / (sizes @ sizes),
    }
    return pd.DataFrame(found, ["ARI", "F1"]).T, pd.DataFrame(splits)


def calibration(splits):
    weighted = splits.drop(columns="weight").mul(splits["weight"], axis=0)
    bands = pd.cut(splits["Support"], np.linspace(0, 1, 6))
    totals = splits["weight"].groupby(bands, observed=True).sum()
    means = weighted.groupby(bands, observed=True).sum().div(totals, axis=0)
    return means.assign(Share=totals / totals.sum()).rename_axis("Splits")


if __name__ == "__main__":
    sets, results = labelled_cells(__doc__), {}
    samples = samples_of(sets)[1]
    first, second = (
        (model, held_out(pd.concat(examples(sample, model) for sample in samples), model))
        for model in MODELS.values()
    )
    for name, adata in sets.items():
        study = adata.uns["study"]
        with patch.dict(first[0], first[1][study]), patch.dict(second[0], second[1][study]):
            results[name] = scores(adata)

    table = pd.concat({name: result[0] for name, result in results.items()})
    ari = table["ARI"].unstack().rename_axis("Data set")
    # Leiden shatters UMAP coordinates, which would flatter us in the means.
    wide = [name for name, adata in sets.items() if adata.obsm["X_pca"].shape[1] > 2]
    means = table.loc[wide].groupby(level=1, sort=False).mean().rename_axis("Method")
    single = means.filter(like="Leiden at", axis=0)["ARI"].idxmax()
    lead = ari.loc[wide].sub(ari.loc[wide, single], axis=0)
    means["Sets 0.15 behind"] = (lead < -0.15).mean()
    print_frame(means, ".3f")
    print(f"Lead over {single}: {lead['TEC-U'].mean():.3f} ± {lead['TEC-U'].sem():.3f}\n")
    print_frame(calibration(pd.concat(results[name][1] for name in wide)))
    print_frame(ari[["TEC-U", "TEC-U, best level", single, "Leiden, best of ten"]])
