"""Names for clusters and for the branches above them."""

import re
from collections.abc import Mapping
from itertools import compress
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.clusters import Clusters, clusters_of, load_clusters
from sc_topo._cells.relabel import renamed
from sc_topo._cells.tree import (
    CellTree,
    distinct,
    names_to_uns,
    obs_column,
    stored_names,
    uns_entry,
)
from sc_topo._io.node_names import read_node_names
from sc_topo._logging import listing, log
from sc_topo._slots import copy_of, level_columns, write_slots
from sc_topo.core.cells.tree import cluster_nodes, mixed_splits


def name(
    adata: AnnData,
    names: Mapping[Any, str | None] | str | PathLike[str],
    *,
    key: str = "tec_u",
    groupby: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Name clusters, and the branches above them.

    The names are kept in the tree, so they last through subsets and saving. Every level and every
    cut that reaches a named node uses its name as the label, and plots and exports show it.

    Parameters
    ----------
    adata
        Cells on which :func:`~sc_topo.tl.tec_u` has run.
    names
        A dictionary in which a label names that cluster, and a tuple of labels names the lowest
        node above those clusters. A branch that has a name can be given by it, and `None` takes
        its name away. Clusters that get the same name become one label of `groupby`.

        Or the path of the CSV file that the page of :func:`~sc_topo.pl.report` saves. It has the
        columns `node`, as in :func:`~sc_topo.get.hierarchy`, and `name`.
    key
        The key that `tec_u` wrote to.
    groupby
        The `obs` column that holds the labels; by default `key`.
    copy
        Return a copy and leave `adata` alone.

    Returns
    -------
    `None`, or the copy, with the names in `uns[key]`, and the clusters renamed in `obs[groupby]`,
    `obs[key]`, the levels and the cuts. Each cluster keeps its colour.

    Examples
    --------
    >>> adata = st.datasets.simulate_markers(4)
    >>> st.tl.tec_u(adata, n_clusters=4)
    >>> st.tl.name(adata, {"0": "T", "1": "B", ("0", "1", "2", "3"): "Blood"})
    >>> list(adata.obs["tec_u"].cat.categories)
    ['T', 'B', '2', '3']
    >>> st.get.hierarchy(adata)["name"].iloc[0]
    'Blood'
    """
    tree, clusters = load_clusters(adata, key, groupby)
    entry = uns_entry(adata, key)
    if isinstance(names, str | PathLike):
        of_labels, of_nodes = _read_names(names, tree, clusters, entry["sizes"])
    else:
        of_labels, of_nodes = _resolve(names, clusters)
    column, colors = renamed(adata, clusters.column, of_labels)
    whole = _branches(
        tree, clusters_of(tree, pd.Series(column)), {t: t for t in of_labels.values()}
    )
    # Clusters that now share a label keep any names of their own, for finer cuts.
    parts = {n: t for n, t in _branches(tree, clusters, of_labels).items() if n not in tree.names}
    of_nodes = parts | whole | of_nodes
    columns = _follow(adata, key, tree, of_nodes)
    # Levels must keep their clusters apart, and the tree finds its clubs by their labels.
    if of_labels and clusters.column not in [*level_columns(adata, key), f"{key}_club"]:
        columns[clusters.column] = column, colors

    image, numbers = tree.from_stored, tree.numbers
    stored = {n: t for n, t in stored_names(entry).items() if of_nodes.get(image[n], t) is not None}
    stored |= {int(numbers[node]): text for node, text in of_nodes.items() if text is not None}
    entry = {k: v for k, v in entry.items() if k not in ("named_nodes", "names")}
    obs = {title: labels for title, (labels, _) in columns.items()}
    uns = {f"{title}_colors": shades for title, (_, shades) in columns.items()}
    adata = copy_of(adata) if copy else adata
    write_slots(adata, obs=obs, uns={**uns, key: entry | names_to_uns(stored)})
    return adata if copy else None


def _resolve(
    names: Mapping[Any, str | None], clusters: Clusters
) -> tuple[dict[Any, str], dict[int, str | None]]:
    """Return the new names of labels, and those of the nodes above them."""
    if not hasattr(names, "items"):
        raise ValueError("names must be a dictionary such as {'0': 'T cells'}, or a file's path.")
    count = len(clusters.names)
    of_labels: dict[Any, str] = {}
    of_nodes: dict[int, str | None] = {}
    for labels, text in names.items():
        node = clusters.ancestor(listed := clusters.find(labels))
        others = clusters.beneath([node]) & ~clusters.beneath(listed)
        if others.any() and text is not None:
            log.warning(
                f"{text!r} also covers {listing(compress(clusters.names, others))}, which lie in "
                f"the lowest branch above {labels!r}."
            )
        if not (isinstance(text, str) and text.strip()) and not (text is None and node >= count):
            raise ValueError(f"The name of {labels!r} must be some text; got {text!r}.")
        if node < count:
            of_labels[clusters.names[node]] = str(text)
        else:
            of_nodes[int(clusters.nodes[node])] = text
    return of_labels, of_nodes


def _read_names(
    path: str | PathLike[str], tree: CellTree, clusters: Clusters, stored_sizes: np.ndarray
) -> tuple[dict[Any, str], dict[int, str | None]]:
    """Read a file of names, and check that its nodes are those of this tree."""
    shown = {number: node for node, number in enumerate(clusters.numbers.tolist())}
    of_labels: dict[Any, str] = {}
    of_nodes: dict[int, str | None] = {}
    for number, text, n_cells in read_node_names(path):
        node, sizes = -1, []
        if 0 <= number < len(stored_sizes):
            node = int(tree.from_stored[number])
            # The file may date from before some cells were dropped, or from after.
            sizes += [stored_sizes[number], tree.hierarchy.sizes[node] if node >= 0 else 0]
        if number in shown:
            node = int(clusters.nodes[shown[number]])
            sizes.append(clusters.sizes[shown[number]])
        if not sizes or n_cells < min(sizes) or n_cells > max(sizes):
            raise ValueError(
                f"{path} names node {number}, which this tree lacks or has with other cells. "
                "Use the cells, key and groupby from which the report was written."
            )
        if shown.get(number, np.inf) < len(clusters.names):
            of_labels[clusters.names[shown[number]]] = text
        elif node >= 0:
            of_nodes[node] = text
    return of_labels, of_nodes


def _branches(
    tree: CellTree, clusters: Clusters, names: Mapping[Any, str]
) -> dict[int, str | None]:
    """Give each label's name to the largest nodes whose clubs all have mostly that label."""
    children, n_clubs = tree.hierarchy.children, tree.hierarchy.n_clubs
    labels, clubs, cells = clusters.overlaps
    found: dict[int, str | None] = {}
    for leaf, label in enumerate(clusters.names):
        if label in names:
            foreign = np.ones(n_clubs, bool)
            foreign[clubs[(labels == leaf) & (2 * cells > tree.hierarchy.sizes[clubs])]] = False
            tops = cluster_nodes(children, mixed_splits(children, foreign))
            found |= dict.fromkeys(tops[~foreign].tolist(), names[label])
    return found


def _follow(
    adata: AnnData, key: str, tree: CellTree, given: Mapping[int, str | None]
) -> dict[str, tuple[pd.Categorical, list[str]]]:
    """Return `obs[key]`, the levels and the cuts, wherever new names change their labels."""
    cuts = [column for column in adata.obs.columns if _is_cut(adata.uns.get(column), key)]
    levels = level_columns(adata, key)
    labelled: dict[str, dict[Any, int]] = {}  # in each column, the node of each label or -1
    for column in [key] * (key in adata.obs) + levels + cuts:
        found = clusters_of(tree, obs_column(adata, column))
        exact = found.is_stored & (found.sizes == tree.hierarchy.sizes[found.nodes])
        nodes = np.where(exact, found.nodes, -1).tolist()
        labelled[column] = dict(zip(found.names, nodes, strict=False))

    # Once "3" is "T", a level's "3,0" is "T,0" and its "3+5" is "T+5".
    before = tree.named_labels()
    after = tree._replace(names={n: t for n, t in {**tree.names, **given}.items() if t})
    news = {node: text for node, text in after.named_labels().items() if before.get(node) != text}
    stems = {str(x): news[n] for c in levels for x, n in labelled[c].items() if n in news}
    either = "|".join(map(re.escape, sorted(stems, key=len, reverse=True))) or "(?!)"
    stem = re.compile(rf"^(?:{either})(?=[,+])|(?<=\+)(?:{either})(?=\+|$)")

    changed = {}
    for column, nodes_of in labelled.items():
        labels = [str(label) for label in nodes_of]
        pairs = list(zip(labels, nodes_of.values(), strict=True))
        if column in levels:
            pairs = [
                (x if n in before else stem.sub(lambda m: stems[m[0]], x), n) for x, n in pairs
            ]
        if column == key:
            texts = [given.get(node) or label for label, node in pairs]
        else:
            texts = distinct([news.get(node, label) for label, node in pairs])
        if texts != labels:
            changed[column] = renamed(adata, column, dict(zip(nodes_of, texts, strict=True)))
    return changed


def _is_cut(entry: Any, key: str) -> bool:
    options = entry.get("params", {}) if isinstance(entry, Mapping) else {}
    return set(options) == {"key", "n_clusters"} and bool(options["key"] == key)
