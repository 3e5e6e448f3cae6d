"""Time each Hi-C reader and writer beside its nearest peer.

python benchmarks/readers.py
"""

import gzip
import pickle
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import bioframe
import cooler
import hictkpy
import numpy as np
import pandas as pd
from _timing import best_time, in_new_process, peak_gigabytes, print_table, reset_peak
from anndata import AnnData
from scipy import sparse

import sc_topo as st
from sc_topo._io.expression import read_cells

SIZE = 10_000
PIXELS = (10_000, 100_000, 1_000_000)


def simulate(pixels, depth, rng):
    """Pixels of one chromosome, in a band about `depth` bins deep whose counts decay."""
    n = max(depth, pixels // depth)
    rows, steps = np.divmod(np.arange(n * depth), depth)
    counts = rng.poisson(3 * depth / (1 + steps))
    keep = (counts > 0) & (rows + steps < n)
    return n, pd.DataFrame({"bin1_id": rows, "bin2_id": rows + steps, "count": counts})[keep]


def mirrored(rows, columns, values):
    upper = sparse.csr_matrix((values, (rows, columns)), (int(columns.max()) + 1,) * 2)
    return upper + sparse.triu(upper, 1).T


def by_cooler(uri):
    return cooler.Cooler(str(uri)).matrix(balance=False, sparse=True)[:].tocsr()


def by_hictkpy(uri, **options):
    return hictkpy.File(uri).fetch(**options).to_csr("full")


def list_by_pandas(path, step):
    table = pd.read_csv(path, sep="\t", header=None)
    return mirrored(table[0] // step, table[1] // step, table[2])


def pairs_by_pandas(path):
    types = {1: "category", 2: "int64", 3: "category", 4: "int64"}
    table = pd.read_csv(path, sep="\t", comment="#", header=None, usecols=types, dtype=types)
    table = table[table[1] == table[3]]
    return mirrored((table[2] - 1) // SIZE, (table[4] - 1) // SIZE, np.ones(len(table), int))


def cells_by_pandas(path):
    table = pd.read_csv(path, index_col=0)
    values = sparse.csr_matrix(table.to_numpy(np.float32).T)
    return AnnData(values, pd.DataFrame(index=table.columns), pd.DataFrame(index=table.index))


def to_cooler(bins, path):
    upper = sparse.triu(bins.obsp["contacts"])
    pixels = pd.DataFrame({"bin1_id": upper.row, "bin2_id": upper.col, "count": upper.data})
    options = {"h5opts": {"compression": "gzip", "compression_opts": 1}, "ordered": True}
    cooler.create_cooler(str(path), bins.obs.reset_index(drop=True), pixels, **options)


def tabbed(table, path=None):
    return table.to_csv(path, sep="\t", header=False, index=False)


def cases(folder, pixels):
    """Yield the name, our call, and the peers' calls by name."""
    rng = np.random.default_rng(pixels)
    n, table = simulate(pixels, int(pixels**0.4), rng)
    bins = cooler.binnify(pd.Series({"chr1": n * SIZE}), SIZE)

    def read(path, **options):
        return partial(st.hic.read, path, **options)

    def cooler_peers(uri):
        return {"cooler": partial(by_cooler, uri), "hictkpy": partial(by_hictkpy, uri)}

    cooler.create_cooler(str(path := folder / "map.cool"), bins, table)
    yield "`.cool`", read(path), cooler_peers(path)

    contigs = cooler.binnify(pd.Series(10 * SIZE, [f"c{k}" for k in range(pixels // 200)]), SIZE)
    within = np.array(np.triu_indices(10))[:, None] + 10 * np.arange(pixels // 200)[:, None]
    few = pd.DataFrame({"bin1_id": within[0].ravel(), "bin2_id": within[1].ravel(), "count": 3})
    cooler.create_cooler(str(path := folder / "contigs.cool"), contigs, few)
    yield "`.cool` of 50, 500 and 5,000 contigs", read(path), cooler_peers(path)

    n_deep, deep = simulate(pixels, int(pixels**0.5), rng)
    fine = cooler.binnify(pd.Series({"chr1": n_deep * 1000}), 1000)
    cooler.create_cooler(str(path := folder / "deep.cool"), fine, deep)
    band = {"hictkpy": partial(by_hictkpy, path, diagonal_band_width=51)}
    yield "Deep 1 kb `.cool`, a 50 kb band", read(path, max_distance=50_000), band

    cell = table[table["bin2_id"] < 300].sample(3000, random_state=0).sort_index()
    cells = {f"cell{k}": cell for k in range(pixels // 5000)}
    cooler.create_scool(str(path := folder / "cells.scool"), bins[:300], cells)
    peers = cooler_peers(f"{path}::/cells/cell1")
    yield "One cell of 2, 20 and 200 in an `.scool`", read(path, cell="cell1"), peers

    writer = hictkpy.hic.FileWriter(
        path := folder / "map.hic", {"chr1": n * SIZE}, SIZE, tmpdir=folder, compression_lvl=3
    )
    # The writer of hictkpy 1.3 refuses the read-only arrays of pandas 3.
    with mock.patch.object(
        pd.Series, "to_numpy", lambda column, **_: column.array.to_numpy().copy()
    ):
        writer.add_pixels(table)
    writer.finalize()
    yield "`.hic`", read(path), {"hictkpy": partial(by_hictkpy, path)}

    tabbed(table, path := folder / "map.matrix")
    tabbed(bins.assign(id=bins.index), folder / "map.bed")
    peers = {"pandas": partial(list_by_pandas, path, 1)}
    yield "HiC-Pro", read(path, bins=folder / "map.bed"), peers

    tabbed(table * np.array([SIZE, SIZE, 1]), path := folder / "dump.txt")
    yield "Three-column dump", read(path), {"pandas": partial(list_by_pandas, path, SIZE)}

    low, high = np.sort(rng.integers(1, n * SIZE, (2, pixels // 2)), axis=0)
    sides = {"chr1": "chr1", "pos1": low, "chr2": "chr1", "pos2": high, "s1": "+", "s2": "-"}
    pairs = pd.DataFrame({"read": [f"SRR1.{k}" for k in range(len(low))], **sides})
    text = f"## pairs format v1.0\n#chromsize: chr1 {n * SIZE}\n" + tabbed(
        pairs.sort_values("pos1")
    )
    (path := folder / "map.pairs.gz").write_bytes(gzip.compress(text.encode(), 1))
    yield "`.pairs.gz`", read(path, resolution=SIZE), {"pandas": partial(pairs_by_pandas, path)}

    matrix = mirrored(*deep.to_numpy().T).toarray() / 7
    np.savetxt(path := folder / "dense.txt", matrix, "%.6g", "\t")
    yield "Dense text", read(path), {"numpy": lambda: sparse.csr_matrix(np.loadtxt(path))}
    peers = {"scipy": partial(sparse.csr_matrix, matrix)}
    yield "`from_matrix`", partial(st.hic.from_matrix, matrix), peers

    track = cooler.binnify(pd.Series({"chr1": pixels * 25}), 100)
    track["value"] = rng.random(len(track))
    tabbed(track, path := folder / "track.bedGraph")
    peers = {"bioframe": partial(bioframe.read_table, path, schema="bedGraph")}
    yield "`read_track`", partial(st.hic.read_track, path), peers

    scored = st.hic.from_matrix(sparse.eye(len(track)), chrom="chr1", resolution=100)
    scored.obs["value"] = track["value"].to_numpy()
    ours = partial(st.hic.write_bedgraph, scored, path, "value")
    yield "`write_bedgraph`", ours, {"pandas": partial(tabbed, track, path)}

    whole = st.hic.read(folder / "map.cool")
    ours = partial(st.hic.write_cool, whole, path := folder / "out.cool")
    yield "`write_cool`", ours, {"cooler": partial(to_cooler, whole, path)}

    counts = pd.DataFrame(rng.poisson(0.3, (pixels // 200, 1000)))
    counts.rename(index="gene{}".format, columns="cell{}".format).to_csv(path := folder / "x.csv")
    yield (
        "Expression table",
        partial(read_cells, path, None),
        {"pandas": partial(cells_by_pandas, path)},
    )


def with_bins(peer, bins):
    """Take a peer's matrix on to what we return, an AnnData. The bins' places are given to it."""
    matrix = peer()
    obs = bins.iloc[: matrix.shape[0]]
    places = zip(*(obs[name].tolist() for name in ("chrom", "start", "end")), strict=True)
    obs = obs.set_axis([f"{chrom}:{start}-{end}" for chrom, start, end in places])
    return AnnData(obs=obs, obsp={"contacts": matrix})


def main():
    rows = {}
    for pixels in PIXELS:
        with tempfile.TemporaryDirectory() as folder:
            for name, ours, peers in cases(Path(folder), pixels):
                repeats = 3 if pixels == PIXELS[-1] else 10
                mine = best_time(ours, repeats)
                result = ours()
                if isinstance(result, AnnData) and "contacts" in result.obsp:
                    peers = {k: partial(with_bins, call, result.obs) for k, call in peers.items()}
                theirs, peer = min((best_time(call, repeats), k) for k, call in peers.items())
                rows.setdefault(name, []).append(f"{1000 * mine:,.1f} ms ({theirs / mine:.1f}×)")
                if pixels == PIXELS[-1]:
                    seconds, gigabytes = in_new_process(first_call, pickle.dumps(ours))
                    rows[name] += [peer, seconds, round(1000 * gigabytes)]
    header = ["Input", "Small", "Usual", "Large", "Fastest peer, large", "First call, s", "MB"]
    print_table(header, ([name, *cells] for name, cells in rows.items()), ".2f")


def first_call(pickled):
    before = reset_peak()
    return best_time(lambda: pickle.loads(pickled)(), 1), peak_gigabytes() - before


if __name__ == "__main__":
    main()
