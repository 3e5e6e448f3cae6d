"""Pooling single cells into one map for each label."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import chain, islice
from typing import Any, overload

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.cell_batches import CellReader, Cohort, report_errors
from sc_topo._genome.cell_sums import add_up, empty_sum, upper_pixels
from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.regions import View
from sc_topo._genome.sources import Labels, MapRef, Source, cell_labels, members_of
from sc_topo._genome.streams import Reading
from sc_topo._io.stored import Pixels
from sc_topo._logging import listing

#: A worker adds up about this many seconds' worth of cells before it sends their sum.
_PART_SECONDS = 0.5


@overload
def pseudobulk(
    source: Source, labels: Labels, *, replicates: None = None, **options: Any
) -> dict[str, AnnData]: ...
@overload
def pseudobulk(
    source: Source, labels: Labels, *, replicates: Labels, **options: Any
) -> dict[str, dict[str, AnnData]]: ...
def pseudobulk(  # type: ignore[misc]
    source: Source,
    labels: Labels,
    *,
    replicates: Labels | None = None,
    resolution: int | None = None,
    regions: View | None = None,
    format: str | None = None,
    columns: str | Sequence[str | None] | None = None,
    n_jobs: int | None = None,
    executor: Executor | Any = None,
) -> dict[str, AnnData] | dict[str, dict[str, AnnData]]:
    """Add up the contacts of the cells that share a label, reading each cell once.

    A cell that cannot be read is left out, with a warning.

    Parameters
    ----------
    source
        The cells, as in :func:`~sc_topo.hic.embed_cells`.
    labels
        A label for each cell's name, such as `cells.obs["tec_u"]`. Cells without one are left out.
    replicates
        The donor or experiment of each labelled cell, such as `cells.obs["donor"]`. Each label then
        gets a map for each donor, which is what :func:`~sc_topo.hic.compare_compartments` and
        :func:`~sc_topo.hic.compare_boundaries` need to tell real differences from noise.
    resolution, regions, format, columns
        How to read each cell, as in :func:`~sc_topo.hic.read`.
    n_jobs, executor
        The workers, as in :func:`~sc_topo.hic.embed_cells`.

    Returns
    -------
    `{label: bin table}`, or with `replicates`, `{label: {replicate: bin table}}`. The keys are
    strings, and all tables have the same bins.

    `uns["pseudobulk"]["n_cells"]`
        How many cells were pooled.
    `uns["pseudobulk"]["failed"]`
        A table of the cells that could not be read, each with its `error`.

    Examples
    --------
    >>> cell = st.datasets.simulate_genome(resolution=500_000, contacts_per_mb=100)
    >>> maps = dict.fromkeys(["a", "b", "c"], cell)
    >>> pooled = st.hic.pseudobulk(maps, {"a": "glia", "b": "glia", "c": "neuron"})
    >>> pooled["glia"].uns["pseudobulk"]["n_cells"]
    2
    """
    cohort = Cohort(source, Reading.of(resolution, regions, format, columns), n_jobs, executor)
    members = members_of(cell_labels(cohort.cells, labels, "labels"))
    labelled = [*chain.from_iterable(members.values())]
    if replicates is None:
        tables = cohort.analyse(labelled, partial(_pool, cohort, [*members.values()]))
        return dict(zip(members, tables, strict=True))

    donors = cell_labels(cohort.cells, replicates, "replicates")
    if missing := [name for name in labelled if name not in donors.index]:
        raise ValueError(
            f"replicates has no value for {listing(missing, 5)}. Give every labelled cell one."
        )
    nested = {label: members_of(donors.loc[names]) for label, names in members.items()}
    groups = [names for each in nested.values() for names in each.values()]
    pending = iter(cohort.analyse(labelled, partial(_pool, cohort, groups)))
    return {label: {donor: next(pending) for donor in each} for label, each in nested.items()}


def _pool(cohort: Cohort, groups: list[list[str]], frame: LoadedMap) -> list[AnnData]:
    """Return each group's table. Large groups are read in parts, so that workers share them."""
    size = max(1, int(_PART_SECONDS / cohort.reading_time()))
    parts = [[names[k : k + size] for k in range(0, len(names), size)] for names in groups]
    batches = cohort.run(_pool_batch, frame, [*chain.from_iterable(parts)], label="Pooling")
    sums, tables, outcomes = chain.from_iterable(batches), [], dict[str, str]()
    for names, own in zip(groups, parts, strict=True):
        total, errors = empty_sum(np.ones(len(frame.bins), bool)), []
        for pixels, found in islice(sums, len(own)):
            total.add(*pixels)
            errors += found
        outcomes |= dict(zip(names, errors, strict=True))
        failed = pd.DataFrame({"error": pd.Categorical(errors)}, index=names)
        facts = {**frame.facts, "source": None}
        tables.append(frame._replace(contacts=total.symmetric(), facts=facts).table())
        tables[-1].uns["pseudobulk"] = {
            "n_cells": errors.count(""),
            "failed": failed[failed["error"] != ""],
        }
    next(sums, None)  # lets the workers finish, where closing would cancel them
    report_errors(outcomes, "cells", "uns['pseudobulk']['failed'], and were left out")
    return tables


def _pool_batch(reader: CellReader, parts: list[list[MapRef]]) -> list[tuple[Pixels, list[str]]]:
    sums = (add_up(reader, refs) for refs in parts)
    return [(upper_pixels(each.contacts), each.errors) for each in sums]
