"""Labelling new cells from a reference."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.blocks import Blocks, embedding_blocks
from sc_topo._cells.gene_space import shared_space
from sc_topo._cells.tree import obs_column
from sc_topo._logging import log
from sc_topo._slots import check_count, check_key, copy_of, write_slots
from sc_topo.core.cells.graph import renumber
from sc_topo.core.cells.novelty import Novelty, fit_novelty
from sc_topo.core.cells.placing import Placer, fit_placer
from sc_topo.core.cells.sketch import default_size, draw_sketch
from sc_topo.core.parallel import check_executor, one_blas_thread, worker_count
from sc_topo.core.types import Bools, Floats32, Ints32

#: Of a large reference, about this many cells are read, and at least `CELLS_PER_LABEL` of each.
REFERENCE_CELLS, CELLS_PER_LABEL = 20_000, 500
#: A query of more values than this is not held in memory, but read three times.
MOST_HELD = 2**26


def project(
    query: AnnData,
    reference: AnnData,
    groupby: str = "tec_u",
    *,
    use_rep: str | None = None,
    max_novelty: float | None = 0.4,
    key_added: str | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    copy: bool = False,
) -> AnnData | None:
    """Label the cells of a query from a reference whose cells are labelled.

    Each cell gets the label under which it is likeliest. Cells of a type that the reference lacks
    get no label. Either object may be backed, lazy or a MuData, and the reference is left as it is.
    :doc:`/methods/placing` describes the method.

    Parameters
    ----------
    query
        The new cells.
    reference
        The labelled cells.
    groupby
        The column of `reference.obs` that holds the labels: the clusters, a level, or your own
        annotation. Reference cells without a label are ignored.
    use_rep
        An embedding in the `obsm` of both, such as an integration of the two. By default the
        reference's PCA is applied to the query's genes, which are matched by name. Both then need
        counts, or their logarithms, in `X`, `raw` or `layers["counts"]`. Values of another kind,
        as in cytometry, are taken as they are, so give both objects the same steps.
    max_novelty
        Cells of a higher novelty get no label. Raise it if a strong batch effect leaves known
        types unlabelled, or pass `None` to label every cell.
    key_added
        The column of `query.obs` to write. By default it has the name `groupby`.
    random_state
        The seed.
    n_jobs
        Threads; `None` is every available core. The result does not depend on it.
    executor
        A `distributed.Client` or a :class:`concurrent.futures.Executor`, whose workers then read
        and label the query's cells.
    copy
        Return a copy and leave `query` alone.

    Returns
    -------
    `None`, or the copy, with these slots of the query written:

    `obs[groupby]`
        The labels, with the reference's categories and colours. They are missing for cells that
        are unlike any in the reference.
    `obs["<groupby>_confidence"]`
        The chance that the label is right, or 0 for a cell without one.
    `obs["<groupby>_novelty"]`
        How far the cell and those like it lie from the reference: the squared distance, over
        their own variance. It is near 0 for a type that the reference has.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> reference, query = adata[:500].copy(), adata[500:].copy()
    >>> st.tl.project(query, reference, "bulk_labels", key_added="projected")
    >>> bool((query.obs["projected"] == query.obs["bulk_labels"]).mean() > 0.75)
    True
    """
    key = groupby if key_added is None else key_added
    check_key(key)
    check_count("random_state", random_state, 0, optional=True)
    check_executor(executor)
    if max_novelty is not None and not (isinstance(max_novelty, Real) and max_novelty >= 0):
        raise ValueError(f"max_novelty must be a number, 0 or more, or None; got {max_novelty!r}.")
    if not query.n_obs:
        raise ValueError("The query has no cells.")
    labels = _labels(reference, groupby)
    rng, workers = np.random.default_rng(random_state), worker_count(n_jobs)
    if use_rep is None:
        sides, width = shared_space(query, reference)
        new, known = (Blocks(matrix, to_points, workers) for matrix, to_points in sides)
    else:
        new, known = _shared_embedding(query, reference, use_rep, workers)
        width = new.matrix.shape[1]

    chosen = _sample_by_label(labels.codes, rng)
    points, codes = known._replace(inside=chosen).read(), labels.codes[chosen].astype(np.int32)
    new = new._replace(executor=executor)
    # Genes are costly to read and to project, so their coordinates are kept if there is room.
    if use_rep is None and query.n_obs * points.shape[1] <= MOST_HELD:
        new = Blocks(new.read(), np.asarray, workers)
    present, groups = np.unique(codes), renumber(codes)
    weights = (np.bincount(labels.codes[labels.codes >= 0])[present] / np.bincount(groups))[groups]
    sample = draw_sketch(new.scan, query.n_obs, default_size(query.n_obs) // 2, rng).points
    own = np.arange(len(present), dtype=np.int32)
    fit = partial(fit_placer, groups=groups, label_of_group=own, weights=weights, rng=rng)
    with one_blas_thread():
        placer = fit(points)
        novelty = fit_novelty(placer, points, groups, sample, rng)
        if width < points.shape[1]:
            placer = fit(np.ascontiguousarray(points[:, :width]))
    blocks = new.scan(partial(_label_block, placer, novelty), "labelling cells")
    found, chances, scores = map(np.concatenate, zip(*blocks, strict=True))

    is_new = scores > (np.inf if max_novelty is None else max_novelty)
    obs = {
        key: pd.Categorical.from_codes(np.where(is_new, -1, present[found]), dtype=labels.dtype),
        f"{key}_confidence": np.where(is_new, np.float32(0), chances),
        f"{key}_novelty": scores,
    }
    colors = reference.uns.get(f"{groupby}_colors")
    query = copy_of(query) if copy else query
    write_slots(query, obs=obs, uns={} if colors is None else {f"{key}_colors": np.array(colors)})
    if is_new.mean() > 0.25:
        log.warning(
            f"{is_new.mean():.0%} of the query's cells are unlike any in the reference, and got no "
            "label. If a batch effect is the cause, integrate the two and pass use_rep, or raise "
            "max_novelty."
        )
    elif novelty.allowance > 3:
        log.warning(
            "The query differs from the reference in all its types, as under a batch effect. That "
            "was allowed for, but may hide a new type. To be sure, integrate them and pass use_rep."
        )
    log.info(f"Labelled {np.sum(~is_new):,} of {len(is_new):,} cells in obs[{key!r}].")
    return query if copy else None


def _labels(reference: AnnData, groupby: str) -> pd.Categorical:
    if groupby not in reference.obs:
        raise KeyError(
            f"reference.obs has no {groupby!r}. Run st.tl.tec_u on the reference, or pass as "
            f"groupby one of {list(reference.obs.columns)}."
        )
    column = obs_column(reference, groupby)
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        raise ValueError(f"reference.obs[{groupby!r}] holds measurements. Pass a column of labels.")
    if column.isna().all():
        raise ValueError(f"No cell has a label in reference.obs[{groupby!r}].")
    return pd.Categorical(column)


def _shared_embedding(
    query: AnnData, reference: AnnData, use_rep: str, workers: int
) -> list[Blocks]:
    """Return the query's coordinates and the reference's, unless they are plainly not one space."""
    for role, adata in (("query", query), ("reference", reference)):
        if use_rep != "X" and use_rep not in adata.obsm:
            raise KeyError(f"{role}.obsm has no {use_rep!r}. It has: {list(adata.obsm)}.")
    new, known = (embedding_blocks(adata, use_rep, None, workers) for adata in (query, reference))
    if new.matrix.shape[1] != known.matrix.shape[1]:
        problem = f"has {new.matrix.shape[1]} columns, and the reference's {known.matrix.shape[1]}"
    elif use_rep == "X" and not query.var_names.equals(reference.var_names):
        problem = "has other var_names than the reference's, or another order"
    elif _has_own_pca(query, reference, new.matrix):
        problem = "is a PCA of its own, whose axes are not the reference's"
    else:
        return [new, known]
    raise ValueError(
        f"The query's {use_rep!r} {problem}. Leave out use_rep to apply the reference's PCA to the "
        "query's genes, or pass an embedding that was computed for both together."
    )


def _has_own_pca(query: AnnData, reference: AnnData, matrix: Any) -> bool:
    """Return whether `matrix` has the variances of a PCA that was fitted to the query alone."""
    own, theirs = (adata.uns.get("pca", {}).get("variance") for adata in (query, reference))
    if own is None or len(own) != matrix.shape[1] or np.array_equal(own, theirs):
        return False
    variances = np.asarray(matrix[:: 1 + query.n_obs // REFERENCE_CELLS]).var(axis=0)
    return bool(np.median(np.abs(variances - own) / (own + 1e-30)) < 0.05)


def _sample_by_label(codes: Any, rng: np.random.Generator) -> Bools:
    """Mark the labelled cells to learn from: all of a small label, and a share of a large one."""
    sizes = np.bincount(codes[codes >= 0])
    shares = np.maximum(REFERENCE_CELLS / sizes.sum(), CELLS_PER_LABEL / np.maximum(sizes, 1))
    chosen: Bools = rng.random(len(codes)) < np.append(shares, 0)[codes]
    return chosen


def _label_block(
    placer: Placer, novelty: Novelty, points: Floats32
) -> tuple[Ints32, Floats32, Floats32]:
    return *placer.place(points[:, : len(placer.whitening)]), novelty.of(points)
