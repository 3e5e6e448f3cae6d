"""The two coordinates in which cells are drawn."""

from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.embedding import USUAL_KEYS
from sc_topo._cells.expression import modalities, modality_rows, read_rows
from sc_topo.core.types import Floats, Ints

MAPS = ("X_umap", "umap", "X_tsne", "tsne")


class Map(NamedTuple):
    """An embedding, which may lie on disk."""

    name: str
    values: Any
    rows: Ints | None = None  #: in a MuData's modality, each cell's row, or -1 if it has none

    def read(self, cells: Ints) -> Floats:
        """Return the first two coordinates of some cells, or NaN for a cell that has none."""
        rows = cells if self.rows is None else self.rows[cells]
        values, points = (
            read_rows(self.values, rows[rows >= 0], np.arange(2)),
            np.empty((len(rows), 2)),
        )
        points[rows >= 0] = values.toarray() if sparse.issparse(values) else values
        points[rows < 0] = np.nan
        return points


def find_map(adata: AnnData, key: str, basis: str | None) -> Map | None:
    """Return `basis`, or the first of UMAP, t-SNE and the tree's own embedding, if there is any."""
    maps = [Map(name, values) for name, values in adata.obsm.items()]
    for modality in filter(None, modalities(adata)):
        rows, obsm = modality_rows(adata, modality), adata.mod[modality].obsm
        maps += [Map(f"{modality}:{name}", values, rows) for name, values in obsm.items()]
    clustered = adata.uns[key].get("params", {}).get("use_rep")
    if (clustered == "X" or adata.n_vars == 2) and adata.X is not None:
        maps.append(Map("X", adata.X))
    maps = [each for each in maps if each.values.ndim == 2 and each.values.shape[1] >= 2]
    for name in [f"X_{basis}", basis] if basis else [*MAPS, clustered, *USUAL_KEYS, "X"]:
        for each in maps:
            if name in (each.name, each.name.partition(":")[2]):
                return each
    if basis:
        names = [each.name for each in maps]
        raise KeyError(f"adata.obsm has no {basis!r} with two columns or more. It has: {names}.")
    return None
