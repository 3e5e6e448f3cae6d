"""What the compartment benchmarks share: real cells and a reference eigenvector."""

from typing import NamedTuple

import cooler
import numpy as np
import pandas as pd
from scipy import linalg, sparse

import sc_topo as st

SETS = {
    "GAGE-seq": ("gageseq_chr1_100kb.scool", "mm10_gc_100kb.bedGraph.gz"),
    "Oocytes": ("flyamer_oocytes_chr19_200kb.scool", "mm9_gc_200kb.bedGraph.gz"),
}


class Chromosome(NamedTuple):
    """The bins of one chromosome, with their GC content."""

    name: str
    resolution: int
    gc: np.ndarray

    @classmethod
    def of(cls, bins, track_path):
        """The track has the map's bin size."""
        name = str(bins.obs["chrom"].iloc[0])
        track = st.hic.read_track(track_path).query("chrom == @name").set_index("start")
        gc = track["value"].reindex(bins.obs["start"]).to_numpy()
        return cls(name, int(bins.uns["hic"]["resolution"]), gc)

    def table(self, contacts):
        bins = st.hic.from_matrix(contacts, chrom=self.name, resolution=self.resolution)
        bins.obs["gc"] = self.gc
        return bins

    def eigenvector(self, contacts):
        """The classical E1: of the top three vectors of observed/expected, the most like GC."""
        dense = contacts.toarray().astype(float)
        depth = dense.sum(axis=1)
        kept = np.flatnonzero(depth > 0.3 * np.median(depth[depth > 0]))
        separation = abs(np.subtract.outer(kept, kept))
        dense = dense[np.ix_(kept, kept)] * (separation >= 2)
        for _ in range(30):
            margin = np.sqrt(dense.sum(axis=1).clip(1e-12))
            dense /= np.outer(margin, margin)
        totals, counts = (np.bincount(separation.ravel(), w) for w in (dense.ravel(), None))
        expected = (totals / counts.clip(1))[separation]
        ratio = np.where(expected > 0, dense / expected.clip(1e-300), 1)
        ratio = np.minimum(ratio, np.quantile(ratio, 0.999))
        vectors = np.full((len(depth), 3), np.nan)
        vectors[kept] = linalg.eigh(ratio - 1, subset_by_index=(len(kept) - 3, len(kept) - 1))[1]
        likeness = np.array([correlation(vector, self.gc) for vector in vectors.T])
        best = abs(likeness).argmax()
        return vectors[:, best] * np.sign(likeness[best])


def real_cells(data, name):
    """Return a data set's chromosome, and the contact matrix of each cell by name."""
    scool, track = SETS[name]
    path = str(data / "hic/single_cell" / scool)
    cells = {cell: st.hic.read(path, cell=cell) for cell in cooler.fileops.list_scool_cells(path)}
    chromosome = Chromosome.of(next(iter(cells.values())), data / "hic/tracks" / track)
    return chromosome, {k.removeprefix("/cells/"): v.obsp["contacts"] for k, v in cells.items()}


def correlation(one, other):
    return pd.Series(np.asarray(one)).corr(pd.Series(np.asarray(other)))


def accuracy(bins, key):
    """The share of a simulated map's bins on the right side, whichever side is called positive."""
    right = np.mean((bins.obs[f"{key}_score"] > 0) == (bins.obs["true_compartment"] == "A"))
    return max(right, 1 - right)


def pixels_of(bins):
    upper = sparse.triu(bins.obsp["contacts"], format="csr").tocoo()
    return pd.DataFrame({"bin1_id": upper.row, "bin2_id": upper.col, "count": upper.data})
