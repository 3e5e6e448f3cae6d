"""The recommended compartment caller on one region of a bin table."""

import numpy as np
from scipy.sparse import csr_matrix

from sc_topo._genome.bins import Region, block_of
from sc_topo.core.compartments.caller import MIN_BINS, UNIT, Call, call_compartments
from sc_topo.core.types import Bools, Floats, Ints


def call_region(
    matrix: csr_matrix,
    region: Region,
    usable: Bools,
    guide: Floats | None,
    widths: Ints,
    unit_length: int = UNIT,
) -> Call:
    """Call one region. `matrix`, `usable`, the track and the bins' widths span the whole table."""
    rows, n = region.rows, region.stop - region.first
    if n < MIN_BINS:  # an assembly may have thousands of such contigs
        return Call(np.full(n, np.nan))
    size = int(np.median(widths[rows]))
    return call_compartments(
        block_of(matrix, region),
        usable[rows],
        size if size > 1 else UNIT,  # a map without a resolution counts in bins
        None if guide is None else guide[rows],
        unit_length,
    )
