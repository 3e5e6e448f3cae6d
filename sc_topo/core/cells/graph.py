"""Undirected weighted graphs as flat arrays."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sc_topo.core.jit import inner_kernel, lean_kernel, prefetch
from sc_topo.core.parallel import thread_map
from sc_topo.core.types import Bools, Floats, Floats32, Ints, Ints32

EDGES_PER_TASK = 400_000
AHEAD = 6  # vertices
CACHE_LINE = 16  # edges
HUB_EXCESS = 20  # times the median number of neighbours


class Graph(NamedTuple):
    """Symmetric CSR arrays with no diagonal. A vertex may stand for a part of a finer graph."""

    indptr: Ints
    indices: Ints32
    weights: Floats32
    inner: Floats  #: the weight inside each vertex, each edge counted from both ends
    volume: Floats  #: its degree, `inner` included


def row_blocks(indptr: Ints) -> list[tuple[int, int]]:
    """Split the rows into ranges with enough edges to be worth a thread."""
    cuts = np.searchsorted(indptr, np.arange(EDGES_PER_TASK, indptr[-1], EDGES_PER_TASK))
    return list(pairwise(sorted({0, *cuts.tolist(), len(indptr) - 1})))


def as_graph(matrix: Any, name: str = "The graph", workers: int = 1) -> Graph:
    """Check a square matrix and return its graph.

    Self-loops are dropped, and a directed graph is averaged with its transpose. Rescaling the
    largest weight to 1 keeps rounding, and so the result, independent of the weights' unit.
    """
    matrix = sparse.csr_matrix(matrix)
    weights = matrix.data
    if (highest := _check_weights(weights, name)) not in (0, 1):
        weights = weights / np.float64(highest)
    size = matrix.shape[0]
    graph = Graph(
        matrix.indptr.astype(np.int64),
        np.require(matrix.indices, np.int32, ["C", "W"]),
        np.require(weights, np.float32, ["C", "W"]),
        np.zeros(size),
        np.empty(size),
    )
    bits = graph.weights.view(np.uint32)
    surveys = thread_map(
        lambda rows: _survey(graph, bits, *rows), row_blocks(graph.indptr), workers
    )
    asymmetry, junk = map(sum, zip(*surveys, strict=True))
    if asymmetry % 2**64 == 0 and not junk:
        return graph
    matrix = to_matrix(graph).astype(np.float64)
    upper = sparse.triu((matrix + matrix.T) / 2, 1, format="csr")
    upper.data[upper.data < 1e-30] = 0  # these would underflow in float32
    upper.eliminate_zeros()
    return as_graph(upper + upper.T, name, workers)


def _check_weights(weights: Any, name: str) -> Any:
    """Refuse weights that are not similarities, and return the largest."""
    if weights.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {weights.dtype}.")
    lowest, highest = (weights.min(), weights.max()) if len(weights) else (1, 1)
    if not np.isfinite([lowest, highest]).all():
        raise ValueError(f"{name} has NaN or infinite weights. Remove those edges or rebuild it.")
    if lowest < 0:
        raise ValueError(f"{name} has negative weights. Weights must be similarities, 0 or more.")
    return highest


def part_sums(matrix: Any, labels: Ints32, workers: int) -> tuple[Floats, Floats]:
    """Return each part's inner weight and volume, with the matrix read as by `as_graph`."""
    matrix = matrix.tocsr() if sparse.issparse(matrix) else sparse.csr_matrix(matrix)
    _check_weights(matrix.data, "The graph")
    weights = matrix.data if matrix.dtype == np.float32 else matrix.data.astype(float, copy=False)
    count = int(labels.max()) + 1

    def add_block(rows: tuple[int, int]) -> Floats:
        sums = np.zeros((2, count))
        _add_edges(matrix.indptr, matrix.indices, weights, *rows, labels, *sums)
        return sums

    inner, crossing = sum(
        thread_map(add_block, row_blocks(matrix.indptr), workers), np.zeros((2, 1))
    )
    return inner, inner + crossing / 2


