"""A realistic simulated Hi-C map, of any size."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._genome.bins import bin_table
from sc_topo._genome.domains import write_truth
from sc_topo._genome.regions import base_pairs
from sc_topo.core.intervals import grid
from sc_topo.core.pixels import block_diagonal
from sc_topo.core.types import Floats, Ints

DECAY = 1.08
TAD_SIZE, MAX_TAD_SIZE, SUB_TAD_SIZE = 700_000, 2_000_000, 280_000
# How many times more often two bins meet if they share a TAD, a sub-TAD or a compartment.
TAD_GAIN, SUB_TAD_GAIN, COMPARTMENT_GAIN = 2.0, 1.6, 1.8
MAX_BINS, MAX_PIXELS = 10_000_000, 300_000_000
_BATCH = 1 << 21


class _Chromosome(NamedTuple):
    """What is planted in each bin. A gap has the domain -1 and no coverage."""

    tad: Ints
    sub_tad: Ints
    active: Ints
    bias: Floats
    gc: Floats


def simulate_genome(
    chromosomes: Mapping[str, int] | None = None,
    *,
    resolution: int = 25_000,
    contacts_per_mb: float = 100_000,
    max_distance: int | None = None,
    random_state: int = 0,
) -> AnnData:
    """Simulate the raw cis counts of a bulk Hi-C experiment.

    Counts are Poisson. They decay with distance, and rise inside TADs (about 700 kb), sub-TADs
    (about 280 kb) and A/B compartments. Each bin has a coverage bias, and each chromosome of
    10 Mb or more has an empty centromere. A seed plants the same domains and compartments at
    every resolution and depth. Time and memory grow with the number of bin pairs in contact.
    More than 10 million bins or 300 million such pairs are refused.

    Parameters
    ----------
    chromosomes
        Each chromosome's length in base pairs. By default chr1 of 30 Mb and chr2 of 20 Mb.
    resolution
        The size of a bin in base pairs.
    contacts_per_mb
        The sequencing depth, roughly. 100,000 is like 300 million cis contacts in a human map.
    max_distance
        Leave out contacts over longer distances, as :func:`~sc_topo.hic.read` does.
    random_state
        The seed.

    Returns
    -------
    A bin table without balancing weights.

    `obs["truth"]`, `obs["truth_level_2"]`, `uns["truth"]["domains"]`
        The planted domains, in the form that :func:`~sc_topo.hic.tec_o` writes.
    `obs["true_compartment"]`
        `"A"` or `"B"`.
    `obs["gc"]`
        A GC content, which is higher in A.
    `obs["bias"]`
        The coverage bias, whose inverse can serve as `weight`. All these columns are missing in
        the centromeres.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 50_000_000}, resolution=10_000)
    """
    given = {"chr1": 30_000_000, "chr2": 20_000_000} if chromosomes is None else dict(chromosomes)
    lengths = np.array([base_pairs(n, f"The length of {name}") for name, n in given.items()], int)
    resolution = base_pairs(resolution, "resolution")
    if not given or not 0 < contacts_per_mb <= 1e8:
        raise ValueError("Give at least one chromosome, and a contacts_per_mb above 0, up to 1e8.")
    if max_distance is not None:
        max_distance = base_pairs(max_distance, "max_distance")
    counts = -(-lengths // resolution)
    if counts.sum() > MAX_BINS:
        raise ValueError(
            f"That is more than {MAX_BINS:,} bins. Use larger bins or a smaller genome."
        )
    reach = (
        counts.max() if max_distance is None else min(counts.max(), max_distance // resolution + 1)
    )
    # The factor makes the contacts of a megabase add up to about `contacts_per_mb`.
    decay = 0.0225 * contacts_per_mb * _decay(reach, resolution / 1e6)
    if sum(-np.expm1(-decay[:n]) @ (n - np.arange(min(n, reach))) for n in counts) > MAX_PIXELS:
        raise ValueError(
            f"That is more than {MAX_PIXELS:,} pixels. Lower contacts_per_mb or max_distance."
        )

    planted, blocks = [], []
    for length, rng in zip(
        lengths, np.random.default_rng(random_state).spawn(len(given)), strict=True
    ):
        planted.append(_plant(length, resolution, rng))
        blocks.append(_counts(planted[-1], decay, MAX_TAD_SIZE // resolution + 1, rng))
    places = grid([str(name) for name in given], np.zeros_like(lengths), lengths, resolution)
    facts = {"placed": True, "resolution": resolution, "max_distance": max_distance}
    bins = bin_table(places, block_diagonal(blocks), **facts)

    truth = _Chromosome(*map(np.concatenate, zip(*planted, strict=True)))
    gap, offset = truth.tad < 0, np.repeat(np.cumsum(lengths) - lengths, counts)
    write_truth(bins, [np.where(gap, -1, offset + label) for label in (truth.tad, truth.sub_tad)])
    bins.obs["true_compartment"] = np.where(truth.active, "A", "B")
    bins.obs["true_compartment"] = bins.obs["true_compartment"].astype("category").mask(gap)
    bins.obs["gc"], bins.obs["bias"] = (np.where(gap, np.nan, x) for x in (truth.gc, truth.bias))
    return bins


def _decay(diagonals: int, size: float) -> Floats:
    """Integrate `(s + 1 kb)^-DECAY` over a pixel of each diagonal, with lengths in megabases."""
    s = np.arange(diagonals + 1) * size + 0.001
    twice = s ** (2 - DECAY) / ((1 - DECAY) * (2 - DECAY))
    main = twice[1] - twice[0] - size * s[0] ** (1 - DECAY) / (1 - DECAY)
    return np.maximum(np.append(main, np.diff(twice, 2)), 0.0)


def _plant(length: int, resolution: int, rng: np.random.Generator) -> _Chromosome:
    sizes = np.minimum(rng.gamma(6, TAD_SIZE / 6, 2 * length // TAD_SIZE + 9), MAX_TAD_SIZE)
    starts = np.cumsum(sizes) - sizes
    pieces = np.maximum(1, np.rint(sizes / SUB_TAD_SIZE)).astype(int)
    parent = np.repeat(np.arange(len(sizes)), pieces)
    shares = rng.gamma(10, size=len(parent))
    sub_ends = np.cumsum(sizes[parent] * shares / np.bincount(parent, shares)[parent])
    active = np.cumsum(rng.random(len(sizes)) < 0.35) % 2

    middles = (np.arange(-(-length // resolution)) + 0.5) * resolution
    sub_tad = np.minimum(np.searchsorted(sub_ends, middles), len(parent) - 1)
    tad = parent[sub_tad]
    centromere = np.searchsorted(starts, 0.4 * length) if length >= 10_000_000 else -9
    gap = (tad == centromere) | (tad == centromere + 1)
    bias = np.exp(np.clip(rng.normal(0, 0.2, len(tad)), -0.6, 0.4))
    gc = 0.39 + 0.06 * active[tad] + rng.normal(0, 0.02, len(tad))
    return _Chromosome(np.where(gap, -1, tad), sub_tad, active[tad], bias * ~gap, gc)


def _counts(
    truth: _Chromosome, decay: Floats, tad_reach: int, rng: np.random.Generator
) -> sparse.csr_matrix:
    size = len(truth.tad)

    def gain(row: Ints, column: Ints) -> Floats:
        factor = truth.bias[row] * truth.bias[column]
        for label, boost in zip(truth, (TAD_GAIN, SUB_TAD_GAIN, COMPARTMENT_GAIN), strict=False):
            factor *= 1 + (boost - 1) * (label[row] == label[column])
        return factor

    def pixels() -> Iterator[tuple[Ints, Ints, Ints]]:
        near = 0
        while near < min(size, len(decay)):
            ceiling = decay[near:].max() * truth.bias.max() ** 2 * COMPARTMENT_GAIN
            ceiling *= TAD_GAIN * SUB_TAD_GAIN if near <= tad_reach else 1
            width = int(min(max(near, 16), _BATCH / size / min(1, max(ceiling, 1e-12))))
            width = max(1, min(width, min(size, len(decay)) - near))
            # Visit every pixel or, where most are empty, scatter contacts and thin them.
            cells, dense = size * width, ceiling > 1 or ceiling == 0
            cell = (
                np.arange(cells)
                if dense
                else rng.integers(cells, size=rng.poisson(ceiling * cells))
            )
            row, distance = np.divmod(cell, width)
            inside = row + distance + near < size
            row, distance = row[inside], distance[inside] + near
            rate = decay[distance] * gain(row, row + distance)
            count = rng.poisson(rate) if dense else rng.random(len(rate)) * ceiling < rate
            seen = count > 0
            yield tuple(x[seen].astype(np.int32) for x in (row, row + distance, count))
            near += width

    row, column, count = map(np.concatenate, zip(*pixels(), strict=True))
    upper = sparse.csr_matrix((count, (row, column)), shape=(size, size))
    return upper + sparse.tril(upper.T, -1, "csr")
