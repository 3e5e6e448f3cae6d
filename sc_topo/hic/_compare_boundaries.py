"""Which TAD boundaries differ between two groups of maps."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from sc_topo._genome import bins as _bins
from sc_topo._genome.bins import Region
from sc_topo._genome.comparison import FDR, Tested, comparison_table, place_table, run_tests
from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.regions import View, base_pairs
from sc_topo._genome.samples import Groups, Samples
from sc_topo._genome.streams import Reading
from sc_topo.core.changes.boundaries import (
    REACH,
    SLACK,
    Bands,
    add_band,
    clear_peaks,
    highest_nearby,
    windows,
)
from sc_topo.core.changes.difference import adjusted, local_change, log_ratios
from sc_topo.core.types import Bools, Floats, Floats32, Ints

WINDOW_BINS, MIN_WINDOW_BINS = 10, 4
#: The most values in the bands of all samples, which then take 8 GB.
MAX_ENTRIES = 2_000_000_000


def compare_boundaries(
    groups: Groups,
    *,
    resolution: int | None = None,
    regions: View | None = None,
    window: int | None = None,
    format: str | None = None,
    columns: str | Sequence[str | None] | None = None,
) -> pd.DataFrame:
    """Test which TAD boundaries are stronger in one group of maps than in another.

    A boundary's strength is the log of the contacts beside it over those across it, both relative
    to what the sample's own depth, decay and coverage predict. Every boundary of either group is
    measured in every sample. A change of strength over the whole genome, as after the loss of
    cohesin, is reported once, and each boundary is tested for what it does beyond that. See
    :doc:`/methods/comparisons`.

    Without replicates, only the noise of counting is known. A small p value then shows that the two
    samples differ, but not that the conditions do. Normalised values need replicates.

    Parameters
    ----------
    groups
        Two named groups, such as `{"control": [c1, c2], "treated": [t1, t2]}`. A group is a contact
        file or a bin table, a list of them, or a mapping that names them. All must have the same
        bin size and assembly. Files are read one at a time.
    resolution, regions, format, columns
        How to read each map, as in :func:`~sc_topo.hic.read`.
    window
        How far to look on either side of a boundary, in base pairs. The default is 10 bins.

    Returns
    -------
    A table with a row for each boundary.

    `chrom`, `start`, `end`
        The two bins between which the boundary lies.
    `change`
        The strength in the second group less that in the first.
    `local_change`
        The part of `change` that the change over the whole genome does not explain.
    `pval`, `pval_adj`
        The test of `local_change`, and its false discovery rate.
    a column named after each group, and one named `"group:sample"` for each sample
        The strength. A value of 0.7 means half as many contacts across as beside.
    `attrs["strength_ratio"]`, `attrs["strength"]`
        How many times stronger the second group's boundaries are over the whole genome, and the
        strength of each sample relative to the mean of all.
    `attrs["noise"]`
        What the p values allow for: `"replicates"`, only `"counting"`, or `"unknown"`, in which
        case they are missing.

    Examples
    --------
    >>> one, other = (st.datasets.simulate_genome(random_state=k) for k in range(2))
    >>> changes = st.hic.compare_boundaries({"control": one, "treated": other})
    >>> gained = changes.query("pval_adj < 0.05 and local_change > 0")
    >>> changes.attrs["noise"]
    'counting'
    """
    window = None if window is None else base_pairs(window, "window")
    samples = Samples(groups, Reading.of(resolution, regions, format, columns))
    return samples.analyse(partial(_compare, samples, window))


def _compare(samples: Samples, window: int | None, frame: LoadedMap) -> pd.DataFrame:
    bins, size = frame.table(), frame.facts["resolution"] or int(np.median(frame.bins.widths))
    width = WINDOW_BINS if window is None else window // size
    if width < MIN_WINDOW_BINS:
        raise ValueError(
            f"window must be at least {MIN_WINDOW_BINS} bins, or {MIN_WINDOW_BINS * size:,} base "
            f"pairs; got {window:,}."
        )
    found = [each for each in _bins.regions(bins) if each.stop - each.first > 2 * width]
    stack = _read_bands(samples, frame, width, size)
    bands = {
        region: Bands(stack[..., region.rows], samples.usable[region.rows]) for region in found
    }
    places = [np.arange(region.first + 1, region.stop) for region in found]
    measured = []
    for region, positions in zip(found, places, strict=True):
        local, ends = positions - region.first, np.array([0, region.stop - region.first])
        measured.append(bands[region].measure(local, *windows(local, width, ends)))
    tested = run_tests(samples, places, measured)

    changed = adjusted(tested.pval) < FDR
    is_leader = highest_nearby(tested.places, np.abs(tested.change) * changed, width)
    rows, share = _listed(samples, tested, is_leader)
    leaders, positions = tested.places[is_leader], tested.places[rows]
    tested.pval[rows] = _without_neighbours(samples, tested, rows, bands, width, leaders)
    pval_adj = adjusted(tested.pval[rows] / (share * len(rows)))
    where = place_table(bins, positions - 1, positions)
    return comparison_table("boundaries", samples, tested, rows, where, pval_adj)


def _listed(samples: Samples, tested: Tested, is_leader: Bools) -> tuple[Ints, Floats]:
    """Return the tests that are boundaries, and each one's share of the false discovery rate.

    The peaks of all samples together say nothing about a difference, so they may share half of
    the rate. The other half goes to all positions alike, since the rest were picked for differing.
    """
    places, (strength, variance) = tested.places, tested.values.by_group(samples.is_second)
    pooled = 1 / (1 / variance).sum(axis=0)
    is_shared = clear_peaks(places, pooled * (strength / variance).sum(axis=0), pooled)
    share = (is_shared / max(int(is_shared.sum()), 1) + 1 / len(places)) / 2
    # A new boundary on the flank of a stronger one is a peak of the change, not of the strength.
    is_boundary = is_shared | (is_leader & (strength > 0).any(axis=0))
    for own in zip(strength, variance, strict=True):
        is_boundary |= clear_peaks(places, *own)
    evidence = share / (np.nan_to_num(tested.pval, nan=1) + 1e-300) * (1 + np.abs(tested.change))
    rows = np.flatnonzero(highest_nearby(places, evidence * is_boundary, SLACK))
    return rows, share[rows]


def _read_bands(samples: Samples, frame: LoadedMap, width: int, size: int) -> Floats32:
    """Return the first diagonals of every sample."""
    shape = len(samples.names), REACH * width, len(frame.bins)
    if np.prod(shape) > MAX_ENTRIES:
        raise ValueError(
            f"{shape[0]} samples of {shape[2]:,} bins would take {4e-9 * np.prod(shape):,.0f} GB "
            "with this window. Give larger bins, a smaller window or fewer regions."
        )
    stack, reach = np.zeros(shape, np.float32), (shape[1] - 1) * size
    streams = samples.each(frame, samples.reading.within(reach), "Reading")
    for (own, chunks), band, name in zip(streams, stack, samples.names, strict=True):
        if (held := own.facts["max_distance"] or reach) < reach:
            raise ValueError(
                f"This window needs contacts up to {reach:,} bp apart, but {name} was read with "
                f"max_distance={held:,}. Give a smaller window, or read the map again."
            )
        for chunk in chunks:
            add_band(*chunk, band)
    return stack


def _without_neighbours(
    samples: Samples,
    tested: Tested,
    rows: Ints,
    bands: dict[Region, Bands],
    width: int,
    leaders: Ints,
) -> Floats:
    """Return the boundaries' p values, raised where one of the `leaders` explains them.

    A new boundary takes contacts from the window of every boundary near it. Those are tested again
    in a window that stops at the new one.
    """
    pval, positions = tested.pval[rows], tested.places[rows]
    for region, own in bands.items():
        inner = leaders[(leaders > region.first) & (leaders < region.stop)]
        walls = np.r_[region.first, inner, region.stop] - region.first
        chosen = np.flatnonzero((positions > region.first) & (positions < region.stop))
        local = positions[chosen] - region.first
        low, high = windows(local, width, walls, SLACK)
        values = log_ratios(own.measure(local, low, high))
        both = values.in_both(samples.is_second)
        again = np.ones(len(chosen))
        noise = tested.noise.at(rows[chosen[both]])
        again[both] = local_change(values.at(both), samples.is_second, noise)[1]
        pval[chosen] = np.maximum(pval[chosen], again)
    return pval
