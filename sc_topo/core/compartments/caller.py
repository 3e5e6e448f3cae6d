"""The recommended caller: a chain model, a smoothed eigenvector and, if given, a track."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from sc_topo.core.compartments.background import cap_and_refit, fit_background
from sc_topo.core.compartments.beneath import MIN_COHERENCE, pattern_beneath
from sc_topo.core.compartments.chain import CONTRAST_RANGE, MarkovFit, fit_chain
from sc_topo.core.compartments.checkerboard import alternates, checkerboard, is_local
from sc_topo.core.compartments.decay import GAP_BINS, band_edges, empty_runs
from sc_topo.core.compartments.smooth import Residual
from sc_topo.core.compartments.track import agree, contacts_follow, correlation, guided, standardise
from sc_topo.core.compartments.triangle import (
    Triangle,
    dense_width,
    in_contacts,
    margins,
    pack,
    upper_triangle,
)
from sc_topo.core.types import Bools, Floats

MIN_BINS = 20
MIN_PAIRS = 20
MISSING_CONTACTS = 50  # which make a gap of an empty run, however short
MIN_EVIDENCE = 2.0
#: Shorter molecules, in base pairs, are organelles and plasmids, which have no compartments.
MIN_LENGTH = 200_000
#: A map with this many contacts for each unit of length shows its compartments without a track.
WELL_COVERED = 100
#: Two scores are one pattern if they correlate above the first, and two if below the second.
SAME_PATTERN, OTHER_PATTERN = 0.8, 0.5

#: The unit of length in a mammal, in base pairs. The lengths below are in units, or in bins if
#: those are larger.
UNIT = 100_000
MIN_SEPARATION = 5
START_LENGTHS = 2.0, 6.0, 20.0
START_DOMAIN = 50
LONGEST_SMOOTHING = 10
GUIDED_SMOOTHING = 3


class Call(NamedTuple):
    """One region's result. The defaults are those of a region with too little data."""

    score: Floats
    detected: bool | None = False  # None for a thin normalised map, which allows no test
    evidence: float = np.nan
    contrast: float = np.nan
    far_contrast: float = np.nan
    oriented: bool = False
    track_weight: float = 0.0
    agreement: float = np.nan  # with the track, of the score that the contacts give alone
    converged: bool = True


def call_compartments(
    matrix: csr_matrix,
    usable: Bools,
    bin_size: int = UNIT,
    track: Floats | None = None,
    unit_length: int = UNIT,
) -> Call:
    """Score the bins of one region's symmetric `matrix`; masked bins get NaN.

    `track` may hold NaN. If it does not vary over the unmasked bins, it is left out. Otherwise it
    sets the score's sign, and the result is `oriented` if the contacts bear it out.
    """
    n = len(usable)
    if n < MIN_BINS or n * bin_size < MIN_LENGTH or matrix.nnz < 2 * MIN_PAIRS:
        return Call(np.full(n, np.nan))
    unit = min(max(unit_length / bin_size, 1.0), max(n / 50, 1.0))
    edges = band_edges(round(MIN_SEPARATION * unit), n)
    counts, raw = in_contacts(matrix)
    upper = upper_triangle(counts, edges[0], usable)
    degree, diagonals = margins(upper)
    unmasked = usable & ~gaps(degree)
    if unmasked.sum() < MIN_BINS or len(upper.values) < MIN_PAIRS:
        return Call(np.full(n, np.nan))

    background = cap_and_refit(upper, fit_background(degree, diagonals, unmasked, edges))
    width = dense_width(upper)
    residual = Residual.of(upper, width, background, unit)
    chain = _best_chain(upper, width, residual, unit)
    mean_degree = float(2 * background.observed.sum() / unmasked.sum())
    well_covered = mean_degree * unit_length / bin_size >= WELL_COVERED
    guide = np.zeros(n) if track is None else standardise(track, unmasked)
    is_guided = guide.any() and not well_covered

    length = _smoothing_length(chain, mean_degree, unit, well_covered)
    if is_guided and chain.evidence <= MIN_EVIDENCE:
        # The chain's domain length is then noise, which would make alike cells look different.
        length = min(length, max(1.0, GUIDED_SMOOTHING * unit_length / bin_size))
    call = _strongest_pattern(upper, residual, chain, length, well_covered)
    if well_covered or not alternates(call.score[unmasked]):
        call = _look_beneath(call, upper, residual, length)
    call = call._replace(score=call.score * np.sign(call.score[np.abs(call.score).argmax()]))
    if guide.any():
        call = _with_track(call, guide, residual, length if is_guided else None)
    if not raw:
        # The tests for a well-covered map measure the noise. The chain's evidence assumes counts.
        call = call._replace(detected=call.detected if well_covered else None, evidence=np.nan)
    return call._replace(score=np.where(unmasked, call.score, np.nan))


