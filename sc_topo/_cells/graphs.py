"""Our own neighbour graph, and the slots that hold it."""

import math
from typing import Any

import numpy as np
from anndata import AnnData

from sc_topo._cells.embedding import Embedding, find_embedding
from sc_topo._logging import log
from sc_topo._slots import check_count, params
from sc_topo.core.cells.dense import affinity
from sc_topo.core.cells.geometry import Geometry
from sc_topo.core.cells.graph import as_graph
from sc_topo.core.cells.neighbors import nearest_neighbors, neighbor_matrix, rank_weights
from sc_topo.core.types import Floats32

METHOD = "tec"  #: marks our graphs in `uns[key]["params"]["method"]`
MAX_DENSE_CELLS = 5_000
MAX_EDGES = 2**28


def graph_slots(
    adata: AnnData,
    key: str,
    workers: int,
    *,
    n_neighbors: int = 15,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    sigma: float | None = None,
) -> tuple[Embedding, dict[str, Any]]:
    """Compute what :func:`graphs` writes, and write nothing."""
    check_count("n_neighbors", n_neighbors, 2)
    check_sigma(sigma)
    if adata.n_obs < 2:
        raise ValueError(f"A graph needs at least 2 cells; adata has {adata.n_obs}.")
    k = max(1, min(n_neighbors - 1, (adata.n_obs - 1) // 2))
    if adata.n_obs * k > MAX_EDGES:
        raise ValueError(
            f"{adata.n_obs:,} cells with n_neighbors={n_neighbors} make over {MAX_EDGES:,} edges. "
            "Use fewer neighbours."
        )
    embedding, slots = find_embedding(adata, use_rep, n_pcs)
    corrected = [name for name in adata.obsm if "harmony" in name]
    if corrected and use_rep is None:
        log.warning(
            f"Using {embedding.use_rep!r}. For the corrected one, pass use_rep={corrected[0]!r}."
        )
    use_rep = embedding.use_rep
    log.info(f"Finding {k} neighbours of each cell in {use_rep!r}.")

    neighbors, distances = nearest_neighbors(embedding.points, k, workers)
    weights = rank_weights(neighbors)
    width = sigma or Geometry.of(embedding.points, as_graph(weights, workers=workers)).sigma
    slots["obsp"] = {
        f"{key}_connectivities": weights.sign(),
        f"{key}_weights": weights,
        f"{key}_distances": neighbor_matrix(neighbors, distances),
    }
    if adata.n_obs <= MAX_DENSE_CELLS:
        slots["obsp"][f"{key}_affinity"] = affinity(embedding.points, width, workers)
    slots["uns"][key] = {
        "connectivities_key": f"{key}_connectivities",
        "distances_key": f"{key}_distances",
        "params": params(
            method=METHOD,
            metric="euclidean",
            n_neighbors=k + 1,
            use_rep=use_rep,
            n_pcs=n_pcs,
            sigma=width,
        ),
        # What a rebuild must repeat, and what shows that one is due.
        "options": params(n_neighbors=n_neighbors, use_rep=use_rep, n_pcs=n_pcs, sigma=sigma),
        "checksum": checksum(embedding.points),
    }
    return embedding, slots


def check_sigma(sigma: float | None) -> None:
    """Refuse a width that is not a positive number."""
    if sigma is not None and not 0 < sigma < math.inf:
        raise ValueError(f"sigma must be positive and finite; got {sigma!r}.")


def checksum(points: Floats32) -> str:
    """Return a fingerprint of the cells that does not depend on their order."""
    return f"{len(points)}:{points.view(np.uint32).sum(dtype=np.uint32):08x}"
