"""The genes that tell apart the two sides of each split."""

from typing import get_args

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from sc_topo._cells.clusters import load_clusters
from sc_topo._cells.markers import MarkerOptions, Method, rank_splits
from sc_topo._cells.tree import check_free
from sc_topo._slots import check_count, copy_of, params, write_slots


def split_markers(
    adata: AnnData,
    *,
    n_genes: int = 10,
    method: Method = "t-test",
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    mask_var: str | ArrayLike | None = None,
    min_in_group_fraction: float = 0.1,
    modality: str | None = None,
    max_cells: int = 1000,
    key: str = "tec_u",
    groupby: str | None = None,
    key_added: str | None = None,
    random_state: int | None = 0,
    copy: bool = False,
) -> AnnData | None:
    """Find the genes that separate the two sides of each split.

    :func:`scanpy.tl.rank_genes_groups` tests each side against the other. Genes are then ranked by
    their score times the difference in the share of cells that express them. This puts a gene that
    switches on, such as CCR7, before a ribosomal gene that is a little higher in every cell.

    The sides were chosen from the same data, so take the p-values as a ranking and not as a test.
    :func:`~sc_topo.pl.tec_tree` writes the best genes on the branches. If you later split, merge or
    drop clusters, it ranks the splits that changed anew, with the same options.

    Only the cells that are drawn are read, so the matrix may lie on disk or in Dask. If it holds
    raw counts, a copy of those cells is scaled to 10,000 counts and logarithmised.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    n_genes
        The most genes to keep for each side.
    method
        Scanpy's test: `"t-test"`, `"t-test_overestim_var"` or `"wilcoxon"`.
    layer, use_raw
        Where to read the genes. As in scanpy, the default is `raw` if there is one, and else `X`.
    gene_symbols
        A column of `var` with the names to report, if `var_names` are identifiers.
    mask_var
        The genes to consider: a column of `var`, or an array, of `True` and `False`.
    min_in_group_fraction
        The share of a side's cells that must express a gene for it to be that side's marker.
    modality
        For a MuData, the modality to read; by default `"rna"`, or else the first.
    max_cells
        The most cells to draw from each side.
    key, groupby
        As in :func:`~sc_topo.get.hierarchy`.
    key_added
        The key in `uns`; by default `<key>_markers`, where the plots look for it.
    random_state
        The seed of the draw.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with `uns["tec_u_markers"]["params"]` and `uns["tec_u_markers"]["table"]`
    written. The table lists each side's genes from the best, in these columns:

    `node`, `side`
        The split, and the branch in which the gene is higher, as numbered in
        :func:`~sc_topo.get.hierarchy`. A split with a side of one cell has no rows.
    `n_cells`, `n_other`
        The number of cells on that side, and on the other.
    `gene`, `score`, `logfoldchange`, `pval_adj`
        The gene, and scanpy's figures for it.
    `pct_side`, `pct_other`
        The share of the cells on each side, from 0 to 1, in which the gene is above zero.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> st.tl.tec_u(adata, n_clusters=2)
    >>> st.tl.split_markers(adata)
    >>> "CD3D" in set(adata.uns["tec_u_markers"]["table"]["gene"])
    True
    """
    check_count("n_genes", n_genes)
    check_count("max_cells", max_cells, 2)
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {get_args(Method)}; got {method!r}.")
    if not 0 <= min_in_group_fraction <= 1:
        raise ValueError(f"min_in_group_fraction must be 0 to 1; got {min_in_group_fraction!r}.")
    target = f"{key}_markers" if key_added is None else key_added
    check_free(adata, target, replaces={"table"})
    clusters = load_clusters(adata, key, groupby)[1]
    options = MarkerOptions(
        n_genes=n_genes,
        method=method,
        layer=layer,
        use_raw=use_raw,
        gene_symbols=gene_symbols,
        mask_var=mask_var if mask_var is None or isinstance(mask_var, str) else np.array(mask_var),
        min_in_group_fraction=min_in_group_fraction,
        modality=modality,
        max_cells=max_cells,
        random_state=random_state,
    )
    options = options._replace(use_raw=options.expression(adata).is_raw)
    table = rank_splits(adata, clusters, options)
    recorded = params(key=key, groupby=clusters.column, **options._asdict())
    adata = copy_of(adata) if copy else adata
    write_slots(adata, uns={target: {"params": recorded, "table": table}})
    return adata if copy else None
