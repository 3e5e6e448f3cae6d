"""Changing some labels of a column, while the others keep their order and their colours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.colors import fill_colors, stored_colors
from sc_topo._cells.tree import obs_column
from sc_topo.core.types import Bools


def divided(
    adata: AnnData, column: str, cells: Bools, parts: np.ndarray, labels: Sequence[str]
) -> tuple[pd.Categorical, list[str]]:
    """Return a column in which `cells` have the labels `labels[parts]`, and its colours.

    The new labels stand where the first of the old ones stood, and take colours like its own.
    """
    old = pd.Categorical(obs_column(adata, column))
    names, colors = list(map(str, old.categories)), list(stored_colors(adata, column).values())
    lost, had = (
        np.bincount(c[c >= 0], minlength=len(names)) for c in (old.codes[cells], old.codes)
    )
    first, stays = int(np.argmax(lost > 0)), np.flatnonzero((lost == 0) | (lost < had))
    if clash := {names[label] for label in stays} & set(labels):
        raise ValueError(f"obs[{column!r}] already has a label {min(clash)!r}. Rename it first.")
    at = int(np.searchsorted(stays, first, "right"))
    position = np.full(len(names) + 1, -1, np.int32)
    position[stays] = np.arange(len(stays)) + len(labels) * (np.arange(len(stays)) >= at)
    codes = position[old.codes]
    codes[cells] = at + parts

    kept_names, kept = [names[label] for label in stays], [colors[label] for label in stays]
    taken = list(dict.fromkeys(kept))
    fresh = fill_colors([*taken, *[colors[first]] * len(labels)])[len(taken) :]
    new = pd.Categorical.from_codes(codes, [*kept_names[:at], *labels, *kept_names[at:]])
    return new, [*kept[:at], *fresh, *kept[at:]]


def renamed(
    adata: AnnData, column: str, new_names: Mapping[Any, str]
) -> tuple[pd.Categorical, list[str]]:
    """Return a column with some labels renamed, and its colours. Equal names become one label."""
    old = pd.Categorical(obs_column(adata, column))
    wanted = [new_names.get(label, str(label)) for label in old.categories]
    position, names = pd.factorize(np.array(wanted, object))
    colors = list(stored_colors(adata, column).values())
    new = pd.Categorical.from_codes(np.append(position, -1)[old.codes], names.tolist())
    return new, [colors[first] for first in np.unique(position, return_index=True)[1]]
