"""The labelled data sets that the cell benchmarks share."""

import argparse
from pathlib import Path

import scanpy as sc
from _timing import print_table


def labelled_cells(description):
    """Parse the command line, and return a name and an AnnData for each file in `cells/`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds cells/*.h5ad, with obs.label and X_pca")
    paths = sorted((parser.parse_args().data / "cells").glob("*.h5ad"))
    if not paths:
        parser.error("found no cells/*.h5ad in that folder")
    sc.settings.verbosity = 0
    return {path.stem: sc.read_h5ad(path) for path in paths}


def print_frame(table, digits=".2f"):
    print_table([table.index.name, *table.columns], table.itertuples(), digits)
