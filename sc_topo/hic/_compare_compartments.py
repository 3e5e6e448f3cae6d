"""Which bins move between the A and B compartments from one group of maps to another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._genome import bins as _bins
from sc_topo._genome.comparison import FDR, Tested, comparison_table, place_table, run_tests
from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.regions import View
from sc_topo._genome.samples import Groups, Samples
from sc_topo._genome.sides import region_table
from sc_topo._genome.streams import Reading, require_far_contacts
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._logging import listing, log
from sc_topo.core.changes.difference import adjusted
from sc_topo.core.changes.sides import Layout, add_margins, add_sides, fit_regions, measure_sides
from sc_topo.core.compartments.caller import MIN_BINS
from sc_topo.core.parallel import worker_count
from sc_topo.core.types import Floats, Floats32, Ints
from sc_topo.hic._compartments import compartments

#: At most this share of the bins is dropped as partners.
MAX_DROPPED = 0.25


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
    worker_count(n_jobs)
    return samples.analyse(partial(_compare, samples, track, n_jobs))


def _compare(
    samples: Samples, track: Track | None, n_jobs: int | None, frame: LoadedMap
) -> pd.DataFrame:
    bins = frame.table()
    found = [each for each in _bins.regions(bins) if each.stop - each.first >= MIN_BINS]
    if not found:
        raise ValueError(f"Compartments need a region of {MIN_BINS} bins. Give smaller bins.")
    regions = [region.rows for region in found]
    layout = Layout.of(regions, bins.n_obs)
    loci, locus = _merged(frame, layout)
    if track is not None:
        loci.obs["track"] = track_on_bins(loci, track)

    contacts, pooled = _survey(samples, frame, layout)
    common, factors = fit_regions(contacts, regions, samples.usable)
    loci.obsp["contacts"] = layout.matrix(pooled, regions)
    del contacts, pooled
    loci.obs["weight"] = np.where(np.bincount(locus, common.coverage), 1, np.nan)
    guide = None if track is None else "track"
    compartments(loci, track=guide, view_df=region_table(bins, found), n_jobs=n_jobs)
    lean = np.nan_to_num(loci.obs["compartment_score"].to_numpy(np.float64)[locus]).clip(-1, 1)
    oriented = loci.obs["compartment"].isin(["A", "B"]).to_numpy()[locus]
    del loci

    def test_against(lean: Floats) -> Tested:
        sums = np.zeros((len(factors), 2, bins.n_obs))
        streams = samples.each(frame, samples.reading, "Measuring")
        for (_, chunks), factor, total in zip(streams, factors, sums, strict=True):
            for chunk in chunks:
                add_sides(*chunk, layout, factor, lean, total)
        measured = [measure_sides(sums, factors, common, lean, rows) for rows in regions]
        return run_tests(samples, [np.arange(rows.start, rows.stop) for rows in regions], measured)

    # A bin that changes side would seem to move all that it touches, so it is no partner to them.
    tested = test_against(lean)
    size = np.abs(tested.change)
    moved = (adjusted(tested.pval) < FDR) & (size > np.quantile(size, 1 - MAX_DROPPED))
    if moved.any():
        lean[tested.places[moved]] = 0
        tested = test_against(lean)

    places, pval_adj = tested.places, adjusted(tested.pval)
    if len(unnamed := bins.obs["chrom"].iloc[places[~oriented[places]]].unique()):
        remedy = "Give a track" if track is None else "The track does not tell them apart"
        log.warning(f"A positive value may mean either A or B in {listing(unnamed, 5)}. {remedy}.")
    where = place_table(bins, places, places).assign(oriented=oriented[places])
    return comparison_table("compartments", samples, tested, slice(None), where, pval_adj)


def _merged(frame: LoadedMap, layout: Layout) -> tuple[AnnData, Ints]:
    """Return the pooled map's table, still empty, and each bin's row in it."""
    inside = np.flatnonzero(layout.stop)
    opens = np.diff(layout.row_start[inside], prepend=-1) != 0
    loci = replace(frame.bins[inside[opens]], end=frame.bins.end[inside[np.roll(opens, -1)]])
    locus = np.zeros(len(frame.bins), np.int64)
    locus[inside] = opens.cumsum() - 1
    empty, facts = sparse.csr_matrix((len(loci),) * 2), {"placed": frame.facts["placed"]}
    return frame._replace(bins=loci, contacts=empty, facts=facts).table(), locus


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
