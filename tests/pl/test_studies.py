import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hic_studies import SIDE, SIZE, TRACK, hits, insulated, sample, study

import sc_topo as st


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def compared():
    groups = study(factor=insulated([104], 0.4), slope=1)
    groups = {"$control": groups["control"], "treated$_$": groups["treated"]}
    return groups, st.hic.compare_boundaries(groups)


@pytest.mark.parametrize("order", [1, -1])
def test_each_group_has_its_triangle_and_changes_are_marked(compared, order):
    groups, changes = compared
    groups = dict(list(groups.items())[::order])
    ax = st.pl.contact_changes(groups, changes, "chr1:4M-7M", show=False)
    ax.figure.canvas.draw()
    image = ax.images[0].get_array()
    before, after = slice(14, 24), slice(24, 34)
    assert image[before, after].mean() < 0.7 * image[after, before].mean()
    assert image[before, before][np.triu_indices(10, 1)].mean() == pytest.approx(
        image[before, before][np.tril_indices(10, -1)].mean(), rel=0.35
    )
    gained, lost = (each.get_offsets().tolist() for each in ax.collections)
    assert (gained, lost) == ([[104 * SIZE] * 2], [])
    assert len(hits(changes)) == 1


def test_enrichment_shows_the_checkerboard(compared):
    image = (
        st.pl.contact_changes(compared[0], values="enrichment", show=False).images[0].get_array()
    )
    like = np.outer(SIDE, SIDE) > 0
    assert image[like].mean() > 1.1 > 0.9 > image[~like].mean()
    with pytest.raises(ValueError, match="too few bins"):
        st.pl.contact_changes(compared[0], region="chr1:0-100k")


def test_similarity_survives_a_text_file(compared, tmp_path):
    changes = compared[1]
    changes.to_csv(tmp_path / "changes.csv", index=False)
    ax = st.pl.sample_similarity(pd.read_csv(tmp_path / "changes.csv"), show=False)
    ax.figure.canvas.draw()
    image = ax.images[0].get_array()
    assert image.shape == (4, 4)
    assert image[0, 3] == pytest.approx(changes["$control:0"].corr(changes["treated$_$:1"]))
    assert image[0, 1] > image[:2, 2:].max()
    with pytest.raises(ValueError, match="compare_boundaries"):
        st.pl.sample_similarity(changes[["change"]])


@pytest.fixture(scope="module")
def typed():
    kinds = np.arange(90) % 3
    points = np.array([[0, 0], [60, 0], [0, 15]])[kinds] + np.random.default_rng(0).normal(
        size=(90, 2)
    )
    cells = AnnData(
        obs=pd.DataFrame({"kind": np.array(["a", "far", "b"])[kinds]}).rename(index=str)
    )
    cells.obsm["X_pca"] = points
    st.tl.tec_u(cells)
    return cells, {kind: sample(k) for k, kind in enumerate(["a", "far", "b"])}


def height_at(ax, row, position):
    """Return how far above its baseline a row's track is, at a bin's start."""
    points = np.vstack(
        [path.vertices for k in (0, 1) for path in ax.collections[2 * row + k].get_paths()]
    )
    return (row - points[points[:, 0] == position * SIZE, 1]).sum()


@pytest.mark.parametrize("track", [TRACK, None])
def test_rows_follow_the_tree_and_agree_in_sign(typed, track):
    cells, maps = typed
    ax = st.pl.tree_tracks(cells, maps, "chr1:1M-9M", track=track, groupby="kind", show=False)
    labels = [text.get_text() for text in ax.get_yticklabels()]
    assert "far (30 cells)" in (labels[0], labels[2])
    signs = np.sign([[height_at(ax, row, k) for k in (32, 56)] for row in range(3)])
    np.testing.assert_array_equal(
        signs, [SIDE[[32, 56]] * (signs[0, 0] if track is None else 1)] * 3
    )
    assert ax.get_xlim() == (1e6, 9e6)
    assert "compartment_score" not in maps["a"].obs


def test_insulation_and_stored_columns(typed):
    cells, maps = typed
    ax = st.pl.tree_tracks(cells, maps, values="insulation", groupby="kind", show=False)
    assert height_at(ax, 0, 44) < 0 < height_at(ax, 0, 56)
    own = maps["far"].copy()
    own.obs["signal"] = -SIDE
    ax = st.pl.tree_tracks(cells, {"far": own}, values="signal", groupby="kind", show=False)
    assert len(ax.collections) == 2
    with pytest.raises(KeyError, match="signal"):
        st.pl.tree_tracks(cells, maps, values="signal", groupby="kind")
    with pytest.raises(ValueError, match="groupby"):
        st.pl.tree_tracks(cells, maps)
    with pytest.raises(ValueError, match="without replicates"):
        st.pl.tree_tracks(cells, {"a": maps}, groupby="kind")
