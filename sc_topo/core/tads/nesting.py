"""Nested domains of one region, level by level."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sc_topo.core.objective import Objective
from sc_topo.core.tads.band import Band, chain_of, contact_densities, mean_contacts
from sc_topo.core.tads.evidence import MIN_WINDOW, Contrast, contrasts, supported_cuts
from sc_topo.core.tads.partition import Chain, Checkpoint, Partition, best_partition
from sc_topo.core.types import Bools, Floats, Ints

#: Each level works at this fraction of the scale above it.
SHRINK = 6
#: Contacts closer than this share of the scale count for less: 200 kb at 5 Mb.
RAMP = 0.04
#: The steepest decay with distance that is left as it is, as the exponent of a power law.
MAX_SLOPE = 1.1
#: The boundary test looks this share of the scale to either side: 100 kb at 5 Mb.
WINDOW = 0.02
MAX_WINDOW = 250
#: Fewer bins than this have no partition but the trivial ones.
MIN_BINS = 3
#: A domain of fewer bins than this is not split.
MIN_PARENT = 5


class Settings(NamedTuple):
    """What to solve. `scale` and `long_gap` are in bins, `max_size` in the coordinates' unit."""

    objective: Objective
    levels: int
    scale: float | None
    max_size: int | None
    long_gap: int
    #: The z score that a boundary needs at the top level and below it, or `None` for no test.
    min_z: tuple[float | None, float | None]
    n_domains: int | None = None
    at_most: bool = False
    workers: int = 1  #: Threads for the boundary test.


class DomainLevel(NamedTuple):
    """The domains `first:stop` of one level. They include the unsplit ones of the level above."""

    first: Ints
    stop: Ints
    entropy: Floats
    contact_density: Floats
    start_strength: Floats
    end_strength: Floats


class TooFewBinsError(Exception):
    """The region has too few bins with contacts to be called."""


class Nesting(NamedTuple):
    """The domains of one region."""

    levels: list[DomainLevel]  #: From the top.
    #: The share of contacts that a boundary must block to be found, at a typical position.
    faintest: float


def nested_domains(
    band: Band, start: Ints, end: Ints, settings: Settings, checkpoint: Checkpoint
) -> Nesting:
    """Return the domains of a region whose bins are `start:end`."""
    solver = _Solver(band, start, end, settings, checkpoint)
    _, middle, widest = solver.top_contrasts
    strengths = middle.strength[solver.positions].clip(0)
    strengths[solver.gaps] = np.nan
    walls, levels = solver.gaps, []
    in_domain = np.ones(len(solver.bins), bool)
    for depth in range(settings.levels):
        walls, costs = solver.split(walls, depth)
        if depth == 0:
            in_domain = np.repeat(solver.has_edges(walls), np.diff(walls))
        shown = in_domain[walls[:-1]]
        low, high = walls[:-1][shown], walls[1:][shown]
        first, stop = solver.bins[low], solver.bins[high - 1] + 1
        density = contact_densities(solver.band, first, stop)
        levels.append(
            DomainLevel(first, stop, costs[shown], density, strengths[low], strengths[high])
        )
        if (high - low).max(initial=0) < MIN_PARENT:
            break
    error = float(np.median(widest.error[solver.bins]))
    return Nesting(levels, settings.min_z[0] * error if settings.min_z[0] else 0.0)


