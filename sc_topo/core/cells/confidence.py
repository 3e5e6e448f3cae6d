"""How surely each cell belongs to its cluster."""

from sc_topo.core.cells.graph import Graph
from sc_topo.core.cells.votes import vote
from sc_topo.core.types import Floats32, Ints32


def cell_confidence(
    graph: Graph, points: Floats32, clubs: Ints32, cluster_of_club: Ints32, workers: int
) -> Floats32:
    """Return the share of each cell's edge weight that lies in its own cluster."""
    return vote(graph, clubs, cluster_of_club, workers)[1]
