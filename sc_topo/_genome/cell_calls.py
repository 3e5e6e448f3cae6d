"""Calling compartments in a batch of cells, on a worker."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from sc_topo._genome.bins import Region
from sc_topo._genome.cell_batches import CellReader, depth_of
from sc_topo._genome.cell_sums import add_up, empty_sum, upper_pixels
from sc_topo._genome.compartment_regions import call_region
from sc_topo._genome.flow_regions import FlowOptions, flow_region
from sc_topo._genome.sides import join_scores
from sc_topo._genome.sources import MapRef
from sc_topo._io.stored import Pixels
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Bools, Floats, Floats32


class Job(NamedTuple):
    """What is the same for every cell."""

    regions: list[Region]
    guide: Floats | None
    pooled_bins: Bools  #: The bins that take their sign from the pooled cells.
    flow: FlowOptions | None  #: None for the recommended caller.


class Batch(NamedTuple):
    """The result of a batch of samples. A sample is one cell, or the cells of a group."""

    scores: Floats32
    figures: list[dict[str, Any]]
    pooled: Pixels  #: The contacts of the batch in `Job.pooled_bins`.


def call_batch(job: Job, reader: CellReader, samples: list[list[MapRef]]) -> Batch:
    """Read and call each sample. What goes wrong with a cell is recorded in its figures."""
    bins = reader.frame.bins
    scores = np.full((len(samples), len(bins)), np.nan, dtype=np.float32)
    figures, pooled = [], empty_sum(job.pooled_bins)
    for row, refs in zip(scores, samples, strict=True):
        matrix, usable, errors = add_up(reader, refs)
        error, pixels = next(filter(None, errors), ""), upper_pixels(matrix)
        found: dict[str, Any] = {"n_cells": errors.count(""), **depth_of(bins.start, pixels)}
        if found["n_cells"]:
            try:
                row[:], quality = _call(job, bins, matrix, usable)
            except ValueError as refusal:
                error = error or str(refusal)
            else:
                found |= quality
                pooled.add(*pixels)
        if not error and np.isnan(row).all():
            error = "There are too few contacts to score any region."
        figures.append(found | {"error": error})
    return Batch(scores, figures, upper_pixels(pooled.symmetric()))


def _call(
    job: Job, bins: Intervals, matrix: csr_matrix, usable: Bools
) -> tuple[Floats, dict[str, float]]:
    """Return the scores, and the regions' figures averaged by their scored bins."""
    results: list[Any]
    if job.flow is None:
        widths, names = bins.widths, ["detected", "contrast", "track_weight"]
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
