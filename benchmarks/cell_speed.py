"""TEC-U and its neighbour search beside their peers, on simulated cells of 50 components.

python benchmarks/cell_speed.py [clustering] [neighbors] [million] [first_call] [shapes]

NetworKit and faiss are timed if they are installed.
"""

import os
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec

import igraph
import numpy as np
import scanpy as sc
from _timing import best_time, in_new_process, peak_gigabytes, print_table, reset_peak
from anndata import AnnData
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

import sc_topo as st

sc.settings.verbosity = 0


def atlas(n_cells, n_types=20, dims=50):
    """Types of log-normal sizes, each with a few directions of variation of its own."""
    rng = np.random.default_rng(7)
    shares = rng.lognormal(0, 0.7, n_types)
    centres, shapes = rng.normal(0, 1.5, (n_types, dims)), rng.normal(0, 0.5, (n_types, 5, dims))
    labels = rng.choice(n_types, n_cells, p=shares / shares.sum())
    points = rng.standard_normal((n_cells, dims), np.float32)
    for label, (centre, shape) in enumerate(zip(centres, shapes, strict=True)):
        points[labels == label] += centre + rng.normal(size=(np.sum(labels == label), 5)) @ shape
    return AnnData(obs={"label": labels}, obsm={"X_pca": points})


def ari(adata):
    return adjusted_rand_score(adata.obs["label"], adata.obs["tec_u"])


def compiled_peers(graph):
    """Seconds for one flat clustering, not counting the building of the peer's own graph."""
    upper = sparse.triu(graph, format="coo")
    network = igraph.Graph(graph.shape[0], np.column_stack([upper.row, upper.col]))
    times = [best_time(lambda: network.community_leiden("modularity", n_iterations=2)), np.nan]
    if find_spec("networkit"):
        import networkit

        edges = upper.row.astype(np.uint64), upper.col.astype(np.uint64)
        other = networkit.GraphFromCoo(edges, n=graph.shape[0])
        times[1] = best_time(lambda: networkit.community.PLM(other).run())
    return times


def clustering():
    rows = []
    for n_cells in (500, 5_000, 100_000):
        adata, repeats = atlas(n_cells), 20 if n_cells < 10_000 else 3
        st.pp.graphs(adata)
        one, ours = (best_time(partial(st.tl.tec_u, adata, n_jobs=n), repeats) for n in (1, None))
        options = {"neighbors_key": "tec", "flavor": "igraph", "n_iterations": 2}
        leiden = best_time(partial(sc.tl.leiden, adata, **options), repeats)
        peers = compiled_peers(adata.obsp["tec_connectivities"])
        rows.append((n_cells, ours, one, leiden, leiden / ours, *peers, np.nanmin(peers) / ours))
    header = ["Cells", "`tec_u`, s", "One thread, s", "`sc.tl.leiden`, s", "Ratio"]
    print_table([*header, "igraph alone, s", "NetworKit PLM, s", "Ratio to the faster"], rows)


def by_faiss(points):
    import faiss

    index = faiss.index_factory(points.shape[1], f"IVF{int(len(points) ** 0.5)},Flat")
    index.train(points)
    index.add(points)
    index.nprobe = 12
    return index.search(points, 15)[1]


def searches_of(n_cells):
    adata = atlas(n_cells)
    points = adata.obsm["X_pca"]
    exact = NearestNeighbors(n_neighbors=15).fit(points).kneighbors(points[:500])[1][:, 1:]

    def through(function, key):
        function(adata, use_rep="X_pca")
        return [row.indices for row in adata.obsp[key][:500]]

    # Compiling is not counted for any of them.
    sc.pp.neighbors(atlas(10_000), use_rep="X_pca")
    st.pp.graphs(atlas(500))
    searches = {
        "`st.pp.graphs`": partial(through, st.pp.graphs, "tec_distances"),
        "`sc.pp.neighbors` (pynndescent)": partial(through, sc.pp.neighbors, "distances"),
    }
    if find_spec("faiss"):
        searches["faiss IVF, the search alone"] = partial(by_faiss, points)
    for name, search in searches.items():
        start, found = time.perf_counter(), search()
        seconds = time.perf_counter() - start
        yield n_cells, name, seconds, np.mean(list(map(np.isin, exact, found)))


def neighbors():
    rows = (row for n_cells in (100_000, 1_000_000) for row in searches_of(n_cells))
    print_table(["Cells", "Search", "Seconds", "Recall"], rows)


def embedding_to_labels(n_cells):
    st.tl.tec_u(atlas(500))
    adata = atlas(n_cells)
    before = reset_peak()
    graphs = best_time(partial(st.pp.graphs, adata), 1)
    seconds = best_time(partial(st.tl.tec_u, adata))
    return n_cells, graphs, seconds, peak_gigabytes() - before, ari(adata)


def million():
    rows = (in_new_process(embedding_to_labels, n) for n in (100_000, 1_000_000))
    print_table(["Cells", "`pp.graphs`, s", "`tec_u`, s", "GB beyond the input", "ARI"], rows)


def extra_for_first_call():
    first, second = atlas(1000), atlas(1000)
    return best_time(lambda: st.tl.tec_u(first), 1) - best_time(lambda: st.tl.tec_u(second), 1)


def first_call():
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        rows = [(when, in_new_process(extra_for_first_call)) for when in ("Ever", "In a process")]
    del os.environ["NUMBA_CACHE_DIR"]
    print_table(["First call", "Extra seconds"], rows)


def shapes():
    blobs = st.datasets.simulate_blobs
    cases = {
        "200 clusters": blobs(200, 100, n_dims=30, spread=4),
        "3,000 components": blobs(3000, 20, n_dims=30),
        "2 dimensions": blobs(10, 5000, spread=60),
        "2,000 dimensions": blobs(10, 500, n_dims=2000, spread=0.5),
        "A hub joined to every cell": blobs(20, 2500, n_dims=30, spread=3),
        "Copies of one cell": blobs(1, 50_000, n_dims=30, std=0),
    }
    rows = []
    for name, adata in cases.items():
        graphs = best_time(partial(st.pp.graphs, adata, use_rep="X"), 1)
        graph = adata.obsp["tec_weights"]
        if "hub" in name:
            spokes = sparse.csr_matrix(np.ones((1, adata.n_obs), np.float32))
            spokes.resize(graph.shape)
            graph = graph + spokes + spokes.T
        ours = best_time(partial(st.tl.tec_u, adata, adjacency=graph, use_rep="X"), 2)
        options = {"adjacency": graph, "flavor": "igraph", "n_iterations": 2}
        leiden = best_time(partial(sc.tl.leiden, adata, **options), 1)
        rows.append((name, adata.n_obs, graphs, ours, leiden, ari(adata)))
    print_table(
        ["Shape", "Cells", "`pp.graphs`, s", "`tec_u`, s", "`sc.tl.leiden`, s", "ARI"], rows
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (clustering, neighbors, million, first_call, shapes)}
    for name in sys.argv[1:] or parts:
        parts[name]()
