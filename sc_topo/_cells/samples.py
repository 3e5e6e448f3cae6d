"""Which sample and condition each cell comes from, and the design of a test between conditions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import linalg

from sc_topo._cells.clusters import Clusters
from sc_topo._cells.tree import find_labels, obs_column
from sc_topo.core.cells.tree import node_sums
from sc_topo.core.types import Floats, Ints

MAX_SAMPLES = 20_000


class Study(NamedTuple):
    """The replicates of a comparison. A donor who gave both conditions is two replicates."""

    conditions: list[str]  #: the baseline first
    replicates: Ints  #: of each cell, or -1
    design: Floats  #: a row for each replicate, with the condition in the last column


def read_groups(adata: AnnData, column: str) -> pd.Categorical:
    """Return an `obs` column as the categories that occur in it."""
    groups = pd.Categorical(obs_column(adata, column))
    # This is remove_unused_categories, which sorts the cells and takes a second for ten million.
    used = np.bincount(groups.codes + 1, minlength=len(groups.categories) + 1)[1:] > 0
    if not used.any():
        raise ValueError(f"obs[{column!r}] has no values. Fill it in, or name another column.")
    return groups.set_categories(groups.categories[used])


def read_samples(adata: AnnData, column: str) -> pd.Categorical:
    """Return each cell's sample, and refuse a column such as the barcodes."""
    samples = read_groups(adata, column)
    if len(samples.categories) > min(adata.n_obs / 2, MAX_SAMPLES):
        raise ValueError(
            f"obs[{column!r}] has {len(samples.categories):,} values for {adata.n_obs:,} cells, "
            "too many to be samples. Pass the column that names each cell's sample or donor."
        )
    return samples


def count_cells(clusters: Clusters, groups: np.ndarray, n_groups: int) -> Floats:
    """Return how many cells of each group lie beneath each node. Cells of group -1 are left out."""
    shape = len(clusters.names) + 1, n_groups + 1
    slots = (clusters.codes.astype(np.int64) + 1) * shape[1] + groups + 1
    table = np.bincount(slots, minlength=shape[0] * shape[1]).reshape(shape)
    return node_sums(clusters.children, table[1:, 1:])


def pair_up(
    samples: np.ndarray, conditions: np.ndarray, n_conditions: int
) -> tuple[Ints, Ints, Ints]:
    """Find the pairs of a sample and a condition that occur, sorted by sample.

    Return each cell's pair (-1 if it lacks either), and each pair's sample and condition.
    """
    known = (samples >= 0) & (conditions >= 0)
    slots = np.where(known, n_conditions * samples.astype(np.int64) + conditions, -1)
    present = np.bincount(slots + 1)[1:] > 0
    sample, condition = np.divmod(np.flatnonzero(present), n_conditions)
    return np.append(present.cumsum() - 1, -1)[slots], sample, condition


def read_study(
    adata: AnnData,
    clusters: Clusters,
    samples: pd.Categorical,
    condition_key: str,
    conditions: Sequence[Any] | None,
    covariates: Sequence[str],
) -> Study:
    """Find the replicates of two conditions, and refuse a study that cannot be tested."""
    names, side = _two_conditions(adata, condition_key, conditions)
    side[clusters.codes < 0] = -1
    replicates, sample, condition = pair_up(samples.codes, side, 2)
    for name, count in zip(names, np.bincount(condition, minlength=2), strict=True):
        if count < 2:
            raise ValueError(
                f"The condition {name!r} has {'only one' if count else 'no'} sample, so the test "
                "has no replicates: the cells of one sample are not independent. Each condition "
                "needs two samples or more. Without condition_key, you still get the dominance."
            )
    blocks = [np.ones((len(sample), 1))]
    in_both = np.bincount(sample)[sample] == 2
    if in_both.all():
        blocks.append(_indicators(sample))
    elif in_both.any():
        both, one = samples.categories[sample[[in_both.argmax(), in_both.argmin()]]].astype(str)
        raise ValueError(
            f"The sample {both!r} has cells of both conditions, but {one!r} has only one. If some "
            "donors gave both, pass a sample_key that tells their two samples apart. To compare "
            "within donors, also name the donors' column in covariates."
        )
    blocks += [_covariate(adata, name, replicates) for name in covariates]
    design = np.column_stack([linalg.orth(np.column_stack(blocks)), condition.astype(float)])
    if np.linalg.matrix_rank(design) < design.shape[1]:
        raise ValueError(
            f"The covariates {list(covariates)} already tell the conditions apart, so their "
            "effects cannot be separated. Drop the covariate that follows the condition."
        )
    if len(design) <= design.shape[1]:
        raise ValueError(
            f"The covariates {list(covariates)} use up all {len(design)} samples, and leave no "
            "replicates. Drop a covariate."
        )
    return Study(names, replicates, design)


def _two_conditions(
    adata: AnnData, column: str, wanted: Sequence[Any] | None
) -> tuple[list[str], np.ndarray]:
    """Return the two conditions, and each cell's: 0, 1, or -1 for neither."""
    groups = read_groups(adata, column)
    names = [str(name) for name in groups.categories]
    chosen = list(range(len(names))) if wanted is None else find_labels(wanted, names, column)
    if len(chosen) != 2:
        raise ValueError(
            f"The test compares two conditions, and obs[{column!r}] has {names[:20]}. "
            "Name two of them as conditions=(baseline, other)."
        )
    side = np.full(len(names) + 1, -1, np.int8)
    side[chosen] = 0, 1
    return [names[each] for each in chosen], side[groups.codes]


def _indicators(codes: np.ndarray) -> Floats:
    return np.asarray(codes[:, None] == np.unique(codes), np.float64)


def _covariate(adata: AnnData, name: str, replicates: Ints) -> Floats:
    """Return the design's columns for one property of the samples."""
    column, used = obs_column(adata, name), replicates >= 0
    numeric = pd.api.types.is_numeric_dtype(column)
    values = column.to_numpy(float, na_value=np.nan) if numeric else pd.Categorical(column).codes
    if column.isna().to_numpy()[used].any() or not np.isfinite(values[used]).all():
        raise ValueError(f"The covariate {name!r} is missing for some cells. Fill it in.")
    of_replicate = np.empty(replicates.max() + 1, values.dtype)
    of_replicate[replicates[used]] = values[used]
    if (of_replicate[replicates] != values)[used].any():
        raise ValueError(
            f"The covariate {name!r} differs between the cells of one sample. "
            "A covariate describes whole samples, as donor, sex or age do."
        )
    if not numeric:
        return _indicators(of_replicate)
    return np.asarray((of_replicate - of_replicate.mean()) / (of_replicate.std() or 1))[:, None]
