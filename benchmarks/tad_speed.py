"""Time file to nested TADs, against cooltools.insulation and against loading the pixels.

python benchmarks/tad_speed.py [DATA_FOLDER]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import cooler
import matplotlib.pyplot as plt
from _tad_maps import bulk_map, insulation, write_cooler
from _timing import best_time, print_table
from joblib import cpu_count

import sc_topo as st

SIMULATED = {
    "4 × 60 Mb, 25 kb": ({f"chr{n}": 60_000_000 for n in range(4)}, 25_000, 100_000),
    "2 × 40 Mb, 5 kb": ({f"chr{n}": 40_000_000 for n in range(2)}, 5_000, 200_000),
    "10 Mb, 1 kb, deep": ({"chr1": 10_000_000}, 1_000, 2_000_000),
    "200 contigs of 1 Mb, 25 kb": ({f"c{n}": 1_000_000 for n in range(200)}, 25_000, 100_000),
}


def simulate(chromosomes, resolution, depth, **options):
    bins = st.datasets.simulate_genome(
        chromosomes, resolution=resolution, contacts_per_mb=depth, **options
    )
    bins.obs["weight"] = 1 / bins.obs["bias"]
    return bins


def from_file(name, path):
    def call(**options):
        st.hic.tec_o(st.hic.read(path, **options))

    ours, band = best_time(call), best_time(lambda: call(max_distance=3_000_000))
    pixels = best_time(lambda: cooler.Cooler(str(path)).pixels()[:], repeats=2)
    nproc = min(cpu_count(), len(cooler.Cooler(str(path)).chromnames))
    peer = best_time(lambda: insulation(path, windows=[10], nproc=nproc), repeats=1)
    millions = f"{cooler.Cooler(str(path)).info['nnz'] / 1e6:.1f}"
    return name, millions, ours, band, pixels, peer, ours / pixels, f"{peer / ours:.1f}"


def in_memory(name, chromosomes, resolution, depth):
    bins = simulate(chromosomes, resolution, depth, max_distance=3_000_000)
    peaks = bins.obs[["chrom", "start", "end"]].iloc[::3]

    def draw():
        st.pl.contacts(bins, next(iter(chromosomes)), show=False).figure.canvas.draw()
        plt.close()

    calls = [
        partial(st.hic.tec_o, bins),
        partial(st.metrics.overlapping_ratio, bins, bins.uns["truth"]["domains"]),
        partial(st.metrics.contact_density, bins),
        partial(st.metrics.boundary_enrichment, bins, peaks),
        partial(st.metrics.histone_enrichment, bins, "gc", peaks),
        draw,
    ]
    return name, f"{bins.n_obs:,}", *(best_time(call, repeats=2) for call in calls)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    data = parser.parse_args().data
    plt.switch_backend("agg")

    def files(folder):
        insulation(write_cooler(simulate({"chr1": 5_000_000}, 25_000, 1e5), folder / "warm.cool"))
        for name in ["chr20_25kb", "chr21_10kb"] if data else []:
            yield from_file(
                f"GM12878 {name.replace('_', ', ').replace('kb', ' kb')}", bulk_map(data, name)
            )
        for name, shape in SIMULATED.items():
            yield from_file(name, write_cooler(simulate(*shape), folder / "map.cool"))

    with tempfile.TemporaryDirectory() as folder:
        print_table(
            [
                *("Map", "Million pixels", "File to TADs (s)", "With `max_distance` (s)"),
                *("Pixels (s)", "Insulation (s)", "Over pixels", "Faster than insulation"),
            ],
            files(Path(folder)),
            ".2f",
        )
    shapes = [
        ("100 Mb, 10 kb", {"chr1": 100_000_000}, 10_000, 50_000),
        ("10 × 100 Mb, 10 kb", {f"chr{n}": 100_000_000 for n in range(10)}, 10_000, 50_000),
        ("30 Mb, 1 kb", {"chr1": 30_000_000}, 1_000, 500_000),
        ("2,000 contigs of 1 Mb, 25 kb", {f"c{n}": 10**6 for n in range(2000)}, 25_000, 50_000),
    ]
    functions = "tec_o overlapping_ratio contact_density boundary_enrichment histone_enrichment"
    print_table(
        ["Map in memory", "Bins", *(f"`{name}`" for name in [*functions.split(), "pl.contacts"])],
        (in_memory(*shape) for shape in shapes),
        ".2f",
    )


if __name__ == "__main__":
    main()
