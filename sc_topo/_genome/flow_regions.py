"""The polymer flow on one region of a bin table, for one map, many cells and the spectrum plot."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from sc_topo._genome.bins import Region, block_of
from sc_topo._slots import check_count
from sc_topo.core.compartments.caller import MIN_BINS
from sc_topo.core.compartments.flow import Gamma, Split, outer_spectrum, split
from sc_topo.core.compartments.operators import (
    ON_EDGES,
    WITH_BACKGROUND,
    Operator,
    background_product,
    borrowed_decay,
    measured_decay,
    polymer_graph,
    power_law,
)
from sc_topo.core.compartments.track import agree, standardise
from sc_topo.core.types import Bools, Floats

#: The most numbers that the eigensolver may hold, which is 4 GB of them.
MAX_KRYLOV_ENTRIES = 500_000_000
MAX_EIGENVALUES = 1000


@dataclass(frozen=True)
class FlowOptions:
    """Checked options of `polymer_flow`."""

    operator: Operator = "polymer_flow"
    exponent: float | None = None
    gamma: Gamma = None
    n_eigenvalues: int = 0

    def __post_init__(self) -> None:
        if self.operator not in get_args(Operator):
            raise ValueError(
                f"operator must be one of {get_args(Operator)}; got {self.operator!r}."
            )
        if self.exponent is not None and not _is_number(self.exponent):
            raise ValueError(
                f"exponent must be a number from 0 up, as in P(s) = s^-1; got {self.exponent!r}."
            )
        if self.gamma not in (None, "modularity") and not _is_number(self.gamma):
            raise ValueError(
                f"gamma must be a number from 0 up, 'modularity' or None; got {self.gamma!r}."
            )
        check_count("n_eigenvalues", self.n_eigenvalues, 0, MAX_EIGENVALUES)

    def require_room(self, matrix: csr_matrix, region: Region) -> None:
        """Refuse a region that would give the eigensolver more than it may hold."""
        entries = int(matrix.indptr[region.stop] - matrix.indptr[region.first])
        size = region.stop - region.first
        length = entries + 2 * size if self.operator in ON_EDGES else size
        if (needed := length * (3 * self.n_eigenvalues + 25)) > MAX_KRYLOV_ENTRIES:
            raise ValueError(
                f"{self.operator} would need {8e-9 * needed:.0f} GB for the {entries // 2:,} pairs "
                f"in contact in {region.name}; the limit is {8e-9 * MAX_KRYLOV_ENTRIES:.0f} GB. "
                "Use larger bins, fewer eigenvalues, or st.hic.compartments, which suits deep maps."
            )


class Flow(NamedTuple):
    """One region's split, with what else is stored of it."""

    split: Split
    oriented: bool = False
    decay: Floats = np.empty(0)  # at each separation, if it was measured
    spectrum: NDArray[np.complex128] = np.empty(0, np.complex128)


def flow_region(
    matrix: csr_matrix,
    region: Region,
    usable: Bools,
    guide: Floats | None,
    options: FlowOptions,
    pooled: csr_matrix | None = None,
) -> Flow:
    """Split one region. The matrices, `usable` and the track `guide` span the whole table."""
    rows, n = region.rows, region.stop - region.first
    unsolved = Flow(Split(np.full(n, np.nan)))
    if n < MIN_BINS:
        return unsolved
    graph = polymer_graph(block_of(matrix, region), usable[rows])
    if np.count_nonzero(graph.degree) < MIN_BINS:
        return unsolved
    if options.exponent is not None:
        decay = power_law(n, options.exponent)
    elif pooled is None:
        decay = measured_decay(graph)
    else:
        decay = borrowed_decay(graph, polymer_graph(block_of(pooled, region), usable[rows]))
    product = background_product(decay, graph.unmasked)
    flow = Flow(split(graph, options.operator, product, options.gamma))
    if options.exponent is None and options.operator in WITH_BACKGROUND:
        flow = flow._replace(decay=decay)
    if options.n_eigenvalues and not np.isnan(flow.split.eigenvalue):
        gamma, count = flow.split.gamma, options.n_eigenvalues
        flow = flow._replace(
            spectrum=outer_spectrum(graph, options.operator, product, gamma, count)
        )
    return flow if guide is None else _orient(flow, guide[rows])


def _orient(flow: Flow, track: Floats) -> Flow:
    score = flow.split.score
    unmasked = ~np.isnan(score)
    own, guide = standardise(score, unmasked), standardise(track, unmasked)
    if own @ guide < 0:
        flow = flow._replace(split=flow.split._replace(score=-score))
    return flow._replace(oriented=bool(unmasked.any()) and agree(own, guide, unmasked))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf
