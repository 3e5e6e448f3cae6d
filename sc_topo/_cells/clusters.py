"""The stored tree as seen from one column of labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._cells.tree import CellTree, find_labels, load_tree, obs_column
from sc_topo.core.cells.matching import Overlaps, arrange
from sc_topo.core.cells.tree import depths, node_sums, spans
from sc_topo.core.types import Bools, Floats, Ints, Ints32

SAME_NODE = 0.8  # the Jaccard index from which a group of cells counts as a node of the stored tree


class Clusters(NamedTuple):
    """A binary tree over the labels of one `obs` column.

    Node `i` is the label `names[i]`, and the splits follow the labels. A label need not be a branch
    of the stored tree, so its cells are those of `codes` and not those of `nodes`.
    """

    column: str
    names: list[Any]
    codes: Ints32  #: each cell's label, or -1 if it has none or lies outside the tree
    overlaps: Overlaps  #: of the labels with the clubs
    children: Ints
    sizes: Ints
    support: Floats  #: NaN for a label, and for a split between labels within one club
    heights: Floats
    titles: list[str]  #: the name that the user gave to each node, or ""
    nodes: Ints  #: the nearest node in the `CellTree`
    #: Each node's number in the stored tree. Nodes that it lacks are numbered past its end.
    numbers: Ints
    is_stored: Bools  #: whether the stored tree has each node

    def spans(self) -> tuple[Ints, Ints]:
        """Return where each node's labels start and stop in `leaf_order`."""
        return spans(self.children, np.ones(len(self.names)))

    def parents(self) -> Ints:
        """Return the node above each node, and -1 for the root."""
        parents = np.full(len(self.nodes), -1)
        parents[self.children] = np.arange(len(self.names), len(self.nodes))[:, None]
        return parents

    def order(self) -> Ints:
        """Return the nodes with each parent before its branches."""
        return np.lexsort((depths(self.children), self.spans()[0]))

    def leaf_order(self) -> Ints:
        """Return the labels' positions in the order in which they are drawn."""
        return np.argsort(self.spans()[0][: len(self.names)])

    def find(self, wanted: Any) -> list[int]:
        """Return the nodes of one label or several. The name of a branch counts as its label."""
        known = {str(label): leaf for leaf, label in enumerate(self.names)}
        for node in range(len(self.names), len(self.titles)):
            known.setdefault(self.titles[node], node)
        known.pop("", None)
        if not (places := find_labels(wanted, list(known), self.column)):
            raise ValueError(f"List at least one label of obs[{self.column!r}]; got {wanted!r}.")
        nodes = list(known.values())
        return [nodes[place] for place in places]

    def ancestor(self, nodes: Sequence[int]) -> int:
        """Return the lowest node that holds all of these."""
        starts, stops = self.spans()
        first, last = starts[list(nodes)].min(), stops[list(nodes)].max()
        return int(np.argmax((starts <= first) & (stops >= last)))

    def beneath(self, nodes: Sequence[int]) -> Bools:
        """Mark the labels that lie in any of these nodes."""
        starts, stops = self.spans()
        places = starts[: len(self.names), None]
        marked: Bools = ((starts[list(nodes)] <= places) & (places < stops[list(nodes)])).any(
            axis=1
        )
        return marked

    def linkage(self) -> Floats:
        """Return scipy's linkage matrix over the labels."""
        count = len(self.names)
        labels_below = node_sums(self.children, np.ones(count))[count:]
        return np.column_stack([self.children, self.heights[count:], labels_below])

    def label_of_club(self, n_clubs: int) -> Ints32:
        """Return the commonest label in each club, or -1 where no cell has one."""
        labels, clubs, cells = self.overlaps
        commonest, order = np.full(n_clubs, -1, np.int32), np.argsort(cells, kind="stable")
        commonest[clubs[order]] = labels[order]
        return commonest

    def sample(self, most: int, rng: np.random.Generator) -> Ints:
        """Return the sorted positions of a random `most` cells of each label, or of all it has."""
        return sample_cells(self.codes, most, rng)


