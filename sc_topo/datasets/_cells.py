"""What the simulations of cells share."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._slots import check_count
from sc_topo.core.types import Ints

MAX_VALUES = 2**30


def check_size(**counts: int) -> None:
    """Refuse sizes that are no counts, or whose product is too large to hold."""
    for name, count in counts.items():
        check_count(name, count)
    if np.prod(list(counts.values()), dtype=float) > MAX_VALUES:
        raise ValueError(f"{counts} makes over {MAX_VALUES:,} values. Simulate fewer.")


def labelled(values: Any, labels: Ints) -> AnnData:
    """Return the values as cells, with their types in `obs["label"]`."""
    types = pd.Categorical.from_codes(labels, [f"type {i}" for i in range(labels.max() + 1)])
    return AnnData(values, obs={"label": types})
