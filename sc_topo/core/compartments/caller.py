"""The recommended caller: a chain model, a smoothed eigenvector and, if given, a track."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from sc_topo.core.compartments.background import cap_and_refit, fit_background
from sc_topo.core.compartments.chain import MarkovFit, fit_chain
from sc_topo.core.compartments.checkerboard import checkerboard
from sc_topo.core.compartments.decay import GAP_BINS, band_edges, empty_runs
from sc_topo.core.compartments.lanczos import dot
from sc_topo.core.compartments.smooth import Residual, smooth
from sc_topo.core.compartments.triangle import (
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
TRACK_ROUNDS = 5
GUIDED_SMOOTHING = 300_000  # base pairs

# Lengths are in units of this many base pairs, or of one bin if that is larger.
UNIT = 100_000
MIN_SEPARATION = 5
START_LENGTHS = 2.0, 6.0, 20.0
START_DOMAIN = 50
LONGEST_SMOOTHING = 10


class Call(NamedTuple):
    """One region's result. The defaults are those of a region with too little data."""

    score: Floats
    detected: bool | None = False  # None for a normalised map, which allows no test
    evidence: float = np.nan
    contrast: float = np.nan
    far_contrast: float = np.nan
    oriented: bool = False
    track_weight: float = 0.0


def call_compartments(
    matrix: csr_matrix, usable: Bools, bin_size: int = UNIT, track: Floats | None = None
) -> Call:
    """Score the bins of one region's symmetric `matrix`; masked bins get NaN.

    `track` may hold NaN. If it does not vary over the unmasked bins, it is left out and the
    result is not `oriented`.
    """
    n = len(usable)
    if n < MIN_BINS or matrix.nnz < 2 * MIN_PAIRS:
        return Call(np.full(n, np.nan))
    unit = min(max(UNIT / bin_size, 1.0), max(n / 50, 1.0))
    edges = band_edges(round(MIN_SEPARATION * unit), n)
    counts, raw = in_contacts(matrix)
    upper = upper_triangle(counts, edges[0], usable)
    degree, diagonals = margins(upper)
    unmasked = usable & ~gaps(degree)
    if unmasked.sum() < MIN_BINS or len(upper.values) < MIN_PAIRS:
        return Call(np.full(n, np.nan))

    background = cap_and_refit(upper, fit_background(degree, diagonals, unmasked, edges))
    width = dense_width(upper)
    contacts, residual = pack(upper, np.ones(n), width), Residual.of(upper, width, background, unit)
    guesses = (residual.eigenvector(length * unit) for length in START_LENGTHS)
    states = (np.tanh(y / max(y[unmasked].std(), 1e-300)) for y in guesses)
    chains = (fit_chain(contacts, background, m, 1 / (START_DOMAIN * unit)) for m in states)
    chain = max(chains, key=lambda chain: chain.evidence)

    length = _smoothing_length(chain, 2 * background.observed.sum() / unmasked.sum(), unit)
    guide = np.zeros(n) if track is None else standardise(track, unmasked)
    if guide.any() and chain.evidence <= MIN_EVIDENCE:
        # The chain's domain length is then noise, which would make alike cells look different.
        length = min(length, max(1.0, GUIDED_SMOOTHING / bin_size))
    graded = standardise(residual.eigenvector(length), unmasked)
    # The two states help as far as the map is thin; a deep map's own grades are better.
    share = min(length / 2, 1) * _correlation(graded, standardise(chain.state, unmasked), unmasked)
    score = standardise(graded + share * chain.state, unmasked)
    score *= np.sign(score[np.abs(score).argmax()])

    two_domains = 2 / chain.flip
    board = checkerboard(upper, background, chain.state, two_domains)
    if board.refuted:  # the chain followed TADs, but the eigenvector may not have
        other = checkerboard(upper, background, np.sign(score), two_domains)
        board = other if other.confirmed else board
    detected = chain.evidence > MIN_EVIDENCE and not board.refuted

    score, track_weight = _guided(score, guide, residual, length) if guide.any() else (score, 0.0)
    return Call(
        score=np.where(unmasked, score, np.nan),
        detected=detected if raw else None,
        evidence=chain.evidence if raw else np.nan,
        contrast=chain.contrast,
        far_contrast=board.far_contrast,
        oriented=bool(guide.any()),
        track_weight=track_weight,
    )


def gaps(degree: Floats) -> Bools:
    """Mark the runs of empty bins that the depth of the map does not explain."""
    run = empty_runs(degree)
    is_long = (run >= GAP_BINS) & (run * degree.mean() >= GAP_BINS)
    found: Bools = is_long | (run * np.median(degree) >= MISSING_CONTACTS)
    return found


def standardise(x: Floats, unmasked: Bools) -> Floats:
    """Scale to mean 0 and variance 1 over the unmasked bins; 0 where masked, NaN or constant."""
    known = unmasked & ~np.isnan(x)
    if not known.any():
        return np.zeros(len(x))
    mean = x[known].mean()
    centred = np.where(known, x - mean, 0.0)
    spread = np.sqrt(dot(centred, centred) / np.count_nonzero(unmasked))
    return centred / spread if spread > 1e-9 * abs(mean) else np.zeros(len(x))


def _correlation(x: Floats, y: Floats, unmasked: Bools) -> float:
    """Return the correlation of two standardised vectors."""
    return float(dot(x, y) / np.count_nonzero(unmasked))


def _smoothing_length(chain: MarkovFit, mean_degree: float, unit: float) -> float:
    """Return the length that trades noise against blurred boundaries, as in a Wiener filter."""
    persistence = 1 / (2 * chain.flip)
    length = persistence / (2 * np.sqrt(1 + 2 * persistence * chain.contrast**2 * mean_degree))
    return float(np.clip(length, 0.1, LONGEST_SMOOTHING * unit))


def _guided(
    score: Floats, guide: Floats, residual: Residual, length: float
) -> tuple[Floats, float]:
    """Mix in the pattern that a track leads to, as far as the map alone fails to find it."""
    unmasked, precision = residual.background.unmasked, residual.precision(length) ** 2
    led = guide
    for _ in range(TRACK_ROUNDS):
        response = standardise(precision * smooth(residual.times(led), length), unmasked)
        led = response + guide
    agreement = _correlation(response, score, unmasked)
    trust = agreement**4
    mixed = np.sign(agreement) * trust * score + (1 - trust) * standardise(led, unmasked)
    return standardise(mixed, unmasked), 1 - trust
