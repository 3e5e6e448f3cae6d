"""Adding up the contacts of cells."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sc_topo._genome.cell_batches import CellReader
from sc_topo._genome.sources import MapRef
from sc_topo._io.stored import Pixels
from sc_topo.core.pixel_sum import PixelSum
from sc_topo.core.types import Bools


class CellSum(NamedTuple):
    """The pooled contacts of some cells."""

    contacts: sparse.csr_matrix
    usable: Bools  #: A single cell's weights can mask bins. Pooled cells have no weights.
    errors: list[str]  #: For each cell, why it could not be read, or "".


def add_up(reader: CellReader, refs: list[MapRef]) -> CellSum:
    """Read cells and add up their contacts."""
    usable = np.ones(len(reader.frame.bins), bool)
    total, errors = empty_sum(usable), []
    for cell in map(reader.read, refs):
        total.add(*cell.pixels)
        errors.append(cell.error)
    return CellSum(total.symmetric(), cell.usable if len(refs) == 1 else usable, errors)


def empty_sum(kept: Bools) -> PixelSum:
    """Return a sum that takes the contacts between the `kept` bins."""
    return PixelSum(np.where(kept, np.arange(len(kept)), -1), np.full(len(kept), len(kept)))


def upper_pixels(matrix: sparse.csr_matrix) -> Pixels:
    """Return the pixels of a symmetric matrix."""
    upper = sparse.triu(matrix, format="coo")
    return upper.row, upper.col, upper.data
