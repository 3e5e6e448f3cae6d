"""The paper's combination: parts join in pairs, best pair first, into a binary tree."""

from typing import Any, NamedTuple

import numpy as np

from sc_topo.core.cells.graph import Graph
from sc_topo.core.jit import lean_kernel
from sc_topo.core.objective import Objective, part_cost
from sc_topo.core.types import Floats, Ints

ALL_PAIRS_LIMIT = 256
EDGES_PER_CALL = 5_000_000  # returning to Python now and then lets Ctrl-C through


class Forest(NamedTuple):
    """The nodes made so far, with room for the whole tree."""

    children: Ints  #: one row for each join
    between: Floats  #: for each join, the weight between its sides
    parent: Ints  #: some ancestor of each node, or itself for a root
    inner: Floats
    volume: Floats
    size: Floats


class Frontier(NamedTuple):
    """Each root's edges as a linked list, and the best join that it has seen."""

    head: Ints
    tail: Ints
    following: Ints
    target: Ints
    weight: Floats
    first_edge: Ints  #: scratch: the edge to each neighbour of the root being read, else -1
    best_edge: Ints
    score: Floats
    winner: Ints  #: a tournament over `score`, whose entry 1 is the best root


def combine(graph: Graph, sizes: Floats, rule: Objective) -> Forest:
    """Join the vertices of `graph`: the pair that raises the cost least, connected pairs first."""
    leaves = len(sizes)

    forest = Forest(
        np.empty((leaves - 1, 2), np.int64),
        np.empty(leaves - 1),
        np.arange(2 * leaves - 1),
        *map(_with_room, (graph.inner, graph.volume, sizes)),
    )
    sources = np.repeat(np.arange(leaves), np.diff(graph.indptr))
    edges = sources, graph.indices.astype(np.int64), graph.weights.astype(np.float64)
    total = max(float(graph.volume.sum()), 1e-30)
    nodes = _join_along(forest, leaves, *edges, rule, total)
    while nodes < 2 * leaves - 1:
        nodes = _join_along(forest, nodes, *_bridges(forest, nodes), rule, total)
    return forest


def _with_room(values: Any) -> Any:
    return np.concatenate([values, np.zeros_like(values[1:])])


def conductances(forest: Forest) -> Floats:
    """Return the weight across each join over the volume of its smaller side.

    Two scraps of a well-mixed region share few edges too, since theirs go everywhere. So this is
    at least a tenth of the share of weight that leaves the better enclosed side.
    """
    volumes = np.maximum(forest.volume, 1e-30)
    leaving = ((forest.volume - forest.inner) / volumes)[forest.children].min(axis=1)
    across = forest.between / volumes[forest.children].min(axis=1)
    return np.where(forest.between > 0, np.maximum(across, leaving / 10), 0)


def _bridges(forest: Forest, nodes: int) -> tuple[Ints, Ints, Floats]:
    """Return edges of no weight between the roots: all pairs, or if many, those of like size."""
    roots = np.flatnonzero(forest.parent[:nodes] == np.arange(nodes))
    if len(roots) <= ALL_PAIRS_LIMIT:
        one, other = np.triu_indices(len(roots), 1)
    else:
        order = np.argsort(forest.size[roots], kind="stable")
        one, other = order[:-1:2], order[1::2]
    sources, targets = roots[np.r_[one, other]], roots[np.r_[other, one]]
    return sources, targets, np.zeros(len(sources))


def _join_along(
    forest: Forest,
    nodes: int,
    sources: Ints,
    targets: Ints,
    weights: Floats,
    rule: Objective,
    total: float,
) -> int:
    """Make every join that these edges allow, and return the new number of nodes."""
    room = len(forest.parent)
    order = np.argsort(sources, kind="stable")
    starts = np.searchsorted(sources[order], np.arange(room + 1))
    has_edges = starts[1:] > starts[:-1]
    following = np.arange(1, len(order) + 1)
    following[starts[1:][has_edges] - 1] = -1
    frontier = Frontier(
        head=np.where(has_edges, starts[:-1], -1),
        tail=starts[1:] - 1,
        following=following,
        target=targets[order],
        weight=weights[order],
        first_edge=np.full(room, -1),
        best_edge=np.full(room, -1),
        score=np.full(room, -np.inf),
        # Until it is played, a match is won by the last node, which has no score.
        winner=np.concatenate([np.full(room, room - 1), np.arange(room)]),
    )
    waiting = np.flatnonzero(has_edges)
    while len(waiting) or frontier.score.max() > -np.inf:
        nodes = _join(forest, frontier, waiting, nodes, rule, total)
        waiting = waiting[:0]
    return nodes


