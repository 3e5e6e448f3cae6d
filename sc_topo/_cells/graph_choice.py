"""Which graph TEC-U clusters, and which embedding goes with it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse
from scipy.spatial.distance import cdist

from sc_topo._cells.embedding import LOW_DIMENSIONAL, Embedding, default_rep, read_embedding
from sc_topo._cells.graphs import METHOD, checksum, graph_slots
from sc_topo._slots import lookup
from sc_topo.core.cells.graph import sample_edges

OUR_KEY = "tec"
CHECKED_EDGES = 64
MAX_DENSE_ENTRIES = 2**28
SCIPY_METRICS = {"l1": "cityblock", "manhattan": "cityblock"}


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
    if obsp is not None:
        lookup(adata, "obsp", obsp)
        owners = (key for key in adata.uns if _connectivities_key(adata, key) == obsp)
        neighbors_key = next(owners, None)

    if neighbors_key is not None:
        lookup(adata, "uns", neighbors_key)
        if _connectivities_key(adata, neighbors_key) is None:
            raise ValueError(f"uns[{neighbors_key!r}] does not describe a neighbour graph.")
        choice = _stored_graph(adata, neighbors_key) or _built_graph(
            adata, neighbors_key, workers, None
        )
    elif obsp is not None:
        choice = _bare_graph(adata, adata.obsp[obsp], f"obsp[{obsp!r}]")
    elif adjacency is not None:
        choice = _bare_graph(adata, adjacency, "adjacency")
    else:
        return _unnamed_graph(adata, workers, asked)
    return choice._replace(embedding=read_embedding(adata, *asked)) if asked else choice


def _unnamed_graph(
    adata: AnnData, workers: int, asked: tuple[str, int | None] | None
) -> GraphChoice:
    for key in ("neighbors", OUR_KEY):
        if _connectivities_key(adata, key) in adata.obsp:
            choice = _stored_graph(adata, key)
            if choice and (not asked or _is_embedding(adata, choice.embedding, *asked)):
                return choice
        elif key == "neighbors" and "connectivities" in adata.obsp and not asked:
            return _bare_graph(adata, adata.obsp["connectivities"], "obsp['connectivities']")
    return _built_graph(adata, OUR_KEY, workers, asked)


def _connectivities_key(adata: AnnData, key: str) -> str | None:
    entry = adata.uns.get(key)
    if not isinstance(entry, Mapping):
        return None
    usual = "connectivities" if key == "neighbors" else None  # early scanpy recorded no key
    slot: str | None = entry.get("connectivities_key", usual)
    return slot


def _is_embedding(
    adata: AnnData, embedding: Embedding | None, use_rep: str, n_pcs: int | None
) -> bool:
    if embedding is None or embedding.use_rep != use_rep:
        return False
    width: int = n_pcs or adata.obsm.get(use_rep, adata).shape[1]
    return bool(embedding.points.shape[1] == width)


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


def _built_graph(
    adata: AnnData, key: str, workers: int, asked: tuple[str, int | None] | None
) -> GraphChoice:
    """Build our graph, with the options of the one that it replaces."""
    options = dict(adata.uns.get(key, {}).get("options", {}))
    if asked:  # a width chosen for another embedding means nothing here
        options |= {"use_rep": asked[0], "n_pcs": asked[1], "sigma": None}
    embedding, slots = graph_slots(adata, key, workers, **options)
    slots["stale"] = [f"{key}_affinity"]
    matrix, name = slots["obsp"][f"{key}_weights"], f"obsp['{key}_connectivities']"
    return GraphChoice(matrix, name, embedding, True, options.get("sigma"), slots)


def _stored_graph(adata: AnnData, key: str) -> GraphChoice | None:
    """Return the graph that `uns[key]` describes, or `None` if it is ours and stale."""
    entry, slot = adata.uns[key], str(_connectivities_key(adata, key))
    choice = _bare_graph(adata, lookup(adata, "obsp", slot), f"obsp[{slot!r}]")
    if entry.get("params", {}).get("method") != METHOD:
        embedding = _scanpy_embedding(adata, entry.get("params", {}))
        return choice._replace(embedding=embedding and _fit(adata, entry, choice.matrix, embedding))

    weights, options = adata.obsp.get(f"{key}_weights"), entry["options"]
    exists = options["use_rep"] in adata.obsm or (options["use_rep"] == "X" and adata.X is not None)
    if weights is None or weights.nnz != choice.matrix.nnz or not exists:
        return choice  # the user has edited the graph, or removed its embedding
    embedding = read_embedding(adata, options["use_rep"], options.get("n_pcs"))
    if entry["checksum"] == checksum(embedding.points) and _fit(adata, entry, weights, embedding):
        return GraphChoice(weights, choice.name, embedding, True, options.get("sigma"))
    return None


def _scanpy_embedding(adata: AnnData, recorded: Mapping[str, Any]) -> Embedding | None:
    """Return the embedding that scanpy would have taken. One of all genes is not made dense."""
    narrow = adata.X is not None and 0 < adata.n_vars <= LOW_DIMENSIONAL
    use_rep = recorded.get("use_rep") or ("X" if narrow else "X_pca")
    if "bbknn" in recorded or not (use_rep in adata.obsm or (use_rep == "X" and narrow)):
        return None
    n_pcs = recorded.get("n_pcs") if use_rep in adata.obsm else None
    # Files from early scanpy hold each number as an array of one.
    n_pcs = n_pcs and min(int(np.ravel(n_pcs)[0]), adata.obsm[use_rep].shape[1])
    return read_embedding(adata, use_rep, n_pcs or None)


def _fit(
    adata: AnnData, entry: Mapping[str, Any], graph: sparse.csr_matrix, embedding: Embedding
) -> Embedding | None:
    """Return the columns of `embedding` whose plain kNN graph this is, if there are such.

    A sample of the stored neighbours must be edges of the graph, at the stored distances.
    """
    distances = adata.obsp.get(entry.get("distances_key", "distances"))
    if distances is None or not (distances := sparse.csr_matrix(distances)).nnz:
        return None
    one, other, stored = sample_edges(distances, CHECKED_EDGES)
    points, metric = embedding.points, str(np.ravel(entry.get("params", {}).get("metric", "l2"))[0])
    if metric in ("euclidean", "l2"):
        # Any number of first columns, since it is not always recorded.
        measured = np.sqrt(np.cumsum((points[one] - points[other]) ** 2, axis=1))
    else:
        try:
            measured = cdist(points[one], points[other], SCIPY_METRICS.get(metric, metric))
        except ValueError:  # a metric that scipy does not know
            return None
        measured = measured.diagonal()[:, None]
    errors = np.abs(measured - stored[:, None])[:, ::-1]
    dropped = int(np.argmax(errors.sum(axis=0) <= errors.sum(axis=0).min() + 1e-4 * stored.sum()))
    linked = (np.ravel(graph[one, other]) != 0) | (one == other)
    if np.mean(linked & (errors[:, dropped] <= 0.01 * (stored + stored.mean()))) < 0.9:
        return None
    if dropped:
        points = np.ascontiguousarray(points[:, :-dropped])
        return Embedding(points, embedding.use_rep, points.shape[1])
    return embedding
