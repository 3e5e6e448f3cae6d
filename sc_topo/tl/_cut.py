"""Another number of clusters from the stored tree."""

from anndata import AnnData

from sc_topo._cells.tree import check_free, load_tree
from sc_topo._slots import check_count, copy_of, write_slots


def cut(
    adata: AnnData,
    n_clusters: int,
    *,
    key: str = "tec_u",
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cut the stored tree into `n_clusters`, as predefined mode would, without clustering again.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    n_clusters
        The number of clusters, at most that of the clubs.
    key
        The key that `tec_u` wrote to.
    key_added
        The column to write; by default `<key>_k<n_clusters>`.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with `obs[key_added]`, `uns[key_added]["params"]` and
    `uns["dendrogram_<key_added>"]` written.
    """
    check_count("n_clusters", n_clusters)
    tree = load_tree(adata, key)
    if n_clusters > tree.hierarchy.n_clubs:
        raise ValueError(
            f"The stored tree has only {tree.hierarchy.n_clubs} clubs. For more clusters use "
            f"predefined mode: st.tl.tec_u(adata, n_clusters={n_clusters})."
        )
    column = f"{key}_k{n_clusters}" if key_added is None else key_added
    check_free(adata, column)
    splits = tree.hierarchy.cut(n_clusters)
    uns = {column: {"params": {"key": key, "n_clusters": n_clusters}}}
    obs = {column: tree.column(splits)}
    adata = copy_of(adata) if copy else adata
    write_slots(adata, obs=obs, uns=uns | tree.dendrogram(column, tree.above(splits)))
    return adata if copy else None
