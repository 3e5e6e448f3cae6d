"""The labelled data sets that the cell benchmarks share, and how a clustering is scored."""

import argparse
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from _timing import print_table


def labelled_cells(description):
    """Parse the command line, and return a name and an AnnData for each file in `cells/`.

    `uns["study"]` is shared by the sets that share cells or a protocol.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data",
        type=Path,
        help="holds cells/*.h5ad, with obs.label and obsm.X_pca, and cells/MANIFEST.tsv, with "
        "each file's name and study_group",
    )
    folder = parser.parse_known_args()[0].data / "cells"
    sc.settings.verbosity = 0
    sets = {}
    for row in pd.read_csv(folder / "MANIFEST.tsv", sep="\t").itertuples():
        sets[row.name] = ad.read_h5ad(folder / f"{row.name}.h5ad")
        sets[row.name].uns["study"] = row.study_group
    return sets


def crosstab(groups, types):
    """Count the cells of each type in each group. Both are numbers from 0."""
    table = np.zeros((int(groups.max()) + 1, int(types.max()) + 1))
    np.add.at(table, (groups, types), 1)
    return table


def type_f1(table, sizes):
    """The mean over types of the F1 with their best row, so that rare types count in full."""
    return (2 * table / (table.sum(axis=1, keepdims=True) + sizes)).max(axis=0).mean()


def print_frame(table, digits=".2f"):
    print_table([table.index.name, *table.columns], table.itertuples(), digits)