@lean_kernel
def _score(forest: Forest, a: int, b: int, weight: float, rule: Objective, total: float) -> float:
    inner, volume = forest.inner, forest.volume
    joint = volume[a] + volume[b]
    apart = part_cost(rule, inner[a], volume[a], total)
    apart += part_cost(rule, inner[b], volume[b], total)
    return apart - part_cost(rule, inner[a] + inner[b] + 2 * weight, joint, total)


@lean_kernel
def _enter(frontier: Frontier, node: int, score: float) -> None:
    """Set a node's score, and replay its matches."""
    frontier.score[node] = score
    match = (node + len(frontier.score)) // 2
    while match:
        one, other = frontier.winner[2 * match], frontier.winner[2 * match + 1]
        frontier.winner[match] = one if frontier.score[one] >= frontier.score[other] else other
        match //= 2


@lean_kernel
def _review(forest: Forest, frontier: Frontier, node: int, rule: Objective, total: float) -> int:
    """Leave a root one edge to each neighbouring root, enter its best, and count the edges read."""
    parent, following, first_edge = forest.parent, frontier.following, frontier.first_edge
    edge, last, read = frontier.head[node], -1, 0
    frontier.head[node] = -1
    while edge >= 0:
        other = frontier.target[edge]
        while parent[other] != other:
            parent[other] = parent[parent[other]]
            other = parent[other]
        if first_edge[other] >= 0:
            frontier.weight[first_edge[other]] += frontier.weight[edge]
        elif other != node:
            frontier.target[edge], first_edge[other] = other, edge
            if last < 0:
                frontier.head[node] = edge
            else:
                following[last] = edge
            last = edge
        edge, read = following[edge], read + 1
    if last >= 0:
        following[last], frontier.tail[node] = -1, last
    best, edge = -np.inf, frontier.head[node]
    while edge >= 0:
        first_edge[frontier.target[edge]] = -1
        score = _score(forest, node, frontier.target[edge], frontier.weight[edge], rule, total)
        if score > best:
            best, frontier.best_edge[node] = score, edge
        edge = following[edge]
    _enter(frontier, node, best)
    return read


@lean_kernel
def _join(
    forest: Forest, frontier: Frontier, waiting: Ints, nodes: int, rule: Objective, total: float
) -> int:
    """Enter the `waiting` roots, join for a while, and return the new number of nodes.

    Every pair is seen by its younger side, so the best entry whose partner is still a root is the
    best pair. An entry whose partner has gone is only reviewed when it comes to the top.
    """
    for node in waiting:
        _review(forest, frontier, node, rule, total)
    leaves, read = len(forest.children) + 1, 0
    while read < EDGES_PER_CALL and frontier.score[frontier.winner[1]] > -np.inf:
        a = frontier.winner[1]
        b = frontier.target[frontier.best_edge[a]]
        if forest.parent[b] == b:
            weight, new = frontier.weight[frontier.best_edge[a]], nodes
            forest.children[new - leaves, 0], forest.children[new - leaves, 1] = a, b
            forest.between[new - leaves] = weight
            forest.parent[a] = forest.parent[b] = new
            forest.inner[new] = forest.inner[a] + forest.inner[b] + 2 * weight
            forest.volume[new] = forest.volume[a] + forest.volume[b]
            forest.size[new] = forest.size[a] + forest.size[b]
            frontier.following[frontier.tail[a]] = frontier.head[b]
            frontier.head[new] = frontier.head[a]
            _enter(frontier, a, -np.inf)
            _enter(frontier, b, -np.inf)
            a, nodes = new, nodes + 1
        read += _review(forest, frontier, a, rule, total)
    return nodes
