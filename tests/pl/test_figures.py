"""Every plot that makes its own figure keeps its labels inside it."""

import matplotlib.pyplot as plt
import pytest

import sc_topo as st


@pytest.fixture(scope="module")
def cells():
    adata = st.datasets.simulate_markers(4, 50)
    st.tl.tec_u(adata)
    for column in ("tec_u", "label"):
        adata.obs[column] = adata.obs[column].cat.rename_categories("a rather long name {}".format)
    return adata


@pytest.fixture(scope="module")
def bins():
    bins = st.datasets.simulate_genome({"chr1": 20_000_000}, resolution=100_000)
    st.hic.tec_o(bins)
    st.hic.compartments(bins)
    return bins


@pytest.mark.parametrize("font_size", [10, 16])
@pytest.mark.parametrize(
    "draw",
    [
        lambda cells, _: st.pl.tec_tree(cells, "label", show=False),
        lambda cells, _: st.pl.tec_tree(cells, "3", show=False),
        lambda cells, _: st.pl.entropy(cells, show=False),
        lambda _, bins: st.pl.contacts(bins, tracks=["compartment_score", "gc"], show=False),
        lambda _, bins: st.pl.contacts(bins, kind="square", show=False),
        lambda _, bins: st.pl.contact_decay(bins, show=False),
        lambda _, bins: st.pl.saddle(bins, show=False),
    ],
)
def test_nothing_is_cut_off_even_with_a_later_title(cells, bins, draw, font_size):
    with plt.rc_context({"font.size": font_size}):
        ax = draw(cells, bins)
        ax.set_title("Added later", fontsize=12)
        ax.figure.canvas.draw()
        drawn = ax.figure.get_tightbbox()
    assert (drawn.min >= 0).all()
    assert (drawn.max <= ax.figure.get_size_inches()).all()


def test_the_trees_colour_bar_stays_inside_a_users_figure(cells):
    figure, ax = plt.subplots()
    bar = st.pl.tec_tree(cells, "3", ax=ax, show=False).collections[-1].colorbar
    figure.canvas.draw()
    assert bar.ax.get_tightbbox().x1 <= figure.bbox.x1
