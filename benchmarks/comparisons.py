"""Comparing two groups of maps, beside t tests on the scores of cooltools, which this needs.

python benchmarks/comparisons.py planted DATA
python benchmarks/comparisons.py real DATA
python benchmarks/comparisons.py genomes   # takes 1 GB of disk

Times are processor seconds on one core: set OMP_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1.
"""

import argparse
import logging
import tempfile
import time
import warnings
from itertools import combinations
from pathlib import Path

import cooler
import cooltools
import numpy as np
import pandas as pd
import scanpy as sc
from _single_cell_hic import pixels_of
from _timing import in_new_process, peak_gigabytes, print_table
from genome_scale import MEGABASES, NAMES
from scipy import stats

import sc_topo as st

FDR, SEEDS = 0.05, range(2)
SHARES = {"a": (0.2, 0.15, 0.25), "b": (0.05, 0.1, 0.15)}  # of the reads; none is used twice
MAPS = {
    "boundaries": ["bulk/GM12878_chr20_25kb.cool", "genomes/fly_S2_chr2L_10kb.cool"],
    "compartments": ["bulk/GM12878_chr20_100kb.cool", "genomes/fly_4DNFIZ1ZVXC8_100kb.cool"],
}


def ours(kind, groups):
    """Return the rows that change."""
    table = getattr(st.hic, f"compare_{kind}")(groups)
    return table[table["pval_adj"] < FDR]


def t_tests(kind, groups):
    """Score each balanced sample with cooltools, and test every bin between the groups."""
    scores = []
    for path in (path for paths in groups.values() for path in paths):
        clr = cooler.Cooler(str(path))
        if "weight" not in clr.bins():
            cooler.balance_cooler(clr, cis_only=True, store=True, tol=1e-3, max_iters=20)
        if kind == "boundaries":
            table = cooltools.insulation(clr, [10 * clr.binsize])
            scores.append(table[f"log2_insulation_score_{10 * clr.binsize}"])
        else:
            table = cooltools.eigs_cis(clr, n_eigs=1)[1]
            scores.append(
                table["E1"] / table.groupby("chrom", observed=True)["E1"].transform("std")
            )
            agreement = (scores[-1] * scores[0]).groupby(table["chrom"], observed=True)
            scores[-1] *= np.sign(agreement.transform("sum"))
    first, second = np.split(np.array(scores), [len(next(iter(groups.values())))])
    pvals = stats.ttest_ind(first, second).pvalue
    return table[~np.isnan(pvals)][stats.false_discovery_control(pvals[~np.isnan(pvals)]) < FDR]


def plant(kind, bins, rng):
    """Return the changed bins, and the share of each pixel's contacts that the change keeps."""
    covered = np.diff(bins.obsp["contacts"].indptr) > 20
    if kind == "boundaries":
        places = np.arange(rng.integers(40, 80), bins.n_obs - 40, 100)
        places = places[[covered[k - 10 : k + 10].all() for k in places]]
        domain = places.searchsorted(np.arange(bins.n_obs), "right")
        return places, lambda i, j: np.where(domain[i] == domain[j], 1, 0.7)
    st.hic.compartments(bins)
    score = bins.obs["compartment_score"].to_numpy()
    places = np.flatnonzero(covered & (score > 0.5))[rng.integers(8) :: 8]
    moved, like = np.isin(np.arange(bins.n_obs), places), score > 0
    return places, lambda i, j: np.where((moved[i] & like[j]) | (moved[j] & like[i]), 0.6, 1)


def replicates(bins, folder, rng, change):
    """Split a map's reads among six samples. In group b the decay differs too."""
    pixels, groups, unused = pixels_of(bins), {"a": [], "b": []}, 1.0
    i, j, left = pixels.to_numpy().T
    for group, share in ((group, share) for group, own in SHARES.items() for share in own):
        reads = rng.binomial(left, share / unused)
        left, unused = left - reads, unused - share
        coverage = rng.uniform(0.6, 1, bins.n_obs)
        kept = coverage[i] * coverage[j] * ((1 + j - i) ** -0.15 * change(i, j)) ** (group == "b")
        drawn = pixels.assign(count=rng.binomial(reads, kept)).query("count > 0")
        groups[group].append(path := folder / f"{group}{share}.cool")
        cooler.create_cooler(str(path), bins.obs[["chrom", "start", "end"]], drawn)
    return groups


