"""Time the functions, plots and commands that have no benchmark of their own.

python benchmarks/everything.py [WORD ...]

Words pick the rows whose names hold them. Each row runs in a new process, at three sizes.
"""

import io
import logging
import pickle
import subprocess
import sys
import tempfile
import warnings
from functools import cached_property
from pathlib import Path

import cooler
import cooltools
import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from _tad_maps import write_cooler
from _timing import best_time, in_new_process, peak_gigabytes, print_table, reset_peak
from joblib.externals.loky import get_reusable_executor

import sc_topo as st
from sc_topo.core.balance import balancing_weights

SCALES = (1, 10, 100)  # thousands of cells or bins
GENES, BINS, RESOLUTION = 300, 1000, 50_000
LEIDEN = """
import scanpy as sc, sys
adata = sc.read_h5ad(sys.argv[1])
sc.tl.leiden(adata, neighbors_key="tec", flavor="igraph", n_iterations=2)
adata.write_h5ad(sys.argv[1] + ".out")
"""
COOLTOOLS = "import cooler, cooltools, sys; clr = cooler.Cooler(sys.argv[1]); cooltools.%s"


def genome(scale):
    lengths = {f"chr{k + 1}": BINS * RESOLUTION for k in range(scale)}
    return st.datasets.simulate_genome(lengths, resolution=RESOLUTION, contacts_per_mb=5000)


def prepare(folder, scale):
    """Write one size's inputs, with the results that other functions start from."""
    cells = st.datasets.simulate_counts(
        1000 * scale, GENES, shares=range(1, 9), changed=0.8, depth=3000
    )
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    st.tl.tec_u(cells)
    cells.obsm["X_umap"] = cells.obsm["X_pca"][:, :2]
    cells.write_h5ad(folder / "cells.h5ad")
    bins = genome(scale)
    bins.obs["weight"] = balancing_weights(bins.obsp["contacts"])
    write_cooler(bins, folder / "map.cool")
    st.hic.tec_o(bins)
    st.hic.compartments(bins, track="gc")
    for seed in range(2):
        half = st.hic.thin(bins, int(bins.obsp["contacts"].sum() / 4), random_state=seed)
        st.hic.write_cool(half, folder / f"half{seed}.cool")
    (folder / "samples.csv").write_text("path,group\nhalf0.cool,a\nhalf1.cool,b\n")
    (folder / "bins.pickle").write_bytes(pickle.dumps(bins))


class Inputs:
    """One size's inputs."""

    def __init__(self, folder):
        self.folder, self.scale = folder, int(folder.name)
        self.cells = sc.read_h5ad(folder / "cells.h5ad")
        self.bins = pickle.loads((folder / "bins.pickle").read_bytes())
        self.cool, self.domains = str(folder / "map.cool"), self.bins.uns["tec_o"]["domains"]
        self.clr = cooler.Cooler(self.cool)
        self.track = self.bins.obs[["chrom", "start", "end"]].assign(value=self.bins.obs["gc"])
        self.track = self.track.astype({"chrom": str}).reset_index(drop=True)
        self.groups = {"a": [folder / "half0.cool"], "b": [folder / "half1.cool"]}

    @cached_property
    def changes(self):
        return st.hic.compare_boundaries(self.groups)

    def command(self, name, source, output):
        program = Path(sys.executable).with_name("sc-topo")
        subprocess.run([program, name, source, "-o", self.folder / output, "-q"], check=True)


def drawn(*_):
    plt.savefig(io.BytesIO(), dpi=72)
    plt.close("all")


def script(code, path):
    subprocess.run([sys.executable, "-c", code, path], check=True, capture_output=True)


def leiden(cells, **options):
    sc.tl.leiden(cells, flavor="igraph", n_iterations=2, **options)


def recluster(x):
    part = x.cells[x.cells.obs["tec_u"] == "0"].copy()
    sc.pp.pca(part)
    sc.pp.neighbors(part, transformer="sklearn")
    leiden(part)


def saddle(x):
    expected = cooltools.expected_cis(x.clr)
    cooltools.saddle(x.clr, expected, x.track, "cis", 10, qrange=(0.02, 0.98))


def pileup(x):
    sites = x.track[20::20]
    cooltools.pileup(x.clr, sites, expected_df=cooltools.expected_cis(x.clr), flank=500_000)


def thinned(x):
    st.hic.write_cool(st.hic.thin(st.hic.read(x.cool), 100_000), x.folder / "thin.cool")


