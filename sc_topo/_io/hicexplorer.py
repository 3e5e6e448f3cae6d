"""HiCExplorer's .h5 files: a sparse matrix, and the interval of each bin."""

import h5py
import hdf5plugin  # noqa: F401 (it gives HDF5 the Blosc filter, which these files use)
import numpy as np
from scipy import sparse

from sc_topo._io.stored import StoredMap, as_counts, complete, in_chunks
from sc_topo.core.symmetry import cis_triangle


def open_hicexplorer(file: h5py.File) -> StoredMap:
    """Read the matrix. Its correction factors are no weights: they have been applied already."""
    chrom, start, end = (file[f"intervals/{name}_list"][:] for name in ("chr", "start", "end"))
    chrom = chrom.astype(bytes).astype(str)
    bins, size, row_of = complete(chrom, start.astype(np.int64), end.astype(np.int64))
    parts = tuple(file[f"matrix/{name}"][:] for name in ("data", "indices", "indptr"))
    listed = sparse.csr_matrix(parts, (len(row_of),) * 2).tocoo()
    rows, columns, values = cis_triangle(
        row_of[listed.row], row_of[listed.col], listed.data, bins.codes
    )
    return StoredMap(bins, size, in_chunks(rows, columns, as_counts(values)))