class _Solver:
    """Splits one region. Cuts and walls are ranks among its unmasked `bins`.

    A wall is a cut that every partition must make: at an end, a long gap or a parent's edge.
    """

    def __init__(
        self, band: Band, start: Ints, end: Ints, settings: Settings, checkpoint: Checkpoint
    ) -> None:
        bins = np.flatnonzero(band.weights)
        sizes = np.diff(_gaps(bins, settings.long_gap))
        if (stray := bins[np.repeat(sizes < MIN_BINS, sizes)]).size:
            band.weights[stray] = 0  # an island in a gap is no domain
            bins = np.flatnonzero(band.weights)
        if len(bins) < max(MIN_BINS, 0 if settings.at_most else settings.n_domains or 0):
            raise TooFewBinsError
        self.band, self.bins, self.gaps = band, bins, _gaps(bins, settings.long_gap)
        self.start, self.end = start[bins], end[bins]
        self.positions = np.append(bins, bins[-1] + 1)
        self.settings, self.checkpoint = settings, checkpoint
        self.decay = np.empty(0) if settings.scale is None else mean_contacts(band)
        self.top_contrasts = self._contrasts(self.gaps, 0)

    def has_edges(self, cuts: Ints) -> Bools:
        """Tell which of the top-level stretches between `cuts` are domains.

        The others are too long for one, or have no boundary at either end. If the top level is
        not tested, the region as a whole must still show a boundary.
        """
        top, below = self.settings.min_z
        if below is None or (self.settings.n_domains and not self.settings.at_most):
            return np.ones(len(cuts) - 1, bool)
        if top is None:
            any_boundary = supported_cuts(self.top_contrasts, self._window(0), below).any()
            return np.full(len(cuts) - 1, any_boundary)
        at_gap = np.isin(cuts, self.gaps)
        lengths = self.end[cuts[1:] - 1] - self.start[cuts[:-1]]
        shown: Bools = ~(at_gap[:-1] & at_gap[1:]) & (lengths <= (self.settings.max_size or np.inf))
        return shown

    def split(self, walls: Ints, depth: int) -> Partition:
        """Return the best partition of the whole region that keeps `walls`."""
        cuts = self._cuts(walls, depth)
        if depth == 0 or self.settings.scale is not None:
            return self._solve(cuts, walls, depth)
        # Without a scale, each parent is a graph of its own.
        parts = [
            self._solve(cuts[low : high + 1], cuts[[low, high]], depth)
            for low, high in pairwise(np.searchsorted(cuts, walls))
        ]
        return Partition(
            np.concatenate([walls[:1], *(part.edges[1:] for part in parts)]),
            np.concatenate([part.costs for part in parts]),
        )

    def _window(self, depth: int) -> int:
        # Sub-domains share the top level's window: a smaller one holds too few contacts.
        scale = (self.settings.scale or 0) / SHRINK ** max(0, depth - 1)
        return int(min(max(MIN_WINDOW, round(WINDOW * scale)), MAX_WINDOW))

    def _contrasts(self, walls: Ints, depth: int) -> list[Contrast]:
        edges = np.union1d(self.bins[walls[:-1]], self.bins[walls[1:] - 1] + 1)
        edges = np.union1d(edges, [0, len(self.band.weights)])
        window, workers = self._window(depth), self.settings.workers
        return contrasts(self.band, edges, window, self.checkpoint, workers)

    def _cuts(self, walls: Ints, depth: int) -> Ints:
        """Return where a boundary may lie, `walls` included."""
        min_z = self.settings.min_z[min(depth, 1)]
        allowed = np.full(len(self.bins) + 1, min_z is None)
        if min_z is not None:
            scores = self._contrasts(walls, depth) if depth else self.top_contrasts
            supported = supported_cuts(scores, self._window(depth), min_z)
            allowed[np.searchsorted(self.bins, np.flatnonzero(supported))] = True
        if depth > 0:
            sizes = np.diff(walls)
            allowed[:-1] &= np.repeat(sizes >= MIN_PARENT, sizes)
        allowed[walls] = True
        return np.flatnonzero(allowed)

    def _graph(self, cuts: Ints, next_wall: Ints, depth: int) -> tuple[Chain, float]:
        """Return the graph of the runs between `cuts`, and the objective's `G`."""
        positions = self.positions[cuts]
        if self.settings.scale is None:
            stops = np.full(len(next_wall), positions[-1])
            chain = chain_of(
                self.band, positions, stops, np.ones(self.band.reach + 1), self.checkpoint
            )
            return chain, float(chain.volume.sum())
        scale = self.settings.scale / SHRINK**depth
        ramp = distance_weights(self.decay, RAMP * scale)
        chain = chain_of(self.band, positions, self.positions[next_wall], ramp, self.checkpoint)
        # Balanced bins have equal volumes; counted ones would sag near the region's ends.
        bin_volume = 2 * float(self.decay @ ramp)
        return chain._replace(volume=bin_volume * np.diff(cuts)), bin_volume * scale

    def _solve(self, cuts: Ints, walls: Ints, depth: int) -> Partition:
        settings, size = self.settings, len(cuts) - 1
        next_wall = walls[np.searchsorted(walls, cuts[:-1], side="right")]
        chain, total = self._graph(cuts, next_wall, depth)
        furthest = np.searchsorted(cuts, next_wall)
        if settings.max_size is not None:
            limit = self.start[cuts[:-1]] + settings.max_size
            fits = np.searchsorted(self.end[cuts[1:] - 1], limit, side="right")
            furthest = np.minimum(furthest, np.maximum(fits, np.arange(1, size + 1)))

        def solve(count: int | None, at_most: bool) -> Partition | None:
            return best_partition(
                chain, furthest, settings.objective, total, count, at_most, self.checkpoint
            )

        count, at_most = (settings.n_domains, settings.at_most) if depth == 0 else (None, False)
        # The paper rules out one domain, and one domain per bin.
        as_posed = settings.scale is None and settings.min_z[min(depth, 1)] is None
        nontrivial = as_posed and size > 1 and (count is None or (at_most and count > 1))
        if nontrivial:
            furthest[0] = min(furthest[0], size - 1)
        found = solve(count, at_most)
        if nontrivial and found is not None and len(found.costs) == cuts[-1] - cuts[0]:
            found = solve(size - 1, True) or found
        if found is None:
            raise ValueError(
                f"{count} domains cannot cover it, since none may span a long gap or exceed "
                "max_size. Ask for more domains, or raise max_size."
            )
        return found._replace(edges=cuts[found.edges])


def distance_weights(decay: Floats, knee: float) -> Floats:
    """Return how much a contact counts at each distance, given the mean contacts there.

    Large bins lose their near contacts to the main diagonal. Weights that rise up to the `knee`
    take them from small bins too, so that all bin sizes give the same domains. A steep decay
    would shrink the domains, and is tilted back.
    """
    x = np.arange(len(decay)) / knee
    fitted = (x >= 0.5) & (x <= 5) & (decay > 0)
    tilt = 0.0
    if fitted.sum() >= 3:
        slope = -np.polyfit(np.log(x[fitted]), np.log(decay[fitted]), 1, w=x[fitted] ** -0.5)[0]
        tilt = min(max(slope - MAX_SLOPE, 0.0), 1.0)
    return np.asarray(np.minimum(x, 1) * np.minimum(x, 5) ** tilt)


def _gaps(bins: Ints, long_gap: int) -> Ints:
    """Return the ranks at which a run of `bins` starts or ends."""
    return np.concatenate([[0], np.flatnonzero(np.diff(bins) > long_gap) + 1, [len(bins)]])
