"""The hierarchy as it is stored in an AnnData, and the labels that come from it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._slots import check_key, lookup
from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.cells.tree import cluster_nodes, layout, node_sums, rename
from sc_topo.core.types import Bools, Floats32, Ints, Ints32

FORMAT_VERSION = 1
MAX_CORRELATED = 1000  # clusters, above which the dendrogram holds no correlation matrix


class Clusters(NamedTuple):
    """The part of a tree above the clusters of one `obs` column. Leaf `i` is `names[i]`."""

    names: list[Any]
    children: Ints
    nodes: Ints  #: the number that each node has in the whole tree


class CellTree(NamedTuple):
    """A hierarchy, and the cells that it labels."""

    hierarchy: Hierarchy
    clubs: Ints32  #: of each cell, or -1 outside `restrict_to`
    centres: Floats32  #: of each club in the embedding; no columns without one
    prefix: str  #: of the labels, under `restrict_to`
    outside: pd.Series | None  #: the labels that cells outside `restrict_to` keep

    def to_uns(self) -> dict[str, Any]:
        """Return the tree as flat arrays, for `uns[key]`."""
        extras = {"entropy": self.hierarchy.entropy(), "centres": self.centres}
        return {
            "format": FORMAT_VERSION,
            "prefix": self.prefix,
            **self.hierarchy._asdict(),
            **extras,
        }

    def club_column(self) -> pd.Categorical:
        """Return each cell's club."""
        return pd.Categorical.from_codes(self.clubs, _numbers(self.hierarchy.n_clubs))

    def column(self, cut: Bools) -> pd.Categorical:
        """Return each cell's cluster in a cut."""
        cluster_of_club, nodes = self.hierarchy.clusters(cut)
        codes, names = cluster_of_club.take(self.clubs), _numbers(len(nodes), self.prefix)
        if self.outside is None:
            return pd.Categorical.from_codes(codes, names, validate=False)
        kept = pd.Categorical(self.outside[self.clubs < 0]).remove_unused_categories()
        others = [str(name) for name in kept.categories]
        if clash := set(others) & set(names):
            raise ValueError(
                f"Cells outside restrict_to are already called {min(clash)!r}; rename them."
            )
        codes[self.clubs < 0] = np.where(kept.codes < 0, -1, kept.codes.astype(int) + len(names))
        return pd.Categorical.from_codes(codes, names + others)

    def above(self, cut: Bools) -> Clusters:
        """Return the tree down to a cut, with the names that `column` gives its clusters."""
        nodes = self.hierarchy.clusters(cut)[1]
        return self._clusters(_numbers(len(nodes), self.prefix), nodes, cut)

    def clusters_of(self, column: pd.Series) -> Clusters:
        """Find the node behind each label of a column, whatever the user has renamed it to."""
        children, inside = self.hierarchy.children, self.clubs >= 0
        labels = pd.Categorical(column[inside]).remove_unused_categories()
        label_of_club = np.empty(self.hierarchy.n_clubs, np.int64)
        label_of_club[self.clubs[inside]] = labels.codes
        # A node holds one label if and only if the labels beneath it have no variance.
        powers = node_sums(children, label_of_club[:, None] ** np.arange(3))
        cut = (powers[:, 0] * powers[:, 2] != powers[:, 1] ** 2)[self.hierarchy.n_clubs :]
        whole_clubs = np.array_equal(label_of_club[self.clubs[inside]], labels.codes)
        if not whole_clubs or label_of_club.min() < 0 or cut.sum() + 1 != len(labels.categories):
            raise ValueError(
                f"The labels in obs[{column.name!r}] are not branches of the stored tree. Pass as "
                "groupby a column from tec_u, cut, split or merge, with each label used once."
            )
        nodes = np.empty(len(labels.categories), np.int64)
        nodes[label_of_club] = cluster_nodes(children, cut)
        return self._clusters(list(labels.categories), nodes, cut)

    def _clusters(self, names: list[Any], leaves: Ints, cut: Bools) -> Clusters:
        nodes = np.concatenate([leaves, self.hierarchy.n_clubs + np.flatnonzero(cut)])
        return Clusters(names, rename(self.hierarchy.children, nodes), nodes)

    def linkage(self, clusters: Clusters) -> np.ndarray:
        """Return scipy's linkage matrix over the clusters."""
        count = len(clusters.names)
        heights = self.hierarchy.heights()[clusters.nodes[count:]]
        leaves_below = node_sums(clusters.children, np.ones(count))[count:]
        return np.column_stack([clusters.children, heights, leaves_below])

    def dendrogram(self, column: str, clusters: Clusters) -> dict[str, Any]:
        """Return the `uns` entry by which scanpy's plots order a column, if they can take one."""
        count = len(clusters.names)
        if count < 2 or self.outside is not None:
            return {}
        linkage = self.linkage(clusters)
        positions = 5 + 10 * layout(clusters.children)  # scipy's spacing
        heights = np.concatenate([np.zeros(count), linkage[:, 2]])
        order = np.argsort(positions[:count])
        names = [str(clusters.names[leaf]) for leaf in order]
        left, right = clusters.children.T
        entry = {
            "linkage": linkage,
            "groupby": [column],
            "linkage_method": "tec_u",
            "categories_ordered": names,
            "categories_idx_ordered": order,
            "dendrogram_info": {
                "icoord": positions[np.column_stack([left, left, right, right])],
                "dcoord": np.column_stack([heights[left], *[heights[count:]] * 2, heights[right]]),
                "ivl": names,
                "leaves": order,
            },
        }
        if self.centres.shape[1] > 1 and count <= MAX_CORRELATED:
            sizes = self.hierarchy.sizes[: self.hierarchy.n_clubs, None]
            sums = node_sums(self.hierarchy.children, self.centres * sizes)[clusters.nodes[:count]]
            with np.errstate(invalid="ignore", divide="ignore"):
                entry |= {"cor_method": "pearson", "correlation_matrix": np.corrcoef(sums)}
        return {f"dendrogram_{column}": entry}


