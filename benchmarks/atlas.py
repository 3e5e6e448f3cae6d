"""Atlases on disk, and projection, beside their peers. The cells are simulated, with 50 components.

python benchmarks/atlas.py [disk] [dask] [afterwards] [projection] [scanpy]

`scanpy` takes about five minutes, and `disk` needs 2 GB in the temporary folder.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import dask.array as da
import numpy as np
import pandas as pd
import scanpy as sc
import zarr
from _timing import best_time, in_new_process, peak_gigabytes, print_table, reset_peak
from anndata import AnnData
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import sc_topo as st

sc.settings.verbosity = 0
DIMS, TYPES, SAMPLE = 50, 30, 100_000


def sample(number):
    """The cells of one sample, which has its own mix of types. Type 0 is one cell in 10,000."""
    shape, rng = np.random.default_rng(7), np.random.default_rng([7, number])
    centres, axes = shape.normal(0, 1.5, (TYPES, DIMS)), shape.normal(0, 0.5, (TYPES, 5, DIMS))
    labels = 1 + rng.choice(TYPES - 1, SAMPLE, p=rng.dirichlet(np.full(TYPES - 1, 0.5)))
    labels[::10_000] = 0
    points = rng.standard_normal((SAMPLE, DIMS), np.float32)
    for label, (centre, own) in enumerate(zip(centres, axes, strict=True)):
        points[labels == label] += centre + rng.normal(size=(np.sum(labels == label), 5)) @ own
    return points, labels.astype(np.int8)


@cache
def stored(folder, n_cells):
    path, labels = f"{folder}/{n_cells}.zarr", []
    shape, chunks = (n_cells, DIMS), (SAMPLE, DIMS)
    array = zarr.open_array(path, mode="w", shape=shape, chunks=chunks, dtype="f4")
    for number in range(n_cells // SAMPLE):
        array[number * SAMPLE : (number + 1) * SAMPLE], found = sample(number)
        labels.append(found)
    return path, np.concatenate(labels)


def opened(path):
    points = da.from_zarr(path)
    return AnnData(shape=(len(points), 0), obsm={"X_pca": points})


def from_disk(path, truth):
    st.tl.tec_u(AnnData(obsm={"X_pca": sample(0)[0]}), sketch=20_000)  # loads the kernels
    adata, array = opened(path), zarr.open_array(path, mode="r")
    before, start = reset_peak(), time.perf_counter()
    st.tl.tec_u(adata)
    seconds, memory = time.perf_counter() - start, peak_gigabytes() - before
    with ThreadPoolExecutor(2) as pool:
        starts = range(0, adata.n_obs, SAMPLE)
        read = best_time(lambda: list(pool.map(lambda at: len(array[at : at + SAMPLE]), starts)), 1)
    found = adata.obs["tec_u"].cat.codes.to_numpy()
    rare = found == np.bincount(found[truth == 0]).argmax()
    f1 = 2 * np.sum(rare & (truth == 0)) / (rare.sum() + np.sum(truth == 0))
    ari = adjusted_rand_score(truth, found)
    return adata.n_obs, seconds, read, seconds / read, memory, ari, f1


def disk(folder):
    header = [
        "Cells",
        "`tec_u` (s)",
        "One read (s)",
        "Ratio",
        "Memory (GB)",
        "ARI",
        "Rare type's F1",
    ]
    print_table(header, (in_new_process(from_disk, *stored(folder, n)) for n in (10**6, 10**7)))


def dask(folder):
    from distributed import Client

    rows = []
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        for n_cells, repeats in ((10**6, 2), (10**7, 1)):
            adata = opened(stored(folder, n_cells)[0])
            rows.append((n_cells, best_time(partial(st.tl.tec_u, adata, executor=client), repeats)))
    print_table(["Cells", "`tec_u` on two Dask workers (s)"], rows)


def afterwards(folder):
    adata = opened(stored(folder, 10**7)[0])
    st.tl.tec_u(adata)
    before = reset_peak()
    seconds = best_time(lambda: st.tl.stability(adata), 1)
    header = ["Cells", "`stability` (s)", "Memory (GB)"]
    print_table(header, [(adata.n_obs, seconds, peak_gigabytes() - before)])


def projection(folder):
    def cells(numbers, step=1):
        points, labels = (np.concatenate(each)[::step] for each in zip(*map(sample, numbers)))  # noqa: B905
        return AnnData(obs={"label": pd.Categorical(labels)}, obsm={"X_pca": points})

    def row(query, reference, with_peer):
        project = partial(
            st.tl.project, query, reference, "label", use_rep="X_pca", key_added="new"
        )
        vote = KNeighborsClassifier(15).fit(reference.obsm["X_pca"], reference.obs["label"])
        ours = best_time(project)
        theirs = best_time(lambda: vote.predict(query.obsm["X_pca"]), 1) if with_peer else np.nan
        return query.n_obs, reference.n_obs, ours, theirs, theirs / ours

    query, reference = cells(range(10), 10), cells(range(10, 20), 10)
    cases = [
        (query, reference[::10].copy(), True),
        (query, reference, True),
        (cells(range(10)), reference, False),
    ]
    header = ["Query", "Reference", "`project` (s)", "Vote of 15 neighbours (s)", "Ratio"]
    print_table(header, (row(*case) for case in cases))


def scanpy(folder):
    path, truth = stored(folder, 10**6)
    ours = in_new_process(from_disk, path, truth)[1]
    adata = AnnData(obsm={"X_pca": zarr.open_array(path, mode="r")[:]})
    theirs = best_time(lambda: sc.pp.neighbors(adata, use_rep="X_pca"), 1)
    theirs += best_time(lambda: sc.tl.leiden(adata, flavor="igraph", n_iterations=2), 1)
    header = ["Cells", "`tec_u` from disk (s)", "`neighbors` and `leiden` in memory (s)", "Ratio"]
    print_table(header, [(adata.n_obs, ours, theirs, theirs / ours)])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (disk, dask, afterwards, projection, scanpy)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](folder)
