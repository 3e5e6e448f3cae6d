"""The tree for phylogeny tools."""

import numpy as np
from anndata import AnnData

from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.node_results import read_node_result


def newick(adata: AnnData, *, key: str = "tec_u", groupby: str | None = None) -> str:
    """Return the tree in Newick format, which iTOL, FigTree, ape and Biopython read.

    The number after each closing bracket, where readers expect a bootstrap value, is the node's
    stability once :func:`~sc_topo.tl.stability` has run, and until then the split's support. Newick
    has only that one place for a label, so a node that you have named shows its name there, and
    carries its figures in a comment: ``'Lymphoid':1.5[&&NHX:support=0.990:stability=0.970]``.

    Labels are always quoted, so they may hold any character; a line break becomes a space. Branch
    lengths follow :func:`~sc_topo.get.linkage`.

    Parameters
    ----------
    adata, key, groupby
        As in :func:`~sc_topo.get.hierarchy`.

    Examples
    --------
    >>> adata = st.datasets.simulate_markers(2)
    >>> st.tl.tec_u(adata, n_clusters=2)
    >>> st.get.newick(adata)
    "('...':...,'...':...)...;"
    """
    clusters = load_clusters(adata, key, groupby)[1]
    figures = {"support": clusters.support}
    if (stored := read_node_result(adata, key, "stability", clusters)) is not None:
        figures["stability"] = stored["stability"].to_numpy()
    bootstrap = figures.get("stability", clusters.support)

    heights = clusters.heights
    texts = {leaf: (_quoted(name), "") for leaf, name in enumerate(clusters.names)}
    for node, sides in enumerate(clusters.children.tolist(), len(clusters.names)):
        branches = ",".join(
            "{0}:{2:.6g}{1}".format(*texts.pop(side), heights[node] - heights[side])
            for side in sides
        )
        label, comment = "" if np.isnan(bootstrap[node]) else f"{bootstrap[node]:.3f}", ""
        if clusters.titles[node]:
            known = [f":{name}={x[node]:.3f}" for name, x in figures.items() if x[node] >= 0]
            label, comment = _quoted(clusters.titles[node]), f"[&&NHX{''.join(known)}]"
        texts[node] = f"({branches}){label}", comment
    return "".join(texts[len(heights) - 1]) + ";"


def _quoted(name: object) -> str:
    return "'" + " ".join(str(name).splitlines()).replace("'", "''") + "'"
