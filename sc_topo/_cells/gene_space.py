"""Putting the cells of two data sets on the principal components of one of them.

Both go through the same steps, from their counts of the genes that they share. So a gene that the
query lacks, or another total to which it was scaled, cannot move its cells against the reference's.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.counts import Reader, Source, find_counts, some_rows, x_source
from sc_topo._cells.embedding import as_points, in_memory
from sc_topo._cells.expression import modalities
from sc_topo._cells.preprocess import gene_columns
from sc_topo._logging import log
from sc_topo.core.types import Floats, Floats32, Ints

#: The keys in `varm` and `obsm` of scanpy's PCA, under each of its presets.
PCA_KEYS = {"PCs": "X_pca", "pca": "pca"}
LEAST_OVERLAP = 0.5  # of the squared loadings
COMPARED_CELLS = 1500
NEW_AXES, NEW_GENES = 5, 200
#: A gene that the reference hardly has varies as if this share of its cells had it.
RAREST = 0.01


@dataclass(frozen=True)
class Projection:
    """Turns a block of cells into coordinates."""

    name: str
    read: Reader
    total: float | None  #: to which counts are scaled; `None` takes the values as they are
    used: Ints  #: the shared genes that have loadings
    loadings: Floats32

    def __call__(self, block: Any) -> Floats32:
        """Return the coordinates."""
        values = _logarithms(self.name, self.read(block), self.total, self.used)
        return as_points(values @ self.loadings, self.name)


def shared_space(query: AnnData, reference: AnnData) -> tuple[list[tuple[Any, Projection]], int]:
    """Return the matrix of the query and that of the reference, each with its projection.

    Also returns the number of components. Further coordinates serve only to notice new types.
    """
    query, reference = _with_genes(query, "query"), _with_genes(reference, "reference")
    key = next((key for key in PCA_KEYS if key in reference.varm), None)
    if key is None:
        raise KeyError(
            "The reference has no varm['PCs'] to apply to the query. Run sc.pp.pca on it, or pass "
            "as use_rep an embedding that both share."
        )
    loadings = np.nan_to_num(np.asarray(in_memory(reference.varm[key]), np.float32))
    sources, are_counts = _comparable(query, reference)
    importance = pd.Series((loadings**2).sum(axis=1), reference.var_names)
    genes = _shared_genes(sources[0], sources[1], importance)
    rows = _positions(reference.var_names, genes)
    loadings = loadings[rows] * (rows >= 0)[:, None]
    log.info(f"Projecting {sources[0].name} on {loadings.any(axis=1).sum():,} genes of the PCA.")

    readers = [source.reader(_positions(source.var.index, genes)) for source in sources]
    pairs = list(zip(sources, readers, strict=True))
    new, old = (read(some_rows(source.matrix, COMPARED_CELLS)) for source, read in pairs)
    total = float(np.median(np.ravel(old.sum(axis=1)))) if are_counts else None
    new, old = _logarithms(sources[0].name, new, total), _logarithms(sources[1].name, old, total)
    if not are_counts:
        _check_alike(new, old)
    elif PCA_KEYS[key] in reference.obsm:
        stored = some_rows(reference.obsm[PCA_KEYS[key]], COMPARED_CELLS)
        loadings = _scaled_if_the_pca_was(loadings, old, stored)

    # The new axes count for less than any component, so that they tell only in strong cases.
    axes = _new_axes(new, old) * (old @ loadings).std(axis=0).min() / 2
    n_pcs, loadings = loadings.shape[1], np.hstack([loadings, axes], dtype=np.float32)
    used = np.flatnonzero(loadings.any(axis=1))
    return [
        (source.matrix, Projection(source.name, read, total, used, loadings[used]))
        for source, read in pairs
    ], n_pcs


def _with_genes(adata: AnnData, role: str) -> AnnData:
    """Return the RNA modality of a MuData, or an AnnData itself."""
    if (modality := modalities(adata)[0]) is None:
        return adata
    if not adata.mod[modality].obs_names.equals(adata.obs_names):
        raise ValueError(
            f"Not all cells of the {role} are in its modality {modality!r}, in the same order. "
            f"Pass {role}[{modality!r}] itself, or an embedding of all cells as use_rep."
        )
    return adata.mod[modality]


def _comparable(query: AnnData, reference: AnnData) -> tuple[list[Source], bool]:
    """Return the counts of both, or if neither has any, as in cytometry, both `X`."""
    roles = {"query": query, "reference": reference}
    counts = {role: find_counts(adata, role) for role, adata in roles.items()}
    found = [source for source in counts.values() if source]
    for role, adata in roles.items():
        if not counts[role] and (found or adata.X is None or not adata.n_vars):
            raise ValueError(
                f"The {role} has neither counts nor their logarithms in X, raw or "
                "layers['counts'], so the query cannot be processed as the reference was. Put the "
                "counts there, or pass as use_rep an embedding that both share."
            )
    return found or [x_source(adata, f"{role}.X") for role, adata in roles.items()], bool(found)


def _positions(names: pd.Index, wanted: pd.Index) -> Ints:
    """Return where each wanted name stands, or -1 if it is missing or not the only one."""
    single = np.flatnonzero(~names.duplicated(keep=False))
    positions: Ints = np.append(single, -1)[names[single].get_indexer(wanted)]
    return positions


def _shared_genes(query: Source, reference: Source, importance: pd.Series) -> pd.Index:
    """Return the genes that both have once, if these carry enough of the reference's PCA."""
    genes = reference.var.index
    genes = genes[gene_columns(reference.var) & ~genes.duplicated(keep=False)]
    genes = genes[_positions(query.var.index, genes) >= 0]
    needed = importance[importance > 0]
    found = needed.index.isin(genes)
    if (share := needed[found].sum() / needed.sum()) < LEAST_OVERLAP:
        raise ValueError(
            f"The query has {found.sum():,} of the {len(needed):,} genes in the reference's PCA. "
            f"They carry {share:.0%} of its loadings, and {LEAST_OVERLAP:.0%} are needed. "
            f"The query lacks {list(needed.index[~found][:3])}, and its own names begin "
            f"{list(query.var.index[:3])}. Give both the same kind of var_names and keep all of "
            "the query's genes, or compute the reference's PCA on the genes that both have."
        )
    return genes


