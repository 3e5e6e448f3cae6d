"""The genes that tell apart the two sides of each split."""

from typing import Any, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.embedding import in_memory
from sc_topo._cells.expression import find_expression
from sc_topo._cells.tree import check_free
from sc_topo._logging import log, progress
from sc_topo._slots import check_count, copy_of, params, write_slots
from sc_topo.core.cells.markers import Method, contrast
from sc_topo.core.cells.tree import sort_cells

COLUMNS = {
    "node": int,
    "side": int,
    "n_cells": int,
    "gene": object,
    "score": float,
    "logfoldchange": float,
    "pval_adj": float,
}


def split_markers(
    adata: AnnData,
    *,
    n_genes: int = 10,
    method: Method = "t-test",
    layer: str | None = None,
    use_raw: bool | None = None,
    max_cells: int = 1000,
    key: str = "tec_u",
    groupby: str | None = None,
    key_added: str | None = None,
    random_state: int | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Rank the genes that separate the two sides of each split.

    The figures are those of :func:`scanpy.tl.rank_genes_groups`, and need logarithmised data.
    The sides were chosen from the same data, so take the p-values as a ranking and not as a test.
    :func:`~sc_topo.pl.tec_tree` then writes the best genes on the branches.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    n_genes
        The most genes to keep for each side.
    method, layer, use_raw
        As in :func:`scanpy.tl.rank_genes_groups`: `"t-test"`, `"t-test_overestim_var"` or
        `"wilcoxon"`, on `raw` if there is one and no `layer` is named.
    max_cells
        The most cells to draw from each side.
    key, groupby
        As in :func:`~sc_topo.get.hierarchy`.
    key_added
        The key in `uns`; by default `<key>_markers`.
    random_state
        The seed of the draw.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with `uns["tec_u_markers"]["params"]` and `uns["tec_u_markers"]["table"]`
    written. The table has a row for each `gene` that is higher in `side`, of `n_cells` cells, than
    in the other branch of `node`, with its `score`, `logfoldchange` and `pval_adj`. Nodes are
    numbered as in :func:`~sc_topo.get.hierarchy`. A split with a side of one cell has no rows.
    """
    check_count("n_genes", n_genes)
    check_count("max_cells", max_cells, 2)
    if method not in get_args(Method):
        raise ValueError(f"method must be a t-test or 'wilcoxon'; got {method!r}.")
    target = f"{key}_markers" if key_added is None else key_added
    check_free(adata, target, replaces={"table"})
    tree, clusters = load_clusters(adata, key, groupby)
    matrix, names, use_raw = find_expression(adata, layer, use_raw)
    if not (genes := names.tolist()):
        raise ValueError("adata has no expression values to rank. Pass a layer, or set X.")
    if _are_counts(in_memory(matrix[:10])):
        log.warning("These look like raw counts. Marker genes need sc.pp.log1p first.")

    inside, rng = np.flatnonzero(tree.clubs >= 0), np.random.default_rng(random_state)
    cells, starts, stops = sort_cells(tree.hierarchy.children, tree.clubs[inside])
    splits = clusters.nodes[len(clusters.names) :][::-1]
    rows, log_base = [], adata.uns.get("log1p", {}).get("base") or np.e
    for node in progress(splits, total=len(splits), label="markers", unit="split"):
        sides = tree.hierarchy.children[node - tree.hierarchy.n_clubs]
        if tree.hierarchy.sizes[sides].min() < 2:
            continue
        drawn = (rng.permutation(cells[starts[side] : stops[side]])[:max_cells] for side in sides)
        # Sorted, as a matrix on disk needs.
        first, second = (in_memory(matrix[np.sort(inside[each])]) for each in drawn)
        score, change, pvalue = contrast(first, second, method, log_base)
        for side, sign in zip(sides, (1, -1), strict=True):
            about = *tree.numbers[[node, side]], tree.hierarchy.sizes[side]
            rows += [
                (*about, genes[gene], sign * score[gene], sign * change[gene], pvalue[gene])
                for gene in np.argsort(-sign * score, kind="stable")[:n_genes]
                if sign * score[gene] > 0
            ]

    recorded = params(
        key=key,
        groupby=groupby,
        n_genes=n_genes,
        method=method,
        layer=layer,
        use_raw=use_raw,
        max_cells=max_cells,
        random_state=random_state,
    )
    table = pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS).astype({"gene": "category"})
    adata = copy_of(adata) if copy else adata
    write_slots(adata, uns={target: {"params": recorded, "table": table}})
    return adata if copy else None


def _are_counts(sample: Any) -> bool:
    values = sample.data if sparse.issparse(sample) else sample
    return bool((values % 1 == 0).all() and values.max(initial=0) > 1)
