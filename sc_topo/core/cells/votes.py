"""Each cell's neighbours vote on its cluster."""

import numpy as np

from sc_topo.core.cells.graph import Graph, add_links, row_blocks
from sc_topo.core.jit import lean_kernel
from sc_topo.core.parallel import thread_map
from sc_topo.core.types import Floats, Floats32, Ints32


def vote(
    graph: Graph, clubs: Ints32, cluster_of_club: Ints32, workers: int
) -> tuple[Ints32, Floats32]:
    """Let every cell join the cluster that holds most of its edge weight.

    Returns each cell's new club, which for a cell that moves is the winning cluster's best
    connected one, and the share of its edge weight that lay in its old cluster. No club empties.
    """
    voted, share = clubs.copy(), np.empty(len(clubs), np.float32)
    clusters, count = cluster_of_club.take(clubs), len(cluster_of_club)

    def vote_block(rows: tuple[int, int]) -> None:
        scratch = np.zeros(count), np.empty(count + 1, np.int32), np.zeros(count)
        _vote(graph, *rows, clubs, clusters, cluster_of_club, scratch, voted, share)

    list(thread_map(vote_block, row_blocks(graph.indptr), workers))
    while (emptied := np.bincount(voted, minlength=count) == 0).any():
        voted = np.where(emptied[clubs], clubs, voted)
    return voted, share


@lean_kernel
def _vote(
    graph: Graph,
    first: int,
    stop: int,
    clubs: Ints32,
    clusters: Ints32,
    cluster_of_club: Ints32,
    scratch: tuple[Floats, Ints32, Floats],
    voted: Ints32,
    share: Floats32,
) -> None:
    links, linked, tally = scratch
    for cell in range(first, stop):
        home, at_home = clusters[cell], 0.0
        for edge in range(np.uint64(graph.indptr[cell]), np.uint64(graph.indptr[cell + 1])):
            at_home += graph.weights[edge] * (clusters[np.uint32(graph.indices[edge])] == home)
        share[cell] = at_home / graph.volume[cell] if at_home > 0 else 0
        if 2 * at_home >= graph.volume[cell]:
            continue
        count = add_links(graph, cell, clubs, links, linked, 0)
        for position in range(count):
            tally[cluster_of_club[linked[position]]] += links[linked[position]]
        best = clubs[cell], tally[home], np.inf
        for position in range(count):
            club = linked[position]
            votes = tally[cluster_of_club[club]]
            if votes > best[1] or (votes == best[1] and links[club] > best[2]):
                best = club, votes, links[club]
        voted[cell] = best[0]
        for position in range(count):
            links[linked[position]] = tally[cluster_of_club[linked[position]]] = 0
