"""Fit the weights of TEC-U's model, and show what each feature and each constant is worth.

python benchmarks/fit_split_model.py DATA_FOLDER

Every score comes from weights that were fitted without the scored set's study.
"""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import scanpy as sc
from _labelled_cells import crosstab, labelled_cells, print_frame, type_f1
from scipy.spatial.distance import squareform
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from sc_topo.core.cells import default_recipe, split_model
from sc_topo.core.cells.clubs import find_clubs, visiting_order
from sc_topo.core.cells.geometry import Geometry
from sc_topo.core.cells.graph import Graph, as_graph, part_means
from sc_topo.core.cells.neighbors import own_graph
from sc_topo.core.cells.tree import node_sums

MODELS = {"with an embedding": split_model.WITH_EMBEDDING, "graph alone": split_model.GRAPH_ALONE}
#: The trees that supply the examples are built with these, which owe nothing to any labels.
NEUTRAL = {"intercept": 0, "together": 1, "direction": 1, "leakiness": 0}
PAIRS = 1000  # of clubs, drawn from each set
MIXTURES = 48
#: One label of a set often hides real subtypes, so its parts count for less than the whole.
LINEAGE_WEIGHT = 0.2
#: Each constant, with a value that switches it off or moves it far.
CHANGES = [
    ("default_recipe.LEAST_SUPPORT", 0.5),
    ("default_recipe.SETTLING_RESOLUTIONS", (0,)),
    ("default_recipe.SETTLING_RESOLUTIONS", (1.5,)),
    ("default_recipe.FINER_CUT", 0),
    ("default_recipe.EMPTY_VALLEY", 0),
    ("clubs.FIRST_RESOLUTION", 0.05),
    ("clubs.N_CLUBS", 50),
    ("split_model.RESOLUTIONS", np.geomspace(0.025, 10, 4)),
    ("geometry.RIDGE", 1e6),
    ("geometry.SHARED_SPREAD", 0),
    ("geometry.SHARED_NOISE", 0),
    ("population.LEADING_AXES", 100),
    ("hierarchy.LEVEL_STEPS", (2, 4, 8, 16, 32)),
]


class Sample(NamedTuple):
    study: str | None  # a simulation has none
    points: np.ndarray
    graph: Graph
    types: np.ndarray
    weight: float = 1


def mixture(seed):
    """Stretched Gaussians, from well apart to overlapping. Few real sets have few dimensions."""
    rng = np.random.default_rng([7, seed])
    count, cells, gap = np.exp(rng.uniform(np.log([2, 100, 3]), np.log([30, 10_000, 10])))
    count, dims = int(min(count, cells / 25)), (2, 5, 10, 20, 30, 50)[seed % 6]
    types = rng.choice(count, int(cells), p=rng.dirichlet(np.full(count, 2)))
    centres = rng.normal(0, gap / np.sqrt(2 * dims) * count ** (1 / dims), (count, dims))
    axes = rng.normal(0, rng.uniform(0, 0.4), (count, 3, dims))
    stretch = np.einsum("ca,cad->cd", rng.normal(size=(len(types), 3)), axes[types])
    points = (centres[types] + stretch + rng.normal(size=stretch.shape)).astype(np.float32)
    return Sample(None, points, own_graph(points, 2), types)


def lineages(whole, rng):
    """One type of a set, and three similar types, as after a subset."""
    sizes = np.bincount(whole.types)
    centres = part_means(whole.points, whole.types.astype(np.int32))
    for count, least in ((1, 150), (3, 50)):
        if sizes.max() >= least and len(sizes) > count:
            middle = centres[rng.choice(np.flatnonzero(sizes >= least))]
            chosen = np.argsort(np.linalg.norm(centres - middle, axis=1))[:count]
            cells = rng.permutation(np.flatnonzero(np.isin(whole.types, chosen)))[:2500]
            points = whole.points[cells]
            graph = own_graph(points, 2)
            yield Sample(whole.study, points, graph, whole.types[cells], LINEAGE_WEIGHT)


def samples_of(sets):
    """Each set on scanpy's graph, which is left in it; and all the samples to fit on."""
    rng, wholes, others = np.random.default_rng(0), [], [*map(mixture, range(MIXTURES))]
    for adata in sets.values():
        sc.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
        points = np.ascontiguousarray(adata.obsm["X_pca"], np.float32)
        graph, types = as_graph(adata.obsp["connectivities"]), pd.factorize(adata.obs["label"])[0]
        wholes.append(whole := Sample(adata.uns["study"], points, graph, types))
        others += [whole._replace(graph=own_graph(points, 2)), *lineages(whole, rng)]
    return wholes, wholes + others


