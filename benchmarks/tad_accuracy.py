"""Score TEC-O's default against cooltools.insulation on GM12878, and on planted domains.

python benchmarks/tad_accuracy.py DATA_FOLDER
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from _tad_maps import (
    PROTEINS,
    boundaries,
    bulk_map,
    f1,
    insulation,
    rebalanced,
    share_near,
    thinned,
    track,
    write_cooler,
)
from _timing import print_table

import sc_topo as st

WINDOW, MARGIN = 8_000_000, 1_000_000


def real_maps(data):
    """Yield each map's name, the map, and the finer or deeper map to compare it with."""
    chr20, chr21 = (st.hic.read(bulk_map(data, name)) for name in ("chr20_25kb", "chr21_10kb"))
    coarse = st.hic.read(bulk_map(data, "chr20_50kb"))
    yield "chr20, 25 kb", chr20, None
    yield "chr20, 50 kb", coarse, chr20
    yield "chr20, 100 kb", st.hic.read(bulk_map(data, "chr20_100kb")), coarse
    for share in (0.2, 0.03):
        yield f"chr20, 25 kb, {share:.0%} of reads", thinned(chr20, share), chr20
    yield "chr21, 10 kb", chr21, None
    coarse = rebalanced(st.hic.read(bulk_map(data, "chr21_10kb"), resolution=20_000))
    yield "chr21, 20 kb", coarse, chr21
    yield "chr21, 10 kb, 40% of reads", thinned(chr21, 0.4), chr21


def window_agreement(bins, size):
    whole, chrom, scores = boundaries(bins, 1), bins.obs["chrom"].iloc[0], []
    for start in whole[(whole + WINDOW <= whole[-1]) & (np.diff(whole, append=0) < 3e6)][::2]:
        st.hic.tec_o(bins, view_df=f"{chrom}:{start}-{start + WINDOW}", key_added="window")
        inner = [
            each[(each > start + MARGIN) & (each < start + WINDOW - MARGIN)]
            for each in (boundaries(bins, 1, "window"), whole)
        ]
        scores.append(f1(*inner, size))
    return float(np.mean(scores))


def against_insulation(data, scratch, name, bins, reference):
    chrom, start, end = bins.obs[["chrom", "start", "end"]].iloc[0]
    size, slack = end - start, max(end - start, 25_000)
    st.hic.tec_o(bins)
    top, both = boundaries(bins, 1), boundaries(bins, 2)
    peers = insulation(write_cooler(bins, scratch))
    arrowhead = st.hic.read_track(track(data, "arrowhead"))
    arrowhead = np.unique(arrowhead.loc[arrowhead["chrom"] == chrom, ["start", "end"]])

    def agreement(found):
        return f1(found, arrowhead[(arrowhead >= found[0]) & (arrowhead <= found[-1])], slack)

    def fold(found, protein):
        return 1 + st.metrics.boundary_enrichment(bins, track(data, protein), found)

    # More boundaries hit more by chance. Moved by 1 to 5 Mb, they show how many.
    chance = np.mean([agreement(both + shift * size) for shift in np.arange(1e6, 5e6, 1e5) // size])
    return (
        name,
        f"{len(top)}, {len(both)} / {len(peers[0])}, {len(peers[1])}",
        *(f"{fold(top, p):.2f} / {max(fold(each, p) for each in peers):.2f}" for p in PROTEINS),
        f"{agreement(both):.2f} / {max(map(agreement, peers)):.2f}",
        float(chance),
        window_agreement(bins, size),
        "" if reference is None else st.metrics.overlapping_ratio(bins, reference),
    )


def planted(resolution, depth):
    bins = st.datasets.simulate_genome(
        {"chr1": 40_000_000}, resolution=resolution, contacts_per_mb=depth, random_state=7
    )
    st.hic.tec_o(bins)
    found, truth, slack = boundaries(bins, 2), boundaries(bins, 2, "truth"), max(resolution, 25_000)
    top = st.metrics.overlapping_ratio(bins, bins.uns["truth"]["domains"])
    scores = top, share_near(found, truth, slack), share_near(truth, found, slack)
    return " / ".join(f"{score:.2f}" for score in scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Map", "Boundaries", *PROTEINS, "Arrowhead F1", "By chance", "Window", "Overlap"],
            (against_insulation(data, Path(folder) / "m.cool", *each) for each in real_maps(data)),
            ".2f",
        )
    sizes = [1_000, 5_000, 10_000, 25_000, 50_000, 100_000]
    print_table(
        ["Contacts per Mb", *(f"{size // 1000} kb" for size in sizes)],
        (
            [f"{depth:,}", *(planted(size, depth) for size in sizes)]
            for depth in (10_000, 100_000, 500_000)
        ),
        ".2f",
    )


if __name__ == "__main__":
    main()