def _numbers(count: int, prefix: str = "") -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


def holds_tree(adata: AnnData, key: str) -> bool:
    """Return whether `uns[key]` is a stored hierarchy."""
    entry = adata.uns.get(key)
    return isinstance(entry, Mapping) and "children" in entry


def check_free(adata: AnnData, key: str, replaces: Collection[str] = ()) -> None:
    """Refuse a key under which another kind of result, such as a tree or a graph, is stored."""
    check_key(key)
    entry = adata.uns.get(key, {})
    taken = not isinstance(entry, Mapping) or set(entry) - {"params", *replaces}
    if taken or holds_tree(adata, key.removesuffix("_club")):
        raise ValueError(
            f"Writing to {key!r} would destroy another result. Pass another key_added."
        )


def load_tree(adata: AnnData, key: str) -> CellTree:
    """Read the tree under `key`, and check that it is the tree of these cells."""
    if not holds_tree(adata, key):
        raise KeyError(
            f"adata.uns has no hierarchy under {key!r}. Run st.tl.tec_u, or pass its key."
        )
    stored = adata.uns[key]
    if stored["format"] > FORMAT_VERSION:
        raise ValueError(f"uns[{key!r}] was written by a newer sc_topo. Upgrade scanpy-topo.")
    hierarchy = Hierarchy(
        children=np.array(stored["children"], np.int64),
        sizes=np.array(stored["sizes"], np.int64),
        node_entropy=np.array(stored["node_entropy"], np.float64),
        support=np.array(stored["support"], np.float64),
        auto_clusters=int(stored["auto_clusters"]),
        nested=bool(stored["nested"]),
    )
    # Clubs are matched by name, which travels with each cell however the cells are reordered.
    column = pd.Categorical(lookup(adata, "obs", f"{key}_club"))
    known = pd.Index(_numbers(hierarchy.n_clubs)).get_indexer(column.categories.astype(str))
    clubs = np.append(known, -1).astype(np.int32)[column.codes]
    if not np.array_equal(np.bincount(clubs[clubs >= 0]), hierarchy.sizes[: hierarchy.n_clubs]):
        raise ValueError(
            f"The tree in uns[{key!r}] was built on {hierarchy.sizes[-1]:,} cells that are not the "
            f"{np.sum(clubs >= 0):,} in obs['{key}_club']: cells were dropped or added, or that "
            "column was changed. Run st.tl.tec_u again, or do this before subsetting."
        )
    outside = lookup(adata, "obs", key) if (clubs < 0).any() else None
    return CellTree(hierarchy, clubs, np.asarray(stored["centres"]), stored["prefix"], outside)


def load_clusters(adata: AnnData, key: str, groupby: str | None) -> tuple[CellTree, Clusters]:
    """Read the tree under `key`, and its part above the clusters of `groupby` or else `key`."""
    tree = load_tree(adata, key)
    return tree, tree.clusters_of(lookup(adata, "obs", groupby or key))


def find_labels(wanted: Any, names: Sequence[Any], column: str) -> list[int]:
    """Return the positions of one label or several. `3` finds `"3"`."""
    position = {str(name): index for index, name in enumerate(names)}
    labels = [str(label) for label in ([wanted] if np.isscalar(wanted) else wanted)]
    if missing := [label for label in labels if label not in position]:
        raise ValueError(f"obs[{column!r}] has no label {missing[0]!r}. It has: {list(position)}.")
    return [position[label] for label in dict.fromkeys(labels)]
