"""Which graph TEC-U clusters, and which embedding goes with it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from sc_topo._cells.embedding import (
    LOW_DIMENSIONAL,
    PCA_KEY,
    Embedding,
    default_rep,
    find_embedding,
    pca_is_outdated,
    read_embedding,
)
from sc_topo._cells.graphs import METHOD, checksum, graph_slots
from sc_topo._logging import log
from sc_topo._slots import lookup
from sc_topo.core.cells.agreement import measure_agreement
from sc_topo.core.cells.graph import ranks_from_distances, sample_edges
from sc_topo.core.types import Floats32

OUR_KEY = "tec"
CHECKED_EDGES = 64
MAX_DENSE_ENTRIES = 2**28
#: A graph has this recall in the embedding that it was built on, even with another metric or fewer
#: columns. Only at the second is that sure: a UMAP of the graph can reach the first.
BUILT_ON, SURELY_BUILT_ON = 0.6, 0.85
MAX_STRETCH = 3  #: beyond which an embedding contradicts a graph

Request = tuple[str, int | None]  #: `use_rep` and `n_pcs`


class GraphChoice(NamedTuple):
    """The graph to cluster, with what had to be computed for it."""

    matrix: sparse.csr_matrix
    name: str
    embedding: Embedding | None
    ranked: bool = False  #: whether this is our graph with its weights by rank
    sigma: float | None = None  #: the width that the user gave `pp.graphs`
    slots: Mapping[str, Any] = {}  #: for `write_slots`, once the whole run has succeeded

    def for_paper(self) -> sparse.csr_matrix:
        """Return the graph for the paper's recipe, in which ours is binary."""
        return self.matrix.sign() if self.ranked else self.matrix


def choose_graph(
    adata: AnnData,
    workers: int,
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    neighbors_key: str | None = None,
    obsp: str | None = None,
    adjacency: Any = None,
) -> GraphChoice:
    """Take the graph that is named, else scanpy's, else ours, which is built if need be."""
    named = {"neighbors_key": neighbors_key, "obsp": obsp, "adjacency": adjacency}
    named = {name: value for name, value in named.items() if value is not None}
    if len(named) > 1:
        raise ValueError(f"Name one graph only; got {' and '.join(named)}.")
    asked = None if use_rep is None and n_pcs is None else (use_rep or default_rep(adata), n_pcs)
    if not named:
        return _unnamed_graph(adata, workers, asked)
    if adjacency is not None:
        choice = _bare_graph(adata, adjacency, "adjacency")
    else:
        key, slot = _named_slot(adata, neighbors_key, obsp)
        choice = _our_graph(adata, key, workers) or _stored_graph(adata, slot)
        if not asked and not choice.ranked:
            return _announced(*_with_embedding(adata, key, choice))
    if asked:
        embedding, slots = find_embedding(adata, *asked)
        return choice._replace(embedding=embedding, slots=choice.slots or slots)
    return choice


def _named_slot(adata: AnnData, key: str | None, slot: str | None) -> tuple[str, str]:
    """Return a graph's keys in `uns` and `obsp`, of which one is given. The first may be empty."""
    if slot is not None:
        return next((key for key in adata.uns if _connectivities_key(adata, key) == slot), ""), slot
    lookup(adata, "uns", key := str(key))
    if (slot := _connectivities_key(adata, key)) is None:
        raise ValueError(f"uns[{key!r}] does not describe a neighbour graph.")
    return key, slot


def _unnamed_graph(adata: AnnData, workers: int, asked: Request | None) -> GraphChoice:
    # SnapATAC2 stores only the distances.
    slots = (_connectivities_key(adata, "neighbors"), "connectivities", "distances")
    if slot := next((slot for slot in slots if slot in adata.obsp), None):
        if choice := _our_graph(adata, "neighbors", workers):
            is_source = True
        else:
            choice = _stored_graph(adata, slot)
            choice, is_source = _with_embedding(adata, "neighbors", choice)
        if not asked:
            return _announced(choice, is_source)
        if (
            is_source
            and choice.embedding
            and _columns(adata, *asked) == _columns(adata, *choice.embedding[1:])
        ):
            return choice
    if (slot := _connectivities_key(adata, OUR_KEY)) in adata.obsp:
        options = adata.uns[OUR_KEY].get("options", {})
        if not asked or _columns(adata, *asked) == _columns(
            adata, options.get("use_rep"), options.get("n_pcs")
        ):
            if choice := _our_graph(adata, OUR_KEY, workers):
                return choice
            if not asked:
                return _announced(*_with_embedding(adata, OUR_KEY, _stored_graph(adata, str(slot))))
    return _built_graph(adata, OUR_KEY, workers, asked)


def _connectivities_key(adata: AnnData, key: str) -> str | None:
    entry = adata.uns.get(key)
    if not isinstance(entry, Mapping):
        return None
    usual = "connectivities" if key == "neighbors" else None  # early scanpy recorded no key
    slot: str | None = entry.get("connectivities_key", usual)
    return slot


def _columns(adata: AnnData, use_rep: str | None, n_pcs: int | None) -> tuple[str | None, int]:
    """Return what a request comes to, so that all of an embedding's columns equal no `n_pcs`."""
    return use_rep, n_pcs or adata.obsm.get(use_rep, adata).shape[1]


