"""Score the default TADs and compartments on flies, mice, yeast and bacteria.

python benchmarks/other_genomes.py DATA_FOLDER   # needs cooltools
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
from _tad_maps import boundaries, f1, insulation, rebalanced, thinned, write_cooler
from _timing import print_table

import sc_topo as st

#: The file, the chromosome, and how far in bins a boundary may lie from the reference.
MAPS = {
    "Fly, 10 kb": ("fly_S2_chr2L_10kb", "chr2L", 1.5),
    "Mouse, 20 kb": ("mouse_chr1_20kb", "chr1", 3),
    "Yeast, 2 kb": ("yeast_G1_2kb", "chr4", 1.5),
    "Caulobacter, 10 kb": ("caulobacter_10000bp", "chr", 1.5),
}


def called(bins):
    st.hic.tec_o(bins)
    return bins


def accuracy(folder, scratch, name):
    stem, chrom, slack = MAPS[name]
    bins = called(st.hic.read(folder / f"{stem}.cool", regions=chrom))
    reference = np.loadtxt(folder / f"{stem}.boundaries.txt")
    slack *= bins.uns["hic"]["resolution"]
    ours = [f1(boundaries(bins, level), reference, slack) for level in (1, 2)]
    balanced = bins if "weight" in bins.obs else rebalanced(bins.copy())
    peers = insulation(write_cooler(balanced, scratch), windows=(3, 4, 5, 10, 25))
    theirs = max(f1(each, reference, slack) for each in peers)
    is_own_reference = stem.startswith(("yeast", "caulobacter"))
    return name, len(reference), len(boundaries(bins, 1)), *ours, "" if is_own_reference else theirs


def scales(folder, name):
    stem, chrom, _ = MAPS[name]
    path = folder / f"{stem}.cool"
    bins = st.hic.read(path, regions=chrom)
    size, third = bins.uns["hic"]["resolution"], bins.obs["end"].iloc[-1] // 3
    windows = (f"{chrom}:{k * third}-{(k + 1) * third}" for k in range(3))
    groups = [
        [bins],
        [thinned(bins, 0.3), thinned(bins, 0.1)],
        [st.hic.read(path, regions=chrom, resolution=2 * size)],
        [st.hic.read(path, regions=window) for window in windows],
    ]
    return name, *(
        " / ".join(f"{called(each).uns['tec_o']['scale'] // 1000:,}" for each in group)
        for group in groups
    )


def at_peaks(folder):
    bins = called(st.hic.read(folder / "fly_S2_chr2L_10kb.cool"))
    peaks = st.hic.read_track(folder / "dm6_beaf32.bed").query("chrom == 'chr2L'")
    middles = ((peaks["start"] + peaks["end"]) / 2).to_numpy()

    def share(positions):
        return np.mean(abs(middles[:, None] - positions).min(axis=1) <= 10_000)

    for level in (1, 2):
        found = boundaries(bins, level)
        yield (
            level,
            share(found),
            np.mean([share(found + bp) for bp in range(200_000, 10**6, 20_000)]),
        )


def cohesin_returns(data):
    for minutes in (20, 40, 60, 180):
        bins = called(st.hic.read(data / f"hic/conditions/hct116_{minutes}min_50kb.cool"))
        tads = bins.uns["tec_o"]["domains"].query("level == 1")
        yield minutes, len(tads), tads["start_strength"].median()


def compartments(folder):
    for stem in ("fly_4DNFIZ1ZVXC8_100kb", *(stem for stem, _, _ in MAPS.values())):
        bins = st.hic.read(folder / f"{stem}.cool")
        track = folder / "dm6_beaf32.bed" if stem.startswith("fly") else None
        st.hic.compartments(bins, track=track)
        summary = bins.uns["compartment"]["summary"].dropna(subset="contrast")
        named = summary[summary["oriented"]]
        agreement = ", ".join(f"{row.chrom} {row.agreement:.2f}" for row in named.itertuples())
        yield stem, len(summary), ", ".join(summary["chrom"][summary["detected"]]), agreement


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    folder = data / "hic" / "genomes"
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["Map", "Reference", "Top level", "F1", "F1, two levels", "F1, cooltools"],
            (accuracy(folder, Path(scratch) / "map.cool", name) for name in MAPS),
            ".2f",
        )
    print_table(
        ["Scale in kb", "Whole", "30% / 10% of reads", "Bins twice as long", "Each third"],
        (scales(folder, name) for name in MAPS),
    )
    print_table(["Levels", "BEAF-32 peaks at a boundary", "By chance"], at_peaks(folder), ".2f")
    print_table(["Minutes", "TADs", "Median strength"], cohesin_returns(data), ".2f")
    print_table(["Map", "Chromosomes", "Detected", "Agreement with BEAF-32"], compartments(folder))


if __name__ == "__main__":
    main()
