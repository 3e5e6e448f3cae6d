"""A region of the genome across the leaves of the cell tree."""

from collections.abc import Mapping

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import EngFormatter, MaxNLocator

from sc_topo import hic
from sc_topo._cells.clusters import Clusters, load_clusters
from sc_topo._genome import bins as _bins
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._logging import listing, log
from sc_topo.core.cells.tree import layout
from sc_topo.core.types import Floats, Ints
from sc_topo.pl._figure import finish, fit, new_axes, plain
from sc_topo.pl._palettes import label_colors
from sc_topo.pl._track_panels import NEGATIVE, POSITIVE

# In inches.
_WIDTH, _TREE_WIDTH, _ROW_HEIGHT, _MAX_HEIGHT = 8.0, 1.3, 0.55, 16


def tree_tracks(
    adata: AnnData,
    maps: Mapping[str, AnnData],
    region: str | None = None,
    *,
    values: str = "compartments",
    track: Track | None = None,
    key: str = "tec_u",
    groupby: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the cell tree, and beside each leaf the compartments or insulation of its pooled cells.

    All rows have the same scale. Positive values are red and negative ones blue, so A is red and a
    boundary is a blue dip in the insulation.

    Parameters
    ----------
    adata
        The cells, with the tree from :func:`~sc_topo.tl.tec_u`.
    maps
        A bin table for each label, as :func:`~sc_topo.hic.pseudobulk` returns without `replicates`.
        A label without a table gets an empty row.
    region
        A chromosome or a UCSC string such as `"chr2:10M-60M"`. It may be left out if the tables
        have one region.
    values
        `"compartments"`, `"insulation"`, or any numeric column of the tables' `obs`. The first two
        use the stored result if every table has one. Otherwise they are computed with the defaults,
        on the whole chromosome, and are not stored.
    track
        What names A and B if compartments are computed, as in :func:`~sc_topo.hic.compartments`.
        Without it the rows agree with each other in sign, but red may be either A or B.
    key
        The `key_added` of :func:`~sc_topo.tl.tec_u`.
    groupby
        The column of `adata.obs` whose labels were pooled. By default `key`.
    ax
        The axes to draw the tracks in. The tree hangs to their left.
    show
        Show the figure, or return its axes.

    Returns
    -------
    The tracks' axes if `show` is false. The tree's axes are the first of its `child_axes`.

    Examples
    --------
    >>> options = {"resolution": 250_000, "contacts_per_mb": 20_000}
    >>> types = [st.datasets.simulate_genome(**options, random_state=k) for k in range(2)]
    >>> maps = [st.hic.thin(types[k % 2], 20_000, random_state=k) for k in range(40)]
    >>> cells = st.hic.embed_cells(maps)
    >>> st.tl.tec_u(cells)
    >>> pooled = st.hic.pseudobulk(maps, cells.obs["tec_u"])
    >>> ax = st.pl.tree_tracks(cells, pooled, "chr1", values="insulation", show=False)
    """
    _, clusters = load_clusters(adata, key, groupby)
    leaves = clusters.leaf_order()
    labels = [str(clusters.names[leaf]) for leaf in leaves]
    tables = _tables(maps, labels, clusters.column)
    chrom, edges, rows = _rows(tables, region, values, track)

    height = min(_ROW_HEIGHT * len(labels), _MAX_HEIGHT)
    is_new, ax = ax is None, ax or new_axes(_WIDTH, max(height, 1))
    limit = float(np.nanquantile(np.abs(list(rows.values())), 0.99)) or 1.0
    x = np.repeat(edges, 2)[1:-1]
    for place, label in enumerate(labels):
        if label in rows:
            y = np.repeat(rows[label], 2).clip(-limit, limit) * 0.46 / limit
            for part, colour in ((np.maximum(y, 0), POSITIVE), (np.minimum(y, 0), NEGATIVE)):
                ax.fill_between(x, place, place - part, color=colour, linewidth=0)
    ax.set(xlim=edges[[0, -1]], ylim=(len(labels) - 0.5, -0.5))
    ax.set_xlabel(plain(f"{chrom}: {values}, from {-limit:.2g} to {limit:.2g} in each row"))
    sizes = clusters.sizes[leaves].astype(int)
    ticks = [plain(f"{label} ({size:,} cells)") for label, size in zip(labels, sizes, strict=True)]
    ax.set_yticks(range(len(labels)), ticks, fontsize="small")
    ax.tick_params(axis="y", length=0, labelleft=False, labelright=True)
    ax.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True))
    ax.xaxis.set_major_formatter(EngFormatter("b"))
    ax.spines[["top", "left", "right"]].set_visible(False)
    ax.grid(False)
    colours = label_colors(adata, clusters.column)
    side = ax.inset_axes((-_TREE_WIDTH / _WIDTH, 0, _TREE_WIDTH / _WIDTH, 1), ylim=ax.get_ylim())
    _draw_tree(side, clusters, [colours[name] for name in clusters.names])
    if is_new:
        fit(ax)
    return finish(ax, show)


def _tables(maps: Mapping[str, AnnData], labels: list[str], column: str) -> dict[str, AnnData]:
    if not isinstance(maps, Mapping) or not all(isinstance(t, AnnData) for t in maps.values()):
        raise ValueError(
            "maps must hold one bin table for each label. Make it with st.hic.pseudobulk, without "
            "replicates."
        )
    tables = {str(label): table for label, table in maps.items()}
    if not tables or set(tables) - set(labels):
        raise ValueError(
            f"The maps are of {listing(tables, 8) or 'nothing'}, but obs[{column!r}] has the "
            f"labels {listing(labels, 8)}. Give the column that was pooled as groupby."
        )
    return tables


def _rows(
    tables: dict[str, AnnData], region: str | None, values: str, track: Track | None
) -> tuple[str, Ints, dict[str, Floats]]:
    """Return the chromosome, the edges of the region's bins, and each label's values there."""
    first = next(iter(tables.values()))
    shown = _bins.select(first, region)
    if not all(table.obs_names.equals(first.obs_names) for table in tables.values()):
        raise ValueError(
            "The maps have different bins. Make them in one call of st.hic.pseudobulk."
        )
    whole = next(each for each in _bins.chromosomes(first) if each.chrom == shown.chrom)
    column = "compartment_score" if values == "compartments" else values
    if track is not None or not all(column in table.obs for table in tables.values()):
        guide = None if track is None else track_on_bins(first, track)[whole.rows]
        tables = {
            k: _scored(table[whole.rows].copy(), values, guide) for k, table in tables.items()
        }
        shown = shown._replace(first=shown.first - whole.first, stop=shown.stop - whole.first)
        whole = whole._replace(first=0, stop=whole.stop - whole.first)
    scores = np.array([track_on_bins(table, column) for table in tables.values()])
    if values == "compartments":
        _align(scores[:, whole.rows], [table[whole.rows] for table in tables.values()])
    if np.isnan(scores[:, shown.rows]).all():
        raise ValueError(f"No map has {values} in {shown.name}. Name another region.")
    obs = next(iter(tables.values())).obs.iloc[shown.rows]
    edges = np.append(obs["start"], obs["end"].iloc[-1])
    return shown.chrom, edges, dict(zip(tables, scores[:, shown.rows], strict=True))


def _scored(table: AnnData, values: str, guide: Floats | None) -> AnnData:
    if values == "compartments":
        if guide is not None:
            table.obs["guide"] = guide
        hic.compartments(table, track=None if guide is None else "guide")
    elif guide is not None:
        raise ValueError("track names A and B, so it goes with values='compartments'.")
    elif values == "insulation":
        hic.insulation(table)
    else:
        raise KeyError(
            f"values must be 'compartments', 'insulation' or a column of every map; got {values!r}."
        )
    return table


def _align(scores: Floats, tables: list[AnnData]) -> None:
    """Flip in place the rows whose sides have no names, to agree with a row whose sides do."""
    named = [table.obs["compartment"].isin(["A", "B"]).any() for table in tables]
    if not any(named):
        log.warning("No track names the sides of these maps, so red may be either A or B.")
    known = np.nan_to_num(scores)
    disagrees = known @ known[np.argmax(named) if any(named) else known.any(axis=1).argmax()] < 0
    scores[disagrees & ~np.array(named)] *= -1


def _draw_tree(ax: Axes, clusters: Clusters, colours: list[str]) -> None:
    n_leaves, places = len(clusters.names), layout(clusters.children)
    heights = clusters.heights / (clusters.heights.max() or 1)
    elbows = [
        [(heights[child], places[child]), (height, places[child]), (height, place)]
        for pair, height, place in zip(
            clusters.children, heights[n_leaves:], places[n_leaves:], strict=True
        )
        for child in pair
    ]
    ax.add_collection(LineCollection(elbows, colors="0.25", linewidths=1.2))
    ax.scatter(np.zeros(n_leaves), places[:n_leaves], 45, colours, zorder=3)
    ax.set_xlim(1.05, -0.15)
    ax.set_axis_off()