def _bare_graph(adata: AnnData, matrix: Any, name: str) -> GraphChoice:
    shape = np.shape(matrix)
    if shape != (adata.n_obs, adata.n_obs):
        raise ValueError(
            f"{name} has shape {shape}, but must have a row and a column per cell ({adata.n_obs})."
        )
    if not sparse.issparse(matrix) and adata.n_obs**2 > MAX_DENSE_ENTRIES:
        raise ValueError(
            f"{name} is dense with over {MAX_DENSE_ENTRIES:,} entries. Pass a sparse graph."
        )
    return GraphChoice(sparse.csr_matrix(matrix), name, None)


def _built_graph(adata: AnnData, key: str, workers: int, asked: Request | None) -> GraphChoice:
    """Build our graph, with the options of the one that it replaces."""
    options = dict(adata.uns.get(key, {}).get("options", {}))
    if asked:  # a width chosen for another embedding means nothing here
        options |= {"use_rep": asked[0], "n_pcs": asked[1], "sigma": None}
    embedding, slots = graph_slots(adata, key, workers, **options)
    slots["stale"] = [f"{key}_affinity"]
    matrix, name = slots["obsp"][f"{key}_weights"], f"obsp['{key}_connectivities']"
    return GraphChoice(matrix, name, embedding, True, options.get("sigma"), slots)


def _our_graph(adata: AnnData, key: str, workers: int) -> GraphChoice | None:
    """Return the graph of `pp.graphs` under `key`, built again if its embedding has changed.

    Returns `None` if it is not ours, or if the user has edited it or removed its embedding.
    """
    entry = adata.uns.get(key, {})
    if entry.get("params", {}).get("method") != METHOD:
        return None
    slot, options = entry["connectivities_key"], entry["options"]
    weights, use_rep = adata.obsp.get(f"{key}_weights"), options["use_rep"]
    exists = use_rep in adata.obsm or (use_rep == "X" and adata.X is not None)
    if weights is None or weights.nnz != lookup(adata, "obsp", slot).nnz or not exists:
        return None
    embedding = read_embedding(adata, use_rep, options.get("n_pcs"))
    if (
        entry["checksum"] != checksum(embedding.points)
        or not _has_lengths(adata.obsp.get(entry["distances_key"]), embedding.points)
        or (use_rep == PCA_KEY and pca_is_outdated(adata))
    ):
        return _built_graph(adata, key, workers, None)
    return GraphChoice(weights, f"obsp[{slot!r}]", embedding, True, options.get("sigma"))


def _has_lengths(distances: Any, points: Floats32) -> bool:
    """Return whether some stored distances are those of these points, in their present order."""
    if distances is None:
        return False
    one, other, stored = sample_edges(sparse.csr_matrix(distances), CHECKED_EDGES)
    return np.allclose(np.linalg.norm(points[one] - points[other], axis=1), stored, rtol=0.01)


def _stored_graph(adata: AnnData, slot: str) -> GraphChoice:
    choice = _bare_graph(adata, lookup(adata, "obsp", slot), f"obsp[{slot!r}]")
    if slot.endswith("distances"):
        return choice._replace(matrix=ranks_from_distances(choice.matrix))
    return choice


def recorded_embedding(recorded: Mapping[str, Any]) -> tuple[str | None, int | None]:
    """Return the `use_rep` and `n_pcs` that a graph's parameters give, if they give single ones."""
    # Files from early scanpy hold each number as an array of one, and muon records dicts.
    use_rep, n_pcs = recorded.get("use_rep"), np.ravel(recorded.get("n_pcs", 0))[0]
    is_count = isinstance(n_pcs, np.integer) and n_pcs > 0
    return use_rep if isinstance(use_rep, str) else None, int(n_pcs) if is_count else None


def _with_embedding(adata: AnnData, key: str, choice: GraphChoice) -> tuple[GraphChoice, bool]:
    """Add the embedding that agrees best with the graph, and return whether it is its source.

    What `uns[key]` records only says where to look first. The embeddings found there need only not
    contradict the graph, while any other must be its source.
    """
    use_rep, n_pcs = recorded_embedding(adata.uns.get(key, {}).get("params", {}))
    names = [*adata.obsm]
    if adata.X is not None and 0 < adata.n_vars <= LOW_DIMENSIONAL:
        names.append("X")
    usual = [name for name in (use_rep, default_rep(adata), "X") if name and name in names]
    best = 0.0
    for name in dict.fromkeys([*usual, *names]):
        fewer = name in adata.obsm and (n_pcs or np.inf) < adata.obsm[name].shape[-1]
        try:
            embedding = read_embedding(adata, name, n_pcs if fewer else None)
        except ValueError:
            if name in usual[:1]:
                raise
            continue
        recall, stretch = measure_agreement(choice.matrix, embedding.points)
        if (
            stretch <= MAX_STRETCH
            and recall > best
            and (name in usual or recall >= SURELY_BUILT_ON)
        ):
            choice, best = choice._replace(embedding=embedding), recall
        if best >= SURELY_BUILT_ON:
            break
    return choice, best >= BUILT_ON


def _announced(choice: GraphChoice, is_source: bool) -> GraphChoice:
    """Warn if the graph is not that of its embedding."""
    if choice.embedding is None:
        log.warning(
            f"No embedding agrees with {choice.name}, so the graph is clustered alone, which is "
            "less accurate. That is right for a batch-balanced or a joint graph. If the graph is "
            "out of date, compute it again, or pass use_rep to have a new one built."
        )
    elif not is_source:
        log.warning(
            f"{choice.name} was not built on {choice.embedding.use_rep!r} as it is now, though the "
            "two agree and both are used. If the graph is out of date, compute it again."
        )
    return choice
