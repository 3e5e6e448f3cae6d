"""An embedding of single cells from their contacts, in which to find the cell types."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome.cell_batches import CellReader, Cohort, depth_of, report_errors, require_room
from sc_topo._genome.maps import LoadedMap
from sc_topo._genome.regions import View
from sc_topo._genome.sources import MapRef, Source
from sc_topo._genome.streams import Reading
from sc_topo._slots import check_count, params
from sc_topo.core.cell_contacts import Features, components, to_residuals
from sc_topo.core.intervals import Intervals
from sc_topo.core.types import Floats32

MIN_CELLS = 3


def embed_cells(
    source: Source,
    *,
    resolution: int | None = None,
    regions: View | None = None,
    n_comps: int = 20,
    min_contacts: int = 100,
    format: str | None = None,
    columns: str | Sequence[str | None] | None = None,
    n_jobs: int | None = None,
    executor: Executor | Any = None,
) -> AnnData:
    """Embed single cells by their contacts, so that :func:`~sc_topo.tl.tec_u` can find their types.

    For each locus, the contacts of a cell are counted in a few bands of distance, upstream and
    downstream. The counts are compared with those of the pooled cells at the same depth, and
    reduced to principal components. No track is needed. See :doc:`/methods/cell_types`.

    A cell that cannot be read, or has too few contacts, is marked in `obs["failed"]`. It does not
    stop the others and has no effect on their coordinates. Drop such cells before clustering.

    Parameters
    ----------
    source
        An `.scool` file; a list of contact files, `.scool` files or bin tables; or a mapping from
        the cells' names to files or bin tables. A file is named by its stem, and by its folder too
        if stems repeat. Cells may have different sets of chromosomes.
    resolution, regions, format, columns
        How to read each cell, as in :func:`~sc_topo.hic.read`. Bins of 1 Mb suit a mammal.
    n_comps
        The number of components. Those that hold only noise are faded, so a few too many do no
        harm. Raise it if you expect more than about 20 types.
    min_contacts
        A cell fails if fewer of its contacts than this join two different bins.
    n_jobs
        How many local workers to use. `None` uses every available core. The work goes through
        joblib, so `joblib.parallel_config` can send it to any backend.
    executor
        A `distributed.Client` or a :class:`concurrent.futures.Executor` to use instead. Its
        workers need this package, and must see the files under the same paths.

    Returns
    -------
    An AnnData with a row for each cell, and a column for each direction, band and locus.

    `obsm["X_pca"]`
        The embedding. Each row has length 1, or is 0 for a failed cell.
    `obs["failed"]`, `obs["error"]`
        Whether the cell was left out, and why.
    `obs["n_contacts"]`, `obs["far_share"]`
        The contacts within chromosomes, and the share of them that span 2 Mb or more.
    `obs["n_informative"]`, `obs["covered_share"]`
        The contacts that lie in a band, and the share of loci that have at least one of those.
    `X`
        How far each count is above or below what the cell's depth predicts, as a Pearson
        residual. Each row is scaled to length 1.
    `var`
        Each column's locus (`chrom`, `start`, `end`), `direction`, and `distance`, which is where
        its band starts, in base pairs.
    `uns["embed_cells"]`
        `params`, and the `variance` of each component before it was faded.

    Examples
    --------
    >>> options = {"resolution": 500_000, "contacts_per_mb": 20_000}
    >>> types = [st.datasets.simulate_genome(**options, random_state=k) for k in range(2)]
    >>> maps = [st.hic.thin(types[k % 2], 20_000, random_state=k) for k in range(40)]
    >>> cells = st.hic.embed_cells(maps)
    >>> cells = cells[~cells.obs["failed"]].copy()
    >>> st.tl.tec_u(cells)
    >>> cells.obs["tec_u"].value_counts().tolist()
    [20, 20]
    """
    check_count("n_comps", n_comps)
    check_count("min_contacts", min_contacts)
    cohort = Cohort(source, Reading.of(resolution, regions, format, columns), n_jobs, executor)
    cells, features = cohort.analyse(list(cohort.cells), partial(_count, cohort, min_contacts))
    errors = cells.obs["error"]
    if (n_usable := int((errors == "").sum())) < MIN_CELLS:
        cause = next(filter(None, errors), "Give more cells.")
        raise ValueError(f"An embedding needs {MIN_CELLS} usable cells, not {n_usable}. {cause}")
    report_errors(errors, "cells", "obs['error']")

    to_residuals(cells.X.reshape(-1, *features.shape), features.region_edges)
    points, variance = components(cells.X, min(n_comps, min(n_usable, cells.n_vars + 1) - 2))
    cells.obsm["X_pca"] = points
    recorded = params(resolution=resolution, n_comps=n_comps, min_contacts=min_contacts)
    cells.uns["embed_cells"] = {"params": recorded, "variance": variance}
    return cells


def _count(cohort: Cohort, min_contacts: int, frame: LoadedMap) -> tuple[AnnData, Features]:
    """Return every cell's counts and quality. A failed cell has no counts."""
    sizes = np.diff(frame.bins.first_rows())
    features = Features.of(sizes[sizes > 0])
    var = _describe(features, frame.bins)
    require_room(len(cohort.cells), len(var))
    counts = np.empty((len(cohort.cells), len(var)), np.float32)
    figures: list[dict[str, Any]] = []
    work, singles = partial(_count_batch, features, min_contacts), [[n] for n in cohort.cells]
    for block, found in cohort.run(work, frame, singles, label="Cells"):
        counts[len(figures) : len(figures) + len(block)] = block
        figures += found
    obs = pd.DataFrame(figures, index=list(cohort.cells)).astype({"error": "category"})
    return AnnData(counts, obs=obs, var=var), features


def _count_batch(
    features: Features, min_contacts: int, reader: CellReader, batch: list[list[MapRef]]
) -> tuple[Floats32, list[dict[str, Any]]]:
    block, figures = np.zeros((len(batch), *features.shape), np.float32), []
    for row, (ref,) in zip(block, batch, strict=True):
        pixels, _, error = reader.read(ref)
        features.add(*pixels, row)
        informative, covered = float(row[0].sum(dtype=np.float64)), row.any(axis=(0, 1)).mean()
        if not error and informative < min_contacts:
            error = (
                f"Only {informative:,.0f} contacts join different bins, and min_contacts is "
                f"{min_contacts:,}."
            )
            row[:] = 0
        quality = {"n_informative": informative, "covered_share": covered}
        outcome = {"failed": bool(error), "error": error}
        figures.append(depth_of(reader.frame.bins.start, pixels) | quality | outcome)
    return block.reshape(len(batch), -1), figures


def _describe(features: Features, bins: Intervals) -> pd.DataFrame:
    """Return a row for each feature, in the order of the counts."""
    firsts = np.flatnonzero(np.diff(features.locus, prepend=-1))
    direction, band, locus = np.indices(features.shape).reshape(3, -1)
    var = bins[firsts[locus]].table(
        direction=pd.Categorical.from_codes(direction, ["downstream", "upstream"]),
        distance=features.band_starts[band] * int(np.median(bins.widths)),
    )
    var["end"] = bins.end[np.append(firsts[1:], len(bins)) - 1][locus]
    loci = [f"{bins.names[bins.codes[row]]}:{bins.start[row]}" for row in firsts]
    bands = [f"{sign}{start}" for sign in "+-" for start in np.unique(var["distance"])]
    return var.set_axis([place + band for band in bands for place in loci])
