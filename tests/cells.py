"""Small inputs and literal definitions that the cell tests share."""

import math

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from sc_topo.core.objective import make_objective

OBJECTIVES = {
    "topology": make_objective("topology", 3, 0.9, default=(1, 1)),
    "modularity": make_objective("modularity", 1.5, None, default=(1, 1)),
    "structural": make_objective("structural", None, None, default=(1, 1)),
}


def embedded(points, labels=None):
    adata = AnnData(obs=pd.DataFrame(index=[f"c{i}" for i in range(len(points))]))
    adata.obs["label"] = pd.Categorical(np.zeros(len(points), int) if labels is None else labels)
    adata.obs["label"] = adata.obs["label"].cat.rename_categories(str)
    adata.obsm["X_pca"] = np.asarray(points, np.float32)
    return adata


def types(sizes=(160, 120, 80, 40), spread=2.5, dims=20, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    centres = rng.normal(0, spread, (len(sizes), dims))
    return embedded(centres[labels] + rng.normal(size=(len(labels), dims)), labels)


def random_graph(size, seed, density=0.25):
    """A dense symmetric matrix with an empty diagonal, whose weights float32 holds exactly."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 4097, (size, size)) / 4096 * (rng.random((size, size)) < density)
    upper = np.triu(weights, 1)
    upper[0, 1] = 1
    return upper + upper.T


def random_tree(leaves, seed):
    rng, roots, children = np.random.default_rng(seed), list(range(leaves)), []
    for node in range(leaves, 2 * leaves - 1):
        children.append([roots.pop(rng.integers(len(roots))) for _ in range(2)])
        roots.append(node)
    return np.array(children, np.int64).reshape(-1, 2)


def leaves_under(children):
    members = [[leaf] for leaf in range(len(children) + 1)]
    for left, right in children:
        members.append(members[left] + members[right])
    return members


def literal_cost(name, matrix, part):
    """The cost of one set of vertices under `OBJECTIVES[name]`, straight from the formulas."""
    s, v, g = matrix[np.ix_(part, part)].sum(), matrix[part].sum(), matrix.sum()
    if v == 0 or (s == 0 and name == "topology"):
        return 0.0
    if name == "topology":
        return -((s / g) ** 0.9) * (math.log2(s / g) - 3 * math.log2(v / g))
    if name == "modularity":
        return -(s / g - 1.5 * (v / g) ** 2)
    return -((v - s) / g) * math.log2(v / g) + (v / g) * math.log2(v)


def literal_total(name, matrix, labels):
    return sum(literal_cost(name, matrix, np.flatnonzero(labels == c)) for c in np.unique(labels))


def assert_same(one, other):
    """Assert that two slots hold the same values, whatever containers a file gave them."""
    if isinstance(one, pd.DataFrame):
        assert list(one) == list(other)
        for name in one:
            assert_same(one[name].astype(object).to_numpy(), other[name].astype(object).to_numpy())
    elif hasattr(one, "keys"):
        assert set(one) == set(other)
        for name in one:
            assert_same(one[name], other[name])
    elif sparse.issparse(one):
        assert (one != other).nnz == 0
    else:
        np.testing.assert_equal(np.asarray(one).tolist(), np.asarray(other).tolist())


def assert_same_slots(one, other):
    for slot in ("obs", "obsm", "obsp", "uns"):
        assert_same(getattr(one, slot), getattr(other, slot))
