"""The clustering methods that `compare` runs, each with its library's defaults."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import igraph
import leidenalg
from anndata import AnnData
from sklearn import cluster

from sc_topo._cells.graph_choice import GraphChoice
from sc_topo.core.types import Floats32
from sc_topo.tl._aside import tec_u_aside

RESOLUTIONS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5, 2.0)


class Task(NamedTuple):
    """What every method is given."""

    choice: GraphChoice  #: with its matrix checked and symmetric
    network: igraph.Graph
    n_clusters: int
    seed: int
    n_jobs: int | None

    @property
    def points(self) -> Floats32 | None:
        """The embedding, if the graph has one."""
        return self.choice.embedding.points if self.choice.embedding else None


class Method(NamedTuple):
    """A way to label the cells."""

    run: Callable[[Task], Any]
    most_cells: float = float("inf")  #: past which it takes minutes, or gigabytes
    takes: Literal["graph", "embedding"] = "graph"
    is_random: bool = True


def run_tec_u(task: Task, *, predefined: bool = False, **options: Any) -> Any:
    """Return TEC-U's labels."""
    cells = AnnData(shape=(task.choice.matrix.shape[0], 0))
    if task.points is not None:
        cells.obsm["points"] = task.points
        options |= {"use_rep": "points", "sigma": task.choice.sigma}
    n_clusters = task.n_clusters if predefined else None
    options |= {"n_clusters": n_clusters, "random_state": task.seed, "n_jobs": task.n_jobs}
    graph = task.choice.for_paper() if options.get("recipe") == "paper" else task.choice.matrix
    return tec_u_aside(cells, adjacency=graph, **options).obs["tec_u"].cat.codes


def _igraph(task: Task, name: str, weights: str = "weights", **options: Any) -> Any:
    igraph.set_random_number_generator(random.Random(task.seed))
    try:
        found = getattr(task.network, f"community_{name}")(**{weights: "weight"}, **options)
    finally:
        igraph.set_random_number_generator(random)
    return (found.as_clustering() if name == "walktrap" else found).membership


def _leiden(task: Task, resolution: float = 1.0) -> Any:
    options = {"objective_function": "modularity", "resolution": resolution, "n_iterations": 2}
    return _igraph(task, "leiden", "weights", **options)


def _leidenalg(task: Task) -> Any:
    kind = leidenalg.RBConfigurationVertexPartition
    return leidenalg.find_partition(task.network, kind, weights="weight", seed=task.seed).membership


def _kmeans(task: Task) -> Any:
    return cluster.KMeans(task.n_clusters, random_state=task.seed).fit_predict(task.points)


def _ward(task: Task) -> Any:
    return cluster.AgglomerativeClustering(task.n_clusters).fit_predict(task.points)


def _birch(task: Task) -> Any:
    return cluster.Birch(n_clusters=task.n_clusters).fit_predict(task.points)


def _affinity_propagation(task: Task) -> Any:
    return cluster.AffinityPropagation(random_state=task.seed).fit_predict(task.points)


def _spectral(task: Task) -> Any:
    # The default solver factorises the graph, which takes minutes from 10,000 cells.
    options = {"n_clusters": task.n_clusters, "eigen_solver": "lobpcg", "random_state": task.seed}
    return cluster.spectral_clustering(task.choice.matrix.astype(float), **options)


SWEEP = {f"leiden_{r:g}": Method(partial(_leiden, resolution=r), 200_000) for r in RESOLUTIONS}
METHODS = {
    "tec_u": Method(run_tec_u),
    "tec_u_predefined": Method(partial(run_tec_u, predefined=True)),
    "tec_u_modularity": Method(partial(run_tec_u, objective="modularity")),
    "tec_u_structural": Method(partial(run_tec_u, objective="structural")),
    "tec_u_paper": Method(partial(run_tec_u, recipe="paper"), 50_000),
    "leiden": Method(_leiden),
    "leidenalg": Method(_leidenalg, 200_000),
    **SWEEP,
    "louvain": Method(partial(_igraph, name="multilevel")),
    "infomap": Method(partial(_igraph, name="infomap", weights="edge_weights"), 20_000),
    "walktrap": Method(partial(_igraph, name="walktrap"), 15_000, is_random=False),
    "label_propagation": Method(partial(_igraph, name="label_propagation"), 200_000),
    "kmeans": Method(_kmeans, takes="embedding"),
    "ward": Method(_ward, 20_000, "embedding", is_random=False),
    "birch": Method(_birch, 20_000, "embedding", is_random=False),
    "affinity_propagation": Method(_affinity_propagation, 4_000, "embedding"),
    "spectral": Method(_spectral, 20_000),
}
