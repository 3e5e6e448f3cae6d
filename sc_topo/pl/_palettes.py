"""Colours for labels."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, TypeAlias

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

from sc_topo._cells.colors import stored_colors

Palette: TypeAlias = str | Sequence[Any] | Mapping[Any, Any]


def label_colors(adata: AnnData, column: str, palette: Palette | None = None) -> dict[Any, str]:
    """Return each label's colour, and keep it in `uns` for scanpy's plots to use too."""
    colors = stored_colors(adata, column)
    if isinstance(palette, Mapping):
        if missing := [label for label in colors if label not in palette]:
            raise ValueError(f"palette has no colour for {missing}.")
        palette = [palette[label] for label in colors]
    elif isinstance(palette, str):
        palette = list(mpl.colormaps[palette](np.linspace(0, 1, len(colors))))
    if palette is not None:
        colors = dict(zip(colors, map(to_hex, cycle(palette)), strict=False))
    if not adata.is_view and isinstance(adata.obs[column].dtype, pd.CategoricalDtype):
        adata.uns[f"{column}_colors"] = list(colors.values())
    return colors
