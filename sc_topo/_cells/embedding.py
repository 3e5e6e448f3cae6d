"""Finding and checking the coordinates of the cells."""

from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._logging import log
from sc_topo._slots import check_count, lookup
from sc_topo.core.types import Floats32

LOW_DIMENSIONAL = 50  # as in scanpy, an X with no more columns than this needs no PCA
MAX_VALUES = 2**30
LARGEST_VALUE = 1e15  # whose square float32 still holds


class Embedding(NamedTuple):
    """Checked coordinates, and where they came from."""

    points: Floats32
    use_rep: str
    n_pcs: int | None


def default_rep(adata: AnnData) -> str:
    """Return the embedding to use where none is named. The PCA may be yet to be computed."""
    return "X" if "X_pca" not in adata.obsm and 0 < adata.n_vars <= LOW_DIMENSIONAL else "X_pca"


def read_embedding(adata: AnnData, use_rep: str, n_pcs: int | None) -> Embedding:
    """Return the first `n_pcs` columns of `obsm[use_rep]`, or of `X`."""
    check_count("n_pcs", n_pcs, optional=True)
    is_x = use_rep == "X" and "X" not in adata.obsm
    name = "adata.X" if is_x else f"adata.obsm[{use_rep!r}]"
    values = adata.X if is_x else lookup(adata, "obsm", use_rep)
    if values is None or values.ndim != 2 or not values.shape[1]:
        raise ValueError(f"{name} must be a matrix of cells by coordinates. Pass another use_rep.")
    if n_pcs is not None and n_pcs > values.shape[1]:
        raise ValueError(f"n_pcs={n_pcs}, but {name} has only {values.shape[1]} columns.")
    if adata.n_obs * values.shape[1] > MAX_VALUES:
        raise ValueError(
            f"{name} has over {MAX_VALUES:,} values, too many to hold densely. "
            "Run sc.pp.pca and use that."
        )
    values = in_memory(values)
    values = np.asarray(values.toarray() if sparse.issparse(values) else values)[:, :n_pcs]
    try:
        with np.errstate(over="ignore"):
            casting = "unsafe" if values.dtype == object else "same_kind"
            points = values.astype(np.float32, "C", casting, subok=False, copy=False)  # type: ignore[call-overload]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only real numbers; drop its other columns.") from error
    _check_finite(points, name)
    return Embedding(np.require(points, requirements="W"), use_rep, n_pcs)


def compute_pca(adata: AnnData, n_pcs: int | None) -> tuple[Embedding, dict[str, dict[str, Any]]]:
    """Run scanpy's PCA on the side. Returns it, and the slots that scanpy would have written."""
    import scanpy as sc

    check_count("n_pcs", n_pcs, optional=True)
    if adata.X is None or not adata.n_vars:
        raise KeyError(
            "adata has no obsm['X_pca'], and no X to compute it from. Pass use_rep; "
            f"adata.obsm has: {list(adata.obsm)}."
        )
    log.info("Computing the PCA, since adata.obsm has no 'X_pca'.")
    aside = AnnData(in_memory(adata.X), var=adata.var)
    _check_finite(aside.X.data if sparse.issparse(aside.X) else aside.X, "adata.X")
    sc.pp.pca(aside, n_comps=n_pcs)
    slots = {slot: dict(getattr(aside, slot)) for slot in ("obsm", "varm", "uns")}
    return read_embedding(aside, "X_pca", n_pcs), slots


def in_memory(values: Any) -> Any:
    """Return a matrix that may lie on disk or in Dask as a numpy or scipy one."""
    if hasattr(values, "to_memory"):  # sparse, on disk
        return values.to_memory()
    if hasattr(values, "compute"):  # Dask
        return values.compute()
    return values if sparse.issparse(values) else np.asarray(values)


def _check_finite(values: Any, name: str) -> None:
    if (
        values.size
        and not -LARGEST_VALUE < float(values.min()) <= float(values.max()) < LARGEST_VALUE
    ):
        raise ValueError(
            f"{name} has NaN, infinite or enormous (over {LARGEST_VALUE:g}) values. "
            "Remove those cells, or compute it again."
        )
