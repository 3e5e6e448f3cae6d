"""Repeat the Hi-C experiments of Liang et al. (2025). Without data, only the simulations run.

python benchmarks/reproduce_tads.py [DATA_FOLDER] [--figures docs/figures]
"""

import argparse
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _tad_maps import PROTEINS, bulk_map, thinned, track
from _timing import print_table
from sklearn.metrics import normalized_mutual_info_score

import sc_topo as st

AS_POSED = {"scale": None, "max_size": None}
ALPHAS = [(2, 0.85), (2, 0.9), (2, 1.0), (3, 0.85), (3, 0.9), (3, 1.0)]
NOISES = np.arange(1, 11) / 20
#: Windows as long as the paper's one on chr19, clear of chr20's centromere.
WINDOWS = ["chr20:5M-20M", "chr20:30M-45M", "chr20:45M-60M"]


def callers(alpha1, alpha2):
    return {
        "TEC-O": {"alpha1": alpha1, "alpha2": alpha2, **AS_POSED},
        "TEC-O(M)": {"objective": "modularity", **AS_POSED},
        "Structural": {"objective": "structural", **AS_POSED},
    }


def simulation(methods, varied, values, repeats, levels=1, **fixed):
    """Return the mean of both scores for each method and value of the `varied` option."""
    rows = []
    for value in values:
        for seed in range(repeats):
            bins = st.datasets.simulate_tads(
                levels=levels, random_state=seed, **{varied: value}, **fixed
            )
            truth = bins.uns["truth"]["domains"]
            for name, options in methods.items():
                st.hic.tec_o(bins, levels=levels, balance=False, n_jobs=1, **options)
                pair = bins.uns["tec_o"]["domains"], truth
                ratio = st.metrics.overlapping_ratio(*pair, level=levels)
                rows.append(
                    (name, value, ratio, st.metrics.weighted_similarity(*pair, level=levels))
                )
    table = pd.DataFrame(
        rows, columns=["method", varied, "overlapping ratio", "weighted similarity"]
    )
    return table.groupby([varied, "method"], sort=False).mean().unstack(sort=False)


def simulations(figures, repeats):
    grid = {f"α = {a}, {b}": callers(a, b)["TEC-O"] for a, b in ALPHAS}
    methods = callers(2, 0.85)
    results = {
        "Exponents": simulation(grid, "noise", NOISES, repeats, size_deviation=3),
        "Noise": simulation(methods, "noise", NOISES, repeats),
        "Size deviation": simulation(methods, "size_deviation", range(1, 6), repeats, noise=0.3),
        "Two levels": simulation(methods | {"Default": {}}, "noise", NOISES, repeats, levels=2),
    }
    figure, axes = plt.subplots(2, 4, figsize=(11, 5), sharex="col", sharey=True, layout="tight")
    for column, (title, table) in zip(axes.T, results.items(), strict=True):
        for ax, score in zip(column, table.columns.unique(0), strict=True):
            table[score].plot(ax=ax, marker=".", legend=False, ylabel=score)
        column[0].set_title(title)
        column[1].legend(fontsize="small", frameon=False)
        shown = table.iloc[[0, len(table) // 2, -1]]
        print_table(
            [title, *(f"{table.index.name} {value:g}" for value in shown.index)],
            (
                [name, *(f"{a:.2f} / {b:.2f}" for a, b in shown.xs(name, axis=1, level=1).values)]
                for name in table.columns.unique(1)
            ),
            ".2f",
        )
    figure.savefig(figures / "tads_simulations.png", dpi=80)


def call(bins, options):
    return st.hic.tec_o(bins, levels=1, copy=True, **options)


def describe(bins):
    domains = bins.uns["tec_o"]["domains"]
    length = (domains["end"] - domains["start"]).median()
    return len(domains), round(length / 1000), f"{domains['contact_density'].median():.3g}"


def mutual_information(fine, coarse):
    labels = fine.obs["tec_o"].cat.codes.to_numpy()
    other = np.repeat(coarse.obs["tec_o"].cat.codes.to_numpy(), fine.n_obs // coarse.n_obs)
    called = (labels >= 0) & (other >= 0)
    return normalized_mutual_info_score(labels[called], other[called])


def real_maps(data, figures):
    methods = callers(3, 0.95) | {"Default": {}}
    paths = [bulk_map(data, f"chr20_{size}kb") for size in (25, 50, 100)]
    maps = [st.hic.read(path, regions=WINDOWS) for path in paths]
    calls = {name: [call(bins, options) for bins in maps] for name, options in methods.items()}
    states = pd.read_csv(
        track(data, "chromhmm"), sep="\t", names=["chrom", "start", "end", "state"]
    )
    marks = [states[states["state"].str.startswith(prefix)] for prefix in ("ReprPC", "Tx")]
    print_table(
        ["Method", "TADs", "Median kb", "Density", *PROTEINS, "Share enriched"],
        (
            [
                name,
                *describe(bins),
                *(st.metrics.boundary_enrichment(bins, track(data, p)) for p in PROTEINS),
                (st.metrics.histone_enrichment(bins, *marks)["enriched"] != "neither").mean(),
            ]
            for name, (bins, *_) in calls.items()
        ),
        ".2f",
    )

    def window_of_chr19(cells):
        path = data / f"hic/bulk/supertad_example_sub_{cells}_chr19_KR25kb_matrix.txt.gz"
        return st.hic.read(path, chrom="chr19", resolution=25_000, start=30_000_000)

    lines = {cells: window_of_chr19(cells) for cells in ("GM12878", "IMR90")}
    print_table(
        ["Method", *(f"{c} {what}" for c in lines for what in ("TADs", "median kb", "density"))],
        (
            [name, *(cell for bins in lines.values() for cell in describe(call(bins, options)))]
            for name, options in methods.items()
        ),
        ".2f",
    )

    scores = [st.metrics.overlapping_ratio, st.metrics.weighted_similarity, mutual_information]
    print_table(
        ["Method", *(f"{pair} {s}" for pair in ("25/50", "50/100") for s in ("OR", "WS", "NMI"))],
        (
            [name, *(score(*pair) for pair in pairwise(found) for score in scores)]
            for name, found in calls.items()
        ),
        ".2f",
    )

    whole = st.hic.read(paths[0])
    thin = {share: thinned(whole, share) for share in (0.3, 0.5, 0.7)}

    def downsampled(name, bins):
        found = call(bins, methods[name] | {"view_df": WINDOWS})
        return " / ".join(f"{score(found, calls[name][0]):.2f}" for score in scores[:2])

    print_table(
        ["Method", *(f"{share:.0%} of reads" for share in thin)],
        ([name, *(downsampled(name, bins) for bins in thin.values())] for name in methods),
        ".2f",
    )

    figure, axes = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
    for ax, name in zip(axes, ["TEC-O", "Default"], strict=True):
        fine, _, coarse = calls[name]
        fine.uns["100 kb"] = coarse.uns["tec_o"]
        st.pl.contacts(fine, "chr20:46M-54M", kind="square", compare="100 kb", ax=ax, show=False)
        ax.set_title(name, loc="left")
    figure.savefig(figures / "tads_resolutions.png", dpi=70)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--figures", type=Path, default=Path(__file__).parents[1] / "docs/figures")
    parser.add_argument(
        "--repeats", type=int, default=20, help="maps per setting; the paper has 100"
    )
    options = parser.parse_args()
    simulations(options.figures, options.repeats)
    if options.data:
        real_maps(options.data, options.figures)


if __name__ == "__main__":
    main()
