"""Time the compartment callers beside their peers, and at ten times the usual size.

python benchmarks/compartments_speed.py bulk [DATA]   # needs cooltools
python benchmarks/compartments_speed.py flow
python benchmarks/compartments_speed.py cells
python benchmarks/compartments_speed.py shapes
"""

import argparse
import logging
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import cooler
import matplotlib.pyplot as plt
import pandas as pd
from _single_cell_hic import pixels_of
from _timing import best_time, in_new_process, peak_gigabytes, print_table

import sc_topo as st


def balanced_cooler(bins, path):
    cooler.create_cooler(str(path), bins.obs[["chrom", "start", "end"]], pixels_of(bins))
    clr = cooler.Cooler(str(path))
    cooler.balance_cooler(clr, cis_only=True, store=True, tol=1e-3, max_iters=50)
    return clr


def bulk(data, folder):
    """Both tools start from the same balanced cooler; balancing is not timed."""
    import cooltools

    def simulated(megabases, resolution):
        return st.datasets.simulate_genome({"chr1": megabases * 10**6}, resolution=resolution)

    maps = {
        "simulated, 250 kb": partial(simulated, 50, 250_000),
        "simulated, 100 kb": partial(simulated, 200, 100_000),
        "simulated, 25 kb": partial(simulated, 150, 25_000),
    }
    for name in ("chr20_100kb", "chr20_25kb", "chr21_10kb") if data else ():
        path = data / f"hic/bulk/GM12878_{name}.cool"
        maps[f"GM12878 {name.replace('_', ', ').replace('kb', ' kb')}"] = partial(st.hic.read, path)
    rows, plots = [], []
    for name, make in maps.items():
        clr = balanced_cooler(make(), folder / "map.cool")
        bins = st.hic.read(clr.uri)
        ours = best_time(lambda clr=clr: st.hic.compartments(st.hic.read(clr.uri)))
        in_memory = best_time(partial(st.hic.compartments, bins))
        found = []
        theirs = best_time(lambda c=clr, f=found: f.append(cooltools.eigs_cis(c, n_eigs=1)[1]), 2)
        r = abs(found[0]["E1"].corr(pd.Series(bins.obs["compartment_score"].to_numpy())))
        rows.append((name, bins.n_obs, in_memory, ours, theirs, theirs / ours, r))
        if name == "simulated, 100 kb":
            plots = plot_rows(clr, bins, cooltools)
    print_table(["Map", "Bins", "Call, s", "Read and call, s", "eigs_cis, s", "Ratio", "r"], rows)
    print_table(
        ["Plot, from the file", "Ours, s", "cooltools", "Its numbers alone, s", "Ratio"], plots
    )


def plot_rows(clr, bins, cooltools):
    track = bins.obs[["chrom", "start", "end", "compartment_score"]].reset_index(drop=True)
    track["chrom"] = track["chrom"].astype(str)
    expected = partial(cooltools.expected_cis, clr, nproc=1)

    def draw(plot, **options):
        plot(st.hic.read(clr.uri), show=False, **options)
        plt.close()

    def their_saddle():
        cooltools.saddle(clr, expected(), track, "cis", n_bins=10, qrange=(0, 1))

    cases = [
        ("contact_decay", partial(draw, st.pl.contact_decay), "expected_cis", expected),
        ("saddle", partial(draw, st.pl.saddle, key=track), "expected_cis, saddle", their_saddle),
    ]
    timed = [(name, best_time(ours), peer, best_time(theirs)) for name, ours, peer, theirs in cases]
    return [(*row, row[3] / row[1]) for row in timed]


def flow(data, folder):
    cases = [(name, n) for name in ("polymer_flow", "compartments") for n in (10**3, 10**4, 10**5)]
    print_table(
        ["Function", "Bins", "First call, s", "Later calls, s", "Peak memory of the process, GB"],
        [(*case, *in_new_process(on_polymer, *case)) for case in cases],
    )


def on_polymer(name, n_bins):
    bins = st.datasets.simulate_polymer(n_bins, w_out=0.3)
    options = {"exponent": 1, "gamma": 0.58} if name == "polymer_flow" else {}
    start = time.perf_counter()
    call = partial(getattr(st.hic, name), bins, **options)
    call()
    return time.perf_counter() - start, best_time(call, 2), peak_gigabytes()


def cells(data, folder):
    draws = [st.datasets.simulate_polymer(w_out=0.4, random_state=seed) for seed in range(10)]
    table, rows = draws[0].obs[["chrom", "start", "end"]].reset_index(drop=True), []
    pixels = [pixels_of(draw) for draw in draws]
    for n_cells in (10, 100, 1000):
        path = str(folder / f"{n_cells}.scool")
        cooler.create_scool(path, table, {f"cell{k}": pixels[k % 10] for k in range(n_cells)})
        call = partial(st.hic.cell_compartments, path)
        one, every = (best_time(partial(call, n_jobs=n), 1 + (n_cells < 1000)) for n in (1, None))
        rows.append((n_cells, one, 1000 * one / n_cells, every))
    print_table(["Cells of 1,000 bins", "One core, s", "ms a cell", "All cores, s"], rows)


def shapes(data, folder):
    cases = {
        "3,000 contigs of 10 bins": ({f"c{k}": 10**6 for k in range(3000)}, 100_000, 10_000),
        "1,000 contigs of 50 bins": ({f"c{k}": 5 * 10**6 for k in range(1000)}, 100_000, 10_000),
        "10 chromosomes at 100 kb": ({f"c{k}": 10**8 for k in range(10)}, 100_000, 100_000),
        "20 Mb at 1 kb": ({"chr1": 2 * 10**7}, 1000, 500_000),
        "100 Mb at 1 kb": ({"chr1": 10**8}, 1000, 500_000),
    }
    rows = []
    for name, (lengths, resolution, depth) in cases.items():
        bins = st.datasets.simulate_genome(lengths, resolution=resolution, contacts_per_mb=depth)
        seconds = best_time(partial(st.hic.compartments, bins, track="gc"), 2)
        score, truth = (bins.obs[key] for key in ("compartment_score", "true_compartment"))
        right = ((score > 0) == (truth == "A"))[score.notna() & truth.notna()].mean()
        rows.append((name, bins.n_obs, bins.obsp["contacts"].nnz // 2, seconds, right))
    print_table(["Map", "Bins", "Pairs in contact", "compartments, s", "Bins right"], rows)


logging.getLogger("sc_topo").disabled = True

if __name__ == "__main__":
    parts = {part.__name__: part for part in (bulk, flow, cells, shapes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public data sets")
    arguments = parser.parse_args()
    plt.switch_backend("agg")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](arguments.data, Path(scratch))
