"""Reproduce Figures 3 and 4 of Polovnikov et al. (2020), into docs/figures.

python benchmarks/reproduce_polymer_flow.py figure3
python benchmarks/reproduce_polymer_flow.py figure4 DATA
"""

import argparse
import logging
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _single_cell_hic import accuracy, correlation, real_cells
from _timing import print_table

import sc_topo as st
from sc_topo.core.compartments import flow, operators

FIGURES = Path(__file__).resolve().parents[1] / "docs" / "figures"
W_OUT = np.arange(1, 9) / 10
OPERATORS = "polymer_flow", "polymer_modularity", "newman_flow", "adjacency", "laplacian"
SIDES = {"A": "C3", "B": "C0"}


def true_gamma(w_out):
    return (w_out - 1) / np.log(w_out)


def solved(bins, **options):
    return st.hic.polymer_flow(bins, copy=True, **options)


def compare_operators(ax, maps):
    table = pd.DataFrame(index=W_OUT)
    for name in OPERATORS:
        table[name] = [
            np.mean(
                [
                    accuracy(
                        solved(b, operator=name, exponent=1, gamma=true_gamma(w)), "polymer_flow"
                    )
                    for b in maps[w]
                ]
            )
            for w in W_OUT
        ]
    table["compartments"] = [
        np.mean([accuracy(st.hic.compartments(b, copy=True), "compartment") for b in maps[w]])
        for w in W_OUT
    ]
    table.plot(
        ax=ax, style=["o-"] * 5 + ["k:"], ms=3, xlabel="$w_{out}$", ylabel="share of bins right"
    )
    ax.set_ylim(0.38, 1.02)
    ax.legend(fontsize="x-small", frameon=False, loc="lower left", ncols=2)
    return table


def gammas_from_one(bins, rounds=6):
    """The paper's iteration, which starts at 1."""
    graph = operators.polymer_graph(bins.obsp["contacts"], np.ones(bins.n_obs, bool))
    background = operators.background_product(operators.power_law(bins.n_obs, 1), graph.unmasked)
    gammas = [1.0]
    for _ in range(rounds):
        score = flow.split(graph, "polymer_flow", background, gammas[-1]).score
        gammas.append(flow.optimal_gamma(graph, background, score > 0))
    return gammas


def iterate_gamma(ax, maps):
    rows = []
    for k, w in enumerate(W_OUT[:5]):
        path = np.mean([gammas_from_one(bins) for bins in maps[w][:5]], axis=0)
        ax.plot(path, "o-", ms=3, color=f"C{k}", label=f"$w_{{out}}$ = {w}")
        ax.axhline(true_gamma(w), ls="--", lw=0.8, color=f"C{k}")
        ours = [
            np.mean(
                [
                    solved(b, exponent=1, gamma=how).uns["polymer_flow"]["summary"]["gamma"]
                    for b in maps[w][:5]
                ]
            )
            for how in (None, "modularity")
        ]
        rows.append((str(w), true_gamma(w), path[-1], *ours))
    ax.set(xlabel="round", ylabel="γ", ylim=(0.3, 1.15))
    ax.legend(fontsize="x-small", frameon=False, ncols=3)
    return rows


def degrees(bins):
    active = (bins.obs["true_compartment"] == "A").to_numpy()
    row, column = bins.obsp["contacts"].nonzero()
    return np.bincount(active[row] != active[column]) / bins.n_obs


def figure3(data):
    maps = {
        w: [st.datasets.simulate_polymer(w_out=w, random_state=k) for k in range(20)] for w in W_OUT
    }
    figure, axes = plt.subplot_mosaic("aabbcc;ddeeff", figsize=(12, 7), layout="constrained")
    table = compare_operators(axes["a"], maps)
    gammas = iterate_gamma(axes["b"], maps)

    inner, outer = np.array([np.mean([degrees(b) for b in maps[w]], axis=0) for w in W_OUT]).T
    margin, threshold = inner - outer, 2 * np.sqrt(inner + outer)
    curves = {
        "$c_{in}$": inner,
        "$c_{out}$": outer,
        "$c_{in} - c_{out}$": margin,
        r"$2\sqrt{c_{in} + c_{out}}$": threshold,
    }
    pd.DataFrame(curves, W_OUT).plot(
        ax=axes["c"],
        style=["o-", "o-", "k-", "k--"],
        ms=3,
        xlabel="$w_{out}$",
        ylabel="edges per bin",
    )

    spectra = {
        w: [
            solved(b, exponent=1, gamma=true_gamma(w), n_eigenvalues=max(4, round(30 - 60 * w)))
            for b in maps[w][:5]
        ]
        for w in W_OUT
    }
    isolated = [
        np.mean([b.uns["polymer_flow"]["spectrum"]["isolated"].sum() for b in spectra[w]])
        for w in W_OUT
    ]
    axes["d"].plot(W_OUT, isolated, "o-", ms=3)
    axes["d"].set(xlabel="$w_{out}$", ylabel="isolated eigenvalues")
    for panel, ax in axes.items():
        if panel in "ef":
            w = W_OUT[0 if panel == "e" else 5]
            st.pl.spectrum(spectra[w][0], n_eigenvalues=50, ax=ax, show=False)
            ax.set_title(f"$w_{{out}}$ = {w}")
        ax.set_title("d, inset" if panel in "ef" else panel, loc="left", weight="bold")
    figure.savefig(FIGURES / "polymer_flow_figure3.png", dpi=80)

    print_table(
        ["w_out", *table],
        [(str(w), *row) for w, row in zip(W_OUT, table.to_numpy(), strict=True)],
        ".3f",
    )
    print_table(["w_out", "True γ", "From 1", "From 0.5", "Through modularity"], gammas, ".2f")
    rows = zip(map(str, W_OUT), inner, outer, margin, threshold, isolated, strict=True)
    print_table(
        ["w_out", "c_in", "c_out", "Difference", "Threshold", "Isolated eigenvalues"], rows, ".1f"
    )


