"""Clustering the cells that have data, in a file that must keep the others too."""

from typing import Any

import numpy as np
from anndata import AnnData

from sc_topo._cells.embedding import in_memory
from sc_topo._cells.node_results import TOLERANCE
from sc_topo._logging import log
from sc_topo._slots import level_columns, write_slots
from sc_topo.core.types import Bools
from sc_topo.tl import tec_u


def cluster_usable(adata: AnnData, usable: Bools, *, key_added: str, **options: Any) -> None:
    """Run TEC-U on the usable cells, and leave the others without a label.

    `restrict_to` would not do: empty cells lie near every other, and would spoil the graph.
    """
    if usable.all():
        tec_u(adata, key_added=key_added, **options)
        return
    if not usable.any():
        raise ValueError("Every cell has failed, so there is nothing to cluster. See obs['error'].")
    key, use_rep = key_added, options["use_rep"]
    if use_rep in adata.obsm and not options["neighbors_key"]:  # so X need not be read or copied
        points = in_memory(adata.obsm[use_rep])[usable]
        part = AnnData(obs=adata.obs.loc[usable, []], obsm={use_rep: points})
    else:
        part = adata[usable].to_memory(copy=True)
    tec_u(part, key_added=key, **options)
    log.warning(f"{np.sum(~usable):,} cells have no data. They are kept, without a label.")
    rows = np.where(usable, usable.cumsum() - 1, -1)
    labels = [key, *level_columns(part, key)]
    columns = [key, f"{key}_confidence", *labels[1:], f"{key}_club"]
    write_slots(
        adata,
        obs={name: part.obs[name].array.take(rows, allow_fill=True) for name in columns},
        obsm={
            name: part.obsm[name][rows] * usable[:, None]
            for name in part.obsm
            if name not in adata.obsm
        },
        uns={name: part.uns[name] for name in (key, *(f"{label}_colors" for label in labels))},
        stale=[*level_columns(adata, key), *(f"{key}_{name}" for name in TOLERANCE)],
    )
