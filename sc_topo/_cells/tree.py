"""The hierarchy as it is stored in an AnnData, and as it applies to the cells at hand.

`uns[key]` always holds the tree as it was built. `load_tree` prunes it to the cells that are left,
so a subset needs no step of its own. What users see of a node, and what is stored about it, goes by
its *number* in the stored tree, which pruning does not change.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._logging import listing
from sc_topo._slots import check_key, lookup
from sc_topo.core.cells.hierarchy import Hierarchy
from sc_topo.core.cells.pruning import shrink
from sc_topo.core.cells.tree import spans
from sc_topo.core.types import Bools, Floats32, Ints, Ints32

FORMAT_VERSION = 1


class CellTree(NamedTuple):
    """A hierarchy, and the cells that it labels."""

    hierarchy: Hierarchy
    clubs: Ints32  #: of each cell, or -1 outside `restrict_to`
    centres: Floats32  #: of each club in the embedding; no columns without one
    prefix: str  #: of the labels, under `restrict_to`
    outside: pd.Series | None  #: the labels that cells outside `restrict_to` keep
    image: Ints | None = None  #: see `from_stored`; a new tree has none
    names: Mapping[int, str] = MappingProxyType({})  #: that the user gave to nodes

    @property
    def from_stored(self) -> Ints:
        """For each stored node, the node that holds what is left of its cells, or -1."""
        return np.arange(len(self.hierarchy.sizes)) if self.image is None else self.image

    @property
    def numbers(self) -> Ints:
        """Each node's number in the stored tree: that of the lowest stored node with its cells."""
        nodes, lowest = np.unique(self.from_stored, return_index=True)
        return lowest[nodes >= 0]

    def to_uns(self) -> dict[str, Any]:
        """Return the tree as flat arrays, for `uns[key]`."""
        return {
            "format": FORMAT_VERSION,
            "prefix": self.prefix,
            **self.hierarchy._asdict(),
            "entropy": self.hierarchy.entropy(),
            "centres": self.centres,
            **names_to_uns(self.names),
        }

    def club_column(self) -> pd.Categorical:
        """Return each cell's club."""
        return pd.Categorical.from_codes(self.clubs, _numerals(self.hierarchy.n_clubs))

    def named_labels(self) -> dict[int, str]:
        """Return the label that each named node has in a cut.

        Nodes that share a name are numbered from the largest, but for one that holds all the rest.
        """
        sharing, labels = defaultdict(list), dict(self.names)
        for node in sorted(self.names, key=lambda node: -self.hierarchy.sizes[node]):
            sharing[self.names[node]].append(node)
        for name, nodes in sharing.items():
            if len(nodes) > 1:
                starts, stops = spans(self.hierarchy.children, np.ones(self.hierarchy.n_clubs))
                holds_all = starts[nodes].argmin() == stops[nodes].argmax() == 0
                labels |= {n: f"{name} ({k})" for k, n in enumerate(nodes[int(holds_all) :], 1)}
        return labels

    def labels(self, nodes: Ints, otherwise: Sequence[str] | None = None) -> list[str]:
        """Return the labels of a cut's clusters: their names, or `otherwise`, or their places."""
        named, plain = self.named_labels(), otherwise or _numerals(len(nodes), self.prefix)
        return distinct([named.get(node, text) for node, text in zip(nodes, plain, strict=True)])

    def column(self, cut: Bools) -> pd.Categorical:
        """Return each cell's cluster in a cut."""
        cluster_of_club, nodes = self.hierarchy.clusters(cut)
        return self.spread(cluster_of_club, self.labels(nodes))

    def spread(self, cluster_of_club: Ints32, labels: list[str]) -> pd.Categorical:
        """Give each cell the label of its club's cluster."""
        if self.outside is None:
            by_club = pd.Categorical.from_codes(cluster_of_club, labels, validate=False)
            codes = by_club.codes[self.clubs]
            return pd.Categorical.from_codes(codes, dtype=by_club.dtype, validate=False)
        kept = pd.Categorical(self.outside[self.clubs < 0]).remove_unused_categories()
        others = [str(name) for name in kept.categories]
        if clash := set(others) & set(labels):
            raise ValueError(
                f"Cells outside restrict_to are already called {min(clash)!r}; rename them."
            )
        codes = cluster_of_club[self.clubs]
        codes[self.clubs < 0] = np.where(kept.codes < 0, -1, kept.codes.astype(int) + len(labels))
        return pd.Categorical.from_codes(codes, labels + others)


def _numerals(count: int, prefix: str = "") -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


