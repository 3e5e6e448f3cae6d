"""Which balancing weights a region's contacts get."""

from typing import Literal, TypeAlias

import numpy as np
from anndata import AnnData
from scipy.sparse import csr_matrix

from sc_topo._genome.bins import Region
from sc_topo.core.balance import balancing_weights, needs_balancing
from sc_topo.core.types import Floats

Balance: TypeAlias = bool | Literal["auto"]


def region_weights(bins: AnnData, region: Region, block: csr_matrix, balance: Balance) -> Floats:
    """Return the weights that multiply a region's `block` of contacts; NaN masks a bin.

    They are the stored ones, else ours. `"auto"` leaves a sparse or normalised map as it is,
    and `False` every map.
    """
    if balance not in ("auto", True, False):
        raise ValueError(f"balance must be 'auto', True or False; got {balance!r}.")
    if balance and "weight" in bins.obs:
        stored = bins.obs["weight"].array[region.rows]
        weights: Floats = stored.to_numpy(np.float64, na_value=np.nan)
        if (weights < 0).any() or np.isinf(weights).any():
            raise ValueError(
                f"obs['weight'] is negative or infinite in {region.name}. Mask such bins with NaN."
            )
        return weights
    if needs_balancing(block) if balance == "auto" else balance:
        return balancing_weights(block, region.name)
    return np.ones(block.shape[0])
