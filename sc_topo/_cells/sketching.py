"""Whether `tec_u` builds its tree on a sketch, and the run if it does."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData

from sc_topo._cells.blocks import Blocks, embedding_blocks, is_in_memory
from sc_topo._cells.embedding import (
    MAX_VALUES,
    PCA_KEY,
    compute_pca,
    default_rep,
    pca_is_outdated,
)
from sc_topo._cells.graph_choice import OUR_KEY, recorded_embedding
from sc_topo._cells.recipe import Run, run_recipe
from sc_topo._logging import log
from sc_topo._slots import check_count
from sc_topo.core.cells.atlas import place_atlas
from sc_topo.core.cells.neighbors import own_graph
from sc_topo.core.cells.sketch import LEAST_SIZE, default_size, draw_sketch
from sc_topo.core.types import Bools, Floats32

GRAPHS = {"connectivities", "distances", f"{OUR_KEY}_connectivities"}
SMALLEST_SKETCH = 20
WIDEST_EMBEDDING = 1000  # that is sketched unasked; a wider matrix needs a PCA


class Outcome(NamedTuple):
    """A run on all the cells that were asked for, whether through a sketch or not."""

    run: Run
    confidence: Floats32
    centres: Floats32  #: of the clubs
    slots: Mapping[str, Any]  #: what had to be computed on the way, for `write_slots`


def sketch_size(
    adata: AnnData, sketch: bool | int | None, n_cells: int, use_rep: str | None, other: str | None
) -> int | None:
    """Return how many cells to sketch, or `None` for the full graph.

    `other` names an option of the call that needs the full graph, if there is one.
    """
    if sketch is None:
        sketch = other is None and n_cells > LEAST_SIZE and _is_unwieldy(adata, use_rep)
    if not isinstance(sketch, bool | np.bool_):
        check_count("sketch", sketch, SMALLEST_SKETCH)
    if not sketch or n_cells < 2:
        return None
    if other is not None:
        raise ValueError(
            f"A sketch is drawn from the embedding and gets a graph of its own, so it cannot be "
            f"combined with {other}. Pass one of the two."
        )
    return min(default_size(n_cells) if sketch == 1 else int(sketch), n_cells)


def _is_unwieldy(adata: AnnData, use_rep: str | None) -> bool:
    """Return whether the embedding is on disk or too large to hold, and has no graph yet."""
    if use_rep is None and not GRAPHS.isdisjoint(adata.obsp):
        return False
    use_rep = use_rep or default_rep(adata)
    values = adata.obsm.get(use_rep, adata.X if use_rep == "X" else None)
    if values is None or values.shape[-1] > WIDEST_EMBEDDING:
        return False
    return bool(adata.isbacked or not is_in_memory(values) or np.prod(values.shape) > MAX_VALUES)


def run_on_sketch(
    adata: AnnData, inside: Bools, options: dict[str, Any], workers: int, executor: Any
) -> Outcome:
    """Cluster a sketch of the cells `inside`, and place them all in its tree."""
    use_rep, n_pcs = _embedding_to_sketch(adata, options["use_rep"], options["n_pcs"])
    size = options["sketch"]
    slots: Mapping[str, Any] = {}
    if use_rep == PCA_KEY and (use_rep not in adata.obsm or pca_is_outdated(adata)):
        embedding, slots = compute_pca(adata, n_pcs)
        blocks = Blocks(embedding.points, np.asarray, workers, executor)
    else:
        blocks = embedding_blocks(adata, use_rep, n_pcs, workers, executor)
    if size * (n_pcs or blocks.matrix.shape[1]) > MAX_VALUES:
        raise ValueError(
            f"A sketch of {size:,} cells in {use_rep!r} has over {MAX_VALUES:,} values, too many "
            "to hold densely. Run sc.pp.pca and use that, or ask for a smaller sketch."
        )
    blocks = blocks if inside.all() else blocks._replace(inside=inside)
    log.info(f"Clustering a sketch of {size:,} of the {blocks.n_cells:,} cells in {use_rep!r}.")

    rng = np.random.default_rng(options["random_state"])
    sketch = draw_sketch(blocks.scan, blocks.n_cells, size, rng)
    _require_clusters(options["n_clusters"], len(sketch.rows))
    options = options | {"use_rep": use_rep, "n_pcs": n_pcs}
    graph = own_graph(sketch.points, workers)
    run = run_recipe(graph, sketch.points, options, rng, workers, sketch.weights)
    hierarchy, clubs, confidence, centres = place_atlas(blocks.scan, sketch, *run[:3], rng)
    _require_clusters(options["n_clusters"], hierarchy.n_clubs)
    answer = hierarchy.cut(options["n_clusters"] or hierarchy.choose(options["max_clusters"]))
    return Outcome(Run(hierarchy, clubs, answer, run.params), confidence, centres, slots)


def _require_clusters(n_clusters: int | None, most: int) -> None:
    if most < (n_clusters or 1):
        raise ValueError(
            f"Cannot make n_clusters={n_clusters} clusters of a sketch that tells only {most} "
            "groups of cells apart. Ask for a larger sketch, or pass sketch=False."
        )


def _embedding_to_sketch(
    adata: AnnData, use_rep: str | None, n_pcs: int | None
) -> tuple[str, int | None]:
    """Take the embedding that is named, else that of the stored graph, else the usual one."""
    if use_rep is None and n_pcs is None:
        recorded = adata.uns.get("neighbors", {}).get("params", {})
        if "bbknn" in recorded or "neighbors_within_batch" in recorded:
            log.warning("A sketch cannot use BBKNN's graph, so its batches are not integrated.")
        recorded = recorded or adata.uns.get(OUR_KEY, {}).get("options", {})
        use_rep, n_pcs = recorded_embedding(recorded)
    return use_rep or default_rep(adata), n_pcs
