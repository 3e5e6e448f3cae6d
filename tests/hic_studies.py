"""Small studies with known answers: replicates of one map, and cells of a few types."""

from functools import cache

import cooler
import numpy as np
import pandas as pd
from scipy import sparse

import sc_topo as st

SIZE, N = 50_000, 400
BINS = cooler.binnify(pd.Series({"chr1": N * SIZE}), SIZE)
ROW, COLUMN = np.indices((N, N))
EDGES = np.arange(20, N, 24)
SIDE = np.where(np.searchsorted(EDGES, np.arange(N), "right") % 2, 1.0, -1.0)
TRACK = BINS.assign(value=SIDE)


def insulated(positions, factor):
    """Return the factor by which contacts across these positions are scaled."""
    domain = np.searchsorted(positions, np.arange(N), "right")
    return np.where(domain[:, None] == domain, 1, factor)


def sample(seed, *, depth=1.0, slope=1.0, side=SIDE, contrast=0.3, tads=0.6, factor=1.0):
    """Draw a map with its own coverage, and with TADs that are also the compartments' segments."""
    rng = np.random.default_rng(seed)
    coverage = rng.uniform(0.6, 1.4, N)
    rate = 600 * depth * np.outer(coverage, coverage) / (1 + abs(ROW - COLUMN)) ** slope
    rate *= np.exp(contrast * np.outer(side, side)) * insulated(EDGES, tads) * factor
    return st.hic.from_matrix(np.triu(rng.poisson(rate)), chrom="chr1", resolution=SIZE)


def study(seed=0, n=2, **second):
    """Return two groups, of which the second is shallower and decays faster."""
    options = {"depth": 0.5, "slope": 1.15} | second
    return {
        "control": [sample([seed, 0, k]) for k in range(n)],
        "treated": [sample([seed, 1, k], **options) for k in range(n)],
    }


def hits(table):
    return table[table["pval_adj"] < 0.05]


@cache
def _types():
    genome = {"chr1": 60_000_000, "chr2": 40_000_000}
    options = {"resolution": 500_000, "contacts_per_mb": 20_000}
    return [st.datasets.simulate_genome(genome, **options, random_state=k) for k in range(3)]


def cell_bins():
    return _types()[0].obs[["chrom", "start", "end"]].reset_index(drop=True)


def cell_pixels(k):
    """Return a cell of type `k % 3`. Depths span a factor of ten."""
    rng = np.random.default_rng(k)
    upper = sparse.triu(_types()[k % 3].obsp["contacts"], format="csr").tocoo()
    counts = rng.binomial(upper.data, 0.004 * 10 ** rng.random())
    table = pd.DataFrame({"bin1_id": upper.row, "bin2_id": upper.col, "count": counts})
    return table[counts > 0]


def write_cells(path, n_cells):
    """Write an .scool, and return its cells' pixels by name."""
    cells = {f"cell{k}": cell_pixels(k) for k in range(n_cells)}
    cooler.create_scool(str(path), cell_bins(), cells, ordered=True)
    return cells
