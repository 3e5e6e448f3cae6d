"""Embedding cells by how far, and in which direction, each locus reaches."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from sc_topo.core.jit import kernel
from sc_topo.core.types import Floats, Floats32, Ints

#: Bins are merged into at most about this many loci, which bounds the size of the result.
MAX_LOCI = 4096
#: Each band of distance starts about three times as far out as the one before.
BAND_STARTS = np.outer(10 ** np.arange(9), [1, 3]).ravel()
#: The last band starts within this share of the longest chromosome, and takes all beyond.
LAST_BAND = 0.1
#: With more bands than this, the nearest are dropped: they hold mostly products of the protocol.
MAX_BANDS = 5
_EXACT_CELLS = 2000
_CELLS_AT_ONCE = 256


class Features(NamedTuple):
    """What is counted in each cell: an array of directions by bands by loci."""

    locus: Ints  #: Of each bin.
    region_edges: Ints  #: The first locus of each region, and then the number of loci.
    band_starts: Ints  #: In bins.

    @classmethod
    def of(cls, sizes: Ints) -> "Features":
        """Choose the loci and the bands for consecutive regions with these numbers of bins."""
        merged = -(-sizes.sum() // MAX_LOCI)
        edges = np.append(0, np.cumsum(-(-sizes // merged)))
        loci = [
            first + np.arange(size) // merged for first, size in zip(edges, sizes, strict=False)
        ]
        starts = BAND_STARTS[: max(1, BAND_STARTS.searchsorted(LAST_BAND * sizes.max(), "right"))]
        return cls(np.concatenate(loci), edges, starts[-MAX_BANDS:])

    @property
    def shape(self) -> tuple[int, int, int]:
        """Downstream and upstream, the bands, and the loci."""
        return 2, len(self.band_starts), int(self.region_edges[-1])

    def add(self, rows: Ints, columns: Ints, values: NDArray[Any], counts: Floats32) -> None:
        """Add each contact to `counts`: downstream of its first locus, upstream of its second."""
        _count(rows, columns, values, self.locus, self.band_starts, counts)


@kernel
def _count(
    rows: Ints, columns: Ints, values: NDArray[Any], locus: Ints, starts: Ints, counts: Floats32
) -> None:
    for k in range(len(rows)):
        band = -1
        for start in starts:
            band += columns[k] - rows[k] >= start
        if band >= 0:
            counts[0, band, locus[rows[k]]] += values[k]
            counts[1, band, locus[columns[k]]] += values[k]


def to_residuals(counts: Floats32, region_edges: Ints) -> None:
    """Turn the counts of cells by directions by bands by loci into Pearson residuals, in place.

    A cell expects the pooled profile, scaled to its own total in that band and region. So neither
    its depth, its decay, its sex nor a missing chromosome shows. Each cell is scaled to length 1.
    """
    starts, sizes = region_edges[:-1], np.diff(region_edges)
    pooled = counts.sum(axis=0, dtype=np.float64)
    totals = np.repeat(np.add.reduceat(pooled, starts, axis=-1), sizes, axis=-1)
    profile = (pooled / np.maximum(totals, 1e-300)).astype(np.float32)
    for first in range(0, len(counts), _CELLS_AT_ONCE):
        block = counts[first : first + _CELLS_AT_ONCE]
        expected = np.repeat(np.add.reduceat(block, starts, axis=-1), sizes, axis=-1)
        expected *= profile
        block -= expected
        block /= np.sqrt(expected.clip(min=1e-12, out=expected), out=expected)
        _to_length_one(block.reshape(len(block), -1))


def components(residuals: Floats32, n_comps: int) -> tuple[Floats32, Floats]:
    """Return the cells' coordinates, scaled to length 1, and the variance of each component.

    Noise adds about the same variance to every component, and the first one left out shows how
    much. Taking that off fades the components that are only noise, so their number matters little.
    A row of zeros stays zeros.
    """
    n_cells, wanted = len(residuals), n_comps + 1
    if n_cells <= _EXACT_CELLS:
        last = n_cells - wanted, n_cells - 1
        values, vectors = linalg.eigh(residuals @ residuals.T, subset_by_index=last)
        values, vectors = values[::-1].clip(min=0), vectors[:, ::-1]
    else:
        from sklearn.utils.extmath import randomized_svd

        vectors, roots, _ = randomized_svd(residuals, wanted, n_oversamples=20, random_state=0)
        values = roots**2
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(wanted)])
    points = (vectors * np.sqrt(values - values[-1]))[:, :-1].astype(np.float32, order="C")
    points[~residuals.any(axis=1)] = 0
    _to_length_one(points)
    return points, values[:-1].astype(np.float64) / n_cells


def _to_length_one(rows: Floats32) -> None:
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(min=1e-6)[:, None]
