"""The insulation score."""

import numpy as np
from anndata import AnnData

from sc_topo._genome.bands import Bands, main_bin_size
from sc_topo._genome.bins import check_result_key, max_distance, regions
from sc_topo._genome.regions import View, base_pairs
from sc_topo._genome.weights import Balance
from sc_topo._logging import log
from sc_topo._slots import copy_of, params, write_slots
from sc_topo.core.tads.squares import insulation_score

#: The default window, as a share of the map's scale and at least in bins.
WINDOW, MIN_WINDOW_BINS = 0.05, 5


def insulation(
    bins: AnnData,
    window: int | None = None,
    *,
    balance: Balance = "auto",
    view_df: View | None = None,
    key_added: str = "insulation",
    copy: bool = False,
) -> AnnData | None:
    """Score how many contacts cross each bin. Boundaries of domains are dips in the score.

    This is the diamond score of Crane et al. (2015), as `cooltools.insulation` computes it: the
    mean contact between the `window` before a bin and the `window` after it, without the first two
    diagonals.

    Parameters
    ----------
    bins
        A bin table, from :func:`~sc_topo.hic.read` or :func:`~sc_topo.hic.from_matrix`.
    window
        How far to look to either side, in base pairs. It is rounded to whole bins. The default is
        a twentieth of the map's :ref:`scale <scale>`, so 250 kb in a mammal, and at least 5 bins.
        Give the same window to samples that you compare.
    balance
        `"auto"` uses `obs["weight"]`, or else balances raw counts that are deep enough. `True`
        balances whenever there are no weights. `False` uses the contacts as they are.
    view_df
        Regions to score apart, such as chromosome arms: a `chrom`/`start`/`end` table or UCSC
        strings. By default the regions that were read, or the chromosomes.
    key_added
        The name of the slots.
    copy
        Return a copy with the result, and leave `bins` unchanged.

    Returns
    -------
    `None`, or the copy if `copy=True`. These slots are written:

    `obs[key_added]`
        The log2 of the mean contact across the bin, over the region's median. NaN where no
        contact crosses, as in a gap.
    `uns[key_added]["params"]`
        The options, with the `window` that was used.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 10_000_000})
    >>> st.hic.insulation(bins, window=250_000)
    >>> starts_a_tad = ~bins.obs["truth"].duplicated()
    >>> bool(bins.obs.loc[starts_a_tad, "insulation"].median() < -0.5)
    True
    """
    check_result_key(key_added)
    found, bands = regions(bins, view_df), Bands(bins, balance)
    size = main_bin_size(bins, found)
    if window is None:
        width = max(round(WINDOW * bands.scale(found).length / size), MIN_WINDOW_BINS)
    else:
        width = round(base_pairs(window, "window", minimum=2 * size) / size)
    reach, held = 2 * (width - 1), max_distance(bins)
    if held is not None and reach * size > held:
        raise ValueError(
            f"A window of {width * size:,} bp needs contacts over {reach * size:,} bp, but this "
            f"table was read with max_distance={held:,}. Lower window, or read the map again."
        )

    score = np.full(bins.n_obs, np.nan)
    for region in found:
        side = min(width, region.stop - region.first)
        score[region.rows] = insulation_score(bands.of(region, reach), side)
    log.info("Scored insulation with a window of %s bp.", f"{width * size:,}")

    bins = copy_of(bins) if copy else bins
    recorded = params(window=width * size, balance=balance)
    write_slots(bins, obs={key_added: score}, uns={key_added: {"params": recorded}})
    return bins if copy else None
