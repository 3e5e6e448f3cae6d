"""A simulated human genome at 5 kb, from cooler to BED: time and peak memory (Linux).

    python benchmarks/genome_scale.py

The file has no weights, so the time includes balancing. It takes about 150 MB of disk.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cooler
import h5py
import numpy as np
import pandas as pd
from _timing import peak_gigabytes

import sc_topo as st

SIZE, DEPTH = 5_000, 1_000
MEGABASES = [248, 242, 198, 190, 182, 171, 159, 145, 138, 134, 135, 133]
MEGABASES += [114, 107, 102, 90, 83, 80, 59, 64, 47, 51, 156, 57]
NAMES = [f"chr{name}" for name in (*range(1, 23), "X", "Y")]


def simulate_chromosome(n, rng):
    """Pixels out to 5 Mb that decay with distance, and are twice as dense inside domains."""
    domain = np.cumsum(rng.random(n + DEPTH) < 1 / 100)
    steps, parts = np.arange(DEPTH), []
    for rows in np.array_split(np.arange(n), n // 2000):
        inside = domain[rows, None] == domain[rows[:, None] + steps]
        counts = rng.poisson(48 * (1 + inside) / (1 + steps))
        row, step = np.nonzero(counts)
        parts.append((rows[row], rows[row] + step, counts[row, step]))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def write_genome(path):
    """Every chromosome is the start of one simulated one. h5py writes them faster than cooler."""
    lengths = pd.Series(MEGABASES, NAMES) * 1_000_000
    rows, columns, counts = simulate_chromosome(lengths.max() // SIZE, np.random.default_rng(0))
    bins = cooler.binnify(lengths, SIZE)
    cooler.create_cooler(str(path), bins, {"bin1_id": [0], "bin2_id": [0], "count": [1]})
    total = sum(int((columns < length // SIZE).sum()) for length in lengths)
    with h5py.File(path, "r+") as file:
        del file["pixels"]
        options = {"chunks": (1 << 14,), "shuffle": True, "compression": 1}
        tables = [
            file.create_dataset(f"pixels/{name}", (total,), dtype, **options)
            for name, dtype in (("bin1_id", "i8"), ("bin2_id", "i8"), ("count", "i4"))
        ]
        first, done, per_row = 0, 0, []
        for n in lengths // SIZE:
            keep = columns < n
            values = rows[keep] + first, columns[keep] + first, counts[keep].astype("i4")
            for table, column in zip(tables, values, strict=True):
                table[done : done + len(column)] = column
            per_row.append(np.bincount(rows[keep], minlength=n))
            first, done = first + n, done + int(keep.sum())
        file["indexes/bin1_offset"][:] = np.append(0, np.concatenate(per_row).cumsum())
        file.attrs["nnz"] = total


def file_to_bed(path, **options):
    marks = [time.perf_counter()]
    bins = st.hic.read(path, **options)
    marks.append(time.perf_counter())
    st.hic.tec_o(bins)
    marks.append(time.perf_counter())
    st.hic.write_bed(bins, path.with_suffix(".bed"))
    marks.append(time.perf_counter())
    return bins.n_obs, (bins.obsp["contacts"].nnz + bins.n_obs) / 2, np.diff(marks)


def measure(path, options):
    """Run in a process of its own, so that the peak is this run's."""
    file_to_bed(path, regions="chr21:0-10M")  # loads the kernels
    n, pixels, seconds = file_to_bed(path, **options)
    times = [f"{each:.1f} s" for each in (*seconds, seconds.sum())]
    rate = f"{1e6 * seconds.sum() / n:.0f} µs"
    return [f"{n:,}", f"{pixels / 1e6:.0f} M", *times, rate, f"{peak_gigabytes():.2f} GB"]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    runs = {
        "chr1": {"regions": "chr1"},
        "chr1 to chr4": {"regions": NAMES[:4]},
        "Genome": {},
        "Genome, `max_distance` 1 Mb": {"max_distance": 1_000_000},
    }
    print("| Read | Bins | Pixels | `read` | `tec_o` | `write_bed` | All | A bin | Peak memory |")
    print("| --- " * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        write_genome(path := Path(folder) / "genome.cool")
        for name, options in runs.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                cells = pool.submit(measure, path, options).result()
            print("| " + " | ".join([name, *cells]) + " |")


if __name__ == "__main__":
    main()
