"""Time the functions that read and edit the cell tree, and score `refine` on sorted T cells."""

import argparse
import warnings
from pathlib import Path

import anndata as ad
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from _timing import best_time, print_table
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import sc_topo as st
from sc_topo.core.cells.tree import node_sums

CHUNK = 1000


def enlarged(small, n_cells):
    """Repeat clustered cells at random. Their genes are a Dask array, made chunk by chunk."""
    rows = np.random.default_rng(0).integers(small.n_obs, size=n_cells)
    counts = small.X

    def chunk(block_info=None):
        return counts[rows[slice(*block_info[None]["array-location"][0])]]

    chunks, empty = ((CHUNK,) * (n_cells // CHUNK), (small.n_vars,)), sparse.csr_matrix((0, 0))
    genes = da.map_blocks(chunk, chunks=chunks, dtype=counts.dtype, meta=empty, name="genes")
    obs = {name: column.array[rows] for name, column in small.obs.items()}
    large = ad.AnnData(
        genes, obs, small.var, dict(small.uns), {"X_pca": small.obsm["X_pca"][:, :2][rows]}
    )
    tree, clubs = small.uns["tec_u"], np.bincount(large.obs["tec_u_club"].cat.codes)
    large.uns["tec_u"] = {**tree, "sizes": node_sums(tree["children"], clubs).astype(int)}
    return large


def drawn(plot):
    def draw(adata):
        plot(adata)
        plt.gcf().canvas.draw()
        plt.close("all")

    return draw


CALLS = {
    "`get.hierarchy`": st.get.hierarchy,
    "`tl.cut`": lambda adata: st.tl.cut(adata, 3),
    "`tl.split`": lambda adata: st.tl.split(adata, "0", key_added="edited"),
    "`tl.merge`": lambda adata: st.tl.merge(adata, ["1", "4"], key_added="edited"),
    "`tl.name`": lambda adata: st.tl.name(adata, {("0", "1", "2", "3", "4"): "Blood"}),
    "`tl.dendrogram`": st.tl.dendrogram,
    "`tl.split_markers`": st.tl.split_markers,
    "`pl.tec_tree`": drawn(lambda adata: st.pl.tec_tree(adata, "donor", show=False)),
    "`pl.tec_tree`, with genes": drawn(lambda x: st.pl.tec_tree(x, ["T_0", "B_0"], show=False)),
    "`pl.levels`": drawn(lambda adata: st.pl.levels(adata, show=False)),
}


def speed():
    small = st.datasets.simulate_study(2, 2000)
    st.tl.tec_u(small, n_clusters=5)
    sizes, seconds = (100_000, 1_000_000, 10_000_000), []
    for n_cells in sizes:
        large = enlarged(small, n_cells)
        seconds.append([best_time(lambda c=call, x=large: c(x), 2) for call in CALLS.values()])
    rows = zip(CALLS, *seconds, strict=True)
    print_table(["Seconds", *(f"{size:,} cells" for size in sizes)], rows, ".2g")


def embedded(counts):
    adata = ad.AnnData(counts.copy())
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.pp.pca(adata)
    return adata


def accuracy(path):
    source = ad.read_h5ad(path)
    adata = embedded(source.X)
    st.tl.tec_u(adata, n_clusters=5)
    inside = (adata.obs["tec_u"] == "0").to_numpy()
    own = embedded(source.X[inside])
    sc.pp.neighbors(own, transformer="sklearn")

    def refined(seed):
        return st.tl.refine(adata, "0", random_state=seed, copy=True).obs["tec_u"][inside]

    def leiden(resolution):
        def run(seed):
            sc.tl.leiden(own, resolution, flavor="igraph", n_iterations=2, random_state=seed)
            return own.obs["leiden"]

        return run

    rows = []
    methods = {"`refine`": refined, **{f"Leiden at {r}": leiden(r) for r in (0.3, 0.5, 1.0)}}
    for name, method in methods.items():
        runs = [method(seed) for seed in range(5)]
        scores = [adjusted_rand_score(source.obs["label"][inside], run) for run in runs]
        clusters = int(np.median([run.nunique() for run in runs]))
        rows.append((name, clusters, np.mean(scores), min(scores), max(scores)))
    print_table(["Method", "Clusters", "Mean ARI", "Lowest", "Highest"], rows, ".2f")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="holds counts/pbmc_facs.h5ad")
    folder = parser.parse_args().data
    sc.settings.verbosity = 0
    warnings.simplefilter("ignore")
    plt.switch_backend("agg")
    if folder:
        accuracy(folder / "counts" / "pbmc_facs.h5ad")
    else:
        speed()
