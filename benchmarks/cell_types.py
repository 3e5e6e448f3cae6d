"""Cell types from single-cell Hi-C: accuracy and speed beside scHiCluster's method, and scale.

python benchmarks/cell_types.py accuracy DATA
python benchmarks/cell_types.py scale

Times are processor seconds on one core: set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cooler
import h5py
import numpy as np
import pandas as pd
import scanpy as sc
from _single_cell_hic import pixels_of
from _timing import in_new_process, peak_gigabytes, print_table
from genome_scale import MEGABASES, NAMES
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

import sc_topo as st

FIELDS = "bin1_id", "bin2_id", "count"
SHARES = {"All": (1, 1), "0.3": (0.3, 0.3), "0.1": (0.1, 0.1), "0.1 to 1, by cell": (0.1, 1)}


def write_scool(path, bins, cells):
    """Write (name, pixels) pairs as cooler does, which itself takes minutes for 10,000 cells."""
    cooler.create_scool(str(path), bins, {"model": pd.DataFrame([[0, 0, 1]], columns=FIELDS)})
    with h5py.File(path, "r+") as file:
        model = file["cells/model"]
        for name, pixels in cells:
            cell = file.create_group(f"cells/{name}")
            cell.attrs.update(model.attrs)
            for shared in ("bins", "chroms", "indexes/chrom_offset"):
                cell[shared] = model[shared]
            columns = {f"pixels/{field}": x for field, x in zip(FIELDS, pixels, strict=True)}
            columns["indexes/bin1_offset"] = pixels[0].searchsorted(np.arange(len(bins) + 1))
            for key, column in columns.items():
                cell.create_dataset(key, data=column, compression="gzip", shuffle=True)
        del file["cells/model"]


def read_cells(path, names):
    with h5py.File(path) as file:
        return [[file[f"cells/{name}/pixels/{field}"][:] for field in FIELDS] for name in names]


def schicluster(path, names, bins):
    """Zhou et al. 2019, with the random walk solved in closed form, which is faster."""
    cells, reduced = read_cells(path, names), []
    for rows in bins.groupby("chrom", observed=True).indices.values():
        first, size = rows[0], len(rows)
        top = np.zeros((len(cells), size * size), np.float32)
        for row, (i, j, counts) in zip(top, cells, strict=True):
            own = slice(*i.searchsorted([first, first + size]))
            dense = np.zeros((size, size), np.float32)
            dense[i[own] - first, j[own] - first] = counts[own]
            smooth = ndimage.uniform_filter(np.log2(1 + dense + dense.T), 3)
            np.fill_diagonal(smooth, 0)
            np.fill_diagonal(smooth, ~smooth.any(axis=0))
            steps = smooth / smooth.sum(axis=0)
            visits = np.linalg.inv(np.eye(size, dtype=np.float32) - 0.5 * steps).ravel()
            row[:] = visits > np.quantile(visits, 0.8)
        reduced.append(PCA(20, random_state=0).fit_transform(top))
    return PCA(10, random_state=0).fit_transform(np.hstack(reduced))


def timed(call, *arguments, **options):
    start = time.process_time()
    return call(*arguments, **options), time.process_time() - start


def accuracy(data, folder):
    source = data / "hic/labelled_cells/lee2019_1Mb.scool"
    truth = pd.read_csv(source.with_name("lee2019_labels.tsv"), sep="\t", index_col=0)["cell_type"]
    bins = cooler.Cooler(f"{source}::/cells/{truth.index[0]}").bins()[:]
    whole, rng, path = read_cells(source, truth.index), np.random.default_rng(7), folder / "a.scool"
    st.hic.embed_cells(source, regions="chr21")  # loads the kernels

    def score(points):
        labels = KMeans(truth.nunique(), n_init=20, random_state=0).fit_predict(points)
        return adjusted_rand_score(truth, labels)

    def thinned(shares):
        for name, (i, j, counts) in zip(truth.index, whole, strict=True):
            kept = rng.binomial(counts, np.exp(rng.uniform(*np.log(shares)))).astype(np.int32)
            yield name, (i[kept > 0], j[kept > 0], kept[kept > 0])

    scores, times = [], []
    for name, shares in SHARES.items():
        write_scool(path, bins, thinned(shares))
        cells, ours = timed(st.hic.embed_cells, path, n_jobs=1)
        cells = cells[truth.index].copy()
        st.tl.tec_u(cells)
        theirs, seconds = timed(schicluster, path, truth.index, bins)
        auto = adjusted_rand_score(truth, cells.obs["tec_u"]), cells.obs["tec_u"].nunique()
        depth = int(cells.obs["n_contacts"].median())
        scores.append([name, depth, score(cells.obsm["X_pca"]), score(theirs), *auto])
        times.append([name, ours, seconds, seconds / ours, timed(read_cells, path, truth.index)[1]])
    methods = ["`embed_cells`", "scHiCluster"]
    print_table(["Contacts kept", "Median", *methods, "`tec_u`", "Clusters"], scores, ".2f")
    print_table(["Contacts kept", *methods, "Ratio", "h5py reads the pixels"], times, ".2g")


def simulated_cells(path, n_cells, n_types=8):
    """Write human cells of 30,000 contacts in bins of 1 Mb; return their types."""
    genome = dict(zip(NAMES, np.array(MEGABASES) * 10**6, strict=True))
    options = {"resolution": 10**6, "contacts_per_mb": 10**4}
    maps = [st.datasets.simulate_genome(genome, **options, random_state=k) for k in range(n_types)]
    pools = [pixels_of(each).to_numpy().T for each in maps]
    reads = [np.repeat(np.arange(len(counts), dtype=np.int32), counts // 8) for *_, counts in pools]
    rng = np.random.default_rng(0)
    types = pd.Series(np.arange(n_cells) % n_types).rename(index=str)

    def cell(kind):
        drawn, counts = np.unique(rng.choice(reads[kind], 30_000), return_counts=True)
        return *pools[kind][:2, drawn], counts.astype(np.int32)

    bins = maps[0].obs[["chrom", "start", "end"]].reset_index(drop=True)
    write_scool(path, bins, ((name, cell(kind)) for name, kind in types.items()))
    return types


def measure(name, path, types):
    """Run in a process of its own, so that the peak is this run's."""
    sc.settings.verbosity = 0
    call, options = getattr(st.hic, name), {"n_jobs": 1}
    arguments = [types] if name == "pseudobulk" else []
    if name == "cell_compartments":
        options["regions"] = "chr1"
    few = [f"{path}::/cells/{cell}" for cell in types.index[:5]]
    call(few, *(each[:5] for each in arguments), **options)  # loads the kernels
    _, seconds = timed(call, path, *arguments, **options)
    return seconds, 1000 * seconds / len(types), peak_gigabytes()


def scale(_, folder):
    def rows():
        for n_cells in (1000, 10_000):
            types = simulated_cells(path := folder / "cells.scool", n_cells)
            for name in ("embed_cells", "pseudobulk", "cell_compartments"):
                yield [f"`{name}`", n_cells, *in_new_process(measure, name, path, types)]

    print_table(["Function", "Cells", "Seconds", "ms a cell", "Peak memory, GB"], rows(), ".3g")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "scale"])
    parser.add_argument("data", type=Path, nargs="?")
    options = parser.parse_args()
    sc.settings.verbosity = 0
    with tempfile.TemporaryDirectory() as folder:
        {"accuracy": accuracy, "scale": scale}[options.part](options.data, Path(folder))


if __name__ == "__main__":
    main()
