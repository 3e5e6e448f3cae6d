"""The spectrum of the polymer flow operator in the complex plane."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from numpy.typing import NDArray

from sc_topo._genome.bins import block_of, contact_matrix, select, usable_bins
from sc_topo._genome.flow_regions import FlowOptions
from sc_topo._logging import listing
from sc_topo.core.chroms import match_chroms
from sc_topo.core.compartments.decay import by_separation
from sc_topo.core.compartments.flow import is_isolated, outer_spectrum
from sc_topo.core.compartments.operators import background_product, polymer_graph, power_law
from sc_topo.pl._figure import finish, fit, new_axes, plain

DEFAULT_COUNT = 40


def spectrum(
    bins: AnnData,
    region: str | None = None,
    *,
    key: str = "polymer_flow",
    n_eigenvalues: int | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Plot the outer eigenvalues of the operator that :func:`~sc_topo.hic.polymer_flow` used.

    Noise fills the disc. Communities show as real eigenvalues to the right of it.

    Parameters
    ----------
    bins
        A bin table, after :func:`~sc_topo.hic.polymer_flow`.
    region
        The name of a region in its summary. By default the first that was solved.
    key
        Its `key_added`.
    n_eigenvalues
        How many eigenvalues to compute, those of the largest modulus. By default the stored ones
        are drawn, or else 40.
    ax
        The axes to draw on.
    show
        Show the figure, or else return the axes. `None` follows `sc.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    >>> bins = st.datasets.simulate_polymer(w_out=0.2)
    >>> st.hic.polymer_flow(bins, exponent=1)
    >>> ax = st.pl.spectrum(bins, n_eigenvalues=10, show=False)
    """
    stored = bins.uns.get(key, {})
    if "bulk_radius" not in stored.get("summary", ()):
        raise KeyError(f"There is no polymer flow in uns[{key!r}]. Run st.hic.polymer_flow first.")
    row = _summary_row(stored["summary"], region)
    if n_eigenvalues is None and "spectrum" in stored:
        own = stored["spectrum"][stored["spectrum"]["name"] == row["name"]]
        values = own["real"].to_numpy() + 1j * own["imag"].to_numpy()
    else:
        values = _computed(bins, stored, row, n_eigenvalues or DEFAULT_COUNT)

    is_new, ax = ax is None, ax or new_axes(4.3, 3.1)
    radius = row["bulk_radius"]
    isolated = is_isolated(values, radius)
    ax.axhline(0, color="0.85", lw=0.8, zorder=0)
    ax.scatter(values.real[~isolated], values.imag[~isolated], s=10, color="0.35", linewidths=0)
    if not np.isnan(radius):
        ax.add_patch(Circle((0, 0), radius, color="0.92", zorder=0))
        ax.scatter(values.real[isolated], values.imag[isolated], s=18, color="C3", linewidths=0)
        reaches_bulk = np.abs(values).min(initial=np.inf) < 1.1 * radius
        count = f"{isolated.sum()}{'' if reaches_bulk else ' or more'} isolated"
        note = f"{count}\nbulk radius {radius:.2f}"
        ax.text(0.98, 0.98, note, ha="right", va="top", size="small", transform=ax.transAxes)
        ax.margins(0.12)
        ax.set_aspect("equal", adjustable="datalim")
    gamma = "" if np.isnan(row["gamma"]) else f", γ = {row['gamma']:.2f}"
    ax.set(xlabel="Re λ", ylabel="Im λ", title=plain(row["name"]) + gamma)
    ax.grid(visible=False)
    if is_new:
        fit(ax)
    return finish(ax, show)


def _summary_row(summary: Any, region: str | None) -> Any:
    solved = summary[summary["eigenvalue"].notna()]
    if solved.empty:
        raise ValueError("No region had enough contacts for the polymer flow.")
    if region is not None:
        name = match_chroms([region], solved["name"]).get(str(region))
        if name is None:
            raise ValueError(f"{region} was not solved. Name one of {listing(solved['name'])}.")
        solved = solved[solved["name"] == name]
    return solved.iloc[0]


def _computed(bins: AnnData, stored: Any, row: Any, count: int) -> NDArray[np.complex128]:
    """Build the region's operator again from what was stored, and solve it."""
    region = select(bins, f"{row['chrom']}:{row['start']}-{row['end']}")
    obs, n = bins.obs.iloc[region.rows], region.stop - region.first
    if (obs["start"].iloc[0], obs["end"].iloc[-1]) != (row["start"], row["end"]):
        raise ValueError(
            f"The table has lost bins of {row['name']}. Run st.hic.polymer_flow again."
        )
    options = FlowOptions(stored["params"]["operator"], n_eigenvalues=count)
    matrix = contact_matrix(bins)
    options.require_room(matrix, region)
    graph = polymer_graph(block_of(matrix, region), usable_bins(bins)[region.rows])
    if "decay" in stored:
        own = stored["decay"][stored["decay"]["name"] == row["name"]]
        decay = by_separation(own["probability"].to_numpy(), np.append(own["separation"], n))
    else:
        decay = power_law(n, stored["params"].get("exponent", 0))
    product = background_product(decay, graph.unmasked)
    return outer_spectrum(graph, options.operator, product, row["gamma"], count)