def planted(data, folder):
    def trial(kind, bins, seed):
        rng = np.random.default_rng(seed)
        places, change = plant(kind, bins, rng)
        groups, row_of = replicates(bins, folder, rng, change), bins.obs.set_index(["chrom", "end"])
        # The t tests mark every bin whose window holds a planted boundary.
        near, within = (2, 10) if kind == "boundaries" else (0, 0)
        for method in (ours, t_tests):
            found = method(kind, groups)
            rows = row_of.index.get_indexer(pd.MultiIndex.from_frame(found[["chrom", "end"]]))
            apart = abs(rows[:, None] - places)
            yield (
                (apart <= near).any(axis=0).sum(),
                len(places),
                (apart > within).all(axis=1).sum(),
                len(rows),
            )

    def rows():
        for kind, names in MAPS.items():
            for name in names:
                band = 2_500_000 if kind == "boundaries" else None
                bins = st.hic.read(data / "hic" / name, weight=None, max_distance=band)
                totals = np.sum([list(trial(kind, bins, seed)) for seed in SEEDS], axis=0)
                figures = [(hit / n, f"{wrong} of {calls}") for hit, n, wrong, calls in totals]
                yield [kind, Path(name).stem, totals[0, 1], *figures[0], *figures[1]]

    columns = ["Found", "False calls", "t tests: found", "t tests: false calls"]
    print_table(["Test", "Map", "Planted", *columns], rows(), ".2f")


def real(data, folder):
    paths = [folder / f"r{k}.cool" for k in range(1, 7)]
    for path in paths:  # a copy, in which cooltools may store weights
        path.write_bytes((data / f"hic/conditions/hct116_{path.stem}_100kb.cool").read_bytes())
    splits = [[paths[0], *others] for others in combinations(paths[1:], 2)]
    splits = [{"a": own, "b": [path for path in paths if path not in own]} for own in splits]
    rows = []
    for kind in MAPS:
        counts = [[len(method(kind, groups)) for groups in splits] for method in (ours, t_tests)]
        rows.append([kind, *(n for true, *mixed in counts for n in (true, sum(mixed)))])
    print_table(["Test", "True groups", "Mixed", "t tests: true groups", "t tests: mixed"], rows)

    rows, early = [], data / "hic/conditions/hct116_20min_50kb.cool"
    for late in (40, 60, 180):
        other = early.with_name(f"hct116_{late}min_50kb.cool")
        table = st.hic.compare_boundaries({"early": early, "late": other})
        shares = table.attrs["strength_ratio"], (table["change"] > 0).mean()
        rows.append([late, len(table), *shares, (table["pval_adj"] < FDR).sum()])
    header = ["Minutes", "Boundaries", "`strength_ratio`", "Share stronger", "Local changes"]
    print_table(header, rows, ".2f")

    source = data / "hic/labelled_cells/lee2019_1Mb.scool"
    cells = pd.read_csv(source.with_name("lee2019_labels.tsv"), sep="\t", index_col=0)
    pools, rows = st.hic.pseudobulk(source, cells["cell_type"], replicates=cells["batch"]), []
    for one, own in pools.items():
        row, maps = [one], list(own.values())
        for other in pools:
            groups = (
                {"a": maps[::2], "b": maps[1::2]} if one == other else {"a": own, "b": pools[other]}
            )
            row.append(len(ours("compartments", groups)))
        rows.append(row)
    print_table(["Changed bins", *pools], rows)


def write_genomes(paths):
    genome = dict(zip(NAMES, np.array(MEGABASES) * 10**6, strict=True))
    deep = st.datasets.simulate_genome(genome, contacts_per_mb=40_000)
    for seed, path in enumerate(paths):
        st.hic.write_cool(st.hic.thin(deep, 100_000_000, random_state=seed), path)


def measure(name, paths):
    """Run in a process of its own, so that the peak is this run's."""
    quiet()
    groups = {"a": paths[:3], "b": paths[3:]}
    if name == "cooltools.insulation":
        unbalanced = {"clr_weight_name": None, "ignore_diags": 2}
        start = time.process_time()
        for path in paths:
            cooltools.insulation(cooler.Cooler(str(path)), [250_000], **unbalanced)
    else:
        options = {"n_jobs": 1} if name == "compare_compartments" else {}
        getattr(st.hic, name)(groups, regions="chr21", **options)  # loads the kernels
        start = time.process_time()
        getattr(st.hic, name)(groups, **options)
    return time.process_time() - start, peak_gigabytes()


def genomes(_, folder):
    in_new_process(write_genomes, paths := [folder / f"{k}.cool" for k in range(6)])
    print(f"{cooler.Cooler(str(paths[0])).info['nnz']:,} pixels in each map\n")
    names = "compare_boundaries", "compare_compartments", "cooltools.insulation"
    rows = ([f"`{name}`", *in_new_process(measure, name, paths)] for name in names)
    print_table(["Six genomes", "Seconds", "Peak memory, GB"], rows)


def quiet():
    sc.settings.verbosity = 0
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")


def main():
    parts = {part.__name__: part for part in (planted, real, genomes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?")
    options = parser.parse_args()
    quiet()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](options.data, Path(folder))


if __name__ == "__main__":
    main()
