"""Clustering the cells that have data, in a file that must keep the others too."""

from typing import Any

import numpy as np
from anndata import AnnData

from sc_topo._logging import log
from sc_topo._slots import level_columns, write_slots
from sc_topo.core.types import Bools
from sc_topo.tl import tec_u


def has_scores(adata: AnnData) -> Bools:
    """Return False for the cells on which `cell_compartments` failed."""
    if "masked" in adata.layers and "failed" in adata.obs:
        return np.asarray(adata.obs["failed"] == 0)
    return np.ones(adata.n_obs, bool)


def cluster_usable(adata: AnnData, usable: Bools, *, key_added: str, **options: Any) -> None:
    """Run TEC-U on the usable cells, and leave the others without a label.

    `restrict_to` would not do: empty cells lie near every other, and would spoil the graph.
    """
    if usable.all():
        tec_u(adata, key_added=key_added, **options)
        return
    if not usable.any():
        raise ValueError("Every cell has failed, so there is nothing to cluster. See obs['error'].")
    part, key = adata[usable].copy(), key_added
    tec_u(part, key_added=key, **options)
    log.warning(f"{np.sum(~usable):,} cells have no data. They are kept, without a label.")
    rows = np.where(usable, usable.cumsum() - 1, -1)
    columns = [key, f"{key}_confidence", *level_columns(part, key), f"{key}_club"]
    write_slots(
        adata,
        obs={name: part.obs[name].array.take(rows, allow_fill=True) for name in columns},
        obsm={
            name: part.obsm[name][rows] * usable[:, None]
            for name in part.obsm
            if name not in adata.obsm
        },
        uns={name: part.uns[name] for name in (key, f"dendrogram_{key}") if name in part.uns},
        stale=[*level_columns(adata, key), f"{key}_markers"],
    )
