import numpy as np
import pytest
from cells import types

from sc_topo.core.cells.sketch import _hashes, draw_sketch


def sketch_of(points, size, n_blocks=3, seed=0):
    def scan(work, label):
        return map(work, np.array_split(points, n_blocks))

    return draw_sketch(scan, len(points), size, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def atlas():
    adata = types((30_000, 15_000, 4_980, 20), spread=1.5)
    return adata.obsm["X_pca"], adata.obs["label"].cat.codes.to_numpy()


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_type_is_kept_and_the_weights_undo_that(atlas, seed):
    points, labels = atlas
    sketch = sketch_of(points, 2000, seed=seed)
    assert len(set(sketch.rows)) == 2000
    assert np.array_equal(points[sketch.rows], sketch.points)
    assert np.sum(labels[sketch.rows] == 3) >= 10  # at random it would be 1
    estimates = np.bincount(labels[sketch.rows], sketch.weights)
    np.testing.assert_allclose(estimates, np.bincount(labels), rtol=0.02, atol=25)


def test_the_sketch_does_not_depend_on_the_order_or_the_blocks(atlas):
    points, labels = atlas
    one, other = sketch_of(points, 1000), sketch_of(points[np.argsort(labels)], 1000, n_blocks=17)
    assert np.array_equal(one.points, other.points)
    assert np.array_equal(one.weights, other.weights)
    assert not np.array_equal(one.points, sketch_of(points, 1000, seed=1).points)


def test_no_cell_is_lost_among_many_copies():
    distinct = types((20, 20), dims=3).obsm["X_pca"]
    sketch = sketch_of(distinct.repeat(500, axis=0), 100)
    assert np.array_equal(np.unique(sketch.points, axis=0), np.unique(distinct, axis=0))
    np.testing.assert_allclose(sketch.weights, 250)


@pytest.mark.parametrize("n_cells", [1, 2, 300])
def test_a_sketch_as_large_as_the_atlas_is_the_atlas(atlas, n_cells):
    sketch = sketch_of(atlas[0][:n_cells], 300, n_blocks=1)
    assert sorted(sketch.rows) == list(range(n_cells))
    assert (sketch.weights == 1).all()


def test_hashes_of_a_grid_are_distinct_and_even():
    grid = np.indices((200, 200), np.float32).reshape(2, -1).T - 100
    hashes = _hashes(np.ascontiguousarray(grid), np.uint64(0))
    assert len(set(hashes)) == len(grid)
    assert abs(np.histogram(hashes / 2**64, 10, (0, 1))[0] - 4000).max() < 250
