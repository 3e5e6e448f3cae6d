"""An embedding of some of the cells, on the genes that vary among them."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.embedding import USUAL_KEYS, read_embedding
from sc_topo._cells.expression import Expression, read_rows
from sc_topo._cells.preprocess import gene_columns, holds_counts, principal_components
from sc_topo._logging import log, progress
from sc_topo._slots import lookup
from sc_topo.core.types import Floats, Floats32, Ints

FITTED_CELLS = 50_000  # the PCA is fitted to no more, and applied to as many at a time


def own_components(
    expression: Expression, cells: Ints, n_pcs: int | None, rng: np.random.Generator
) -> Floats32:
    """Return the cells' principal components, from their own variable genes."""
    if not len(expression.genes):
        raise ValueError(
            "adata has no expression values to embed anew. Pass a layer, or pass as use_rep an "
            "embedding that you made of these cells."
        )
    if expression.rows is not None and (absent := (expression.rows[cells] < 0).sum()):
        raise ValueError(
            f"{absent:,} of these cells are not in the modality. Drop them, or pass use_rep."
        )
    fitted = np.sort(rng.permutation(cells)[:FITTED_CELLS])
    values = expression.read(fitted)
    lowest = (values.data if sparse.issparse(values) else values).min(initial=0)
    # Scaled values have lost the means and variances by which genes are chosen.
    pca = principal_components(
        values,
        gene_columns(expression.var),
        counts=holds_counts(values),
        choose_genes=lowest >= 0,
        n_pcs=n_pcs,
    )
    log.info(f"Embedded {len(cells):,} cells anew: {pca.describe()}.")
    if len(fitted) == len(cells):
        return pca.points
    parts, blocks = [], np.array_split(cells, 1 + len(cells) // FITTED_CELLS)
    for block in progress(blocks, total=len(blocks), label="embedding cells", unit="block"):
        values = expression.read(block)
        if pca.target_sum is not None:
            values = expression.logarithms(values, pca.target_sum)
        parts.append(np.asarray(values @ pca.loadings, np.float32))
    return np.concatenate(parts)


def given_embedding(adata: AnnData, use_rep: Any, cells: Ints, n_pcs: int | None) -> Floats32:
    """Return the cells' rows of an `obsm` key, a table indexed by cell, or an array."""
    name = use_rep if isinstance(use_rep, str) else "use_rep"
    values = lookup(adata, "obsm", use_rep) if isinstance(use_rep, str) else use_rep
    if isinstance(use_rep, pd.DataFrame):
        wanted = adata.obs_names[cells]
        if not use_rep.index.is_unique or not wanted.isin(use_rep.index).all():
            raise ValueError(
                "The index of use_rep must hold the name of each cell to refine, once. "
                "If its rows are those cells in their order, pass use_rep.to_numpy()."
            )
        values = use_rep.loc[wanted]
    elif np.shape(values)[:1] == (adata.n_obs,):
        values = read_rows(values, cells)
    elif np.shape(values)[:1] != (len(cells),):
        raise ValueError(
            f"use_rep must have a row for each of the {len(cells):,} cells to refine, or for all "
            f"{adata.n_obs:,} cells; its shape is {np.shape(values)}."
        )
    values = values if sparse.issparse(values) else np.asarray(values)
    return read_embedding(AnnData(obsm={name: values}), name, n_pcs).points


def integration_axes(adata: AnnData, use_rep: str | None, cells: Ints) -> Floats | None:
    """Return how these cells differ in the plain PCA but not in the embedding `use_rep`.

    If that embedding comes from Harmony or scVI, this is the batch effect that it removed, which
    the genes still hold. Returns `None` if there are no two embeddings to compare.
    """
    plain = next((key for key in USUAL_KEYS if key in adata.obsm), None)
    if plain is None or use_rep == plain or use_rep not in adata.obsm:
        return None
    before, after = (given_embedding(adata, key, cells, None) for key in (plain, use_rep))
    # Harmony moves cells within the PCA's own space, whereas scVI has axes of its own.
    if (
        before.shape == after.shape
        and (before - after).var(axis=0).sum() < before.var(axis=0).sum()
    ):
        removed = before - after
    elif len(cells) > 2 * after.shape[1]:
        removed = without(before, after)
    else:  # too few cells to relate the two
        return None
    variances, axes = np.linalg.eigh(np.cov(removed, rowvar=False))
    found: Floats = removed @ axes[:, variances > before.var(axis=0).mean()]
    return found


def without(points: Floats32, nuisance: np.ndarray) -> Floats32:
    """Return the part of the points that a linear function of `nuisance` does not explain."""
    centred = nuisance - nuisance.mean(axis=0, dtype=float)
    slopes = np.linalg.pinv(centred.T @ centred, 1e-9, hermitian=True) @ (centred.T @ points)
    return np.asarray(points - centred @ slopes, np.float32)
