"""Two communities from an operator's leading eigenvector, with the iteration for γ."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import ArpackNoConvergence, eigs, eigsh

from sc_topo.core.compartments.operators import (
    ON_EDGES,
    WITH_BACKGROUND,
    ContactEdges,
    Operator,
    Product,
    bulk_radius,
    in_sums,
    linear_operator,
)
from sc_topo.core.parallel import one_blas_thread
from sc_topo.core.types import Bools, Floats

Gamma: TypeAlias = float | Literal["modularity"] | None

FIRST_GAMMA = 0.5  # starting from 1 loses a weak signal sooner
GAMMA_ROUNDS = 20
GAMMA_TOLERANCE = 0.01
# With too small a γ, a vector of nearly one sign leads, at about the bulk radius.
ISOLATION = 1.05
SMALLEST_SIDE = 0.1
#: A score with half of its square on this share of the bins marks a local clump, not a split.
FEW_BINS = 0.02
KRYLOV_VECTORS = 20
MAX_RESTARTS = 500


class Split(NamedTuple):
    """One region's result. The defaults are those of a region that could not be solved."""

    score: Floats
    gammas: tuple[float, ...] = ()  # every γ that was tried
    eigenvalue: complex = np.nan
    bulk_radius: float = np.nan
    detected: bool = False

    @property
    def gamma(self) -> float:
        """The γ of the score; NaN for an operator that has none."""
        return self.gammas[-1] if self.gammas else np.nan


@one_blas_thread()
def split(graph: ContactEdges, name: Operator, background: Product, gamma: Gamma) -> Split:
    """Score the bins by the leading eigenvector of an operator; masked bins get NaN."""
    gammas: list[float] = []
    try:
        if name not in WITH_BACKGROUND:
            value, score = _leading(graph, name, background, np.nan)
        elif gamma is None:
            gammas, value, score = _iterate(graph, name, background)
        else:
            shortcut = gamma == "modularity"
            gammas = (
                _iterate(graph, "polymer_modularity", background)[0] if shortcut else [float(gamma)]
            )
            value, score = _leading(graph, name, background, gammas[-1])
    except ArpackNoConvergence:  # no eigenvalue stands out from its neighbours
        return Split(np.full(len(graph.degree), np.nan))

    positive = np.mean(score[graph.unmasked] > 0)
    squares = np.sort(score[graph.unmasked] ** 2)
    is_spread = squares[: round((1 - FEW_BINS) * len(squares))].sum() > squares.sum() / 2
    detected = min(positive, 1 - positive) >= SMALLEST_SIDE and is_spread
    radius = np.nan
    if name in ON_EDGES:
        radius = bulk_radius(graph)
        detected &= is_isolated(np.array([value]), radius)[0]
    score = np.where(graph.unmasked, score, np.nan)
    return Split(score, tuple(gammas), value, radius, bool(detected))


def is_isolated(values: NDArray[np.complex128], radius: float) -> Bools:
    """Mark the real eigenvalues that lie clearly to the right of the bulk."""
    return (np.abs(values.imag) < 1e-8) & (values.real > ISOLATION * radius)


@one_blas_thread()
def outer_spectrum(
    graph: ContactEdges, name: Operator, background: Product, gamma: float, count: int
) -> NDArray[np.complex128]:
    """Return up to `count` eigenvalues of the largest modulus, by falling real part."""
    operator = linear_operator(graph, name, background, gamma)
    size = operator.shape[0]
    count = min(count, size - 2)
    options = {"ncv": min(size, 2 * count + KRYLOV_VECTORS), "v0": _start(size), "tol": 1e-2}
    solve = eigs if name in ON_EDGES else eigsh
    try:
        values = solve(operator, count, maxiter=MAX_RESTARTS, return_eigenvectors=False, **options)
    except ArpackNoConvergence as partial:
        values = partial.eigenvalues
    return np.sort(np.asarray(values, dtype=np.complex128))[::-1]


def optimal_gamma(graph: ContactEdges, background: Product, side: Bools) -> float:
    """Return the logarithmic mean of the contact rates within and between the two sides."""
    sign = np.where(side, 1.0, -1.0)
    total, expected = graph.weight.sum(), background(np.ones(len(sign))).sum() / 2
    across = graph.weight[side[graph.left] != side[graph.right]].sum()
    expected_across = (expected - (sign * background(sign)).sum() / 2) / 2
    if 0 < across < total and 1e-9 < expected_across / expected < 1 - 1e-9:
        within, between = (total - across) / (expected - expected_across), across / expected_across
        if not np.isclose(within, between, rtol=1e-9, atol=0):
            return float((within - between) / np.log(within / between))
    return float(total / expected)


def _iterate(
    graph: ContactEdges, name: Operator, background: Product
) -> tuple[list[float], complex, Floats]:
    gammas = [FIRST_GAMMA]
    while True:
        value, score = _leading(graph, name, background, gammas[-1])
        gamma = optimal_gamma(graph, background, score > 0)
        # Coming back to any earlier value means a fixed point or a cycle.
        settled = np.isclose(gamma, gammas, rtol=GAMMA_TOLERANCE, atol=0).any()
        if settled or len(gammas) == GAMMA_ROUNDS:
            return gammas, value, score
        gammas.append(gamma)


def _start(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal(size)


def _leading(
    graph: ContactEdges, name: Operator, background: Product, gamma: float
) -> tuple[complex, Floats]:
    """Return the eigenvalue that splits the graph, and its vector over the bins."""
    operator = linear_operator(graph, name, background, gamma)
    size = operator.shape[0]
    options = {
        "ncv": min(size, KRYLOV_VECTORS),
        "v0": _start(size),
        "tol": 1e-6,
        "maxiter": MAX_RESTARTS,
    }
    if name in ON_EDGES:
        values, vectors = eigs(operator, 1, which="LR", **options)
        flow = vectors[:, 0]
        score = in_sums(graph, np.ascontiguousarray((flow / flow[np.abs(flow).argmax()]).real))
    else:
        # Without a background the first eigenvector has one sign, and the second splits.
        values, vectors = eigsh(
            operator, 1 if name in WITH_BACKGROUND else 2, which="LA", **options
        )
        score = vectors[:, 0]
    score = score / score[np.abs(score).argmax()]
    return complex(values[0]), score / np.sqrt(np.mean(score[graph.unmasked] ** 2))
