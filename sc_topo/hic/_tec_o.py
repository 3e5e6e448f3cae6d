"""TEC-O: nested topologically associating domains."""

import math
from concurrent.futures import CancelledError
from numbers import Real
from threading import Event
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from sc_topo._genome import bins as _bins
from sc_topo._genome.bins import Region, check_result_key
from sc_topo._genome.regions import View, base_pairs
from sc_topo._genome.weights import Balance, region_weights
from sc_topo._logging import listing, log, progress
from sc_topo._slots import check_count, copy_of, level_columns, params, write_slots
from sc_topo.core.objective import Objective, ObjectiveName, make_objective
from sc_topo.core.parallel import thread_map, worker_count
from sc_topo.core.tads.band import band_of
from sc_topo.core.tads.nesting import DomainLevel, Settings, TooFewBinsError, nested_domains
from sc_topo.core.tads.partition import check_table

ALPHAS = (2.0, 0.85)
MIN_Z = 3.5
MAX_LEVELS = 20
# Each length is the larger of a number of base pairs and a number of bins.
SCALE = (5_000_000, 50)
MAX_SIZE = (3_000_000, 30)
LONG_GAP = (250_000, 3)
UNPLACED_LONG_GAP = 10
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

    Each level is the exact optimum among the partitions whose boundaries stand out from noise.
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
        The length in base pairs that stands in for the region's, so that domains do not grow
        with the region. Top-level domains are about a seventh of it. `"auto"` is 5 Mb or 50 bins,
        whichever is longer, and `None` for an unplaced map. `None` is the region itself.
    max_size
        The longest domain in base pairs. Contacts over longer distances are not used. `"auto"`
        is 3 Mb or 30 bins, more if the number of domains requires it, at most the table's
        `max_distance`, and `None` for an unplaced map.
    min_z
        The z score by which contacts across a boundary must fall short of those beside it.
        `None` lets a boundary lie anywhere. `"auto"` is 3.5, and `None` with `scale=None`; it
        spares the top level of an unplaced map, and the top level given `n_domains`.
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
        Each bin's top-level domain, named by its row in the table below. NaN in gaps.
    `obs[key_added + "_level_2"]`, …
        Its domain at each deeper level. A domain that is not split keeps its name.
    `uns[key_added]["domains"]`
        A row per domain, top level first: `chrom`, `start`, `end` (base pairs, half-open),
        `level`, `parent` (a row, or -1), `entropy`, `contact_density` (contacts inside, per
        bin), `start_strength` and `end_strength`. A strength is how much the entropy of the
        level that made the boundary rises if it is forbidden; NaN where that is impossible, as
        at a region's end or a long gap.
    `uns[key_added]["skipped"]`
        The regions that were too short or too empty to call.
    `uns[key_added]["params"]`
        The options used.

    Examples
    --------
    >>> bins = st.hic.read("sample.mcool", resolution=10_000, max_distance=3_000_000)
    >>> st.hic.tec_o(bins)
    >>> bins.uns["tec_o"]["domains"].query("level == 1")
    """
    check_result_key(key_added)
    _check_numbers(levels, n_domains, max_domains, min_z)
    cost = make_objective(objective, alpha1, alpha2, default=ALPHAS)
    workers, regions = worker_count(n_jobs), _bins.regions(bins, view_df)
    options: dict[str, Any] = {
        "levels": levels,
        "n_domains": n_domains,
        "max_domains": max_domains,
        "scale": scale,
        "max_size": max_size,
        "min_z": min_z,
    }
    plans = {region: _plan(bins, region, cost, **options) for region in regions}
    called = _call_regions(bins, plans, balance, workers)

    skipped = [region.name for region in regions if region not in called]
    if not called:
        raise ValueError(
            f"Too few bins have contacts to call {n_domains or 'any'} domains in "
            f"{listing(skipped)}. Use larger regions or bins, or balance=False if every bin is "
            "masked."
        )
    if skipped:
        log.warning("Skipped as too short or too empty to call: %s.", listing(skipped))
    domains, labels = _tabulate(bins, called, levels)
    log.info("Called %d domains in %d regions.", len(domains), len(called))

    # A scale that was None is recorded too: leaving it out would read as the default.
    options |= {name: "none" for name in ("scale", "max_size", "min_z") if options[name] is None}
    exponents = {"alpha1": cost.alpha1, "alpha2": cost.alpha2}
    recorded = params(**options, **exponents, objective=objective, balance=balance)
    names = [key_added, *(f"{key_added}_level_{level}" for level in range(2, levels + 1))]
    bins = copy_of(bins) if copy else bins
    result = {"domains": domains, "skipped": np.array(skipped, dtype=object), "params": recorded}
    obs = dict(zip(names, labels, strict=True))
    write_slots(bins, obs=obs, uns={key_added: result}, stale=level_columns(bins, key_added))
    return bins if copy else None


def _check_numbers(levels: object, n_domains: object, max_domains: object, min_z: object) -> None:
    check_count("levels", levels, 1, MAX_LEVELS)
    check_count("n_domains", n_domains, optional=True)
    check_count("max_domains", max_domains, optional=True)
    if n_domains is not None and max_domains is not None:
        raise ValueError("Give n_domains or max_domains, not both.")
    if min_z not in ("auto", None) and not (isinstance(min_z, Real) and 0 <= float(min_z) < np.inf):
        raise ValueError(f"min_z must be 'auto', None or a number, at least 0; got {min_z!r}.")


def _plan(
    bins: AnnData,
    region: Region,
    objective: Objective,
    *,
    levels: int,
    n_domains: int | None,
    max_domains: int | None,
    scale: int | str | None,
    max_size: int | str | None,
    min_z: float | str | None,
) -> tuple[Settings, int]:
    """Resolve the options for one region. Also return how many diagonals to use."""
    size = _bins.bin_size(bins, region)
    placed, held = _bins.is_placed(bins), _bins.max_distance(bins)
    length, count = region.stop - region.first, n_domains or max_domains
    if n_domains is not None and n_domains <= length:
        check_table(length, n_domains)

    def automatic(default: tuple[int, int]) -> int:
        return max(default[0], default[1] * size)

    if scale == "auto":
        span = automatic(SCALE) if placed else None
    else:
        span = None if scale is None else base_pairs(scale, "scale", minimum=2 * size)
    if max_size == "auto":
        longest = automatic(MAX_SIZE) if placed else None
        if longest is not None and count is not None:
            longest = max(longest, 3 * length * size // count)
        if held is not None:
            longest = min(longest or held, held)
    else:
        longest = None if max_size is None else base_pairs(max_size, "max_size", minimum=2 * size)
        if held is not None and (longest is None or longest > held):
            raise ValueError(
                f"max_size={max_size} needs contacts that this table, read with "
                f"max_distance={held:,}, does not hold. Lower it, or read the map again."
            )

    top = below = None if min_z is None or isinstance(min_z, str) else float(min_z)
    if min_z == "auto" and scale is not None:
        top, below = MIN_Z if span is not None and n_domains is None else None, MIN_Z
    settings = Settings(
        objective,
        levels,
        scale=None if span is None else span / size,
        max_size=longest,
        long_gap=math.ceil(automatic(LONG_GAP) / size) if placed else UNPLACED_LONG_GAP,
        min_z=(top, below),
        n_domains=None if count is None else int(count),
        at_most=max_domains is not None,
    )
    return settings, length if longest is None else min(length, longest // size)


def _call_regions(
    bins: AnnData, plans: dict[Region, tuple[Settings, int]], balance: Balance, workers: int
) -> dict[Region, list[DomainLevel]]:
    matrix, abandoned = _bins.contact_matrix(bins), Event()
    start, end = (bins.obs[name].to_numpy(np.int64) for name in ("start", "end"))

    if matrix.nnz < _THREAD_ENTRIES * len(plans):
        workers = 1
    spare = max(1, workers // len(plans))

    def checkpoint() -> None:
        if abandoned.is_set():
            raise CancelledError

    def call(region: Region) -> list[DomainLevel]:
        settings, reach = plans[region]
        settings = settings._replace(workers=spare)
        block, rows = _bins.block_of(matrix, region), region.rows
        band = band_of(block, region_weights(bins, region, block, balance), reach)
        try:
            return nested_domains(band, start[rows], end[rows], settings, checkpoint)
        except TooFewBinsError:
            return []
        except ValueError as error:
            raise ValueError(f"{region.name}: {error}") from None

    try:
        results = thread_map(call, plans, workers)
        found = list(progress(results, total=len(plans), label="TEC-O", unit="region"))
    finally:
        abandoned.set()  # after Ctrl-C or an error, the other threads stop too
    return {region: levels for region, levels in zip(plans, found, strict=True) if levels}


def _tabulate(
    bins: AnnData, called: dict[Region, list[DomainLevel]], levels: int
) -> tuple[pd.DataFrame, list[pd.Categorical]]:
    """Return the table of domains, and each level's label for every bin."""
    rows = np.full(bins.n_obs, -1)  # the deepest domain so far that holds each bin
    blocks: list[dict[str, Any]] = []
    labels, sizes = [], np.zeros(0, np.int64)
    for depth in range(levels):
        found = {region: each[min(depth, len(each) - 1)] for region, each in called.items()}
        level = DomainLevel(*map(np.concatenate, zip(*found.values(), strict=True)))
        offsets = np.repeat([r.first for r in found], [len(each.first) for each in found.values()])
        first, size = level.first + offsets, level.stop - level.first
        parent = rows[first]
        new = size < sizes[parent] if depth else np.ones(len(size), bool)
        columns = level._asdict() | {"first": first, "stop": first + size, "parent": parent}
        blocks.append({name: column[new] for name, column in columns.items()})
        blocks[-1]["level"] = np.full(new.sum(), depth + 1)

        names = np.where(new, len(sizes) + np.cumsum(new) - 1, parent)
        sizes = np.append(sizes, size[new])
        codes = np.searchsorted(first, np.arange(bins.n_obs), side="right") - 1
        codes[np.arange(bins.n_obs) >= (first + size)[codes]] = -1
        rows = np.where(codes < 0, -1, names[codes])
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