def sample_cells(codes: np.ndarray, most: int, rng: np.random.Generator) -> Ints:
    """Return the sorted positions of up to `most` random cells of each code but -1."""
    # Thinning to a few more than are needed spares sorting ten million cells.
    sizes = np.bincount(codes + np.intp(1))[1:].clip(min=1)
    chance = np.append((most + 5 * most**0.5 + 10) / sizes, 0).astype(np.float32)
    lots = rng.random(len(codes), np.float32)
    cells = np.flatnonzero(lots < chance[codes])
    cells = cells[np.lexsort((lots[cells], codes[cells]))]
    labels = codes[cells]
    return np.sort(cells[np.arange(len(cells)) - labels.searchsorted(labels) < most])


def clusters_of(tree: CellTree, column: pd.Series) -> Clusters:
    """Arrange the labels of any column along the tree."""
    if column.dtype.kind == "f" and (column.dropna() % 1).any():
        raise ValueError(f"obs[{column.name!r}] holds measurements. Pass a column of labels.")
    hierarchy, labels = tree.hierarchy, pd.Categorical(column)
    codes = labels.codes if tree.outside is None else np.where(tree.clubs < 0, -1, labels.codes)
    label, club, cells = _count_pairs(codes, tree.clubs, len(labels.categories), hierarchy.n_clubs)
    used, label = np.unique(label, return_inverse=True)
    if not len(used):
        raise ValueError(f"obs[{column.name!r}] has no label for any cell of the tree.")
    position = np.full(len(labels.categories) + 1, -1, np.int32)
    position[used] = np.arange(len(used))
    overlaps = Overlaps(label, club, cells)
    children, sizes, nodes, jaccard = arrange(hierarchy.children, hierarchy.sizes, overlaps)

    # A label and the split above it may resemble the same node, which then goes to the closer.
    by_fit = np.argsort(-jaccard, kind="stable")
    is_stored = np.zeros(len(nodes), bool)
    is_stored[by_fit[np.unique(nodes[by_fit], return_index=True)[1]]] = True
    is_stored &= jaccard >= SAME_NODE
    n_stored = len(tree.from_stored)
    is_split = (np.arange(len(nodes)) >= len(used)) & (nodes >= hierarchy.n_clubs)
    support = np.full(len(nodes), np.nan)
    support[is_split] = hierarchy.support[nodes[is_split] - hierarchy.n_clubs]
    shown = np.where(is_stored | is_split, nodes, -1).tolist()
    return Clusters(
        column=str(column.name),
        names=labels.categories[used].tolist(),
        codes=position[codes],
        overlaps=overlaps,
        children=children,
        sizes=sizes,
        support=support,
        heights=np.where(is_split, hierarchy.heights()[nodes], 0),
        titles=[tree.names.get(node, "") for node in shown],
        nodes=nodes,
        numbers=np.where(is_stored, tree.numbers[nodes], n_stored + np.arange(len(nodes))),
        is_stored=is_stored,
    )


def _count_pairs(
    codes: np.ndarray, clubs: Ints32, n_labels: int, n_clubs: int
) -> tuple[Ints, Ints, Ints]:
    """Return each pair of a label and a club that has cells, and how many."""
    pairs = codes.astype(np.int64)
    pairs += 1  # so that cells without a label, whose club is -1 or more, count below `width`
    pairs *= (width := n_clubs + 1)
    pairs += clubs
    pairs += 1
    if n_labels * n_clubs <= 4 * len(pairs):
        cells = np.bincount(pairs)
        pairs, cells = np.flatnonzero(cells), cells[cells > 0]
    else:
        pairs, cells = np.unique(pairs, return_counts=True)
    labelled = pairs >= width
    return pairs[labelled] // width - 1, pairs[labelled] % width - 1, cells[labelled]


def load_clusters(adata: AnnData, key: str, groupby: str | None) -> tuple[CellTree, Clusters]:
    """Read the tree under `key`, and arrange along it the labels of `groupby` or else `key`."""
    tree = load_tree(adata, key)
    return tree, clusters_of(tree, obs_column(adata, groupby or key))
