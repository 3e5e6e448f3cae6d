"""Another number of clusters from the stored tree."""

from typing import Any

from anndata import AnnData

from sc_topo._cells.clusters import clusters_of
from sc_topo._cells.colors import fill_colors, inherit_colors, stored_colors
from sc_topo._cells.tree import check_free, load_tree, obs_column
from sc_topo._slots import check_count, copy_of, write_slots


def cut(
    adata: AnnData,
    n_clusters: int,
    *,
    key: str = "tec_u",
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cut the stored tree into `n_clusters`, without clustering again.

    The clusters are numbered from the largest, as :func:`~sc_topo.tl.tec_u` would number them with
    `n_clusters`. A node that :func:`~sc_topo.tl.name` has named takes its name instead, and nodes
    that share a name become `"T (1)"`, `"T (2)"`, …. Colours follow those of `obs[key]`.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    n_clusters
        The number of clusters. The most that the tree can give is its number of leaves, the small
        groups of cells in `obs["tec_u_club"]`.
    key
        The key that `tec_u` wrote to.
    key_added
        The column to write; by default `<key>_k<n_clusters>`.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with `obs[key_added]`, its colours and `uns[key_added]["params"]` written.

    Examples
    --------
    >>> adata = st.datasets.simulate_markers(4)
    >>> st.tl.tec_u(adata)
    >>> st.tl.cut(adata, 3)
    >>> list(adata.obs["tec_u_k3"].cat.categories)
    ['0', '1', '2']
    """
    check_count("n_clusters", n_clusters)
    tree = load_tree(adata, key)
    hierarchy = tree.hierarchy
    if n_clusters > hierarchy.n_clubs:
        raise ValueError(
            f"The stored tree has only {hierarchy.n_clubs} leaves. For more clusters use "
            f"predefined mode: st.tl.tec_u(adata, n_clusters={n_clusters})."
        )
    target = f"{key}_k{n_clusters}" if key_added is None else key_added
    check_free(adata, target)
    cluster_of_club, nodes = hierarchy.clusters(hierarchy.cut(n_clusters))
    column = tree.spread(cluster_of_club, tree.labels(nodes))
    uns: dict[str, Any] = {target: {"params": {"key": key, "n_clusters": n_clusters}}}
    if key in adata.obs:
        answer, color_of = clusters_of(tree, obs_column(adata, key)), stored_colors(adata, key)
        colors = inherit_colors(
            [color_of[name] for name in answer.names],
            answer.label_of_club(hierarchy.n_clubs),
            cluster_of_club,
            hierarchy.sizes[: hierarchy.n_clubs],
        )
        n_outside = len(column.categories) - n_clusters
        uns[f"{target}_colors"] = fill_colors([*colors, *[None] * n_outside])
    adata = copy_of(adata) if copy else adata
    write_slots(adata, obs={target: column}, uns=uns)
    return adata if copy else None
