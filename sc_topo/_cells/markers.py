"""The genes that tell apart the two sides of each split, by scanpy's tests."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.clusters import Clusters
from sc_topo._cells.expression import Expression, find_expression
from sc_topo._cells.node_results import TOLERANCE, find_nodes
from sc_topo._cells.preprocess import holds_counts
from sc_topo._cells.tree import uns_entry
from sc_topo._logging import log, progress
from sc_topo.core.types import Bools, Ints

Method: TypeAlias = Literal["t-test", "t-test_overestim_var", "wilcoxon"]

COLUMNS = {
    "node": int,
    "side": int,
    "n_cells": int,
    "gene": object,
    "score": float,
    "logfoldchange": float,
    "pval_adj": float,
    "pct_side": float,
    "pct_other": float,
    "n_other": int,
}
SIDES = ["first", "second"]
SPLITS_AT_ONCE = 16  # whose cells are read together
TARGET_SUM = 10_000  # to which raw counts are scaled
#: Added to the difference in the share of cells that express a gene, so that the score alone ranks
#: the genes of a panel that every cell expresses.
LEAST_SWITCH = 0.01


class MarkerOptions(NamedTuple):
    """The options of `tl.split_markers`."""

    n_genes: int = 10
    method: Method = "t-test"
    layer: str | None = None
    use_raw: bool | None = None
    gene_symbols: str | None = None
    mask_var: Any = None
    min_in_group_fraction: float = 0.1
    modality: str | None = None
    max_cells: int = 1000
    random_state: int | None = 0

    def expression(self, adata: AnnData) -> Expression:
        """Return the values to rank."""
        return find_expression(adata, self.layer, self.use_raw, self.gene_symbols, self.modality)


def rank_splits(
    adata: AnnData, clusters: Clusters, options: MarkerOptions, splits: Sequence[int] | None = None
) -> pd.DataFrame:
    """Return the markers of some rows of `clusters.children`, by default all from the root down."""
    expression = options.expression(adata)
    if not len(expression.genes):
        raise ValueError("adata has no expression values to rank. Pass a layer, or set X.")
    columns = np.flatnonzero(_mask(expression, options.mask_var))
    genes = expression.genes[columns].to_numpy(object)
    splits = range(len(clusters.children))[::-1] if splits is None else splits
    drawn = _draw_sides(expression, clusters, options)
    splits = [s for s in splits if min(len(drawn[side]) for side in clusters.children[s]) > 1]

    rows: list[tuple[Any, ...]] = []
    for done, split in enumerate(progress(splits, total=len(splits), label="markers")):
        if done % SPLITS_AT_ONCE == 0:
            coming = clusters.children[splits[done : done + SPLITS_AT_ONCE]].ravel()
            cells = np.unique(np.concatenate([drawn[side] for side in coming]))
            batch = _logarithms(expression, cells, columns)
        sides = clusters.children[split]
        first, second = (cells.searchsorted(drawn[side]) for side in sides)
        node = clusters.numbers[len(clusters.names) + split]
        ranked = _rank(batch, first, second, options)
        for side, other, (best, figures) in zip(sides, sides[::-1], ranked, strict=True):
            about = node, clusters.numbers[side], clusters.sizes[side]
            rows += [(*about, genes[g], *figures[g], clusters.sizes[other]) for g in best]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS).astype({"gene": "category"})


def _mask(expression: Expression, mask_var: Any) -> Bools:
    if mask_var is None:
        return np.ones(len(expression.genes), bool)
    where = "adata.raw.var" if expression.is_raw else "adata.var"
    if isinstance(mask_var, str) and mask_var not in expression.var:
        raise KeyError(f"{where} has no {mask_var!r}. It has: {list(expression.var)}.")
    mask = np.asarray(expression.var[mask_var] if isinstance(mask_var, str) else mask_var)
    if mask.dtype != bool or mask.shape != expression.genes.shape or not mask.any():
        raise ValueError(
            f"mask_var must be True or False for each of the {len(expression.genes):,} genes of "
            f"{where}, and True for at least one."
        )
    return mask


def _draw_sides(expression: Expression, clusters: Clusters, options: MarkerOptions) -> list[Ints]:
    """Return random cells of every node, in which its clusters have their true shares."""
    rng = np.random.default_rng(options.random_state)
    cells = rng.permutation(expression.draw(clusters, options.max_cells, rng))
    cells = cells[np.argsort(clusters.codes[cells], kind="stable")]
    labels = clusters.codes[cells]
    starts = labels.searchsorted(np.arange(len(clusters.names)))
    # Each node takes the cells that come first in their own cluster, relative to its size.
    turn = (np.arange(len(cells)) - starts[labels] + 0.5) / clusters.sizes[labels]
    drawn = np.split(np.arange(len(cells)), starts[1:])
    for left, right in clusters.children:
        both = np.concatenate([drawn[left], drawn[right]])
        drawn.append(both[np.argsort(turn[both], kind="stable")[: options.max_cells]])
    return [cells[each] for each in drawn]


class _Batch(NamedTuple):
    values: Any
    uns: dict[str, Any]  #: where scanpy finds the base of the logarithms


def _logarithms(expression: Expression, cells: Ints, columns: Ints) -> _Batch:
    """Read some cells, and normalise them if they are raw counts."""
    values, base = expression.read(cells), expression.log_base
    if holds_counts(values):
        values, base = expression.logarithms(values, TARGET_SUM), None
    values = values if len(columns) == values.shape[1] else values[:, columns]
    return _Batch(values, {"log1p": {"base": base}})


def _rank(
    batch: _Batch, first: Ints, second: Ints, options: MarkerOptions
) -> list[tuple[Ints, np.ndarray]]:
    """Return for both sides the best genes, and every gene's figures in the order of `COLUMNS`."""
    import scanpy as sc

    pair = AnnData(batch.values[np.concatenate([first, second])], uns=batch.uns)
    pair.obs["side"] = pd.Categorical.from_codes(
        np.repeat([0, 1], [len(first), len(second)]), SIDES
    )
    with warnings.catch_warnings(action="ignore"):  # about genes that are constant or negative
        sc.tl.rank_genes_groups(pair, "side", method=options.method, key_added="ranks")
    ranks = pair.uns["ranks"]
    expressed = pair.X > 0
    shares = [
        np.ravel(expressed[part].sum(axis=0)) / len(cells)
        for part, cells in ((np.s_[: len(first)], first), (np.s_[len(first) :], second))
    ]
    found = []
    for side, own, other in zip(SIDES, shares, shares[::-1], strict=True):
        by_gene = np.argsort(ranks["names"][side].astype(np.int64))
        tests = [ranks[name][side][by_gene] for name in ("scores", "logfoldchanges", "pvals_adj")]
        # Ribosomal genes score highly with a small shift in every cell; a marker switches on.
        merit = tests[0] * ((own - other).clip(min=0) + LEAST_SWITCH)
        eligible = np.flatnonzero((tests[0] > 0) & (own >= options.min_in_group_fraction))
        best = eligible[np.argsort(-merit[eligible], kind="stable")[: options.n_genes]]
        found.append((best, np.column_stack([*tests, own, other])))
    return found


