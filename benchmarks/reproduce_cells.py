"""The cell experiments of Liang et al. (2025): simulations, the ablation and real data.

python benchmarks/reproduce_cells.py DATA_FOLDER
"""

import pandas as pd
import scanpy as sc
from _labelled_cells import labelled_cells, print_frame
from sklearn.metrics import adjusted_rand_score

import sc_topo as st

REPEATS = 10
PAPERS_SETS = ("biase", "trapnell", "xin", "yan", "p3cl")
AUTO = [
    *("tec_u", "tec_u_modularity", "tec_u_structural", "tec_u_paper", "leiden", "louvain"),
    *("infomap", "walktrap", "label_propagation", "affinity_propagation"),
]
PREDEFINED = ["tec_u_predefined", "kmeans", "ward", "birch", "spectral"]


def paper_ari(adata, **options):
    st.tl.tec_u(adata, recipe="paper", **options)
    return adjusted_rand_score(adata.obs["label"], adata.obs["tec_u"])


def all_methods(adata, use_rep=None):
    st.pp.graphs(adata, use_rep=use_rep)
    table = st.tl.compare(adata, reference="label", methods=AUTO + PREDEFINED, neighbors_key="tec")
    scores = table.set_index("method")["ARI"]
    scores["tec_u_paper, predefined"] = paper_ari(adata, n_clusters=adata.obs["label"].nunique())
    return scores


def log_counts(n_cells, seed):
    adata = st.datasets.simulate_counts(n_cells, random_state=seed)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def ablation(adata):
    """The paper's recipe with both graphs, and with one of them for every step."""
    st.pp.graphs(adata)
    st.pp.graphs(adata, sigma=float(adata.obsm.get("X_pca", adata.X).std()))
    graphs = {
        "both graphs": {},
        "sparse only": {"adjacency": adata.obsp["tec_connectivities"]},
        "dense only": {"adjacency": adata.obsp["tec_affinity"]},
    }
    modes = {"auto": None, "predefined": adata.obs["label"].nunique()}
    return {
        f"{name}, {mode}": paper_ari(adata, n_clusters=n_clusters, **options)
        for mode, n_clusters in modes.items()
        for name, options in graphs.items()
    }


def with_umap(adata):
    if adata.obsm["X_pca"].shape[1] == 2:  # published as UMAP coordinates
        adata.obsm["X_umap"] = adata.obsm["X_pca"]
    else:
        sc.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
        sc.tl.umap(adata, maxiter=200)
        del adata.uns["neighbors"], adata.obsp["connectivities"]
    return adata


def mean_over_seeds(score, simulate, repeats=REPEATS):
    return pd.DataFrame([score(simulate(seed)) for seed in range(repeats)]).mean()


if __name__ == "__main__":
    sets = labelled_cells(__doc__)
    simulations = {
        "Blobs": lambda seed: st.datasets.simulate_blobs(random_state=seed),
        "8 markers": lambda seed: st.datasets.simulate_markers(n_markers=8, random_state=seed),
        "20 markers": lambda seed: st.datasets.simulate_markers(random_state=seed),
        "Counts, 100": lambda seed: log_counts(100, seed),
        "Counts, 1,000": lambda seed: log_counts(1000, seed),
    }
    columns = {name: mean_over_seeds(all_methods, draw) for name, draw in simulations.items()}
    columns["Counts, 5,000"] = mean_over_seeds(all_methods, lambda s: log_counts(5000, s), 2)
    print_frame(pd.DataFrame(columns).rename_axis("Method"))
    columns = {name: mean_over_seeds(ablation, draw, 5) for name, draw in simulations.items()}
    print_frame(pd.DataFrame(columns).rename_axis("Paper's recipe"))

    sets = {name: sets[name] for name in PAPERS_SETS}
    columns = {
        f"{name}, PCA": all_methods(adata, "X_pca")
        for name, adata in sets.items()
        if name != "p3cl"
    }
    columns |= {f"{name}, UMAP": all_methods(with_umap(a), "X_umap") for name, a in sets.items()}
    print_frame(pd.DataFrame(columns).rename_axis("Method"))
    print("p3cl:", columns["p3cl, UMAP"].filter(like="tec_u").round(4).to_dict())
