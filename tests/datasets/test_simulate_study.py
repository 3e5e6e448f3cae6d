"""The simulated study holds what its tutorial finds."""

import pandas as pd

import sc_topo as st


def test_patients_lack_b_cells_and_genes_are_named_after_their_cells():
    adata = st.datasets.simulate_study()
    shares = pd.crosstab(adata.obs["label"], adata.obs["condition"], normalize="columns")
    ratios = shares["patient"] / shares["control"]
    assert ratios["B"] < 0.45
    assert ratios.drop("B").between(0.85, 1.5).all()
    assert (pd.crosstab(adata.obs["batch"], adata.obs["condition"]) == 800).all(axis=None)
    means = adata.to_df().groupby(adata.obs["label"], observed=True).mean()
    highest = means[["CD4_0", "CD8_0", "B_0", "Mono_0", "DC_0"]].idxmax()
    assert list(highest) == list(adata.obs["label"].cat.categories)
