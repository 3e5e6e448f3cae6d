"""Finding and checking the coordinates of the cells."""

from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.preprocess import gene_columns, holds_counts, principal_components
from sc_topo._logging import log
from sc_topo._slots import check_count, lookup, params
from sc_topo.core.cells.geometry import fingerprints
from sc_topo.core.types import Floats32

PCA_KEY = "X_pca"
#: Where scanpy, its second preset and SnapATAC2 put the embedding that they go on to use.
USUAL_KEYS = (PCA_KEY, "pca", "X_spectral")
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
    for key in USUAL_KEYS:
        if key in adata.obsm:
            return key
    narrow = adata.X is not None and 0 < adata.n_vars <= LOW_DIMENSIONAL
    return "X" if narrow and not holds_counts(in_memory(adata.X[:10_000])) else PCA_KEY


def find_embedding(
    adata: AnnData, use_rep: str | None, n_pcs: int | None
) -> tuple[Embedding, dict[str, dict[str, Any]]]:
    """Return the embedding, and the slots to write if its PCA had to be computed."""
    use_rep = use_rep or default_rep(adata)
    if use_rep == PCA_KEY and (use_rep not in adata.obsm or pca_is_outdated(adata)):
        return compute_pca(adata, n_pcs)
    return read_embedding(adata, use_rep, n_pcs), {"uns": {}}


def read_embedding(adata: AnnData, use_rep: str, n_pcs: int | None) -> Embedding:
    """Return the first `n_pcs` columns of `obsm[use_rep]`, or of `X`."""
    values, name = embedding_values(adata, use_rep, n_pcs)
    if adata.n_obs * values.shape[1] > MAX_VALUES:
        raise ValueError(
            f"{name} has over {MAX_VALUES:,} values, too many to hold densely. "
            "Run sc.pp.pca and use that."
        )
    return Embedding(as_points(values, name, n_pcs), use_rep, n_pcs)


def embedding_values(adata: AnnData, use_rep: str, n_pcs: int | None) -> tuple[Any, str]:
    """Return `obsm[use_rep]` or `X` without reading it, and its name for messages."""
    check_count("n_pcs", n_pcs, optional=True)
    is_x = use_rep == "X" and "X" not in adata.obsm
    name = "adata.X" if is_x else f"adata.obsm[{use_rep!r}]"
    values = adata.X if is_x else lookup(adata, "obsm", use_rep)
    if values is None or len(values.shape) != 2 or not values.shape[1]:
        raise ValueError(f"{name} must be a matrix of cells by coordinates. Pass another use_rep.")
    if n_pcs is not None and n_pcs > values.shape[1]:
        raise ValueError(f"n_pcs={n_pcs}, but {name} has only {values.shape[1]} columns.")
    return values, name


def as_points(values: Any, name: str, n_pcs: int | None = None) -> Floats32:
    """Read and check the first `n_pcs` columns of a matrix."""
    values = in_memory(values)
    values = np.asarray(values.toarray() if sparse.issparse(values) else values)[:, :n_pcs]
    try:
        with np.errstate(over="ignore"):
            casting = "unsafe" if values.dtype == object else "same_kind"
            points: Floats32 = values.astype(np.float32, "C", casting, subok=False, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only real numbers; drop its other columns.") from error
    _check_finite(points, name)
    return np.require(points, requirements="W")


def compute_pca(adata: AnnData, n_pcs: int | None) -> tuple[Embedding, dict[str, dict[str, Any]]]:
    """Compute the PCA of `X`. Returns it, and the slots that scanpy would have written."""
    check_count("n_pcs", n_pcs, optional=True)
    if adata.X is None or not adata.n_vars:
        raise KeyError(
            "adata has no obsm['X_pca'], and no X to compute it from. Pass use_rep; "
            f"adata.obsm has: {list(adata.obsm)}."
        )
    matrix = in_memory(adata.X)
    _check_finite(matrix.data if sparse.issparse(matrix) else matrix, "adata.X")
    counts = holds_counts(matrix)
    genes = gene_columns(adata.var)
    if not counts and "highly_variable" in adata.var:
        genes = adata.var["highly_variable"].to_numpy(bool)
    pca = principal_components(matrix, genes, counts=counts, choose_genes=counts, n_pcs=n_pcs)
    if counts:
        log.warning(f"X holds raw counts, so a copy got the standard steps: {pca.describe()}.")
    else:
        log.info(f"Computed {pca.describe()}.")
    record = params(
        variance=pca.variance,
        variance_ratio=pca.variance_ratio,
        params={"zero_center": True},
        target_sum=pca.target_sum,
        fingerprints=np.column_stack([fingerprints(pca.points), fingerprints(matrix)]),
    )
    slots: dict[str, dict[str, Any]]
    slots = {"obsm": {PCA_KEY: pca.points}, "varm": {"PCs": pca.loadings}, "uns": {"pca": record}}
    return Embedding(pca.points, PCA_KEY, n_pcs), slots


def pca_is_outdated(adata: AnnData) -> bool:
    """Return whether the PCA is one that we stored, and `X` has changed since.

    Cells are recognised by their coordinates, so a subset keeps its PCA, and one that the user has
    replaced or corrected is never computed again.
    """
    stored = adata.uns.get("pca", {}).get("fingerprints")
    if stored is None or adata.X is None or not isinstance(adata.obsm.get(PCA_KEY), np.ndarray):
        return False
    stored = np.asarray(stored)
    stored, now = stored[np.argsort(stored[:, 0])], fingerprints(adata.obsm[PCA_KEY])
    rows = np.searchsorted(stored[:, 0], now).clip(max=len(stored) - 1)
    if not np.array_equal(stored[rows, 0], now):
        return False
    # Cells that differ only in unused genes share coordinates, so any stored row may match.
    before, now = np.sort(stored[:, 1]), fingerprints(in_memory(adata.X))
    slack = 1e-9 * np.abs(before).max()
    return bool(
        (
            np.searchsorted(before, now - slack) == np.searchsorted(before, now + slack, "right")
        ).any()
    )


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
