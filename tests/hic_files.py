"""A small genome, written in every format, for the tests of reading and of the command line."""

from itertools import pairwise
from unittest import mock

import cooler
import numpy as np
import pandas as pd
from scipy import linalg

SIZE = 10_000
LENGTHS = {"chr1": 195_432, "chr2": 120_000, "chrX": 63_210}
BINS = cooler.binnify(pd.Series(LENGTHS), SIZE)


def counts(size, seed=0):
    """A symmetric matrix with some empty pixels, and none on the diagonal."""
    upper = np.triu(np.random.default_rng(seed).poisson(2, (size, size))) + np.eye(size, dtype=int)
    return upper + np.triu(upper, 1).T


def cis(matrix, chrom=BINS["chrom"]):
    edges = np.flatnonzero(np.diff(pd.factorize(chrom)[0], prepend=-1, append=-1))
    return linalg.block_diag(*(matrix[a:b, a:b] for a, b in pairwise(edges)))


def pixels(matrix):
    rows, columns = np.nonzero(np.triu(matrix))
    return pd.DataFrame({"bin1_id": rows, "bin2_id": columns, "count": matrix[rows, columns]})


def write_cooler(uri, matrix, bins=BINS, **options):
    table = pixels(matrix)
    cooler.create_cooler(str(uri), bins, table, dtypes={"count": table["count"].dtype}, **options)
    return uri


def write_juicer(path, matrix):
    import hictkpy

    writer = hictkpy.hic.FileWriter(path, LENGTHS, SIZE, tmpdir=path.parent)
    # The writer of hictkpy 1.3 refuses the read-only arrays of pandas 3.
    with mock.patch.object(
        pd.Series, "to_numpy", lambda column, **_: column.array.to_numpy().copy()
    ):
        writer.add_pixels(pixels(matrix))
    writer.finalize()


def read_pairs(matrix, seed=0):
    """One row per contact, shuffled, at 1-based positions that include the bins' edges."""
    rng = np.random.default_rng(seed)
    table = pixels(matrix)
    table = table.loc[rng.permutation(table.index.repeat(table["count"]))]
    columns = {"readID": [f"read{number}" for number in range(len(table))]}
    for side in "12":
        bins = BINS.iloc[table[f"bin{side}_id"]]
        choices = [bins["start"] + 1, bins["end"], rng.integers(bins["start"], bins["end"]) + 1]
        columns[f"chr{side}"] = bins["chrom"].astype(str).to_numpy()
        columns[f"pos{side}"] = np.choose(rng.integers(3, size=len(table)), choices)
    return pd.DataFrame(columns).assign(strand1="+", strand2="-")


def pairs_header():
    sizes = [f"#chromsize: {name} {length}\n" for name, length in LENGTHS.items()]
    columns = "#columns: readID chr1 pos1 chr2 pos2 strand1 strand2\n"
    return "".join(["## pairs format v1.0\n", *sizes, columns])


def tabbed(table, *, header=False, index=False):
    return table.to_csv(sep="\t", header=header, index=index, lineterminator="\n")


def dense(bins):
    return bins.obsp["contacts"].toarray()


def places(table):
    return list(zip(table["chrom"], table["start"], table["end"], strict=True))
