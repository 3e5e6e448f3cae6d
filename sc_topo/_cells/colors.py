"""Colours for clusters, which stay with a cluster through levels, cuts and edits.

Distances between colours are taken in Oklab (Ottosson, 2020), where they match what the eye sees.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.tree import obs_column, uns_entry
from sc_topo.core.types import Floats

#: Matplotlib's first ten, which scanpy uses too.
FIRST = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #7f7f7f #bcbd22 #17becf".split()  # noqa: SIM905
KINSHIP = 0.45  # how much nearness to its parent's colour counts, against distance from the others
TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]])
TO_OKLAB = np.array(
    [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
)


def oklab(colors: Sequence[str]) -> Floats:
    """Return the lightness and the two axes of hue of colours such as `"#1f77b4"`."""
    channels = np.frombuffer(bytes.fromhex("".join(color[1:7] for color in colors)), np.uint8)
    lab: Floats = np.cbrt((channels.reshape(-1, 3) / 255) ** 2.2 @ TO_CONES.T) @ TO_OKLAB.T
    return lab


@cache
def _offered() -> tuple[list[str], Floats]:
    """Return the colours to choose from: none too dark, too pale or too glaring for a figure."""
    steps = [f"{value:02x}" for value in range(15, 256, 40)]
    grid = np.array(["#" + "".join(rgb) for rgb in product(steps, repeat=3)])
    lab = oklab(grid.tolist())
    fit = (np.abs(lab[:, 0] - 0.65) < 0.24) & (np.hypot(lab[:, 1], lab[:, 2]) < 0.17)
    return grid[fit].tolist(), lab[fit]


def fill_colors(wishes: Sequence[str | None]) -> list[str]:
    """Return a colour of its own for each cluster.

    The first cluster to wish for a colour gets it, and later ones get a related colour. A cluster
    without a wish gets one that is far from all the others.
    """
    owner = {wish: place for place, wish in reversed(list(enumerate(wishes))) if wish}
    if len(owner) == len(wishes):
        return list(map(str, wishes))
    offered, lab = _offered()
    distances = np.linalg.norm(oklab(list(owner))[:, None] - lab, axis=2)
    from_wish, room = dict(zip(owner, distances, strict=True)), distances.min(axis=0, initial=1)
    colors = []
    for place, wish in enumerate(wishes):
        if wish and owner[wish] == place:
            colors.append(wish)
            continue
        if not room.any():  # more clusters than colours
            room[:] = 1
        merit = room - KINSHIP * from_wish[wish] if wish else room
        best = int(np.where(room > 0, merit, -np.inf).argmax())
        room = np.minimum(room, np.linalg.norm(lab - lab[best], axis=1))
        colors.append(offered[best])
    return colors


def default_colors(count: int) -> list[str]:
    """Return colours for clusters that have none yet."""
    return fill_colors([*FIRST[:count], *[None] * (count - len(FIRST))])


def stored_colors(adata: AnnData, column: str) -> dict[Any, str]:
    """Return each label's colour from `uns`, where scanpy keeps them too, or else the default."""
    labels = pd.Categorical(obs_column(adata, column)).categories
    stored = list(uns_entry(adata, f"{column}_colors"))
    colors = map(_as_hex, stored) if len(stored) >= len(labels) else default_colors(len(labels))
    return dict(zip(labels, colors, strict=False))


def _as_hex(color: Any) -> str:
    if isinstance(color, str) and color.startswith("#") and len(color) == len(FIRST[0]):
        return str(color)
    from matplotlib.colors import to_hex

    return to_hex(color)


def inherit_colors(
    colors: Sequence[str], old_of_club: np.ndarray, new_of_club: np.ndarray, club_sizes: np.ndarray
) -> list[str]:
    """Colour each new cluster after the old one with which it shares most cells.

    The new clusters must be numbered from the largest. An old one of -1 has no colour.
    """
    pairs, pair_of_club = np.unique(
        new_of_club.astype(np.int64) << 32 | old_of_club + 1, return_inverse=True
    )
    wishes: list[str | None] = [None] * (int(new_of_club.max()) + 1)
    for pair in pairs[np.argsort(np.bincount(pair_of_club, club_sizes), kind="stable")].tolist():
        new, old = divmod(pair, 2**32)
        wishes[new] = colors[old - 1] if old else None
    return fill_colors(wishes)