#: Our call, and the name and the call of a peer that does the same job, if there is one.
CASES = {
    "tl.tec_u": (
        lambda x: st.tl.tec_u(x.cells),
        "`sc.tl.leiden`",
        lambda x: leiden(x.cells, neighbors_key="tec"),
    ),
    "tl.refine": (
        lambda x: st.tl.refine(x.cells, "0", copy=True),
        "scanpy's PCA, neighbours and Leiden",
        recluster,
    ),
    "tl.dendrogram": (
        lambda x: st.tl.dendrogram(x.cells),
        "`sc.tl.dendrogram`",
        lambda x: sc.tl.dendrogram(x.cells, "tec_u", key_added="peer"),
    ),
    "tl.split_markers": (
        lambda x: st.tl.split_markers(x.cells),
        "`sc.tl.rank_genes_groups`",
        lambda x: sc.tl.rank_genes_groups(x.cells, "tec_u"),
    ),
    "pl.report": (lambda x: st.pl.report(x.cells, x.folder / "report.html"), "", None),
    "hic.read, hic.tec_o": (
        lambda x: st.hic.tec_o(st.hic.read(x.cool)),
        "`cooltools.insulation`",
        lambda x: cooltools.insulation(x.clr, [10 * RESOLUTION], ignore_diags=2),
    ),
    "hic.read, hic.compartments": (
        lambda x: st.hic.compartments(st.hic.read(x.cool)),
        "`cooltools.eigs_cis`",
        lambda x: cooltools.eigs_cis(x.clr, n_eigs=1),
    ),
    "hic.read, hic.thin, hic.write_cool": (
        thinned,
        "`cooltools.sample`",
        lambda x: cooltools.sample(x.clr, str(x.folder / "peer.cool"), count=100_000),
    ),
    "hic.read, pl.pileup": (
        lambda x: drawn(
            st.pl.pileup(st.hic.read(x.cool), x.track[20::20], flank=500_000, show=False)
        ),
        "`cooltools.pileup`",
        pileup,
    ),
    "pl.saddle": (
        lambda x: drawn(st.pl.saddle(x.bins, show=False)),
        "`cooltools.saddle`",
        saddle,
    ),
    "pl.contact_changes": (
        lambda x: drawn(st.pl.contact_changes(x.groups, x.changes, "chr1:5M-15M", show=False)),
        "",
        None,
    ),
    "pl.sample_similarity": (
        lambda x: drawn(st.pl.sample_similarity(x.changes, show=False)),
        "",
        None,
    ),
    "sc-topo cluster": (
        lambda x: x.command("cluster", x.folder / "cells.h5ad", "out.h5ad"),
        "A scanpy script",
        lambda x: script(LEIDEN, x.folder / "cells.h5ad"),
    ),
    "sc-topo tads": (
        lambda x: x.command("tads", x.cool, "out.bed"),
        "A script of `insulation`",
        lambda x: script(
            COOLTOOLS % f"insulation(clr, [{10 * RESOLUTION}], ignore_diags=2)", x.cool
        ),
    ),
    "sc-topo compartments": (
        lambda x: x.command("compartments", x.cool, "out.bedGraph"),
        "A script of `eigs_cis`",
        lambda x: script(COOLTOOLS % "eigs_cis(clr, n_eigs=1)", x.cool),
    ),
    "sc-topo compare": (
        lambda x: x.command("compare", x.folder / "samples.csv", "out.tsv"),
        "",
        None,
    ),
}


def quiet():
    sc.settings.verbosity = 0
    plt.switch_backend("agg")
    logging.getLogger().setLevel(logging.ERROR)  # cooltools sets it to INFO
    warnings.simplefilter("ignore")


def seconds(call):
    """The best of three runs, or one if it is long."""
    first = best_time(call, 1)
    return first if first > 2 else min(first, best_time(call, 2))


def row(name, root):
    quiet()
    (ours, peer_name, peer), cells = CASES[name], []
    for scale in SCALES:
        inputs = Inputs(root / str(scale))
        if scale == SCALES[0]:
            first = best_time(lambda x=inputs: ours(x), 1)
        before = reset_peak()
        mine = seconds(lambda x=inputs: ours(x))
        memory = "" if name.startswith("sc-topo") else round(1000 * (peak_gigabytes() - before))
        cells.append(f"{1000 * mine:,.0f} ms")
        if peer:
            if scale < SCALES[-1]:
                peer(inputs)  # the peer may compile too
            ratio = seconds(lambda x=inputs: peer(x)) / mine
            cells[-1] += f" ({np.format_float_positional(ratio, 2, fractional=False, trim='-')}×)"
    get_reusable_executor().shutdown()  # or this process would wait for idle workers to time out
    return f"`{name}`", peer_name, *cells, memory, first


if __name__ == "__main__":
    quiet()
    words, sys.argv = sys.argv[1:], sys.argv[:1]
    with tempfile.TemporaryDirectory() as temporary:
        for scale in SCALES:
            (Path(temporary) / str(scale)).mkdir()
            prepare(Path(temporary) / str(scale), scale)
        names = [name for name in CASES if not words or any(word in name for word in words)]
        header = ["Call", "Peer", "Small", "Usual", "Ten times", "MB", "First call, s"]
        print_table(header, (in_new_process(row, name, Path(temporary)) for name in names), ".2f")
