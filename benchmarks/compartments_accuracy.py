"""Measure how well compartments are recovered.

python benchmarks/compartments_accuracy.py simulated
python benchmarks/compartments_accuracy.py thin DATA
python benchmarks/compartments_accuracy.py folds DATA
python benchmarks/compartments_accuracy.py one_cell DATA
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from _single_cell_hic import SETS, Chromosome, accuracy, correlation, real_cells
from _timing import print_table
from scipy import sparse

import sc_topo as st

DRAWS = 5


def detected(bins):
    st.hic.compartments(bins)
    return bool(bins.uns["compartment"]["summary"]["detected"].item())


def simulated(data):
    rows = []
    for w_out in (0.3, 0.5, 0.6, 0.7, 0.8):
        row = [str(w_out)]
        for lengths in ("poisson", "geometric"):
            maps = [
                st.datasets.simulate_polymer(w_out=w_out, lengths=lengths, random_state=k)
                for k in range(50)
            ]
            share = np.mean([detected(bins) for bins in maps])
            row += [np.mean([accuracy(bins, "compartment") for bins in maps]), share]
        rows.append(row)
    print_table(
        ["w_out", "Bins right", "Detected", "Bins right, geometric lengths", "Detected"],
        rows,
        ".3f",
    )

    n, rng = 600, np.random.default_rng(0)
    decay = 1 / abs(np.subtract(*np.indices((n, n)))).clip(1)

    def tads():
        domain = np.cumsum(rng.random(n) < 0.1)
        return 1 + np.equal.outer(domain, domain)

    gains = {
        "Decay alone": lambda: 1,
        "Uneven coverage": lambda: np.outer(*[rng.lognormal(0, 0.5, n)] * 2),
        "Overdispersed counts": lambda: rng.gamma(3, 1 / 3, (n, n)),
        "TADs": tads,
    }
    depths = 1, 10, 100, 1000
    rows = [
        [name]
        + [
            sum(
                detected(st.hic.from_matrix(np.triu(rng.poisson(depth * decay * gain()), 1)))
                for _ in range(20)
            )
            for depth in depths
        ]
        for name, gain in gains.items()
    ]
    print_table(["False detections in 20 maps", *(f"P(1) = {depth}" for depth in depths)], rows)


def scores(chromosome, contacts):
    """The caller alone and with GC, the mean GC of each bin's partners, and GC itself."""
    bins = chromosome.table(contacts)
    alone, guided = (
        st.hic.compartments(bins, track=track, copy=True).obs["compartment_score"].to_numpy()
        for track in (None, "gc")
    )
    known = ~np.isnan(chromosome.gc)
    with np.errstate(invalid="ignore"):
        partners = contacts @ np.nan_to_num(chromosome.gc) / (contacts @ known.astype(float))
    return {"Alone": alone, "With GC": guided, "scA/B": partners, "GC": chromosome.gc}


def recovery(chromosome, contacts, reference):
    flow = st.hic.polymer_flow(chromosome.table(contacts), copy=True).obs["polymer_flow_score"]
    found = scores(chromosome, contacts) | {"E1": chromosome.eigenvector(contacts), "Flow": flow}
    r = {name: correlation(score, reference) for name, score in found.items()}
    return r | {name: abs(r[name]) for name in ("Alone", "Flow")}


def thin(data):
    rng, records = np.random.default_rng(0), []
    for name in ("chr20_100kb", "chr21_10kb"):
        bins = st.hic.read(data / f"hic/bulk/GM12878_{name}.cool", resolution=100_000)
        chromosome = Chromosome.of(bins, data / "hic/tracks/hg19_gc_100kb.bedGraph.gz")
        reference = chromosome.eigenvector(bins.obsp["contacts"])
        upper = sparse.triu(bins.obsp["contacts"], 1, "csr")
        for depth in np.repeat([3, 10, 100], DRAWS):
            kept = upper.copy()
            kept.data = rng.binomial(upper.data, depth * np.isfinite(reference).sum() / upper.sum())
            case = {"Map": f"GM12878 {chromosome.name}, {depth} contacts a bin"}
            records.append(case | recovery(chromosome, kept + kept.T, reference))
    for name in SETS:
        chromosome, cells = real_cells(data, name)
        cells = list(cells.values())
        for _ in range(DRAWS):
            order = [cells[k] for k in rng.permutation(len(cells))]
            reference = chromosome.eigenvector(sum(order[20:]))
            for count in (1, 5, 20):
                case = {"Map": f"{name} {chromosome.name}, {count} cell{'s' * (count > 1)}"}
                records.append(case | recovery(chromosome, sum(order[:count]), reference))
    table = pd.DataFrame(records).groupby("Map", sort=False).mean().reset_index()
    print_table(list(table), table.to_numpy(), ".2f")