def describe(chromosome, contacts, score, reference):
    """Phase a score by the reference, as the paper does; return its GC profile and figures."""
    score = np.asarray(score) * np.sign(correlation(score, reference))
    bins = chromosome.table(contacts)
    bins.obs["side"] = pd.Categorical.from_codes(
        np.where(np.isnan(score), -1, score <= 0), list(SIDES)
    )
    profile = st.metrics.domain_profile(bins, "gc", key="side")
    sides = bins.obs["side"].dropna()
    size = len(sides) / (sides != sides.shift()).sum() * chromosome.resolution / 1e6
    return profile, (size, *profile.loc[0], correlation(score, reference))


def figure4(data):
    chromosome, cells = real_cells(data, "Oocytes")
    depth = pd.Series({name: contacts.sum() // 2 for name, contacts in cells.items()})
    sparse_cells = depth[depth.between(500, depth.median())].sort_values().index
    others = sum(contacts for name, contacts in cells.items() if name not in sparse_cells)
    reference = chromosome.eigenvector(others)
    figure, axes = plt.subplot_mosaic("abs;cde", figsize=(12, 7), layout="constrained")

    for name in sparse_cells:
        st.pl.contact_decay(
            chromosome.table(cells[name]), exponent=None, color="0.8", ax=axes["a"], show=False
        )
    merged = chromosome.table(sum(cells[name] for name in sparse_cells) / len(sparse_cells))
    st.pl.contact_decay(merged, label="mean cell", color="k", ax=axes["a"], show=False)
    s, p = axes["a"].lines[len(sparse_cells)].get_data()
    slopes = [
        np.polyfit(np.log(s[k]), np.log(p[k]), 1)[0] for k in (s < 2e6, (s >= 2e6) & (s < 3e7))
    ]

    typical = sparse_cells[len(sparse_cells) // 2]
    bins = chromosome.table(cells[typical])
    bins.obs["E1"] = reference
    st.hic.polymer_flow(bins, exponent=1, track="E1", n_eigenvalues=120)
    st.pl.spectrum(bins, ax=axes["s"], show=False)
    megabases, score = bins.obs["start"] / 1e6, bins.obs["polymer_flow_score"]
    for sign, color in zip((1, -1), SIDES.values(), strict=True):
        axes["b"].fill_between(megabases, (sign * score).clip(lower=0) * sign, color=color, lw=0)
    axes["b"].set(xlabel=f"{chromosome.name} (Mb)", ylabel="flow into the bin", title=typical)

    def flow_score(**options):
        return lambda bins: solved(bins, **options).obs["polymer_flow_score"]

    methods = {
        "Flow, α = 1": flow_score(exponent=1),
        "Flow, α = 1.5": flow_score(exponent=1.5),
        "Flow, measured P(s)": flow_score(),
        "Flow, α = 1, binary contacts": lambda bins: flow_score(exponent=1)(
            chromosome.table(bins.obsp["contacts"].sign())
        ),
        "Polymer modularity, α = 1": flow_score(exponent=1, operator="polymer_modularity"),
        "Control: the flow, α = 1, reversed": lambda bins: flow_score(exponent=1)(bins)[::-1],
        "`compartments`, no track": lambda b: st.hic.compartments(b, copy=True).obs[
            "compartment_score"
        ],
    }
    results = {"E1 of the other cells": [describe(chromosome, others, reference, reference)]}
    for label, method in methods.items():
        found = ((cells[name], method(chromosome.table(cells[name]))) for name in sparse_cells)
        results[label] = [
            describe(chromosome, c, x, reference) for c, x in found if x.notna().any()
        ]
    for panel, label in zip(
        "cde", ("E1 of the other cells", "Flow, α = 1", "`compartments`, no track"), strict=True
    ):
        profile = pd.concat(profile for profile, _ in results[label]).groupby("offset").mean()
        profile.plot(
            ax=axes[panel],
            color=SIDES,
            title=label.replace("`", ""),
            xlabel="bins from the domain's centre",
            ylabel="GC z-score",
            ylim=(-0.6, 0.6),
        )
        axes[panel].axhline(0, color="0.7", lw=0.8)
    for panel, ax in axes.items():
        ax.set_title({"s": "b, inset", "e": ""}.get(panel, panel), loc="left", weight="bold")
    figure.savefig(FIGURES / "polymer_flow_figure4.png", dpi=80)

    stored = bins.uns["polymer_flow"]
    fewest, most = depth[sparse_cells].agg(["min", "max"])
    print(f"{len(sparse_cells)} cells of {fewest:,} to {most:,} contacts.")
    print("Slope of P(s): {:.2f} below 2 Mb, {:.2f} from 2 to 30 Mb.".format(*slopes))
    gamma, isolated = stored["summary"]["gamma"].item(), stored["spectrum"]["isolated"].sum()
    print(f"{typical}: γ = {gamma:.2f}, {isolated} isolated eigenvalues.\n")
    rows = [
        (label, len(found), *np.nanmean([figures for _, figures in found], axis=0))
        for label, found in results.items()
    ]
    print_table(
        ["Score", "Maps", "Domain size, Mb", "GC at A centres", "GC at B centres", "r with E1"],
        rows,
        ".2f",
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (figure3, figure4)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public data sets")
    arguments = parser.parse_args()
    if arguments.data is None and arguments.part == "figure4":
        parser.error("figure4 needs the data folder")
    logging.disable(logging.WARNING)
    plt.switch_backend("agg")
    FIGURES.mkdir(exist_ok=True)
    parts[arguments.part](arguments.data)
