"""TEC-O: nested topologically associating domains."""

from concurrent.futures import CancelledError
from threading import Event
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome import bins as _bins
from sc_topo._genome.bands import Bands, main_bin_size
from sc_topo._genome.bins import Region, check_result_key
from sc_topo._genome.regions import View
from sc_topo._genome.tad_options import MAX_BIN_SIZE, TadOptions
from sc_topo._genome.weights import Balance
from sc_topo._logging import listing, log, progress
from sc_topo._slots import copy_of, level_columns, params, write_slots
from sc_topo.core.objective import ObjectiveName, make_objective
from sc_topo.core.parallel import thread_map, worker_count
from sc_topo.core.tads.nesting import (
    DomainLevel,
    Nesting,
    Settings,
    TooFewBinsError,
    nested_domains,
)

ALPHAS = (2.0, 0.85)
#: A map is too shallow if it would miss a boundary that blocks this share of the contacts.
CLEAR_BOUNDARY = 0.5
#: Regions with fewer entries than this are mostly Python, and threads would only queue for it.
_THREAD_ENTRIES = 50_000


def tec_o(
    bins: AnnData,
    *,
    levels: int = 2,
    n_domains: int | None = None,
    max_domains: int | None = None,
    objective: ObjectiveName = "topology",
    alpha1: float | None = None,
    alpha2: float | None = None,
    scale: int | Literal["auto"] | None = "auto",
    max_size: int | Literal["auto"] | None = "auto",
    min_z: float | Literal["auto"] | None = "auto",
    balance: Balance = "auto",
    view_df: View | None = None,
    key_added: str = "tec_o",
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Call nested TADs by minimising topology entropy (Liang et al. 2025).

    The size of the domains follows the map, so the defaults suit mammals, flies, yeast and bacteria
    alike. A boundary may only lie where clearly fewer contacts cross than pass beside it, and each
    level is the exact optimum among such partitions. Stretches that show no domain stay unlabelled.

    `scale=None, max_size=None, balance=False` solves the paper's problem as posed.
    See :doc:`/methods/tec_o`.

    Parameters
    ----------
    bins
        A bin table, from :func:`~sc_topo.hic.read` or :func:`~sc_topo.hic.from_matrix`.
    levels
        How many levels of domains to call: 1 for TADs, 2 for sub-TADs too, and up to 20.
    n_domains
        Exactly this many top-level domains in each region.
    max_domains
        At most this many top-level domains in each region.
    objective
        `"topology"`, `"modularity"` (the paper's TEC-O(M)) or `"structural"` entropy.
    alpha1, alpha2
        The exponents of topology entropy, 2 and 0.85 by default. Larger ones give larger
        domains. For modularity, `alpha1` is the resolution γ.
    scale
        A length in base pairs that sets the size of domains: top-level ones are about a seventh of
        it. `"auto"` :ref:`measures it on the map <scale>`, and gives 5 Mb in a mammal. `None` uses
        each region's length, as the paper does, so that domains grow with the region.
    max_size
        The longest domain in base pairs. Contacts over longer distances are not used, and a longer
        stretch without a boundary stays unlabelled. `"auto"` is 3 Mb or 30 bins, whichever is
        longer, and at most the table's `max_distance`. It grows if `n_domains` requires that.
    min_z
        The z score by which contacts across a boundary must fall short of those beside it.
        `None` lets a boundary lie anywhere, and labels every stretch. `"auto"` is 3.5, and `None`
        with `scale=None`. Given `n_domains`, `"auto"` does not test the top level.
    balance
        `"auto"` uses `obs["weight"]`, or else balances raw counts that are deep enough. `True`
        balances whenever there are no weights. `False` uses the contacts as they are.
    view_df
        Regions to call apart, such as chromosome arms: a `chrom`/`start`/`end` table or UCSC
        strings. By default the regions that were read, or the chromosomes.
    key_added
        The name of the slots.
    n_jobs
        Threads, which go to different regions first. `None` uses every available core.
    copy
        Return a copy with the result, and leave `bins` unchanged.

    Returns
    -------
    `None`, or the copy if `copy=True`. These slots are written:

    `obs[key_added]`
        Each bin's top-level domain, named by its row in the table below. NaN outside domains.
    `obs[key_added + "_level_2"]`, …
        Its domain at each deeper level. A domain that is not split keeps its name.
    `uns[key_added]["domains"]`
        A row per domain, top level first: `chrom`, `start`, `end` (base pairs, half-open),
        `level`, `parent` (a row, or -1), `entropy`, `contact_density` (contacts inside, per
        bin), `start_strength` and `end_strength`. A strength is the log2 of the contacts beside
        a boundary over those across it, so 1 means that it blocks half. It can be compared
        between samples of one scale and bin size. It is NaN at a region's end and at a long gap.
    `uns[key_added]["scale"]`
        The scale that was used, unless it was each region's length.
    `uns[key_added]["skipped"]`
        The regions that were too short, too empty or too coarse to call.
    `uns[key_added]["params"]`
        The options used.

    Examples
    --------
    >>> bins = st.datasets.simulate_genome({"chr1": 8_000_000})
    >>> st.hic.tec_o(bins)
    >>> bins.uns["tec_o"]["scale"]
    5000000
    >>> tads = bins.uns["tec_o"]["domains"].query("level == 1")
    >>> len(tads) == bins.obs["truth"].nunique()
    True
    """
    check_result_key(key_added)
    options = TadOptions(levels, n_domains, max_domains, scale, max_size, min_z)
    cost = make_objective(objective, alpha1, alpha2, default=ALPHAS)
    workers, regions = worker_count(n_jobs), _bins.regions(bins, view_df)
    bands, size = Bands(bins, balance), main_bin_size(bins, regions)
    span = options.resolve_scale(bands, regions)
    plans = {region: options.plan(bins, region, cost, span) for region in regions}

    if size > MAX_BIN_SIZE and scale == min_z == "auto" and n_domains is None:
        log.warning(
            f"Bins of {size:,} bp are too coarse for TADs, so none were called. Read the map at "
            "100 kb or finer, or give a scale to call larger domains."
        )
        called, skipped = {}, [region.name for region in regions]
    else:
        called = _call_regions(bands, plans, workers)
        skipped = [region.name for region in regions if region not in called]
        if not called:
            raise ValueError(
                f"Too few bins have contacts to call {n_domains or 'any'} domains in "
                f"{listing(skipped)}. Use larger regions or bins, or balance=False if every bin "
                "is masked."
            )
        _warn_of_missing_domains(called, skipped)
    domains, labels = _tabulate(bins, called, levels)
    log.info("Called %d domains in %d regions.", len(domains), len(called))

    # A scale that was None is recorded too: leaving it out would read as the default.
    unset = {name: "none" for name in ("scale", "max_size", "min_z") if vars(options)[name] is None}
    exponents = {"alpha1": cost.alpha1, "alpha2": cost.alpha2}
    recorded = params(**vars(options) | unset, **exponents, objective=objective, balance=balance)
    names = [key_added, *(f"{key_added}_level_{level}" for level in range(2, levels + 1))]
    bins = copy_of(bins) if copy else bins
    result = {"domains": domains, "skipped": np.array(skipped, dtype=object), "params": recorded}
    result |= params(scale=span)
    obs = dict(zip(names, labels, strict=True))
    write_slots(bins, obs=obs, uns={key_added: result}, stale=level_columns(bins, key_added))
    return bins if copy else None


def _warn_of_missing_domains(called: dict[Region, Nesting], skipped: list[str]) -> None:
    if skipped:
        log.warning("Skipped as too short or too empty to call: %s.", listing(skipped))
    shallow = [region.name for region, each in called.items() if each.faintest > CLEAR_BOUNDARY]
    if shallow:
        log.warning(
            f"The map is too shallow for TADs in {listing(shallow)}: a boundary that blocks half "
            "of the contacts would mostly be missed. Pool replicates or cells."
        )
    flat = [region.name for region, each in called.items() if not len(each.levels[0].first)]
    if flat := [name for name in flat if name not in shallow]:
        log.warning("The map shows no domains in %s.", listing(flat))


def _call_regions(
    bands: Bands, plans: dict[Region, tuple[Settings, int]], workers: int
) -> dict[Region, Nesting]:
    bins, abandoned = bands.bins, Event()
    start, end = (bins.obs[name].to_numpy(np.int64) for name in ("start", "end"))

    if bands.matrix.nnz < _THREAD_ENTRIES * len(plans):
        workers = 1
    spare = max(1, workers // len(plans))

    def checkpoint() -> None:
        if abandoned.is_set():
            raise CancelledError

    def call(region: Region) -> Nesting | None:
        settings, reach = plans[region]
        settings = settings._replace(workers=spare)
        band, rows = bands.of(region, reach), region.rows
        try:
            return nested_domains(band, start[rows], end[rows], settings, checkpoint)
        except TooFewBinsError:
            return None
        except ValueError as error:
            raise ValueError(f"{region.name}: {error}") from None

    try:
        results = thread_map(call, plans, workers)
        found = list(progress(results, total=len(plans), label="TEC-O", unit="region"))
    finally:
        abandoned.set()  # after Ctrl-C or an error, the other threads stop too
    return {region: each for region, each in zip(plans, found, strict=True) if each is not None}


def _joined_level(called: dict[Region, Nesting], depth: int) -> DomainLevel:
    """Return one level of all regions, in rows of the bin table."""
    parts = [DomainLevel(*np.empty((2, 0), np.int64), *np.empty((4, 0)))]
    for region, (levels, _) in called.items():
        own = levels[min(depth, len(levels) - 1)]
        parts.append(own._replace(first=own.first + region.first, stop=own.stop + region.first))
    return DomainLevel(*map(np.concatenate, zip(*parts, strict=True)))


def _tabulate(
    bins: AnnData, called: dict[Region, Nesting], levels: int
) -> tuple[pd.DataFrame, list[pd.Categorical]]:
    """Return the table of domains, and each level's label for every bin."""
    rows = np.full(bins.n_obs, -1)  # the deepest domain so far that holds each bin
    blocks: list[dict[str, Any]] = []
    labels, sizes = [], np.zeros(0, np.int64)
    for depth in range(levels):
        level = _joined_level(called, depth)
        first, size = level.first, level.stop - level.first
        parent = rows[first]
        new = size < sizes[parent] if depth else np.ones(len(size), bool)
        columns = level._asdict() | {"parent": parent}
        blocks.append({name: column[new] for name, column in columns.items()})
        blocks[-1]["level"] = np.full(new.sum(), depth + 1)

        names = np.where(new, len(sizes) + np.cumsum(new) - 1, parent)
        sizes = np.append(sizes, size[new])
        codes = np.searchsorted(first, np.arange(bins.n_obs), side="right") - 1
        codes[np.arange(bins.n_obs) >= np.append(level.stop, 0)[codes]] = -1
        rows = np.append(names, -1)[codes]
        labels.append(pd.Categorical.from_codes(codes, names.astype(str).astype(object)))

    table = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    first, stop = table.pop("first"), table.pop("stop")
    place = {
        "chrom": pd.Categorical(bins.obs["chrom"].array[first]),
        "start": bins.obs["start"].to_numpy(np.int64)[first],
        "end": bins.obs["end"].to_numpy(np.int64)[stop - 1],
        "level": table.pop("level"),
        "parent": table.pop("parent"),
    }
    return pd.DataFrame(place | table), labels
