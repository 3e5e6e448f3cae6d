"""Time every public function, plot, command and reader beside its nearest peer or a floor.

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

import bioframe
import cooler
import cooltools
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import readers
import scanpy as sc
from _single_cell_hic import pixels_of
from _tad_maps import write_cooler
from _timing import best_time, in_new_process, peak_gigabytes, print_table, reset_peak
from joblib.externals.loky import get_reusable_executor
from scipy import sparse
from sklearn.datasets import make_blobs

import sc_topo as st
from sc_topo.core.balance import balancing_weights

SCALES = (1, 10, 100)  # thousands of cells or bins, and twice as many single-cell maps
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
    maps = [st.datasets.simulate_polymer(w_out=0.4, random_state=seed) for seed in range(2)]
    table, pixels = maps[0].obs[["chrom", "start", "end"]], list(map(pixels_of, maps))
    single = {f"cell{k}": pixels[k % 2] for k in range(2 * scale)}
    cooler.create_scool(str(folder / "cells.scool"), table.reset_index(drop=True), single)
    chain = st.datasets.simulate_polymer(1000 * scale, w_out=0.3)
    (folder / "maps.pickle").write_bytes(pickle.dumps((bins, chain)))


class Inputs:
    """One size's inputs."""

    def __init__(self, folder):
        self.folder, self.scale = folder, int(folder.name)
        self.cells = sc.read_h5ad(folder / "cells.h5ad")
        self.bins, self.chain = pickle.loads((folder / "maps.pickle").read_bytes())
        self.cool, self.scool = str(folder / "map.cool"), str(folder / "cells.scool")
        self.clr, self.domains = cooler.Cooler(self.cool), self.bins.uns["tec_o"]["domains"]
        self.track = self.bins.obs[["chrom", "start", "end"]].assign(value=self.bins.obs["gc"])
        self.track = self.track.astype({"chrom": str}).reset_index(drop=True)
        self.top = self.domains.query("level == 1").iloc[:, :3].astype({"chrom": str})
        self.rng = np.random.default_rng(0)

    @cached_property
    def table(self):
        return st.tl.compare(self.cells[:300].copy(), reference="label", methods=["tec_u", "ward"])

    @cached_property
    def flowed(self):
        return st.hic.polymer_flow(self.chain[:1000], gamma=0.6, n_eigenvalues=20, copy=True)

    def command(self, name, source, output):
        program = Path(sys.executable).with_name("sc-topo")
        subprocess.run([program, name, source, "-o", self.folder / output, "-q"], check=True)


def drawn(*_):
    plt.savefig(io.BytesIO(), dpi=72)
    plt.close("all")


def script(code, path):
    subprocess.run([sys.executable, "-c", code, path], check=True, capture_output=True)


def leiden(x):
    sc.tl.leiden(x.cells, neighbors_key="tec", flavor="igraph", n_iterations=2)


def saddle(x):
    expected = cooltools.expected_cis(x.clr)
    cooltools.saddle(x.clr, expected, x.track, "cis", 10, qrange=(0.02, 0.98))


def each_cell(x):
    return [cooler.Cooler(f"{x.scool}::/cells/cell{k}").pixels()[:] for k in range(2 * x.scale)]


def whole_map(x):
    return x.bins.obsp["contacts"][:BINS, :BINS].toarray()


