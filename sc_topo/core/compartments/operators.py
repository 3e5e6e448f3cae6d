"""The polymer graph of Polovnikov et al. (2020), and the operators that they compare on it."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import fft
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import LinearOperator

from sc_topo.core.compartments.decay import (
    GAP_BINS,
    band_edges,
    band_pairs,
    by_separation,
    empty_runs,
    fit_levels,
)
from sc_topo.core.compartments.triangle import in_contacts, margins, upper_triangle
from sc_topo.core.jit import kernel
from sc_topo.core.types import Bools, Floats, Ints32

Operator: TypeAlias = Literal[
    "polymer_flow", "polymer_modularity", "newman_flow", "adjacency", "laplacian"
]
Product: TypeAlias = Callable[[Floats], Floats]

ON_EDGES = "polymer_flow", "newman_flow"
WITH_BACKGROUND = "polymer_flow", "polymer_modularity"


class ContactEdges(NamedTuple):
    """Weighted edges `left < right`.

    A vector over directed edges holds `left → right` at `2 * edge`, and its reverse next to it.
    """

    left: Ints32
    right: Ints32
    weight: Floats
    degree: Floats
    unmasked: Bools


def polymer_graph(matrix: csr_matrix, usable: Bools) -> ContactEdges:
    """Drop self-contacts, mask the gaps and restore the chain's lost links between neighbours."""
    n = len(usable)
    upper = upper_triangle(in_contacts(matrix)[0], 1, usable)
    unmasked = usable & (empty_runs(margins(upper)[0]) < GAP_BINS)
    rows = np.repeat(np.arange(n, dtype=np.int32), np.diff(upper.indptr))
    adjacent = upper.columns == rows + 1
    links = np.bincount(rows[adjacent], upper.values[adjacent], n).clip(min=1)
    linked = np.flatnonzero(unmasked[:-1] & unmasked[1:]).astype(np.int32)
    left = np.concatenate([linked, rows[~adjacent]])
    right = np.concatenate([linked + 1, upper.columns[~adjacent]])
    weight = np.concatenate([links[linked], upper.values[~adjacent]], dtype=np.float64)
    degree = np.bincount(left, weight, n) + np.bincount(right, weight, n)
    return ContactEdges(left, right, weight, degree.astype(np.float64), unmasked)


def measured_decay(graph: ContactEdges) -> Floats:
    """Return the graph's mean weight at each separation, averaged over bands."""
    n = len(graph.degree)
    edges = band_edges(1, n)
    observed = np.add.reduceat(np.bincount(graph.right - graph.left, graph.weight, n), edges[:-1])
    pairs = band_pairs(graph.unmasked.astype(np.float64), edges)
    return by_separation(fit_levels(observed, pairs), edges)


def borrowed_decay(graph: ContactEdges, pooled: ContactEdges) -> Floats:
    """Return the decay of `pooled`, scaled to the depth of `graph`."""
    own, decay = measured_decay(graph), measured_decay(pooled)
    # The restored links between neighbours do not grow with depth, so they keep their own level.
    decay[1] = 0
    expected = background_product(decay, graph.unmasked)(np.ones(len(decay))).sum() / 2
    if expected <= 0:
        raise ValueError("The background has no contacts in a region where the map has some.")
    decay *= graph.weight[graph.right - graph.left > 1].sum() / expected
    decay[1] = own[1]
    return decay


def power_law(n_bins: int, exponent: float) -> Floats:
    """Return `s ** -exponent` at each separation `s`, and 0 at none."""
    return np.append(0.0, np.arange(1.0, n_bins) ** -exponent)


def background_product(decay: Floats, unmasked: Bools) -> Product:
    """Return the product with `P[i, j] = decay[|i - j|]` over the unmasked bins, by FFT."""
    n = len(decay)
    size = fft.next_fast_len(2 * n - 1, real=True)
    response = 2 * fft.rfft(decay, size).real  # the decay and its mirror image; decay[0] is 0
    return lambda x: unmasked * fft.irfft(response * fft.rfft(unmasked * x, size), size)[:n]


@kernel
def in_sums(graph: ContactEdges, flow: Floats) -> Floats:
    """Return the flow into each bin."""
    into = np.zeros(len(graph.degree))
    for edge in range(len(graph.weight)):
        into[graph.right[edge]] += graph.weight[edge] * flow[2 * edge]
        into[graph.left[edge]] += graph.weight[edge] * flow[2 * edge + 1]
    return into


@kernel
def _step(graph: ContactEdges, flow: Floats, into: Floats, share: Floats, drain: Floats) -> Floats:
    """Pass on each bin's inflow, but not back the way it came, less the `drain` at the target."""
    stepped = np.empty(len(flow))
    for edge in range(len(graph.weight)):
        i, j = graph.left[edge], graph.right[edge]
        stepped[2 * edge] = share[i] * (into[i] - flow[2 * edge + 1]) - drain[j]
        stepped[2 * edge + 1] = share[j] * (into[j] - flow[2 * edge]) - drain[i]
    return stepped


def _inverse(x: Floats) -> Floats:
    return np.divide(1.0, x, out=np.zeros(len(x)), where=x > 0)


def bulk_radius(graph: ContactEdges) -> float:
    """Return the radius of the disc that holds a flow operator's spectrum in a random graph."""
    return float(np.sqrt((graph.degree * _inverse(graph.degree - 1)).sum() / graph.degree.sum()))


def linear_operator(
    graph: ContactEdges, name: Operator, background: Product, gamma: float
) -> LinearOperator:
    """Return one of the five operators, without its matrix."""
    n, per_degree = len(graph.degree), _inverse(graph.degree)
    if name in ON_EDGES:
        share, total = _inverse(graph.degree - 1), graph.degree.sum()

        def step(flow: Floats) -> Floats:
            flow = flow.ravel()
            into = in_sums(graph, flow)
            if name == "newman_flow":
                drain = np.full(n, into.sum() / total)
            else:
                drain = gamma * per_degree * background(per_degree * into)
            return _step(graph, flow, into, share, drain)

        return LinearOperator((2 * len(graph.weight),) * 2, step, dtype=np.float64)

    upper = csr_matrix((graph.weight, (graph.left, graph.right)), shape=(n, n))
    adjacency, scale = upper + upper.T, np.sqrt(per_degree)
    products: dict[str, Product] = {
        "polymer_modularity": lambda x: adjacency @ x - gamma * background(x),
        "adjacency": lambda x: adjacency @ x,
        "laplacian": lambda x: scale * (adjacency @ (scale * x)),
    }
    return LinearOperator((n, n), lambda x: products[name](x.ravel()), dtype=np.float64)