@lean_kernel
def _add_edges(
    indptr: Any,
    indices: Any,
    weights: Any,
    first: int,
    stop: int,
    labels: Ints32,
    inner: Floats,
    crossing: Floats,
) -> None:
    for row in range(first, stop):
        home, at_home, away = labels[row], 0.0, 0.0
        for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column = np.uint32(indices[edge])
            if labels[column] != home:
                away += weights[edge]
                crossing[np.uint32(labels[column])] += weights[edge]
            elif column != row:
                at_home += weights[edge]
        inner[home] += at_home
        crossing[home] += away


def to_matrix(graph: Graph) -> sparse.csr_matrix:
    """Return the edges between different vertices."""
    size = len(graph.volume)
    # A copy, since scipy sorts in place and some of these arrays may be the user's.
    return sparse.csr_matrix((graph.weights, graph.indices, graph.indptr), (size, size), copy=True)


@lean_kernel
def _survey(graph: Graph, bits: Any, first: int, stop: int) -> tuple[np.uint64, int]:
    """Fill in the degrees. Return a hash that cancels over symmetric edges, and the junk entries.

    Hashing finds asymmetry in one sequential pass; transposing would take a third of the run.
    """
    asymmetry, junk = np.uint64(0), 0
    for row in range(first, stop):
        degree = 0.0
        for edge in range(graph.indptr[row], graph.indptr[row + 1]):
            column = graph.indices[edge]
            degree += graph.weights[edge]
            junk += (column == row) | (graph.weights[edge] == 0)
            key = np.uint64(min(row, column) << 32 | max(row, column)) + np.uint64(bits[edge])
            key *= np.uint64(0x9E3779B97F4A7C15)
            key = (key ^ key >> np.uint64(29)) * np.uint64(bits[edge])
            asymmetry += key * np.uint64(2 * (row < column) - 1)
        graph.volume[row] = degree
    return asymmetry, junk


def damp_hubs(graph: Graph) -> Graph:
    """Scale down the edges of a vertex that is joined to most others, to a usual vertex's share."""
    degrees = np.diff(graph.indptr)
    hubs = degrees > len(degrees) / 2
    if not hubs.any() or not (hubs := hubs & (degrees > HUB_EXCESS * np.median(degrees))).any():
        return graph
    scale = np.ones(len(degrees), np.float32)
    scale[hubs] = np.median(degrees) / degrees[hubs]
    rows = np.repeat(np.arange(len(degrees)), degrees)
    weights = np.maximum(graph.weights * (scale[rows] * scale[graph.indices]), np.float32(1e-30))
    return graph._replace(weights=weights, volume=np.bincount(rows, weights, len(degrees)))


def sample_edges(matrix: sparse.csr_matrix, most: int) -> tuple[Ints, Ints32, Floats32]:
    """Return the rows, columns and values of evenly spaced entries."""
    entries = np.linspace(0, matrix.nnz - 1, min(matrix.nnz, most)).astype(matrix.indptr.dtype)
    rows = np.searchsorted(matrix.indptr, entries, "right") - 1
    return rows, matrix.indices[entries], matrix.data[entries]


def ranks_from_distances(distances: sparse.csr_matrix) -> sparse.csr_matrix:
    """Return the graph in which each row gives its r-th nearest entry the weight 1 / (r + 1)."""
    rows = np.repeat(np.arange(distances.shape[0]), np.diff(distances.indptr))
    order = np.lexsort((distances.data, rows))
    weights = 1 / (np.arange(len(rows)) - distances.indptr[rows] + 2)
    directed = sparse.csr_matrix((weights, (rows, distances.indices[order])), distances.shape)
    return (directed + directed.T).astype(np.float32)


def renumber(labels: Ints32, used: Bools | None = None) -> Ints32:
    """Return labels 0, 1, … in the same order, with no number unused."""
    used = np.bincount(labels) > 0 if used is None else used
    return (np.cumsum(used, dtype=np.int32) - 1).take(labels)


@lean_kernel
def _place(labels: Ints32, free: Ints, members: Ints32) -> None:
    for item in range(len(labels)):
        members[free[labels[item]]] = item
        free[labels[item]] += 1