def distinct(labels: list[str]) -> list[str]:
    """Tell equal labels apart, as `"T (1)"` and `"T (2)"`."""
    counts, seen = Counter(labels), Counter[str]()
    if len(counts) == len(labels):
        return labels
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(label if counts[label] == 1 else f"{label} ({seen[label]})")
    return distinct(numbered)


def names_to_uns(names: Mapping[int, str]) -> dict[str, Any]:
    """Return the part of `uns[key]` that holds the names of nodes, if there are any."""
    nodes, texts = np.array(list(names), np.int64), np.array(list(names.values()), object)
    return {"named_nodes": nodes, "names": texts} if names else {}


def stored_names(entry: Mapping[str, Any]) -> dict[int, str]:
    """Return the names in `uns[key]`, by the nodes' numbers and from the lowest node up."""
    pairs = zip(entry.get("named_nodes", ()), entry.get("names", ()), strict=True)
    return dict(sorted((int(node), str(name)) for node, name in pairs))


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


def obs_column(adata: AnnData, name: str) -> pd.Series:
    """Return a column of `obs`, and read it if `obs` lies on disk."""
    column = lookup(adata, "obs", name)
    return column if isinstance(column, pd.Series) else adata.obs[[name]].to_memory()[name]


def uns_entry(adata: AnnData, name: str) -> Any:
    """Return `uns[name]`, or an empty dictionary, and read it if it lies on disk."""
    return _read(adata.uns.get(name, {}))


def _read(value: Any) -> Any:
    if hasattr(value, "to_memory"):  # a table
        return value.to_memory()
    if isinstance(value, Mapping):
        return {name: _read(item) for name, item in value.items()}
    return value.compute() if hasattr(value, "compute") else value


def load_tree(adata: AnnData, key: str) -> CellTree:
    """Read the tree under `key`, pruned to the cells that `adata` still has."""
    if not holds_tree(adata, key):
        raise KeyError(
            f"adata.uns has no hierarchy under {key!r}. Run st.tl.tec_u, or pass its key."
        )
    stored = uns_entry(adata, key)
    if stored["format"] > FORMAT_VERSION:
        raise ValueError(f"uns[{key!r}] was written by a newer sc_topo. Upgrade scanpy-topo.")
    whole = Hierarchy(
        children=np.array(stored["children"], np.int64),
        sizes=np.array(stored["sizes"], np.int64),
        node_entropy=np.array(stored["node_entropy"], np.float64),
        support=np.array(stored["support"], np.float64),
        auto_clusters=int(stored["auto_clusters"]),
        nested=bool(stored["nested"]),
    )
    # Clubs are matched by name, which travels with each cell however the cells are reordered.
    column = pd.Categorical(obs_column(adata, f"{key}_club"))
    known = pd.Index(_numerals(whole.n_clubs)).get_indexer(column.categories.astype(str))
    n_outside, *counts = np.bincount(column.codes + np.intp(1), minlength=len(known) + 1)
    n_strangers, *found = np.bincount(known + 1, counts, whole.n_clubs + 1)
    club_sizes = np.array(found, np.int64)
    if n_strangers or (club_sizes > whole.sizes[: whole.n_clubs]).any():
        raise ValueError(
            f"obs['{key}_club'] holds cells that the tree in uns[{key!r}] was not built on: cells "
            "were added, or that column was changed. Run st.tl.tec_u again, or label new cells "
            "with st.tl.project."
        )
    if not club_sizes.any():
        raise ValueError(f"None of these cells is in the tree uns[{key!r}]. Run st.tl.tec_u again.")

    hierarchy, nodes, image = whole, np.arange(len(whole.sizes)), np.arange(len(whole.sizes))
    if club_sizes.sum() < whole.sizes[-1]:
        hierarchy, nodes, image = shrink(whole, club_sizes)
    # Where pruning leaves two named nodes with the same cells, the lower name says more.
    names = {int(image[node]): name for node, name in reversed(stored_names(stored).items())}
    return CellTree(
        hierarchy,
        np.append(image[known], -1).astype(np.int32)[column.codes],
        np.asarray(stored["centres"])[nodes[: hierarchy.n_clubs]],
        str(stored["prefix"]),
        obs_column(adata, key) if n_outside else None,
        image,
        {node: name for node, name in names.items() if node >= 0},
    )


def find_labels(wanted: Any, names: Sequence[Any], column: str) -> list[int]:
    """Return the positions of one label or several. `3` finds `"3"`."""
    position = {str(name): index for index, name in enumerate(names)}
    labels = [str(label) for label in ([wanted] if np.isscalar(wanted) else wanted)]
    if missing := [label for label in labels if label not in position]:
        known = listing(map(repr, position), 60)
        raise ValueError(f"obs[{column!r}] has no label {missing[0]!r}. It has: {known}.")
    return [position[label] for label in dict.fromkeys(labels)]