def folds(data):
    """Insulate or rearrange parts of a real chromosome, and shuffle its track."""
    bins = st.hic.read(data / "hic/bulk/GM12878_chr20_100kb.cool")
    chromosome = Chromosome.of(bins, data / "hic/tracks/hg19_gc_100kb.bedGraph.gz")
    counts, rng = bins.obsp["contacts"].toarray(), np.random.default_rng(0)
    reference, place = chromosome.eigenvector(bins.obsp["contacts"]), np.arange(len(counts))

    def insulated(part, share):
        upper = np.triu(rng.binomial(counts, np.where(part[:, None] == part, 1, share)))
        return upper + np.triu(upper, 1).T, place

    def rearranged(order):
        return counts[np.ix_(order, order)], order

    cases = {
        "As it is": (counts, place),
        "Arms keep 30% of their contacts": insulated(place < 275, 0.3),
        "Arms keep 5%": insulated(place < 275, 0.05),
        "An island of 15 Mb keeps 20%": insulated((place > 350) & (place < 500), 0.2),
        "20 Mb inverted": rearranged(np.r_[:350, 549:349:-1, 550 : len(place)]),
        "15 Mb moved": rearranged(np.r_[:100, 400:550, 100:400, 550 : len(place)]),
    }
    rows = []
    for name, (matrix, order) in cases.items():
        changed = chromosome.table(sparse.csr_matrix(matrix))
        found = detected(changed)
        score = changed.obs["compartment_score"].to_numpy()
        rows.append((name, abs(correlation(score, reference[order])), "yes" if found else "no"))
    print_table(["GM12878 chr20", "r with the unchanged E1", "Detected"], rows, ".2f")

    def named(table, track):
        table.obs["track"] = track
        st.hic.compartments(table, track="track")
        return int(table.uns["compartment"]["summary"]["oriented"].item())

    gc, rows = chromosome.gc, []
    for depth in (3, 30, 3_000):
        table = st.hic.thin(bins, depth * bins.n_obs)
        shuffled = sum(named(table, rng.permutation(gc)) for _ in range(50))
        shifted = sum(named(table, np.roll(gc, shift)) for shift in range(60, 560, 10))
        rows.append((depth, "yes" if named(table, gc) else "no", shuffled, shifted))
    print_table(["Contacts a bin", "Named by GC", "By 50 shuffles", "By 50 shifts"], rows)


def held_out_contrast(score, upper):
    """Like minus unlike contacts, as a share, less what the sides' lengths alone would give."""
    side = np.nan_to_num(np.sign(score - np.nanmedian(score)))
    far = upper.col - upper.row >= 5
    row, column = upper.row[far], upper.col[far]
    alike, pairs = (np.correlate(x, x, "full")[len(x) - 1 :] for x in (side, abs(side)))
    product = side[row] * side[column]
    return np.mean((product - (alike / pairs.clip(1))[column - row])[product != 0])


def without(gc, values):
    known = np.isfinite(gc + values)
    return values - np.polyval(np.polyfit(gc[known], values[known], 1), gc)


def one_cell(data):
    rng, columns = np.random.default_rng(0), {}
    for name in SETS:
        chromosome, cells = real_cells(data, name)
        cells, records, gc = list(cells.values()), [], chromosome.gc
        # Each cell is compared with the half of the cells that it is not in.
        references = [chromosome.eigenvector(sum(cells[half::2])) for half in (1, 0)]
        for k, contacts in enumerate(cells):
            upper, reference = sparse.triu(contacts, 1, "coo"), references[k % 2]
            if upper.nnz < 500:
                continue
            whole = scores(chromosome, contacts)
            summary = (
                st.hic.compartments(chromosome.table(contacts), track="gc", copy=True)
                .uns["compartment"]["summary"]
                .iloc[0]
            )
            # Pairs of bins are split, not reads, so that no duplicate is on both sides.
            first = rng.random(upper.nnz) < 0.5
            halves = [
                sparse.coo_matrix((upper.data[h], (upper.row[h], upper.col[h])), upper.shape)
                for h in (first, ~first)
            ]
            one, other = (scores(chromosome, (half + half.T).tocsr()) for half in halves)
            flow = st.hic.polymer_flow(chromosome.table(contacts), gamma="modularity", copy=True)
            squares = np.sort(flow.obs["polymer_flow_score"].dropna() ** 2)
            records.append(
                {
                    "Contacts per bin": upper.sum() / len(gc),
                    "Share of cells `detected`": float(summary["detected"]),
                    "`track_weight`": summary["track_weight"],
                    "Alone: r between two halves of the cell": abs(
                        correlation(one["Alone"], other["Alone"])
                    ),
                    "Alone: r with E1": abs(correlation(whole["Alone"], reference)),
                    "With GC: r with E1": correlation(whole["With GC"], reference),
                    "GC itself: r with E1": correlation(gc, reference),
                    "With GC: r with E1, given GC": correlation(
                        without(gc, whole["With GC"]), without(gc, reference)
                    ),
                    "Flow: share of its square on 1% of the bins": squares[
                        -len(squares) // 100 :
                    ].sum()
                    / squares.sum(),
                }
                | {
                    f"Held-out contrast: {key}": held_out_contrast(score, halves[1])
                    for key, score in (one | {"E1": reference}).items()
                }
            )
        columns[f"{name}, {len(records)} cells"] = pd.DataFrame(records).mean()
    table = pd.DataFrame(columns).reset_index(names="Mean over cells")
    print_table(list(table), table.to_numpy(), ".2f")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, thin, folds, one_cell)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public data sets")
    arguments = parser.parse_args()
    if arguments.data is None and arguments.part != "simulated":
        parser.error(f"{arguments.part} needs the data folder")
    logging.disable(logging.WARNING)
    parts[arguments.part](arguments.data)
