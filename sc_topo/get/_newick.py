"""The tree for phylogeny tools."""

from anndata import AnnData

from sc_topo._cells.tree import load_clusters


def newick(adata: AnnData, *, key: str = "tec_u", groupby: str | None = None) -> str:
    """Return the tree in Newick format, with each split's support as its label.

    Names are always quoted, so they may hold any character but a line break, which Newick cannot
    hold and which becomes a space. Branch lengths follow :func:`~sc_topo.get.linkage`.

    Parameters
    ----------
    adata, key, groupby
        As in :func:`~sc_topo.get.hierarchy`.
    """
    tree, (names, children, nodes) = load_clusters(adata, key, groupby)
    heights = tree.hierarchy.heights()[nodes]
    heights[: len(names)] = 0
    texts = {
        leaf: "'" + " ".join(str(name).splitlines()).replace("'", "''") + "'"
        for leaf, name in enumerate(names)
    }
    for node, sides in enumerate(children.tolist(), len(names)):
        branches = ",".join(
            f"{texts.pop(side)}:{heights[node] - heights[side]:.6g}" for side in sides
        )
        support = tree.hierarchy.support[nodes[node] - tree.hierarchy.n_clubs]
        texts[node] = f"({branches}){support:.3f}"
    return texts[len(nodes) - 1] + ";"
