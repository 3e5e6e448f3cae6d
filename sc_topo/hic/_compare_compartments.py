"""Which bins move between the A and B compartments from one group of maps to another."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from sc_topo._genome import bins as _bins
from sc_topo._genome.bins import Region
from sc_topo._genome.comparison import comparison_table, run_tests
from sc_topo._genome.compartment_regions import call_region
from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.regions import View
from sc_topo._genome.samples import Groups, Samples
from sc_topo._genome.streams import Reading, require_far_contacts
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._logging import listing, log
from sc_topo.core.changes.difference import adjusted
from sc_topo.core.changes.sides import Layout, add_margins, add_sides, fit_regions, measure_sides
from sc_topo.core.compartments.caller import MIN_BINS
from sc_topo.core.parallel import thread_map, worker_count
from sc_topo.core.types import Bools, Floats, Floats32, Ints


def compare_compartments(
    groups: Groups,
    *,
    resolution: int | None = None,
    regions: View | None = None,
    track: Track | None = None,
    format: str | None = None,
    columns: str | Sequence[str | None] | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test which bins lean more towards A or B in one group of maps than in another.

    The compartments are called once, on all samples pooled. In each sample, a bin's value is the
    log of its distant contacts with A bins over those with B bins, both relative to what the
    sample's own depth, decay and coverage predict. A change of contrast over the whole genome is
    reported once, and each bin is tested for what it does beyond that. See
    :doc:`/methods/comparisons`.

    Without replicates, only the noise of counting is known. A small p value then shows that the two
    samples differ, but not that the conditions do. Normalised values need replicates.

    Parameters
    ----------
    groups
        Two named groups of maps, as in :func:`~sc_topo.hic.compare_boundaries`.
    resolution, regions, format, columns
        How to read each map, as in :func:`~sc_topo.hic.read`. Each region has its own two sides.
    track
        Something that is high in A, as a table or a file that :func:`~sc_topo.hic.compartments`
        takes. Without it the p values hold, but a positive value may mean either A or B.
    n_jobs
        How many regions to call at once. `None` uses every available core.

    Returns
    -------
    A table with a row for each bin that has enough contacts in both groups.

    `chrom`, `start`, `end`
        The bin.
    `change`
        The value in the second group less that in the first. Positive is towards A.
    `local_change`
        The part of `change` that the change over the whole genome does not explain.
    `pval`, `pval_adj`
        The test of `local_change`, and its false discovery rate.
    `oriented`
        Whether the track showed which side of the bin's region is A.
    a column named after each group, and one named `"group:sample"` for each sample
        The value, which is positive in A.
    `attrs`
        `strength_ratio`, `strength` and `noise`, as in :func:`~sc_topo.hic.compare_boundaries`.

    Examples
    --------
    >>> maps = [st.datasets.simulate_genome(resolution=100_000, random_state=k) for k in range(2)]
    >>> track = maps[0].obs.rename(columns={"gc": "value"})
    >>> changes = st.hic.compare_compartments({"stem": maps[0], "neuron": maps[1]}, track=track)
    >>> towards_a = changes.query("pval_adj < 0.05 and local_change > 0")
    >>> changes.attrs["groups"]
    ['stem', 'neuron']
    """
    samples = Samples(groups, Reading.of(resolution, regions, format, columns))
    return samples.analyse(partial(_compare, samples, track, worker_count(n_jobs)))


def _compare(samples: Samples, track: Track | None, workers: int, frame: LoadedMap) -> pd.DataFrame:
    bins = frame.table()
    guide = None if track is None else track_on_bins(bins, track)
    found = [each for each in _bins.regions(bins) if each.stop - each.first >= MIN_BINS]
    layout = Layout.of([region.rows for region in found], bins.n_obs)

    contacts, pooled = _survey(samples, frame, layout)
    common, factors = fit_regions(contacts, [region.rows for region in found], samples.usable)
    call = partial(_call, layout, pooled, common.coverage > 0, guide, frame.bins.widths)
    side, oriented = np.zeros(bins.n_obs, np.int64), np.zeros(bins.n_obs, bool)
    for region, (score, named) in zip(found, thread_map(call, found, workers), strict=True):
        side[region.rows], oriented[region.rows] = score < 0, named
    del contacts, pooled, call

    sums = np.zeros((len(factors), 2, bins.n_obs))
    streams = samples.each(frame, samples.reading, "Measuring")
    for (_, chunks), factor, total in zip(streams, factors, sums, strict=True):
        for chunk in chunks:
            add_sides(*chunk, layout, factor, side, total)
    measured = [measure_sides(sums, factors, common, side, region.rows) for region in found]
    tested = run_tests(samples, [np.arange(each.first, each.stop) for each in found], measured)

    used = np.isin(np.arange(bins.n_obs), tested.places) & ~oriented
    if unnamed := [region.name for region in found if used[region.rows].any()]:
        remedy = "Give a track" if track is None else "The track does not tell them apart"
        log.warning(f"A positive value may mean either A or B in {listing(unnamed, 5)}. {remedy}.")
    where, pval_adj = frame.bins[tested.places], adjusted(tested.pval, len(tested.places))
    return comparison_table(
        "compartments",
        samples,
        tested,
        slice(None),
        where,
        pval_adj,
        oriented=oriented[tested.places],
    )


def _survey(samples: Samples, frame: LoadedMap, layout: Layout) -> tuple[Floats, Floats32]:
    """Return each sample's contacts by step of distance and bin, and the pooled map of all."""
    contacts = np.zeros((len(samples.names), layout.step.max() + 1, len(frame.bins)))
    pooled, streams = (
        np.zeros(layout.pooled_size, np.float32),
        samples.each(frame, samples.reading, "Pooling"),
    )
    for (own, chunks), sums in zip(streams, contacts, strict=True):
        require_far_contacts(own, "Comparing compartments")
        for chunk in chunks:
            add_margins(*chunk, layout, sums, pooled)
    return contacts, pooled


def _call(
    layout: Layout,
    pooled: Floats32,
    usable: Bools,
    guide: Floats | None,
    widths: Ints,
    region: Region,
) -> tuple[Floats, bool]:
    """Return the pooled map's score for each bin of a region, and whether positive is A."""
    locus, upper = layout.square(pooled, region.rows)

    def total(values: Floats | Bools | Ints) -> Floats:
        return np.bincount(locus, np.nan_to_num(values[region.rows]))

    if guide is not None:
        known = total(~np.isnan(guide))
        guide = total(guide) / np.where(known > 0, known, np.nan)
    matrix = sparse.csr_matrix(upper + np.triu(upper, 1).T, dtype=np.float64)
    whole = region._replace(first=0, stop=len(upper))
    call = call_region(matrix, whole, total(usable) > 0, guide, total(widths).astype(np.int64))
    return call.score[locus], call.oriented
