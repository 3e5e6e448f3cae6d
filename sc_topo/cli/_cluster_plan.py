"""What `sc-topo cluster` clusters: which cells, which embedding or graph, and whether a sketch."""

from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData

from sc_topo._cells.blocks import is_in_memory
from sc_topo._cells.embedding import LOW_DIMENSIONAL, USUAL_KEYS, in_memory
from sc_topo._cells.preprocess import holds_counts
from sc_topo._slots import params
from sc_topo.cli._counts import add_pca, spread_rows
from sc_topo.core.parallel import worker_count
from sc_topo.core.types import Bools


class Plan(NamedTuple):
    """The cells that have data, the options for `tec_u`, and what to tell the user."""

    usable: Bools
    options: dict[str, Any]
    notes: list[str]


def plan_clustering(
    adata: AnnData,
    *,
    is_on_disk: bool,
    preprocess: bool | None,
    use_rep: str | None,
    n_pcs: int | None,
    neighbors_key: str | None,
    sketch: int | None,
    jobs: int | None,
) -> Plan:
    """Add a PCA if one is needed, and read the graph from disk if it will be used."""
    usable, notes = np.ones(adata.n_obs, bool), []
    if "failed" in adata.obs and "error" in adata.obs:  # cells of single-cell Hi-C
        usable = np.asarray(adata.obs["failed"] == 0)
    has_graph = any(name in adata.obsp for name in ("connectivities", "tec_connectivities"))
    has_embedding = any(name in adata.obsm for name in USUAL_KEYS)
    has_only_x = not (use_rep or neighbors_key or has_graph or has_embedding or adata.X is None)
    if preprocess is None and has_only_x:
        preprocess = holds_counts(adata.X if is_in_memory(adata.X) else spread_rows(adata.X, 10))
    # For other values `tec_u` computes the PCA itself, but would read them whole to do so.
    if preprocess or (has_only_x and is_on_disk and adata.n_vars > LOW_DIMENSIONAL):
        use_rep, steps, filled = add_pca(adata, n_pcs, worker_count(jobs), counts=bool(preprocess))
        usable, n_pcs = usable & filled, None
        notes.append(
            f"X holds raw counts, so a copy got scanpy's standard preprocessing: {steps}."
            if preprocess
            else f"Computed {steps}."
        )

    # A stored graph may be the only place where batches were integrated, so it is not passed over.
    uses_graph = neighbors_key or (has_graph and not use_rep)
    size = True if sketch is None and is_on_disk and not uses_graph else sketch
    if size:
        notes.append(f"Building the tree on a sketch, and placing all {adata.n_obs:,} cells in it.")
    elif is_on_disk:
        adata.obsp = {name: in_memory(graph) for name, graph in adata.obsp.items()}
    options = {"use_rep": use_rep, "n_pcs": n_pcs, "neighbors_key": neighbors_key}
    return Plan(usable, options | params(sketch=False if size == 0 else size), notes)
