"""The work on a batch of cells, and the ways to spread batches over workers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed
from scipy.sparse import csr_matrix, triu

from sc_topo._genome.bins import Region
from sc_topo._genome.cell_sources import Cell, placed, union_of
from sc_topo._genome.compartment_regions import call_region
from sc_topo._genome.flow_regions import FlowOptions, flow_region
from sc_topo._genome.regions import View
from sc_topo._genome.sides import join_scores
from sc_topo.core.intervals import Intervals
from sc_topo.core.parallel import submitted
from sc_topo.core.types import Bools, Floats, Floats32

Item = TypeVar("Item")
Result = TypeVar("Result")

FAR = 2_000_000
_IN_FLIGHT = 1024  # batches handed to an executor at once


class Job(NamedTuple):
    """What is the same for every cell."""

    resolution: int | None
    view: View | None
    bins: Intervals
    regions: list[Region]
    guide: Floats | None
    pooled_bins: Bools  # the bins that take their sign from the pooled cells
    flow: FlowOptions | None  # None for the recommended caller


class Batch(NamedTuple):
    """The result of a batch of samples. A sample is one cell, or the cells of a group."""

    scores: Floats32
    figures: list[dict[str, Any]]
    contacts: csr_matrix  # the upper triangle, summed over the batch, in `Job.pooled_bins`


class MatrixSum:
    """Adds sparse matrices in time that grows with their entries, not with their number squared."""

    def __init__(self, size: int) -> None:
        self._parts = [csr_matrix((size, size), dtype=np.int64)]

    def add(self, matrix: csr_matrix) -> None:
        """Add a matrix, merging it only with partial sums of about its own size."""
        while self._parts and self._parts[-1].nnz <= 2 * matrix.nnz:
            matrix = self._parts.pop() + matrix
        self._parts.append(matrix)

    def total(self) -> csr_matrix:
        """Return the sum."""
        return sum(self._parts[-2::-1], self._parts[-1])


def call_batch(job: Job, samples: Sequence[list[Cell]]) -> Batch:
    """Read and call each sample. What goes wrong with a cell is recorded in its figures."""
    scores = np.full((len(samples), len(job.bins)), np.nan, dtype=np.float32)
    figures, pooled = [], MatrixSum(len(job.bins))
    for row, cells in zip(scores, samples, strict=True):
        matrix, usable, errors = _read_sample(job, cells)
        found: dict[str, Any] = {"n_cells": len(cells) - len(errors)}
        if found["n_cells"]:
            upper = triu(matrix, format="coo")
            found |= _depth(job, upper)
            try:
                row[:], quality = _call(job, matrix, usable)
            except ValueError as error:
                errors.append(str(error))
            else:
                found |= quality
                if (kept := job.pooled_bins[upper.row]).any():
                    pixels = upper.data[kept], (upper.row[kept], upper.col[kept])
                    pooled.add(csr_matrix(pixels, upper.shape))
        if not errors and np.isnan(row).all():
            errors.append("There are too few contacts to score any region.")
        figures.append(found | {"error": errors[0] if errors else ""})
    return Batch(scores, figures, pooled.total())


def survey_batch(job: Job, samples: Sequence[list[Cell]]) -> Intervals:
    """Return the job's bins together with those of its size that only these cells have."""
    union, width = job.bins, job.bins.widths.max()
    for cell in (cell for cells in samples for cell in cells):
        try:
            own = cell.load(job.resolution, job.view).bins
        except MemoryError:
            raise
        except Exception:  # it is reported when the cell is called
            continue
        if own.widths.max() == width and not own.same_places(union):
            union = union_of([union, own])
    return union


def _read_sample(job: Job, cells: list[Cell]) -> tuple[csr_matrix, Bools, list[str]]:
    total, usable, errors = MatrixSum(len(job.bins)), np.ones(len(job.bins), dtype=bool), []
    for cell in cells:
        try:
            matrix, own = placed(cell.load(job.resolution, job.view), job.bins)
        except MemoryError:
            raise
        except Exception as error:  # a damaged file can fail in any of the libraries that parse it
            errors.append(str(error) or type(error).__name__)
        else:
            total.add(matrix)
            usable = own if len(cells) == 1 else usable
    return total.total(), usable, errors


def _depth(job: Job, upper: Any) -> dict[str, float]:
    start, total = job.bins.start, float(upper.data.sum())
    far = upper.data[start[upper.col] - start[upper.row] >= FAR].sum()
    return {"n_contacts": total, "far_share": far / total if total else np.nan}


def _call(job: Job, matrix: csr_matrix, usable: Bools) -> tuple[Floats, dict[str, float]]:
    """Return the scores, and the regions' figures averaged by their scored bins."""
    results: list[Any]
    if job.flow is None:
        widths, names = job.bins.widths, ["detected", "contrast", "track_weight"]
        results = [call_region(matrix, each, usable, job.guide, widths) for each in job.regions]
    else:
        for region in job.regions:
            job.flow.require_room(matrix, region)
        flows = (flow_region(matrix, each, usable, job.guide, job.flow) for each in job.regions)
        results, names = [flow.split for flow in flows], ["detected", "gamma"]
    score = join_scores(len(usable), job.regions, (each.score for each in results))
    weights = np.array([np.count_nonzero(~np.isnan(each.score)) for each in results])
    values = np.array([[getattr(each, name) for name in names] for each in results], dtype=float)
    scored = weights > 0
    if not scored.any():
        return score, {}
    return score, dict(zip(names, np.average(values[scored], 0, weights[scored]), strict=True))


def spread(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    executor: Any,
    n_jobs: int | None,
    *,
    is_brief: bool,
) -> Iterator[Result]:
    """Yield `work(item)` in order, from an executor or Dask client, or else through joblib."""
    if executor is not None:
        pool = executor.get_executor(pure=False) if hasattr(executor, "get_executor") else executor
        return submitted(work, items, pool, _IN_FLIGHT)
    # Processes take seconds to start. This is a hint, which `joblib.parallel_config` overrides.
    prefer = "threads" if is_brief else "processes"
    parallel = Parallel(n_jobs or -1, prefer=prefer, return_as="generator", max_nbytes=None)
    results: Iterator[Result] = parallel(delayed(work)(item) for item in items)
    return results
