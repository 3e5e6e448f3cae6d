"""The cost of any partition of a graph."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from sc_topo._slots import lookup
from sc_topo.core.cells.graph import part_sums
from sc_topo.core.cells.paper_recipe import ALPHAS
from sc_topo.core.objective import ObjectiveName, make_objective, part_costs
from sc_topo.core.parallel import worker_count


def topology_entropy(
    graph: AnnData | Any,
    labels: str | ArrayLike,
    *,
    objective: ObjectiveName = "topology",
    alpha1: float | None = None,
    alpha2: float | None = None,
    obsp: str | None = None,
) -> float:
    """Return the topology entropy of a partition. Lower is better.

    With `s` the weight inside a part (each edge from both ends, no self-loops), `V` its volume and
    `G` the graph's, it is the sum over the parts of ``-(s/G)^α2 · (log2(s/G) - α1·log2(V/G))``.

    Parameters
    ----------
    graph
        An adjacency matrix, or an AnnData that holds one.
    labels
        Each vertex's part, or the `obs` column that holds them. A vertex whose label is missing
        counts towards `G` and belongs to no part.
    objective
        `"modularity"` gives minus the modularity, and `"structural"` the two-level structural
        entropy less a constant.
    alpha1, alpha2
        The exponents, by default the paper's (3, 0.9). For modularity, `alpha1` is γ.
    obsp
        The AnnData's graph: by default scanpy's, else ours, else a bin table's contacts.

    Examples
    --------
    >>> bins = st.datasets.simulate_tads(3)
    >>> st.metrics.topology_entropy(bins, "truth") < 0
    True
    """
    cost = make_objective(objective, alpha1, alpha2, default=ALPHAS)
    if isinstance(graph, AnnData):
        usual = ("connectivities", "tec_connectivities", "contacts")
        obsp = obsp or next((name for name in usual if name in graph.obsp), usual[0])
        labels = lookup(graph, "obs", labels) if isinstance(labels, str) else labels
        graph = lookup(graph, "obsp", obsp)
    codes, names = pd.Series(labels).array.factorize()
    if np.shape(graph) != (len(codes), len(codes)) or not len(codes):
        raise ValueError(f"Got {len(codes)} labels for a graph of shape {np.shape(graph)}.")
    parts = np.where(codes < 0, len(names), codes).astype(np.int32)
    inner, volume = part_sums(graph, parts, worker_count(None))
    return float(part_costs(cost, inner, volume, float(volume.sum()))[: len(names)].sum())
