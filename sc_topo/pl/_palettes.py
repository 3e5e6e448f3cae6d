"""Colours for labels."""

import colorsys
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any, TypeAlias

import matplotlib as mpl
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

from sc_topo.core.types import Floats, Ints

Palette: TypeAlias = str | Sequence[Any] | Mapping[Any, Any]


def label_colors(adata: AnnData, column: str, palette: Palette | None = None) -> dict[Any, str]:
    """Return each label's colour as scanpy would choose it, and like scanpy keep it in `uns`."""
    labels = pd.Categorical(adata.obs[column]).categories
    stored = adata.uns.get(f"{column}_colors", [])
    if isinstance(palette, Mapping):
        if missing := [label for label in labels if label not in palette]:
            raise ValueError(f"palette has no colour for {missing}.")
        colors = [palette[label] for label in labels]
    elif isinstance(palette, str):
        colors = list(mpl.colormaps[palette](np.linspace(0, 1, len(labels))))
    elif palette is not None:
        colors = list(palette)
    else:
        colors = list(stored) if len(stored) >= len(labels) else _default_palette(len(labels))
    colors = [to_hex(color) for color in islice(cycle(colors), len(labels))]
    if not adata.is_view and isinstance(adata.obs[column].dtype, pd.CategoricalDtype):
        adata.uns[f"{column}_colors"] = colors
    return dict(zip(labels, colors, strict=True))


def _default_palette(count: int) -> list[Any]:
    from scanpy.plotting import palettes

    current = mpl.rcParams["axes.prop_cycle"].by_key()["color"]
    fitting = (p for p in (current, palettes.default_20, palettes.default_28) if len(p) >= count)
    return list(next(fitting, palettes.default_102))


def family_colors(parents: Sequence[Ints], first: Floats | None = None) -> list[Floats]:
    """Return RGB colours for nested levels, in which children are shades of their parent.

    `parents[i]` gives each cluster's parent in the level before, with siblings side by side; the
    first level's are all 0. `first` fixes that level's colours.
    """
    # Each cluster owns a range of hues, and hands most of it on to its children.
    families: list[tuple[float, float, float, float]] = [(0.55, 1.0, 0.55, 0.6)]
    levels: list[Floats] = []
    for parent_of in parents:
        shades: list[tuple[float, float, float, float]] = []
        for (hue, width, light, saturation), count in zip(
            families, np.bincount(parent_of).tolist(), strict=True
        ):
            for child in range(count):
                share = width / count
                place = hue + share * (child - (count - 1) / 2)
                step = 0.11 * (-1) ** child * (count > 1 and bool(levels))
                shade = float(np.clip(light + step, 0.25, 0.82))
                shades.append((place, share * (0.6 if count > 1 else 1), shade, saturation))
        if first is not None and not levels:
            given = (colorsys.rgb_to_hls(*rgb) for rgb in first)
            shades = [(hue, 0.1, light, saturation) for hue, light, saturation in given]
        families = shades
        levels.append(np.array([colorsys.hls_to_rgb(h % 1, light, s) for h, _, light, s in shades]))
    return levels
