"""Compartment scores of many cells, as an AnnData of cells by bins."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from sc_topo._genome import bins as _bins
from sc_topo._genome.cell_batches import Cohort, report_errors, require_room
from sc_topo._genome.cell_calls import Job, call_batch
from sc_topo._genome.cell_sums import empty_sum
from sc_topo._genome.compartment_regions import call_region
from sc_topo._genome.flow_regions import FlowOptions
from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.regions import View
from sc_topo._genome.sides import join_scores, region_table, track_name, warn_about
from sc_topo._genome.sources import Labels, Source, cell_labels, members_of
from sc_topo._genome.streams import Reading
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._slots import params
from sc_topo.core.compartments.flow import Gamma
from sc_topo.core.compartments.track import standardise
from sc_topo.core.types import Floats, Floats32, Ints

#: About how many seconds a bin takes to call, which decides the size of a batch.
_PER_BIN = {"compartments": 1.5e-5, "polymer_flow": 1.5e-4}


def cell_compartments(
    source: Source,
    *,
    resolution: int | None = None,
    regions: View | None = None,
    track: Track | None = None,
    groups: Labels | None = None,
    method: Literal["compartments", "polymer_flow"] = "compartments",
    exponent: float | None = None,
    gamma: Gamma = None,
    format: str | None = None,
    columns: str | Sequence[str | None] | None = None,
    n_jobs: int | None = None,
    executor: Executor | Any = None,
) -> AnnData:
    """Score the A/B compartments of every cell, or of pooled groups of cells.

    Give a `track`, because the strongest pattern in a single cell is mostly not A against B. To
    find cell types, use :func:`~sc_topo.hic.embed_cells`, which needs far fewer contacts.

    A cell that is empty or cannot be read is marked in `obs`, and does not stop the others.

    Parameters
    ----------
    source
        The cells, as in :func:`~sc_topo.hic.embed_cells`.
    resolution, regions, format, columns
        How to read each cell, as in :func:`~sc_topo.hic.read`. Each region is scored on its own.
    track
        Something that is high in A, as in :func:`~sc_topo.hic.compartments`. Where there is none,
        each cell's sign follows the score of the pooled cells, region by region.
    groups
        A label for each cell name, such as `cells.obs["tec_u"]`. The contacts of each label are
        pooled, and the result has a row per label. Cells without a label are left out.
    method
        :func:`~sc_topo.hic.compartments` or :func:`~sc_topo.hic.polymer_flow`.
    exponent, gamma
        Options of the polymer flow.
    n_jobs, executor
        The workers, as in :func:`~sc_topo.hic.embed_cells`.

    Returns
    -------
    An AnnData of cells by bins.

    `X`
        The scores, positive in A; 0 where masked.
    `layers["masked"]`
        True where a cell has no score.
    `obs["failed"]`, `obs["error"]`
        Whether the cell has no score at all, and what went wrong. Drop such cells before PCA.
    `obs["n_contacts"]`, `obs["far_share"]`, `obs["masked_share"]`
        The cis contacts, the share of them that span 2 Mb or more, and the share of masked bins.
    `obs["detected_share"]`
        The share of the scored bins that lie in regions where two states were detected.
    `obs["contrast"]`, `obs["track_weight"]`, or for the flow `obs["gamma"]`
        The method's figures, averaged over the scored bins.
    `obs["n_cells"]`
        With `groups`, how many cells were read and pooled.
    `var["chrom"]`, `var["start"]`, `var["end"]`
        The bins.
    `var["pooled_score"]`, `obs["pooled_correlation"]`
        For regions without a track: the pooled cells' score, whose sign is arbitrary, and each
        cell's correlation with it. Near 0, the cell's sign is a guess.
    `uns["compartment"]`
        `params`, and `regions`: `name`, `chrom`, `start`, `end`, and `oriented` if by the track.

    Examples
    --------
    >>> maps = [st.datasets.simulate_genome(resolution=200_000, contacts_per_mb=500)] * 3
    >>> cells = st.hic.cell_compartments(maps, track=maps[0].obs.rename(columns={"gc": "value"}))
    >>> cells.shape
    (3, 250)
    """
    flow = _flow_options(method, exponent, gamma)
    cohort = Cohort(source, Reading.of(resolution, regions, format, columns), n_jobs, executor)
    if groups is None:
        samples = {name: [name] for name in cohort.cells}
    else:
        samples = members_of(cell_labels(cohort.cells, groups, "groups"))
    score = partial(_score, cohort, samples, track, flow, _PER_BIN[method])
    cells = cohort.analyse([name for names in samples.values() for name in names], score)
    report_errors(cells.obs["error"], "cells" if groups is None else "groups", "obs['error']")
    if groups is None:
        del cells.obs["n_cells"]
    cells.uns["compartment"]["params"] = params(
        method=method,
        resolution=resolution,
        track=track_name(track),
        exponent=exponent,
        gamma=gamma,
    )
    return cells


def _flow_options(method: str, exponent: float | None, gamma: Gamma) -> FlowOptions | None:
    if method == "polymer_flow":
        return FlowOptions(exponent=exponent, gamma=gamma)
    if method != "compartments":
        raise ValueError(f"method must be 'compartments' or 'polymer_flow'; got {method!r}.")
    if exponent is not None or gamma is not None:
        raise ValueError("exponent and gamma are options of method='polymer_flow'.")
    return None


def _score(
    cohort: Cohort,
    samples: dict[str, list[str]],
    track: Track | None,
    flow: FlowOptions | None,
    seconds_per_bin: float,
    frame: LoadedMap,
) -> AnnData:
    require_room(len(samples), len(frame.bins))
    bins = frame.table()
    job = _job(bins, track, flow)
    scores = np.empty((len(samples), bins.n_obs), dtype=np.float32)
    figures: list[dict[str, Any]] = []
    pooled, work = empty_sum(job.pooled_bins), partial(call_batch, job)
    seconds = seconds_per_bin * bins.n_obs
    for batch in cohort.run(work, frame, [*samples.values()], label="Cells", seconds=seconds):
        scores[len(figures) : len(figures) + len(batch.scores)] = batch.scores
        figures += batch.figures
        pooled.add(*batch.pooled)

    masked = np.isnan(scores)
    scores[masked] = 0
    obs = pd.DataFrame(figures, index=list(samples)).rename(columns={"detected": "detected_share"})
    obs["masked_share"], obs["failed"] = masked.mean(axis=1), masked.all(axis=1)
    obs["error"] = pd.Categorical(obs.pop("error"))
    var = bins.obs[["chrom", "start", "end"]].copy()
    if job.pooled_bins.any():
        var["pooled_score"] = _pooled_score(job, pooled.symmetric(), frame.bins.widths)
        obs["pooled_correlation"] = _follow(scores, var["pooled_score"].to_numpy(), job)
    oriented = [not job.pooled_bins[region.first] for region in job.regions]
    table = region_table(bins, job.regions, oriented=oriented)
    if track is not None:
        message = "The track is missing or constant in {}, so a positive score there may be B."
        warn_about(table, ~table["oriented"], message)
    uns = {"compartment": {"regions": table}}
    return AnnData(scores, obs=obs, var=var, layers={"masked": masked}, uns=uns)


def _job(bins: AnnData, track: Track | None, flow: FlowOptions | None) -> Job:
    found = _bins.regions(bins)
    guide = None if track is None else track_on_bins(bins, track)
    pooled_bins = np.zeros(bins.n_obs, dtype=bool)
    for region in found:
        rows = region.rows
        pooled_bins[rows] = guide is None or not standardise(guide[rows], ~pooled_bins[rows]).any()
    return Job(found, guide, pooled_bins, flow)


def _pooled_score(job: Job, matrix: csr_matrix, widths: Ints) -> Floats:
    usable = job.pooled_bins
    calls = (call_region(matrix, region, usable, None, widths) for region in job.regions)
    return join_scores(len(usable), job.regions, (call.score for call in calls))


def _follow(scores: Floats32, pooled: Floats, job: Job) -> Floats:
    """Flip each cell's regions, in place, to agree with `pooled`; return the correlations."""
    pooled = np.nan_to_num(pooled)
    agreement, norm = np.zeros(len(scores)), np.zeros(len(scores))
    for rows in (region.rows for region in job.regions if job.pooled_bins[region.first]):
        block = scores[:, rows]
        product = np.einsum("ci,i->c", block, pooled[rows])
        block *= np.where(product < 0, np.float32(-1), np.float32(1))[:, None]
        agreement += np.abs(product)
        norm += np.einsum("ci,ci->c", block, block)
    scale, correlation = np.sqrt(norm * np.sum(pooled**2)), np.full(len(scores), np.nan)
    np.divide(agreement, scale, out=correlation, where=scale > 0)
    return correlation