# A floor does less than we do: it is the least that any tool would have to.
PEERS = {
    "`sc.pp.neighbors`": lambda x: sc.pp.neighbors(x.cells, use_rep="X_pca", key_added="peer"),
    "`sc.tl.leiden`": leiden,
    "`sc.tl.dendrogram`": lambda x: sc.tl.dendrogram(x.cells, "tec_u", key_added="peer"),
    "`sc.tl.rank_genes_groups`": lambda x: sc.tl.rank_genes_groups(x.cells, "tec_u"),
    "the same in scanpy": lambda x: sc.tl.rank_genes_groups(x.cells, "tec_u", method="wilcoxon"),
    "`bioframe.overlap`": lambda x: bioframe.overlap(x.top, x.top, "inner", return_overlap=True),
    "`bioframe.count_overlaps`": lambda x: bioframe.count_overlaps(x.top, x.track[::3]),
    "floor: 1,000 shuffles": lambda x: [x.rng.permutation(10 * len(x.top)) for _ in range(1000)],
    "`sc.metrics.morans_i`": lambda x: sc.metrics.morans_i(
        x.cells.obsp["tec_weights"], x.cells.obsm["X_pca"][:, 0]
    ),
    "floor: one `crosstab`": lambda x: pd.crosstab(x.cells.obs["tec_u"], x.cells.obs["tec_u_club"]),
    "`sc.pl.dotplot`": lambda x: drawn(
        sc.pl.dotplot(x.cells, ["0"], "tec_u", dendrogram=True, show=False)
    ),
    "`sc.pl.umap` of each level": lambda x: drawn(
        sc.pl.umap(x.cells, color=list(x.cells.obs.filter(like="_level_")), show=False)
    ),
    "floor: one line plot": lambda x: drawn(plt.plot(range(200))),
    "floor: four line plots": lambda x: drawn([ax.plot(range(9)) for ax in plt.subplots(1, 4)[1]]),
    "floor: `imshow`": lambda x: drawn(plt.colorbar(plt.imshow(np.log1p(whole_map(x))))),
    "`make_blobs`": lambda x: make_blobs(1000 * x.scale, 50, centers=10),
    "floor: the Poisson draws": lambda x: np.random.default_rng().poisson(3, (1000 * x.scale, 320)),
    "`cooltools.insulation`": lambda x: cooltools.insulation(
        x.clr, [10 * RESOLUTION], ignore_diags=2
    ),
    "`cooltools.eigs_cis`": lambda x: cooltools.eigs_cis(x.clr, n_eigs=1),
    "`cooltools.expected_cis`": lambda x: cooltools.expected_cis(x.clr),
    "`cooltools.saddle`": saddle,
    "floor: `eigsh` of the contacts": lambda x: sparse.linalg.eigsh(
        x.chain.obsp["contacts"].astype(float), 2, tol=1e-3
    ),
    "floor: cooler reads the cells": each_cell,
    "floor: cooler reads the pixels": lambda x: x.clr.pixels()[:],
    "floor: one `groupby`": lambda x: x.bins.obs.groupby("tec_o", observed=True)["gc"].mean(),
    "`to_csv`": lambda x: x.domains.to_csv(x.folder / "peer.bed"),
    "scanpy script": lambda x: script(
        LEIDEN,
        x.folder / "cells.h5ad",
    ),
    "insulation script": lambda x: script(
        COOLTOOLS % f"insulation(clr, [{10 * RESOLUTION}], ignore_diags=2)",
        x.cool,
    ),
    "`eigs_cis` script": lambda x: script(
        COOLTOOLS % "eigs_cis(clr, n_eigs=1)",
        x.cool,
    ),
}
EDIT = {"key_added": "edited"}
CASES = {
    "pp.graphs": (lambda x: st.pp.graphs(x.cells), "`sc.pp.neighbors`"),
    "tl.tec_u": (lambda x: st.tl.tec_u(x.cells), "`sc.tl.leiden`"),
    "tl.cut": (lambda x: st.tl.cut(x.cells, 5), "`sc.tl.dendrogram`"),
    "tl.split": (lambda x: st.tl.split(x.cells, "0", **EDIT), "`sc.tl.dendrogram`"),
    "tl.merge": (
        lambda x: st.tl.merge(x.cells, x.cells.obs["tec_u"].cat.categories, **EDIT),
        "`sc.tl.dendrogram`",
    ),
    "tl.split_markers": (lambda x: st.tl.split_markers(x.cells), "`sc.tl.rank_genes_groups`"),
    "tl.split_markers, Wilcoxon": (
        lambda x: st.tl.split_markers(x.cells, method="wilcoxon"),
        "the same in scanpy",
    ),
    "tl.compare, of two": (
        lambda x: st.tl.compare(x.cells, reference="label", methods=["tec_u", "leiden"]),
        "`sc.tl.leiden`",
    ),
    "get.hierarchy": (lambda x: st.get.hierarchy(x.cells), "floor: one `crosstab`"),
    "get.linkage": (lambda x: st.get.linkage(x.cells), "`sc.tl.dendrogram`"),
    "get.newick": (lambda x: st.get.newick(x.cells), "floor: one `crosstab`"),
    "metrics.topology_entropy": (
        lambda x: st.metrics.topology_entropy(x.cells, "tec_u"),
        "`sc.metrics.morans_i`",
    ),
    "pl.tec_tree": (
        lambda x: drawn(st.pl.tec_tree(x.cells, "label", show=False)),
        "`sc.pl.dotplot`",
    ),
    "pl.levels": (lambda x: drawn(st.pl.levels(x.cells, show=False)), "`sc.pl.umap` of each level"),
    "pl.entropy": (lambda x: drawn(st.pl.entropy(x.cells, show=False)), "floor: one line plot"),
    "pl.compare": (lambda x: drawn(st.pl.compare(x.table, show=False)), "floor: four line plots"),
    "datasets.simulate_blobs": (
        lambda x: st.datasets.simulate_blobs(10, 100 * x.scale, n_dims=50),
        "`make_blobs`",
    ),
    "datasets.simulate_markers": (
        lambda x: st.datasets.simulate_markers(16, 62 * x.scale),
        "floor: the Poisson draws",
    ),
    "datasets.simulate_counts": (
        lambda x: st.datasets.simulate_counts(1000 * x.scale, 320),
        "floor: the Poisson draws",
    ),
    "datasets.simulate_tads": (
        lambda x: st.datasets.simulate_tads(int(56 * x.scale**0.5)),
        "floor: the Poisson draws",
    ),
    "datasets.simulate_genome": (lambda x: genome(x.scale), "floor: the Poisson draws"),
    "datasets.simulate_polymer": (
        lambda x: st.datasets.simulate_polymer(1000 * x.scale),
        "floor: the Poisson draws",
    ),
    "hic.read, hic.tec_o": (lambda x: st.hic.tec_o(st.hic.read(x.cool)), "`cooltools.insulation`"),
    "hic.read, hic.compartments": (
        lambda x: st.hic.compartments(st.hic.read(x.cool)),
        "`cooltools.eigs_cis`",
    ),
    "hic.polymer_flow": (
        lambda x: st.hic.polymer_flow(x.chain, exponent=1, gamma=0.6),
        "floor: `eigsh` of the contacts",
    ),
    "hic.cell_compartments": (
        lambda x: st.hic.cell_compartments(x.scool),
        "floor: cooler reads the cells",
    ),
    "hic.write_bed": (
        lambda x: st.hic.write_bed(x.bins, x.folder / "ours.bed", details=True),
        "`to_csv`",
    ),
    "metrics.overlapping_ratio": (
        lambda x: st.metrics.overlapping_ratio(x.bins, x.bins),
        "`bioframe.overlap`",
    ),
    "metrics.weighted_similarity": (
        lambda x: st.metrics.weighted_similarity(x.bins, x.bins),
        "`bioframe.overlap`",
    ),
    "metrics.contact_density": (
        lambda x: st.metrics.contact_density(x.bins),
        "floor: cooler reads the pixels",
    ),
    "metrics.boundary_enrichment": (
        lambda x: st.metrics.boundary_enrichment(x.bins, x.track[::3]),
        "`bioframe.count_overlaps`",
    ),
    "metrics.histone_enrichment": (
        lambda x: st.metrics.histone_enrichment(x.bins, x.track, x.track[::2]),
        "floor: 1,000 shuffles",
    ),
    "metrics.domain_profile": (
        lambda x: st.metrics.domain_profile(x.bins, "gc"),
        "floor: one `groupby`",
    ),
    "pl.contacts": (lambda x: drawn(st.pl.contacts(x.bins, "chr1", show=False)), "floor: `imshow`"),
    "pl.contact_decay": (
        lambda x: drawn(st.pl.contact_decay(x.bins, show=False)),
        "`cooltools.expected_cis`",
    ),
    "pl.saddle": (lambda x: drawn(st.pl.saddle(x.bins, show=False)), "`cooltools.saddle`"),
    "pl.spectrum": (lambda x: drawn(st.pl.spectrum(x.flowed, show=False)), "floor: one line plot"),
    "sc-topo cluster": (
        lambda x: x.command("cluster", x.folder / "cells.h5ad", "out.h5ad"),
        "scanpy script",
    ),
    "sc-topo tads": (lambda x: x.command("tads", x.cool, "out.bed"), "insulation script"),
    "sc-topo compartments": (
        lambda x: x.command("compartments", x.cool, "out.bedGraph"),
        "`eigs_cis` script",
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
    (ours, peer), cells = CASES[name], []
    for scale in SCALES:
        inputs = Inputs(root / str(scale))
        if scale == SCALES[0]:
            first = best_time(lambda x=inputs: ours(x), 1)
        before = reset_peak()
        mine = seconds(lambda x=inputs: ours(x))
        memory = "" if name.startswith("sc-topo") else round(1000 * (peak_gigabytes() - before))
        if scale < SCALES[-1]:
            PEERS[peer](inputs)  # the peer may compile too
        theirs = seconds(lambda x=inputs: PEERS[peer](x))
        ratio = np.format_float_positional(theirs / mine, 2, fractional=False, trim="-")
        milliseconds = f"{1000 * mine:,.0f}" if mine >= 0.0005 else "<1"
        cells.append(f"{milliseconds} ms ({ratio}×)")
    get_reusable_executor().shutdown()  # or this process would wait for idle workers to time out
    return f"`{name}`", peer, *cells, memory, first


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
    if not words:
        readers.main()
