"""Time TADs, insulation and pile-ups from a file, beside cooltools.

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
    def call():
        st.hic.tec_o(st.hic.read(path))

    clr = cooler.Cooler(str(path))
    nproc, window = min(cpu_count(), len(clr.chromnames)), 10 * int(clr.binsize)
    tads = best_time(call)
    score = best_time(lambda: st.hic.insulation(st.hic.read(path, max_distance=2 * window), window))
    whole = best_time(lambda: st.hic.insulation(st.hic.read(path), window))
    peer = best_time(lambda: insulation(path, windows=[10], nproc=nproc), repeats=2)
    ratios = (f"{ours:.2f} ({peer / ours:.1f}×)" for ours in (tads, whole, score))
    return name, f"{clr.info['nnz'] / 1e6:.1f}", peer, *ratios


def pileup(path, n_sites=1_000, flank=500_000):
    import cooltools

    clr = cooler.Cooler(str(path))
    sites = clr.bins()[:][["chrom", "start", "end"]].sample(n_sites, random_state=0).sort_index()

    def ours():
        st.pl.pileup(st.hic.read(path), sites, flank=flank, show=False)
        plt.close()

    def theirs():
        cooltools.pileup(clr, sites, expected_df=cooltools.expected_cis(clr), flank=flank)

    times = best_time(ours), best_time(theirs, repeats=2)
    return n_sites, *times, times[1] / times[0]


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
                *("Map", "Million pixels", "`cooltools.insulation`", "`tec_o`", "`insulation`"),
                "`insulation`, read with `max_distance`",
            ],
            files(Path(folder)),
            ".2f",
        )
        path = write_cooler(simulate(*SIMULATED["4 × 60 Mb, 25 kb"]), Path(folder) / "map.cool")
        print_table(["Sites", "`pl.pileup`", "`cooltools.pileup`", "Ratio"], [pileup(path)], ".2f")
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