def examples(sample, model):
    """Pairs of clubs: their features, the share of one type, and their weight in the set's ARI."""
    rng, order = np.random.default_rng(0), visiting_order(sample.graph)
    of_cell, coarse = find_clubs(sample.graph, sample.points, order, default_recipe.MIN_SIZE, 1)
    geometry = Geometry.of(sample.points, sample.graph) if "direction" in model else None
    sizes = np.bincount(of_cell).astype(float)
    clubs = split_model.describe_clubs(of_cell, coarse, sizes, geometry, rng)
    splits = split_model.describe_splits(clubs, default_recipe.OBJECTIVE, NEUTRAL, 1)
    mix = crosstab(of_cell, sample.types) / sizes[:, None]
    one_type = ((sizes @ mix / sizes.sum()) ** 2).sum()
    # Most pairs lie across the top splits and are plain to tell, so fewer of those are drawn.
    interest = splits.shares()[splits.split_of_pair] ** -0.5
    chances = splits.pair_shares * interest
    drawn = rng.choice(len(chances), PAIRS, p=chances / chances.sum())
    table = {
        **splits.features,
        "same": squareform(mix @ mix.T, checks=False),
        "weight": sample.weight * chances.sum() / interest / one_type,
    }
    return pd.DataFrame(table).iloc[drawn].assign(study=sample.study, intercept=1.0)


def fit(table, model, without=None):
    """Weighted logistic regression by Newton's method, with the weight of entropy held fixed."""
    fixed = {"entropy": model["entropy"]} | ({without: 0.0} if without else {})
    names = [name for name in model if name not in fixed]
    x, offset = table[names].to_numpy(), fixed["entropy"] * table["entropy"].to_numpy()
    same, weight, found = table["same"].to_numpy(), table["weight"].to_numpy(), np.zeros(len(names))
    for _ in range(8):
        p = expit(x @ found + offset)
        found += np.linalg.solve(x.T * (weight * p * (1 - p)) @ x, x.T @ (weight * (same - p)))
    return dict(zip(names, found.tolist(), strict=True)) | fixed


def held_out(table, model, without=None, folds=10):
    """For each study, weights that were fitted without it and a tenth of the others."""
    studies, weights = table["study"].dropna().unique(), {}
    for fold in range(folds):
        left_out = studies[fold::folds]
        weights |= dict.fromkeys(
            left_out, fit(table[~table["study"].isin(left_out)], model, without)
        )
    return weights


def score(samples, model, weights):
    rows = []
    for sample in samples:
        geometry = Geometry.of(sample.points, sample.graph) if "direction" in model else None
        with patch.dict(model, weights[sample.study]):
            tree, clubs = default_recipe.build(sample.graph, geometry, np.random.default_rng(0), 2)
        nodes, answer = node_sums(tree.children, crosstab(clubs, sample.types)), tree.auto_clusters
        cuts = [tree.cut(answer), tree.cut(nodes.shape[1]), *tree.levels(tree.cut(answer))]
        auto, true_k, *levels = (
            adjusted_rand_score(sample.types, tree.clusters(cut)[0][clubs]) for cut in cuts
        )
        found = type_f1(nodes[tree.clusters(cuts[0])[1]], nodes[-1])
        rows.append((auto, found, true_k, max(levels), type_f1(nodes, nodes[-1])))
    return pd.DataFrame(rows, columns=["ARI", "F1", "True K", "Best level", "F1 in tree"]).mean()


if __name__ == "__main__":
    (wholes, samples), scores = samples_of(labelled_cells(__doc__)), {}
    real = [sample for sample in wholes if sample.points.shape[1] > 2]
    for name, model in reversed(MODELS.items()):
        table = pd.concat(examples(sample, model) for sample in samples)
        print(f"{name}:", {key: round(value, 1) for key, value in fit(table, model).items()})
        weights = held_out(table, model)
        scores[name.capitalize()] = score(real, model, weights)
        for feature in [key for key in model if key not in ("intercept", "together")]:
            scores[f"{name.capitalize()}, no {feature}"] = score(
                real, model, held_out(table, model, feature)
            )
    for constant, value in CHANGES:
        with patch(f"sc_topo.core.cells.{constant}", value):
            shown = f"{len(value)} runs" if isinstance(value, np.ndarray) else value
            scores[f"`{constant}` = {shown}"] = score(real, model, weights)
    print_frame(pd.DataFrame(scores).T.rename_axis("Means"), ".3f")
