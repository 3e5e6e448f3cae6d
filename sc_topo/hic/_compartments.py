"""The compartment caller that we recommend."""

from functools import partial

import pandas as pd
from anndata import AnnData

from sc_topo._genome.bands import MAX_SCALE, Bands
from sc_topo._genome.bins import (
    Region,
    check_result_key,
    contact_matrix,
    is_placed,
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
from sc_topo.core.compartments.caller import UNIT, Call
from sc_topo.core.compartments.track import MIN_AGREEMENT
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

    Each region is solved alone, and there is nothing to tune. The caller looks for two kinds of
    bins that alternate along the chromosome and prefer their own kind. It finds them also beneath
    arms, centromeres and rearrangements.

    Contacts alone cannot tell which kind is A, so give a `track`. A single cell also needs the
    track to guide its score. See :doc:`/methods/compartments`.

    Parameters
    ----------
    bins
        A bin table, best with raw counts: a thin map of normalised values cannot be tested
        for compartments. Bins whose `obs["weight"]` is NaN are masked.
    track
        Something that is high in A: an `obs` column, a bedGraph or bigWig file, a table of `chrom`,
        `start`, `end` and `value`, a BED file of genes or peaks, or a FASTA file for GC content. On
        a well-covered map it only sets the sign of the score. On a thin map it also guides it.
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
        `"A"` and `"B"` where the track and the contacts agree beyond chance. Otherwise `"1"` and
        `"2"`, or NaN if the region shows no compartments or its score mostly follows the track.
    `obs["compartment_score"]`
        Positive in `"A"` or `"1"`, with mean 0 and variance 1 in each region; NaN where masked.
    `uns["compartment"]["summary"]`
        A row per region: `name`, `chrom`, `start`, `end`, and

        - `detected`: whether the contacts show compartments; missing if that cannot be tested
        - `evidence`: the log likelihood ratio of the map's strongest pattern against none, in nats
        - `contrast`: like bins meet 1 + `contrast` times as often as expected
        - `far_contrast`: the same between distant bins alone, where TADs have none
        - `oriented`: whether the track named the sides A and B
        - `track_weight`: the track's share of the score, from 0 to 1
        - `agreement`: the correlation of the track with the score from the contacts alone
        - `converged`: false if several patterns are so nearly tied that the score mixes them
    `uns["compartment"]["params"]`
        The options.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 40_000_000}, resolution=100_000)
    >>> st.hic.compartments(bins, track="gc")
    >>> bins.uns["compartment"]["summary"][["chrom", "detected", "oriented"]]
      chrom  detected  oriented
    0  chr1      True      True
    """
    check_result_key(key_added)
    workers = worker_count(n_jobs)
    require_far_contacts(bins, "Calling compartments")
    found = regions(bins, view_df)
    guide = None if track is None else track_on_bins(bins, track)
    matrix, widths = contact_matrix(bins), Intervals.of(bins.obs).widths
    usable, unit = usable_bins(bins), _unit_length(bins, found)
    call = partial(call_region, matrix, usable=usable, guide=guide, widths=widths, unit_length=unit)
    entries = max(matrix.indptr[region.stop] - matrix.indptr[region.first] for region in found)
    pending = thread_map(call, found, workers if entries > _THREADED_ENTRIES else 1)
    calls = list(progress(pending, total=len(found), label="Compartments", unit="region"))

    score = join_scores(bins.n_obs, found, (each.score for each in calls))
    columns = {name: [getattr(each, name) for each in calls] for name in Call._fields[1:]}
    summary = region_table(bins, found, **columns).astype({"detected": "boolean"})
    summary["oriented"] = _oriented(summary)
    # A score that mostly follows a track which the contacts do not bear out has no sides to show.
    own_sides = summary["detected"].fillna(True) & (summary["track_weight"] <= 0.5)
    labelled = own_sides | summary["oriented"]
    labels = side_labels(score, found, summary["oriented"], labelled)
    _report(summary, has_track=track is not None)

    bins = copy_of(bins) if copy else bins
    write_slots(
        bins,
        obs={key_added: labels, f"{key_added}_score": score},
        uns={key_added: {"params": params(track=track_name(track)), "summary": summary}},
    )
    return bins if copy else None


def _unit_length(bins: AnnData, found: list[Region]) -> int:
    """Return the caller's unit of length, which is shorter where a map's domains are."""
    if not is_placed(bins):
        return UNIT
    # The scale hardly depends on coverage, so a map without weights is not balanced for it.
    return UNIT * Bands(bins, balance="weight" in bins.obs).scale(found).length // MAX_SCALE


def _oriented(summary: pd.DataFrame) -> pd.Series:
    """Trust a track that most regions bear out also in those that are too short to test it."""
    tested = summary.loc[summary["agreement"].notna(), "oriented"]
    agrees = (summary["agreement"] >= MIN_AGREEMENT) & summary["detected"].fillna(True).astype(bool)
    return summary["oriented"] | (agrees & (tested.sum() > len(tested) / 2))


def _report(summary: pd.DataFrame, *, has_track: bool) -> None:
    solved = summary["contrast"].notna()
    absent = solved & ~summary["detected"].fillna(True)
    warn_about(
        summary, ~solved, "Too short, or too few bins or contacts, to call compartments: {}."
    )
    warn_about(summary, absent, "The contacts show no compartments in {}.")
    warn_about(
        summary,
        summary["detected"].isna(),
        "The values in {} are few and normalised, so compartments are scored but not tested for.",
    )
    warn_about(
        summary,
        summary["track_weight"] > 0.5,
        "The track carries more of the score than the contacts do in {}.",
    )
    warn_about(
        summary,
        ~summary["converged"],
        "The score did not converge in {}: several patterns are about equally strong there.",
    )
    compared = summary["agreement"].notna()
    warn_about(
        summary,
        solved & ~compared & has_track,
        "The track is missing or constant in {}, so the sides there are not named A and B.",
    )
    warn_about(
        summary,
        compared & ~summary["oriented"],
        "The track and the contacts agree no more than by chance in {}, so the sides there are "
        "not named A and B. Check the track's assembly, or try genes or peaks of active chromatin.",
    )
    log.info(f"Detected compartments in {summary['detected'].sum()} of {len(summary)} regions.")
