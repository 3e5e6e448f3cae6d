"""`sc-topo cluster` on atlases in .h5ad files, and the time that their reports take to open.

python benchmarks/cluster_command.py [MILLIONS_OF_CELLS ...]

Ten million cells need 7 GB in the temporary folder. The reports need Playwright and Chromium.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import best_time, in_new_process, print_table
from anndata import AnnData
from atlas import DIMS, SAMPLE, sample
from playwright.sync_api import sync_playwright
from scipy import sparse

PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
GENES, GENES_PER_CELL = 2000, 10
OUTPUTS = ["-o labels.csv", "-o out.h5ad", "-o report.html --sample-key sample --condition-key ill"]


def write_atlas(path, n_cells):
    """Write cells with a PCA, their samples, and a few counts of which some mark the types."""
    points, types = np.empty((n_cells, DIMS), np.float32), np.empty(n_cells, np.int32)
    for number, start in enumerate(range(0, n_cells, SAMPLE)):
        points[start : start + SAMPLE], types[start : start + SAMPLE] = sample(number)
    step = GENES // GENES_PER_CELL
    genes = np.random.default_rng(0).integers(step, size=(n_cells, GENES_PER_CELL), dtype=np.int32)
    genes[:, :3] = types[:, None]
    genes += np.arange(0, GENES, step, dtype=np.int32)
    starts = np.arange(0, genes.size + 1, GENES_PER_CELL, dtype=np.int32)
    counts = sparse.csr_matrix((np.ones(genes.size, "f4"), genes.ravel(), starts), (n_cells, GENES))
    samples = np.arange(n_cells) // SAMPLE
    obs = {"sample": pd.Categorical(samples), "ill": samples % 2 == 1}
    AnnData(counts, obs=obs, obsm={"X_pca": points}).write_h5ad(path)


def command(folder, options):
    start, words = time.perf_counter(), f"-m sc_topo.cli cluster atlas.h5ad -q {options}".split()
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *words], cwd=folder).pid, 0)
    assert status == 0
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.1f} GB"


def opening(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--disable-quic", "--disable-background-networking"],
        )
        page = browser.new_page(offline=True)
        seconds = best_time(lambda: (page.goto(path.as_uri()), page.evaluate(PAINTED)), 1)
        assert page.locator("#tree .node").count() > 1
    return f"{seconds:.1f} s, {path.stat().st_size / 1e6:.1f} MB"


def measure(n_cells):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_new_process(write_atlas, folder / "atlas.h5ad", n_cells)
        runs = [command(folder, options) for options in OUTPUTS]
        return n_cells, *runs, opening(folder / "report.html")


if __name__ == "__main__":
    sizes = [int(word) * 10**6 for word in sys.argv[1:] or (1, 10)]
    print_table(["Cells", "Labels", ".h5ad", "Report", "Opening it"], map(measure, sizes))
