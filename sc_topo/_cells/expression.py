"""Where the values of the genes are, by scanpy's rules for `layer` and `use_raw`."""

from typing import Any, NamedTuple

import pandas as pd
from anndata import AnnData

from sc_topo._slots import lookup


class Expression(NamedTuple):
    """A matrix of cells by genes, which may lie on disk."""

    matrix: Any
    genes: pd.Index
    is_raw: bool


def find_expression(adata: AnnData, layer: str | None, use_raw: bool | None) -> Expression:
    """Return a layer, or `raw`, or `X`. By default `raw` is taken if there is one."""
    use_raw = adata.raw is not None and layer is None if use_raw is None else use_raw
    if use_raw and (adata.raw is None or layer is not None):
        raise ValueError("use_raw=True needs adata.raw, and no layer.")
    source = adata.raw if use_raw else adata
    matrix = source.X if layer is None else lookup(adata, "layers", layer)
    return Expression(matrix, pd.Index([]) if matrix is None else source.var_names, use_raw)
