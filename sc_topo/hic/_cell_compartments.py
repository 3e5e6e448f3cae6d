"""Compartment scores of many cells, as an AnnData of cells by bins."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from sc_topo._genome import bins as _bins
from sc_topo._genome.cell_batches import Job, MatrixSum, call_batch, spread, survey_batch
from sc_topo._genome.cell_sources import Cell, Source, list_cells, pool_cells, union_of
from sc_topo._genome.compartment_regions import call_region
from sc_topo._genome.flow_regions import FlowOptions
from sc_topo._genome.regions import View, base_pairs
from sc_topo._genome.sides import join_scores, region_table, track_name, warn_about
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._logging import listing, log, progress
from sc_topo._slots import params
from sc_topo.core.compartments.caller import standardise
from sc_topo.core.compartments.flow import Gamma
from sc_topo.core.intervals import Intervals
from sc_topo.core.parallel import worker_count
from sc_topo.core.types import Floats, Floats32

#: The most cells times bins, which take 10 GB.
MAX_ENTRIES = 2_000_000_000
_BATCH_BINS = 30_000  # about half a second of work
_BRIEF_BINS = 400_000


def cell_compartments(
    source: Source,
    *,
    resolution: int | None = None,
    regions: View | None = None,
    track: Track | None = None,
    groups: pd.Series | Mapping[str, Any] | None = None,
    method: Literal["compartments", "polymer_flow"] = "compartments",
    exponent: float | None = None,
    gamma: Gamma = None,
    n_jobs: int | None = None,
    executor: Executor | Any = None,
) -> AnnData:
    """Score compartments in every cell, for PCA and clustering.

    Workers read their own cells, one at a time. A cell that is empty or cannot be read is
    reported in `obs`, and does not stop the rest.

    Give a `track`: on its own, a real cell's strongest pattern is mostly not A/B.

    Parameters
    ----------
    source
        An `.scool` file; a list of cooler or pairs files, `.scool` files or bin tables; or a
        mapping from cell names to files or bin tables. Files are named by their stems, and by
        their folders too if the stems repeat.
    resolution, regions
        The bin size and what to read of each file, as in :func:`~sc_topo.hic.read`. Each region
        is solved alone.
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
    n_jobs
        How many local workers to use. `None` uses every available core. The work goes through
        joblib, so `joblib.parallel_config` can send it elsewhere.
    executor
        A `distributed.Client` or a :class:`concurrent.futures.Executor` to use instead. Its
        workers need this package, and must see the files under the same paths.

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
    >>> cells = st.hic.cell_compartments("brain.scool", track="mm10.fa")
    >>> cells = cells[~cells.obs["failed"]].copy()
    >>> st.tl.tec_u(cells)
    >>> pooled = st.hic.cell_compartments("brain.scool", track="mm10.fa", groups=cells.obs["tec_u"])
    """
    flow = _flow_options(method, exponent, gamma)
    worker_count(n_jobs)
    if executor is not None and not hasattr(executor, "submit"):
        raise ValueError(f"executor must be a Dask client or an Executor; got {executor!r}.")
    resolution = None if resolution is None else base_pairs(resolution, "resolution")
    cells = list_cells(source)
    has_tables = any(isinstance(cell.map, AnnData) for cell in cells.values())
    if has_tables and (resolution is not None or regions is not None):
        raise ValueError("resolution and regions apply to files. Bin tables are used as they are.")
    samples = {k: [v] for k, v in cells.items()} if groups is None else pool_cells(cells, groups)

    def run(work: Callable[..., Any], job: Job, label: str) -> Iterator[Any]:
        return _run(partial(work, job), list(samples.values()), job, label, executor, n_jobs)

    first = _first_readable(
        (cell for each in samples.values() for cell in each), resolution, regions
    )
    _require_room(len(samples), first.n_obs)
    job = _job(first, resolution, regions, None, flow)
    if not _bins.stated_lengths(first):  # then a map ends at its last contact
        union = union_of(run(survey_batch, job, "Finding bins"))
        first = _bins.bin_table(union, csr_matrix((len(union),) * 2), **first.uns.get("hic", {}))
        _require_room(len(samples), first.n_obs)
    job = _job(first, resolution, regions, track, flow)

    scores = np.empty((len(samples), first.n_obs), dtype=np.float32)
    figures: list[dict[str, Any]] = []
    pooled = MatrixSum(first.n_obs)
    for batch in run(call_batch, job, "Cells"):
        scores[len(figures) : len(figures) + len(batch.scores)] = batch.scores
        figures += batch.figures
        pooled.add(batch.contacts)

    masked = np.isnan(scores)
    scores[masked] = 0
    obs = _quality(figures, list(samples), masked.mean(axis=1), is_grouped=groups is not None)
    var = first.obs[["chrom", "start", "end"]].copy()
    if job.pooled_bins.any():
        var["pooled_score"] = _pooled_score(job, pooled.total())
        obs["pooled_correlation"] = _follow(scores, var["pooled_score"].to_numpy(), job)
    oriented = [not job.pooled_bins[region.first] for region in job.regions]
    table = region_table(first, job.regions, oriented=oriented)
    if track is not None:
        message = "The track is missing or constant in {}, so a positive score there may be B."
        warn_about(table, ~table["oriented"], message)
    recorded = params(
        method=method,
        resolution=resolution,
        track=track_name(track),
        exponent=exponent,
        gamma=gamma,
    )
    uns = {"compartment": {"params": recorded, "regions": table}}
    return AnnData(scores, obs=obs, var=var, layers={"masked": masked}, uns=uns)


def _flow_options(method: str, exponent: float | None, gamma: Gamma) -> FlowOptions | None:
    if method == "polymer_flow":
        return FlowOptions(exponent=exponent, gamma=gamma)
    if method != "compartments":
        raise ValueError(f"method must be 'compartments' or 'polymer_flow'; got {method!r}.")
    if exponent is not None or gamma is not None:
        raise ValueError("exponent and gamma are options of method='polymer_flow'.")
    return None


def _first_readable(cells: Iterable[Cell], resolution: int | None, view: View | None) -> AnnData:
    """Return the first cell that can be read. If none can, the fault is probably in the options."""
    errors = []
    for cell in cells:
        try:
            return cell.table(resolution, view)
        except Exception as error:
            errors.append(error)
    raise errors[0]


def _require_room(n_samples: int, n_bins: int) -> None:
    if n_samples * n_bins > MAX_ENTRIES:
        raise ValueError(
            f"{n_samples:,} cells by {n_bins:,} bins take {5e-9 * n_samples * n_bins:,.0f} GB; "
            f"the limit is {5e-9 * MAX_ENTRIES:.0f} GB. Give larger bins, or fewer regions."
        )


def _job(
    bins: AnnData,
    resolution: int | None,
    view: View | None,
    track: Track | None,
    flow: FlowOptions | None,
) -> Job:
    found = _bins.regions(bins)
    guide = None if track is None else track_on_bins(bins, track)
    pooled_bins = np.zeros(bins.n_obs, dtype=bool)
    for region in found:
        rows = region.rows
        pooled_bins[rows] = guide is None or not standardise(guide[rows], ~pooled_bins[rows]).any()
    return Job(resolution, view, Intervals.of(bins.obs), found, guide, pooled_bins, flow)


def _run(
    work: Callable[[list[list[Cell]]], Any],
    samples: list[list[Cell]],
    job: Job,
    label: str,
    executor: Any,
    n_jobs: int | None,
) -> Iterator[Any]:
    """Yield the result of each batch. Batches, and so sums, do not depend on the workers."""
    cost = (len(job.bins) + 1000) * (1 if job.flow is None else 10)  # reading costs 1,000 bins
    n_cells = sum(map(len, samples))
    size = max(1, _BATCH_BINS * len(samples) // (cost * n_cells))
    batches = [samples[first : first + size] for first in range(0, len(samples), size)]
    results: Any = spread(work, batches, executor, n_jobs, is_brief=cost * n_cells < _BRIEF_BINS)
    with closing(results):
        # Each result comes once for each of its samples, so that the bar counts cells.
        steps = (
            (k, result)
            for result, batch in zip(results, batches, strict=True)
            for k in range(len(batch))
        )
        unit = "cell" if n_cells == len(samples) else "group"
        shown = progress(steps, total=len(samples), label=label, unit=unit)
        yield from (result for k, result in shown if k == 0)


def _quality(
    figures: list[dict[str, Any]], names: list[str], masked_share: Floats, *, is_grouped: bool
) -> pd.DataFrame:
    obs = pd.DataFrame(figures, index=names).rename(columns={"detected": "detected_share"})
    obs["n_contacts"] = obs["n_contacts"].fillna(0)
    obs["masked_share"], obs["failed"] = masked_share, masked_share == 1
    obs["error"] = pd.Categorical(obs.pop("error"))
    if len(troubled := obs.index[obs["error"] != ""]):
        log.warning(
            f"{len(troubled):,} of {len(obs):,} {'groups' if is_grouped else 'cells'} have an "
            f"obs['error']: {listing(troubled, 3)}. The first: {obs['error'][troubled[0]]}"
        )
    return obs if is_grouped else obs.drop(columns="n_cells")


def _pooled_score(job: Job, upper: csr_matrix) -> Floats:
    matrix, widths, usable = upper + upper.T, job.bins.widths, job.pooled_bins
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