def _best_chain(upper: Triangle, width: int, residual: Residual, unit: float) -> MarkovFit:
    background = residual.background
    contacts = pack(upper, np.ones(len(background.unmasked)), width)
    guesses = (residual.eigenvector(length * unit)[0] for length in START_LENGTHS)
    states = (np.tanh(y / max(y[background.unmasked].std(), 1e-300)) for y in guesses)
    chains = (fit_chain(contacts, background, m, 1 / (START_DOMAIN * unit)) for m in states)
    return max(chains, key=lambda chain: chain.evidence)


def _strongest_pattern(
    upper: Triangle, residual: Residual, chain: MarkovFit, length: float, well_covered: bool
) -> Call:
    """Score the pattern that explains most of the map, and test whether it is compartments."""
    unmasked, coverage = residual.background.unmasked, residual.background.coverage
    vector, converged = residual.eigenvector(length)
    graded = standardise(vector, unmasked)
    # The two states help as far as the map is thin; a deep map's own grades are better.
    share = min(length / 2, 1) * correlation(graded, standardise(chain.state, unmasked), unmasked)
    score = standardise(graded + share * chain.state, unmasked)

    two_domains = 2 / chain.flip
    board = checkerboard(upper, coverage, chain.state, two_domains)
    if board.refuted:  # the chain followed TADs, but the eigenvector may not have
        other = checkerboard(upper, coverage, np.sign(score), two_domains)
        board = other if other.confirmed else board
    # A thin map has too few distant contacts to confirm a pattern. But one that the chain can only
    # fit at its lowest contrast is TADs.
    plausible = not (well_covered or board.refuted) and chain.contrast > CONTRAST_RANGE[0]
    holds = board.confirmed or plausible
    detected = chain.evidence > MIN_EVIDENCE and holds and alternates(score[unmasked])
    figures = chain.evidence, chain.contrast, board.far_contrast
    return Call(score, detected, *figures, converged=converged)


def _look_beneath(call: Call, upper: Triangle, residual: Residual, length: float) -> Call:
    """Replace the strongest pattern if it is of arms or the like, and hides compartments."""
    unmasked, coverage = residual.background.unmasked, residual.background.coverage
    found = pattern_beneath(residual, length)
    score, strongest = standardise(found.score, unmasked), call.score[unmasked]
    likeness = abs(correlation(score, call.score, unmasked))
    if found.coherence <= MIN_COHERENCE or not alternates(score[unmasked]):
        # Compartments would have left at least a trace in the local differences.
        return call._replace(detected=call.detected and likeness >= OTHER_PATTERN)
    if likeness >= SAME_PATTERN and alternates(strongest) and not is_local(strongest):
        return call._replace(detected=True)
    sides = np.sign(score)
    two_domains = 2 * unmasked.sum() / (1 + np.count_nonzero(np.diff(sides[unmasked])))
    contrast, far_contrast = (
        checkerboard(upper, coverage, sides, far).far_contrast for far in (0, two_domains)
    )
    return Call(score, True, call.evidence, contrast, far_contrast)


def _with_track(call: Call, guide: Floats, residual: Residual, length: float | None) -> Call:
    """Turn the score towards a track and, given the `length` to smooth over, mix the track in."""
    unmasked = residual.background.unmasked
    agreement = correlation(call.score, guide, unmasked)
    oriented = agree(call.score, guide, unmasked)
    if length is None:
        score, weight = call.score if agreement >= 0 else -call.score, 0.0
    else:
        score, weight = guided(call.score, guide, residual, length)
        oriented = oriented or contacts_follow(guide, residual)
    return call._replace(
        score=score, oriented=oriented, track_weight=weight, agreement=abs(agreement)
    )


def gaps(degree: Floats) -> Bools:
    """Mark the runs of empty bins that the depth of the map does not explain."""
    run = empty_runs(degree)
    is_long = (run >= GAP_BINS) & (run * degree.mean() >= GAP_BINS)
    found: Bools = is_long | (run * np.median(degree) >= MISSING_CONTACTS)
    return found


def _smoothing_length(
    chain: MarkovFit, mean_degree: float, unit: float, well_covered: bool
) -> float:
    """Return the length that trades noise against blurred boundaries, as in a Wiener filter."""
    # A chain that followed arms, or nothing, must not blur a well-covered map.
    flip = max(chain.flip, 1 / (START_DOMAIN * unit)) if well_covered else chain.flip
    persistence = 1 / (2 * flip)
    length = persistence / (2 * np.sqrt(1 + 2 * persistence * chain.contrast**2 * mean_degree))
    return float(np.clip(length, 0.1, LONGEST_SMOOTHING * unit))
