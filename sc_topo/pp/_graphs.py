"""The sparse and the dense graph of the cells."""

from anndata import AnnData

from sc_topo._cells.graphs import graph_slots
from sc_topo._cells.tree import holds_tree
from sc_topo._slots import check_key, copy_of, write_slots
from sc_topo.core.parallel import worker_count


def graphs(
    adata: AnnData,
    *,
    n_neighbors: int = 15,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    sigma: float | None = None,
    key_added: str = "tec",
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Build the nearest-neighbour graph and the Gaussian dense graph of the cells.

    :func:`~sc_topo.tl.tec_u` calls this where it finds no graph. Neighbours are Euclidean, exact up
    to 10,000 cells of 50 coordinates, and 98 to 99% right above that.

    Parameters
    ----------
    adata
        Cells by features.
    n_neighbors
        The size of a neighbourhood, which as in scanpy counts the cell itself. It is cut down to
        half of the cells, so that the graph is never complete.
    use_rep
        The key in `obsm` of the embedding, or `"X"`. By default the PCA or, without one, an `X` of
        at most 50 columns. Failing both, the PCA is computed and stored.
    n_pcs
        How many of the embedding's first columns to use.
    sigma
        The width of the dense graph ``exp(-d²/σ²)``, which `tec_u` then uses too. By default it
        follows the spread of the cells, less their noise.
    key_added
        The prefix of the slots, and the `neighbors_key` to pass to scanpy.
    n_jobs
        Threads; `None` is every available core.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `obsp["tec_connectivities"]`
        1 where either cell is among the other's neighbours.
    `obsp["tec_weights"]`
        The same edges as `tec_u` weighs them: each end adds ``1 / (r + 1)`` for its r-th neighbour.
    `obsp["tec_distances"]`
        Each cell's distances to its neighbours.
    `obsp["tec_affinity"]`
        The dense graph, for up to 5,000 cells.
    `uns["tec"]`
        The parameters, in the form that scanpy takes as `neighbors_key="tec"`.

    Examples
    --------
    >>> adata = st.datasets.simulate_blobs(3, 50, n_dims=10)
    >>> st.pp.graphs(adata, n_neighbors=10)
    >>> adata.obsp["tec_distances"].nnz
    1350
    """
    check_key(key_added)
    if holds_tree(adata, key_added):
        raise ValueError(f"uns[{key_added!r}] holds a hierarchy. Pass another key_added.")
    _, slots = graph_slots(
        adata,
        key_added,
        worker_count(n_jobs),
        n_neighbors=n_neighbors,
        use_rep=use_rep,
        n_pcs=n_pcs,
        sigma=sigma,
    )
    adata = copy_of(adata) if copy else adata
    write_slots(adata, stale=[f"{key_added}_affinity"], **slots)
    return adata if copy else None
