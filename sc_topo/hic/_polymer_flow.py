"""The polymer non-backtracking flow of Polovnikov et al. (2020)."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from sc_topo._genome.bins import (
    check_result_key,
    chromosomes,
    contact_matrix,
    regions,
    require_far_contacts,
    usable_bins,
)
from sc_topo._genome.flow_regions import Flow, FlowOptions, flow_region
from sc_topo._genome.regions import View
from sc_topo._genome.sides import join_scores, region_table, side_labels, track_name, warn_about
from sc_topo._genome.tracks import Track, track_on_bins
from sc_topo._logging import progress
from sc_topo._slots import copy_of, params, write_slots
from sc_topo.core.compartments.decay import band_edges
from sc_topo.core.compartments.flow import Gamma, is_isolated
from sc_topo.core.compartments.operators import Operator
from sc_topo.core.intervals import Intervals


def polymer_flow(
    bins: AnnData,
    *,
    operator: Operator = "polymer_flow",
    exponent: float | None = None,
    background: AnnData | None = None,
    gamma: Gamma = None,
    track: Track | None = None,
    n_eigenvalues: int = 0,
    view_df: View | None = None,
    key_added: str = "polymer_flow",
    copy: bool = False,
) -> AnnData | None:
    r"""Split a sparse map in two with the polymer non-backtracking flow operator.

    This is the method of Polovnikov, Gorsky, Nechaev, Razin and Ulianov, *Scientific Reports*
    (2020). The score is the flow into each bin along the leading eigenvector of

    .. math::

        R_{i \to j,\, k \to l} = \frac{\delta_{il} (A_{kl} - \delta_{jk})}{d_i - 1}
        - \gamma \frac{A_{kl} P_{jl}}{d_j d_l}.

    On real cells that vector tends to sit on a few bins. To call A/B compartments, use
    :func:`~sc_topo.hic.compartments`. See :doc:`/methods/polymer_flow`.

    Parameters
    ----------
    bins
        A bin table. Counts are edge weights. Bins whose `obs["weight"]` is NaN are masked.
    operator
        The paper's operator, or one that it compares: `"polymer_modularity"`, `"newman_flow"`,
        `"adjacency"` or `"laplacian"`. The last three use neither P(s) nor γ.
    exponent
        Take P(s) as `s ** -exponent`. By default it is measured in each region of the map.
    background
        Measure P(s) in this table instead, such as the pooled cells. It has the same bins.
    gamma
        The weight of the background. `None` finds it by the paper's iteration, and `"modularity"`
        by the same iteration on polymer modularity, which is faster.
    track
        Something that is high in A, as in :func:`~sc_topo.hic.compartments`. It only sets the sign.
    n_eigenvalues
        Also store this many eigenvalues of each region, those of the largest modulus.
    view_df
        The regions to solve apart, as a table of `chrom`, `start`, `end` and maybe `name`.
    key_added
        The name of the slots to write.
    copy
        Return a copy instead of writing to `bins`.

    Returns
    -------
    `None`, or the copy, with these slots:

    `obs["polymer_flow"]`
        `"A"` and `"B"` where a track agrees with the score beyond chance, else `"1"` and `"2"`.
    `obs["polymer_flow_score"]`
        Positive in `"A"` or `"1"`, with mean square 1 in each region; NaN where masked.
    `uns["polymer_flow"]["summary"]`
        A row per region: `name`, `chrom`, `start`, `end`, `gamma`, the real part of the leading
        `eigenvalue`, `bulk_radius`, `detected` and `oriented`. `detected` needs a tenth of the bins
        on each side, a score that does not sit on a few bins and, for the two flows, a real
        eigenvalue beyond 1.05 times the radius.
    `uns["polymer_flow"]["gamma"]`
        Every value of γ that was tried, in order: `name`, `gamma`.
    `uns["polymer_flow"]["decay"]`
        P(s), if it was measured: `name`, the first `separation` of a band in bins, `probability`.
    `uns["polymer_flow"]["spectrum"]`
        With `n_eigenvalues`: `name`, `real`, `imag`, `isolated`.
    `uns["polymer_flow"]["params"]`
        The options.

    Examples
    --------
    >>> bins = st.datasets.simulate_polymer(w_out=0.2)
    >>> st.hic.polymer_flow(bins, exponent=1)
    >>> bool(bins.uns["polymer_flow"]["summary"]["detected"].item())
    True
    """
    check_result_key(key_added)
    options = FlowOptions(operator, exponent, gamma, n_eigenvalues)
    require_far_contacts(bins, "The polymer flow")
    found = regions(bins, view_df)
    _check_background(bins, background, exponent)
    guide = None if track is None else track_on_bins(bins, track)
    matrix, usable = contact_matrix(bins), usable_bins(bins)
    pooled = None if background is None else contact_matrix(background)
    for region in found:
        options.require_room(matrix, region)
    flows = [
        flow_region(matrix, region, usable, guide, options, pooled)
        for region in progress(found, total=len(found), label="Flow", unit="region")
    ]

    splits = [flow.split for flow in flows]
    score = join_scores(bins.n_obs, found, (each.score for each in splits))
    summary = region_table(
        bins,
        found,
        gamma=[each.gamma for each in splits],
        eigenvalue=[each.eigenvalue.real for each in splits],
        bulk_radius=[each.bulk_radius for each in splits],
        detected=[each.detected for each in splits],
        oriented=[flow.oriented for flow in flows],
    )
    solved = summary["eigenvalue"].notna()
    warn_about(summary, ~solved, "Too few bins or contacts, or no leading eigenvalue, in {}.")
    warn_about(summary, solved & ~summary["detected"], "No split stands out from noise in {}.")
    warn_about(
        summary,
        solved & ~summary["oriented"] & (track is not None),
        "The track does not agree with the split in {}, so the sides there are not named A and B.",
    )
    recorded = params(
        **vars(options),
        background=None if background is None else "table",
        track=track_name(track),
    )

    bins = copy_of(bins) if copy else bins
    write_slots(
        bins,
        obs={
            key_added: side_labels(score, found, summary["oriented"], solved),
            f"{key_added}_score": score,
        },
        uns={key_added: {"params": recorded, "summary": summary} | _details(summary, flows)},
    )
    return bins if copy else None


def _details(summary: pd.DataFrame, flows: list[Flow]) -> dict[str, pd.DataFrame]:
    """Return the tables that have several rows per region, but not empty ones."""
    firsts = [band_edges(1, len(flow.decay))[:-1] for flow in flows]
    parts: dict[str, dict[str, list[NDArray[Any]]]] = {
        "gamma": {"gamma": [np.array(flow.split.gammas) for flow in flows]},
        "decay": {
            "separation": firsts,
            "probability": [flow.decay[first] for flow, first in zip(flows, firsts, strict=True)],
        },
        "spectrum": {
            "real": [flow.spectrum.real for flow in flows],
            "imag": [flow.spectrum.imag for flow in flows],
            "isolated": [is_isolated(flow.spectrum, flow.split.bulk_radius) for flow in flows],
        },
    }
    tables = {}
    for key, columns in parts.items():
        if any(lengths := [len(part) for part in next(iter(columns.values()))]):
            joined = {name: np.concatenate(each) for name, each in columns.items()}
            tables[key] = pd.DataFrame({"name": summary["name"].array.repeat(lengths)} | joined)
    return tables


def _check_background(bins: AnnData, background: AnnData | None, exponent: float | None) -> None:
    if background is None:
        return
    if exponent is not None:
        raise ValueError("exponent and background both set P(s). Give one of them.")
    require_far_contacts(background, "A background")
    chromosomes(background)
    if not Intervals.of(bins.obs).same_places(Intervals.of(background.obs)):
        raise ValueError(
            "The background must have the same bins as the map. Read both with the same "
            "resolution and regions."
        )
