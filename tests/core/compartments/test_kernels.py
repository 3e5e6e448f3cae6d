"""Each kernel of the compartment caller against a dense, obviously right version."""

import pkgutil
from importlib import import_module
from itertools import pairwise, product

import numpy as np
import pytest
from numba.extending import is_jitted
from scipy import sparse

from sc_topo import core
from sc_topo.core.compartments import decay, triangle
from sc_topo.core.compartments.background import fit_background
from sc_topo.core.compartments.chain import forward_backward
from sc_topo.core.compartments.lanczos import leading_vector
from sc_topo.core.compartments.smooth import smooth

N = 47
SEPARATION = abs(np.subtract.outer(np.arange(N), np.arange(N)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def counts(rng):
    upper = np.triu(rng.poisson(20 / (1 + SEPARATION)))
    return upper + np.triu(upper, 1).T


@pytest.mark.parametrize("first", [1, 5])
def test_band_sums_match_the_toeplitz_matrix(rng, first):
    edges, x = decay.band_edges(first, N), rng.normal(size=N)
    levels = rng.random(len(edges) - 1)
    toeplitz = decay.by_separation(levels, edges)[SEPARATION]
    np.testing.assert_allclose(decay.band_product(levels, edges, x), toeplitz @ x, atol=1e-12)
    bands = [(low <= SEPARATION) & (high > SEPARATION) for low, high in pairwise(edges)]
    np.testing.assert_allclose(
        decay.band_pairs(x, edges), [x @ b @ x / 2 for b in bands], atol=1e-12
    )


def test_empty_runs():
    degree = np.array([0, 0, 3, 0, 1, 1, 0, 0, 0.0])
    assert decay.empty_runs(degree).tolist() == [2, 2, 0, 1, 0, 0, 3, 3, 3]


@pytest.mark.parametrize("width", [0, 9, N])
def test_triangle_matches_the_dense_matrix(rng, counts, width):
    usable, x, weights = rng.random(N) < 0.9, rng.normal(size=N), rng.random(N)
    dense = counts * (SEPARATION >= 3) * np.outer(usable, usable)
    upper = triangle.upper_triangle(sparse.csr_matrix(counts), 3, usable)

    degree, diagonals = triangle.margins(upper)
    np.testing.assert_array_equal(degree, dense.sum(axis=1))
    np.testing.assert_array_equal(diagonals, [dense.trace(s) for s in range(N)])
    signed = dense * np.outer(x, x)
    expected = [[each.trace(s) for s in range(N)] for each in (dense, signed, signed**2)]
    np.testing.assert_allclose(triangle.signed_diagonals(upper, x), expected, atol=1e-10)
    np.testing.assert_allclose(decay.lagged_products(x), np.correlate(x, x, "full")[N - 1 :])

    triangle.cap(upper, abs(x), 5 * weights)
    capped = np.minimum(dense, np.maximum(1, abs(np.outer(x, x)) * 5 * weights[SEPARATION]))
    found = triangle.multiply(triangle.pack(upper, weights, width), x)
    np.testing.assert_allclose(found, capped * weights[SEPARATION] @ x, atol=1e-5)


def test_smoothing_is_an_exponential_kernel(rng):
    x = rng.normal(size=N)
    np.testing.assert_allclose(smooth(x, 3.0), np.exp(-SEPARATION / 3) @ x)


@pytest.mark.parametrize("size", [1, 2, 7, 300])
def test_lanczos_finds_the_largest_eigenvalue(rng, size):
    matrix = rng.normal(size=(size, size))
    matrix += matrix.T - 5 * np.eye(size)  # the largest in modulus is then the most negative
    found, converged = leading_vector(lambda x: matrix @ x, rng.normal(size=size), 1e-8)
    assert converged
    assert abs(found @ np.linalg.eigh(matrix)[1][:, -1]) == pytest.approx(1, abs=1e-6)


def test_forward_backward_matches_enumeration(rng):
    field, flip = rng.normal(size=8), 0.15
    states = np.array(list(product([-1, 1], repeat=8)))
    flips = (np.diff(states) != 0).sum(axis=1)
    weight = np.exp(states @ field) * flip**flips * (1 - flip) ** (7 - flips) / 2

    mean, from_left, share = forward_backward(np.tanh(field), flip)
    np.testing.assert_allclose(mean, weight @ states / weight.sum())
    assert share == pytest.approx(weight @ flips / weight.sum() / 7)
    assert np.prod(np.cosh(field) + from_left * np.sinh(field)) == pytest.approx(weight.sum())


def test_background_recovers_the_coverage(rng):
    bias = rng.lognormal(0, 0.4, N)
    expected = (SEPARATION >= 5) * 1e4 * np.outer(bias, bias) / (1 + SEPARATION)
    diagonals = np.array([expected.trace(s) for s in range(N)])
    fit = fit_background(expected.sum(axis=1), diagonals, np.ones(N, bool), decay.band_edges(5, N))
    assert np.corrcoef(fit.coverage, bias)[0, 1] > 0.99


def test_no_kernel_returns_a_tuple_of_arrays():
    """Numba turns a Ctrl-C that arrives during such a call into a SystemError."""
    modules = pkgutil.walk_packages(core.__path__, "sc_topo.core.")
    members = (each for m in modules for each in vars(import_module(m.name)).values())
    kernels = [each.py_func for each in members if is_jitted(each)]
    assert len(kernels) > 30
    for function in kernels:
        returned = str(function.__annotations__["return"])
        assert not (returned.startswith("tuple") and "array" in returned.lower()), function.__name__