def group(labels: Ints32) -> tuple[Ints32, Ints]:
    """Return the items sorted by label, and where each label's run begins, in linear time."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(labels))])
    members = np.empty(len(labels), np.int32)
    _place(labels, starts.copy(), members)
    return members, starts


def part_means(points: Floats32, labels: Ints32) -> Floats32:
    """Return the mean point of each part."""
    sizes = np.bincount(labels)
    sums = np.zeros((len(sizes), points.shape[1]))
    _add_points(points, labels, sums)
    return (sums / sizes[:, None]).astype(np.float32)


@lean_kernel
def _add_points(points: Floats32, labels: Ints32, sums: Floats) -> None:
    for point in range(len(points)):
        label = labels[point]
        for axis in range(points.shape[1]):
            sums[label, axis] += points[point, axis]


def collapse(graph: Graph, labels: Ints32, workers: int = 1) -> Graph:
    """Return the graph with one vertex for each part."""
    members, starts = group(labels)
    count = len(starts) - 1
    most_edges = np.concatenate([[0], np.cumsum(np.bincount(labels, np.diff(graph.indptr)))])
    inner, degrees = np.bincount(labels, graph.inner), np.zeros(count + 1, np.int64)

    def collapse_block(parts: tuple[int, int]) -> tuple[Ints32, Floats32]:
        first, stop = parts
        room = min(int(most_edges[stop] - most_edges[first]), (stop - first) * count)
        indices, weights = np.empty(room, np.int32), np.empty(room, np.float32)
        scratch = np.zeros(count), np.empty(count + 1, np.int32)
        used = _collapse(
            graph, labels, members, starts, first, stop, scratch, inner, degrees, indices, weights
        )
        return indices[:used], weights[:used]

    blocks = thread_map(collapse_block, row_blocks(most_edges), workers)
    indices, weights = map(np.concatenate, zip(*blocks, strict=True))
    return Graph(np.cumsum(degrees), indices, weights, inner, np.bincount(labels, graph.volume))


@inner_kernel
def send_for_edges(graph: Graph, vertex: Any) -> None:
    """Start to load the edges of a vertex that is `AHEAD` in a visit that follows no order."""
    for edge in range(graph.indptr[vertex], graph.indptr[vertex + 1] + CACHE_LINE, CACHE_LINE):
        prefetch(graph.indices, edge)
        prefetch(graph.weights, edge)


@inner_kernel
def add_links(
    graph: Graph, vertex: Any, labels: Ints32, links: Floats, linked: Ints32, count: Any
) -> Any:
    """Add a vertex's edge weights to `links` by label, and list the new labels in `linked`.

    Returns the new length of that list, which was `count`. The caller resets `links` to 0.
    """
    # Unsigned indices spare numba its test for negative ones, and nothing here branches.
    for edge in range(np.uint64(graph.indptr[vertex]), np.uint64(graph.indptr[vertex + 1])):
        label = np.uint32(labels[np.uint32(graph.indices[edge])])
        linked[np.uint64(count)] = label
        count += links[label] == 0
        links[label] += graph.weights[edge]
    return count


@lean_kernel
def _collapse(
    graph: Graph,
    labels: Ints32,
    members: Ints32,
    starts: Ints,
    first: int,
    stop: int,
    scratch: tuple[Floats, Ints32],
    inner: Floats,
    degrees: Ints,
    indices: Ints32,
    weights: Floats32,
) -> int:
    links, linked = scratch
    used = 0
    for part in range(first, stop):
        count = np.int64(0)
        for member in range(starts[part], starts[part + 1]):
            send_for_edges(graph, np.int64(members[min(member + AHEAD, len(members) - 1)]))
            count = add_links(graph, np.int64(members[member]), labels, links, linked, count)
        inner[part] += links[part]
        for position in range(count):
            other = linked[position]
            if other != part:
                indices[used], weights[used] = other, links[other]
                used += 1
                degrees[part + 1] += 1
            links[other] = 0
    return used
