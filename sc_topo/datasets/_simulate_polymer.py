"""The polymer stochastic block model."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy.sparse import coo_matrix

from sc_topo._slots import check_count
from sc_topo.core.types import Bools, Floats, Ints
from sc_topo.hic import from_matrix

MAX_BINS = 10_000_000
MAX_EDGES = 50_000_000


def simulate_polymer(
    n_bins: int = 1000,
    *,
    w_in: float = 1.0,
    w_out: float = 0.1,
    exponent: float = 1.0,
    mean_length: float = 100,
    lengths: Literal["poisson", "geometric"] = "poisson",
    active: ArrayLike | None = None,
    chrom: str = "chr1",
    resolution: int = 200_000,
    random_state: int | np.random.Generator | None = 0,
) -> AnnData:
    """Draw one cell's map from the polymer stochastic block model of Polovnikov et al. (2020).

    The chain alternates between A and B segments. Two bins `s` apart are in contact with chance
    `w_in * s ** -exponent` if they are alike, and `w_out * s ** -exponent` if not. Time and memory
    grow with the number of contacts.

    Parameters
    ----------
    n_bins
        The length of the chain.
    w_in, w_out
        The chance of a contact between like and between unlike neighbours, from 0 to 1. If they
        are equal, the map has no compartments.
    exponent
        How fast contacts decay: 1 for a crumpled globule, 1.5 for an ideal chain.
    mean_length
        The mean length of a segment, in bins.
    lengths
        The distribution of the lengths: the paper's, or one with many short segments.
    active
        True for each bin in A, in place of random segments. It also sets the number of bins. Use
        it to draw several cells of one type.
    chrom, resolution
        Where the bins are placed, and their size in base pairs.
    random_state
        A seed or a generator.

    Returns
    -------
    A bin table with binary contacts and, in `obs["true_compartment"]`, `"A"` or `"B"`.

    Examples
    --------
    >>> bins = st.datasets.simulate_polymer(w_out=0.5)
    >>> st.hic.compartments(bins)
    """
    if not (0 <= w_in <= 1 and 0 <= w_out <= 1):
        raise ValueError(f"w_in and w_out are chances, from 0 to 1; got {w_in} and {w_out}.")
    if not (exponent >= 0 and 1 <= mean_length < np.inf):
        raise ValueError(
            f"Give exponent >= 0 and mean_length >= 1; got {exponent} and {mean_length}."
        )
    if lengths not in ("poisson", "geometric"):
        raise ValueError(f"lengths must be 'poisson' or 'geometric'; got {lengths!r}.")
    if active is not None:
        active = np.asarray(active)
        if active.dtype != bool or active.ndim != 1:
            raise ValueError("active must hold True or False for each bin.")
        n_bins = len(active)
    check_count("n_bins", n_bins, 2, MAX_BINS)

    highest = max(w_in, w_out)
    chance = highest * np.arange(1.0, n_bins) ** -exponent
    if (expected := chance @ np.arange(n_bins - 1.0, 0, -1)) > MAX_EDGES:
        raise ValueError(
            f"That map would have {expected:,.0f} contacts; the limit is {MAX_EDGES:,}. Use fewer "
            "bins or a larger exponent."
        )

    rng = np.random.default_rng(random_state)
    is_a = _segments(n_bins, mean_length, lengths, rng) if active is None else np.asarray(active)
    # Draw at the higher rate everywhere, then thin out the pairs that have the lower one.
    left, right = _pairs(chance, rng)
    kept = highest * rng.random(len(left)) < np.where(is_a[left] == is_a[right], w_in, w_out)
    upper = coo_matrix((np.ones(kept.sum(), np.int32), (left[kept], right[kept])), (n_bins,) * 2)
    bins = from_matrix(upper, chrom=chrom, resolution=resolution)
    bins.obs["true_compartment"] = pd.Categorical.from_codes((~is_a).astype(int), ["A", "B"])
    return bins


def _segments(n_bins: int, mean: float, lengths: str, rng: np.random.Generator) -> Bools:
    count = int(2 * n_bins / mean) + 50  # twice as many as it takes to cover the chain
    sizes = rng.poisson(mean, count) if lengths == "poisson" else rng.geometric(1 / mean, count)
    is_a: Bools = sizes.cumsum().searchsorted(np.arange(n_bins), "right") % 2 == 0
    return is_a


def _pairs(chance: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw each pair of bins `s` apart with `chance[s - 1]`."""
    n_bins = len(chance) + 1
    separations = np.arange(1, n_bins)
    room = n_bins - separations
    counts = rng.binomial(room, chance)
    filled = np.flatnonzero(counts)
    left = [rng.choice(room[k], counts[k], replace=False, shuffle=False) for k in filled]
    first = np.concatenate([np.empty(0, np.int64), *left])
    return first, first + np.repeat(separations, counts)