def current_markers(adata: AnnData, key: str, clusters: Clusters) -> pd.DataFrame | None:
    """Return the markers of the splits of `clusters`, or `None` if `split_markers` has not run.

    Stored rows are used while both sides of their split keep their cells. Other splits are ranked
    now, with the stored options.
    """
    if "table" not in (entry := uns_entry(adata, f"{key}_markers")):
        return None
    table, recorded = entry["table"], entry["params"]
    if "n_other" not in table:  # as stored by 0.2.0, whose nodes were all branches
        sizes = uns_entry(adata, key)["sizes"]
        table = table.assign(n_other=sizes[table["node"]] - table["n_cells"])
    table, rule = table.reindex(columns=list(COLUMNS)), (recorded.get("groupby", key), "markers")
    node = find_nodes(clusters, table["node"], table["n_cells"] + table["n_other"], *rule)
    side = find_nodes(clusters, table["side"], table["n_cells"], *rule)
    change = (clusters.sizes[node] - clusters.sizes[side]) / table["n_other"].to_numpy() - 1
    holds = (side >= 0) & (node >= 0) & (clusters.parents()[side] == node)
    holds &= np.abs(change) <= TOLERANCE["markers"]

    missing = np.setdiff1d(np.arange(len(clusters.children)), node[holds] - len(clusters.names))
    if not len(missing):
        return table[holds]
    options = MarkerOptions(**{k: v for k, v in recorded.items() if k in MarkerOptions._fields})
    try:
        fresh = rank_splits(adata, clusters, options, missing[::-1].tolist())
    except (KeyError, ValueError) as error:
        log.warning(f"Some splits have no markers; run st.tl.split_markers again. {error.args[0]}")
        return table[holds]
    parts = [part.astype({"gene": object}) for part in (table[holds], fresh)]
    return pd.concat(parts, ignore_index=True).astype({"gene": "category"})