def _logarithms(
    name: str, values: sparse.csr_matrix, total: float | None, used: Any = slice(None)
) -> sparse.csr_matrix:
    """Scale each cell's counts to `total`, and return the logarithms of the `used` genes."""
    totals = np.ravel(values.sum(axis=1))
    if not np.isfinite(totals).all() or (total is not None and values.data.min(initial=0) < 0):
        raise ValueError(
            f"{name} has NaN or infinite values, or negative counts. Drop those cells."
        )
    values = values[:, used]
    if total is not None:
        factors = np.float32(total) / np.where(totals > 0, totals, 1)
        values.data = np.log1p(values.data * factors.repeat(np.diff(values.indptr)))
    return values


def _moments(values: sparse.csr_matrix) -> tuple[Floats, Floats]:
    """Return each gene's mean and variance."""
    values = values.astype(float)
    mean = np.ravel(values.mean(axis=0))
    return mean, (np.ravel(values.power(2).mean(axis=0)) - mean**2).clip(0)


def _scaled_if_the_pca_was(loadings: Floats32, values: sparse.csr_matrix, stored: Any) -> Any:
    """Divide each gene by its deviation, if that comes closer to the reference's stored PCA."""
    variances = _moments(values)[1]
    # The floor is for genes that these few cells happen to miss.
    deviations = np.sqrt(np.maximum(variances, np.mean(values.data**2) / values.shape[0]))
    width = min(stored.shape[1], loadings.shape[1])

    def likeness(candidate: Any) -> float:
        points = values @ candidate[:, :width]
        points -= points.mean(axis=0)
        return float((points * stored[:, :width]).sum() / np.linalg.norm(points))

    return max(loadings, loadings / deviations[:, None], key=likeness)


def _new_axes(query: sparse.csr_matrix, reference: sparse.csr_matrix) -> Floats:
    """Return the axes along which the query most exceeds the reference's own variation.

    The reference's PCA is blind to the genes of a type that it lacks, and these axes are not.
    """
    (mean, variances), (new_mean, new_variances) = _moments(reference), _moments(query)
    variances += RAREST * np.mean(reference.data**2)
    genes = np.argsort(-(new_variances + (new_mean - mean) ** 2) / variances)[:NEW_GENES]
    deviations = np.sqrt(variances[genes])
    scores = (query[:, genes].toarray() - mean[genes]) / deviations
    squares, directions = np.linalg.eigh(scores.T @ scores)
    # Noise alone reaches half of this, by the law of Marchenko and Pastur.
    least = 2 * (1 + np.sqrt(len(genes) / len(scores))) ** 2 * np.median((scores**2).sum(axis=0))
    directions = directions[:, squares > least][:, -NEW_AXES:]
    axes = np.zeros((len(mean), directions.shape[1]))
    axes[genes] = directions / deviations[:, None]
    return axes


def _check_alike(query: sparse.csr_matrix, reference: sparse.csr_matrix) -> None:
    """Refuse values that are not counts, and were plainly not treated as the reference's were."""
    sizes = [np.sqrt(values.power(2).mean()) for values in (query, reference)]
    only_query_is_centred = query.mean() < 0.1 * sizes[0] and reference.mean() > 0.3 * sizes[1]
    if not 0.5 < sizes[0] / sizes[1] < 2 or only_query_is_centred:
        raise ValueError(
            f"query.X was processed otherwise than reference.X: their means are {query.mean():.3g} "
            f"and {reference.mean():.3g}, and their root mean squares {sizes[0]:.3g} and "
            f"{sizes[1]:.3g}. Give both the same steps, or pass a shared embedding as use_rep."
        )
