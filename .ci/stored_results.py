"""Write every kind of result with one scanpy stack, or check them with another."""

import json
import sys
from pathlib import Path

import anndata as ad
import cooler
import pandas as pd
import scanpy as sc
from scipy import sparse

import sc_topo as st


def summary(cells, bins):
    """Return what must be the same however the objects were stored."""
    st.tl.cut(cells, 3)
    st.tl.dendrogram(cells)
    sc.pl.dotplot(cells, ["0"], "tec_u", dendrogram=True, show=False)
    st.pl.tec_tree(cells, show=False)
    st.pl.contacts(bins, "chr1", tracks=["compartment_score"], show=False)
    tables = [
        cells.obs,
        cells.uns["tec_u_markers"]["table"],
        cells.uns["tec_u_abundance"]["table"],
        bins.obs,
        bins.uns["tec_o"]["domains"],
    ]
    tables += [bins.uns[key]["summary"] for key in ("compartment", "polymer_flow")]
    return [st.get.newick(cells), *(table.to_csv(float_format="%.5g") for table in tables)]


def write(folder):
    """Write results as h5ad and zarr, and a cooler for the commands."""
    cells = st.datasets.simulate_markers(4)
    st.tl.tec_u(cells)
    st.tl.name(cells, {"0": "T cells", ("0", "1"): "Lymphoid"})
    st.tl.split_markers(cells)
    cells.obs["sample"] = [number % 4 for number in range(cells.n_obs)]
    cells.obs["ill"] = cells.obs["sample"] < 2
    st.tl.abundance(cells, "sample", "ill")
    bins = st.datasets.simulate_genome({"chr1": 30_000_000}, resolution=100_000)
    st.hic.tec_o(bins)
    st.hic.compartments(bins, track="gc")
    st.hic.polymer_flow(bins, gamma=1)
    for name, adata in {"cells": cells, "bins": bins}.items():
        adata.write_h5ad(folder / f"{name}.h5ad")
        adata.write_zarr(folder / f"{name}.zarr")
    (folder / "summary.json").write_text(json.dumps(summary(cells, bins)))
    upper = sparse.triu(bins.obsp["contacts"], format="coo")
    pixels = pd.DataFrame({"bin1_id": upper.row, "bin2_id": upper.col, "count": upper.data})
    cooler.create_cooler(str(folder / "map.cool"), bins.obs[["chrom", "start", "end"]], pixels)


def read(folder):
    """Check both formats against the summary that their writer made."""
    expected = json.loads((folder / "summary.json").read_text())
    for load, suffix in ((ad.read_h5ad, "h5ad"), (ad.read_zarr, "zarr")):
        assert (
            summary(load(folder / f"cells.{suffix}"), load(folder / f"bins.{suffix}")) == expected
        )


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](Path(sys.argv[2]))
