"""The compartment caller that we recommend."""

from functools import partial

import pandas as pd
from anndata import AnnData

from sc_topo._genome.bins import (
    check_result_key,
    contact_matrix,
    regions,
    require_far_contacts,
    usable_bins,
)
from sc_topo._genome.compartment_regions import call_region
from sc_topo._genome.regions import View
from sc_topo._genome.sides import join_scores, region_table, side_labels, track_name, warn_about
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._logging import log, progress
from sc_topo._slots import copy_of, params, write_slots
from sc_topo.core.compartments.caller import Call
from sc_topo.core.intervals import Intervals
from sc_topo.core.parallel import thread_map, worker_count

# Below this many entries in a region, threads lose more to the interpreter lock than they gain.
_THREADED_ENTRIES = 100_000


def compartments(
    bins: AnnData,
    *,
    track: Track | None = None,
    view_df: View | None = None,
    key_added: str = "compartment",
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Call A/B compartments in a map of any depth, from one cell to bulk.

    Each region is solved alone. A two-state chain model tests for compartments and finds long
    domains in thin data, and a smoothed eigenvector grades them. There is nothing to tune.

    Give a `track` for a single cell: its strongest two-state pattern is mostly not A/B. See
    :doc:`/methods/compartments`.

    Parameters
    ----------
    bins
        A bin table, best with raw counts: normalised values get a score and labels, but no test
        of whether there are compartments. Bins whose `obs["weight"]` is NaN are masked.
    track
        Something that is high in A, such as GC content, CpG or gene density: an `obs` column, a
        table of `chrom`, `start`, `end` and `value`, a bedGraph file, or a FASTA file for GC
        content. It decides which side is A, and guides the score as far as the map is too thin.
    view_df
        The regions to solve apart, such as chromosome arms, as a table of `chrom`, `start`, `end`
        and maybe `name`. By default they are the regions that were read, or the chromosomes.
    key_added
        The name of the slots to write.
    n_jobs
        How many regions to solve at once. `None` uses every available core.
    copy
        Return a copy instead of writing to `bins`.

    Returns
    -------
    `None`, or the copy, with these slots:

    `obs["compartment"]`
        `"A"` and `"B"` where a track oriented the region. Otherwise `"1"` and `"2"`, or NaN if the
        region shows no compartments.
    `obs["compartment_score"]`
        Positive in `"A"` or `"1"`, with mean 0 and variance 1 in each region; NaN where masked.
    `uns["compartment"]["summary"]`
        A row per region: `name`, `chrom`, `start`, `end`, and

        - `detected`: whether the contacts show compartments; missing for normalised values
        - `evidence`: the log likelihood ratio against a map without them, in nats
        - `contrast`: like bins meet 1 + `contrast` times as often as expected
        - `far_contrast`: the same between distant bins alone, where TADs have none
        - `oriented`: whether the track decided which side is A
        - `track_weight`: the track's share of the score, from 0 to 1
    `uns["compartment"]["params"]`
        The options.

    Examples
    --------
    >>> bins = st.hic.read("sample.mcool", resolution=100_000)
    >>> st.hic.compartments(bins, track="hg38.fa")
    """
    check_result_key(key_added)
    workers = worker_count(n_jobs)
    require_far_contacts(bins, "Calling compartments")
    found = regions(bins, view_df)
    guide = None if track is None else track_on_bins(bins, track)
    matrix, widths = contact_matrix(bins), Intervals.of(bins.obs).widths
    call = partial(call_region, matrix, usable=usable_bins(bins), guide=guide, widths=widths)
    entries = max(matrix.indptr[region.stop] - matrix.indptr[region.first] for region in found)
    pending = thread_map(call, found, workers if entries > _THREADED_ENTRIES else 1)
    calls = list(progress(pending, total=len(found), label="Compartments", unit="region"))

    score = join_scores(bins.n_obs, found, (each.score for each in calls))
    columns = {name: [getattr(each, name) for each in calls] for name in Call._fields[1:]}
    summary = region_table(bins, found, **columns).astype({"detected": "boolean"})
    labelled = summary["detected"].fillna(True) | summary["oriented"]
    labels = side_labels(score, found, summary["oriented"], labelled)
    _report(summary, has_track=track is not None)

    bins = copy_of(bins) if copy else bins
    write_slots(
        bins,
        obs={key_added: labels, f"{key_added}_score": score},
        uns={key_added: {"params": params(track=track_name(track)), "summary": summary}},
    )
    return bins if copy else None


def _report(summary: pd.DataFrame, *, has_track: bool) -> None:
    solved = summary["contrast"].notna()
    absent = solved & ~summary["detected"].fillna(True)
    warn_about(summary, ~solved, "Too few bins or contacts to call compartments in {}.")
    warn_about(summary, absent, "The contacts show no compartments in {}.")
    warn_about(
        summary,
        summary["detected"].isna(),
        "The values in {} are not raw counts, so compartments are scored but not tested for.",
    )
    warn_about(
        summary,
        summary["track_weight"] > 0.5,
        "The track carries more of the score than the contacts do in {}.",
    )
    if has_track:
        warn_about(
            summary,
            solved & ~summary["oriented"],
            "The track is missing or constant in {}, so the sides there are not named A and B.",
        )
    log.info(f"Detected compartments in {summary['detected'].sum()} of {len(summary)} regions.")
