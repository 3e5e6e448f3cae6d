"""A two-state Markov chain along the region, fitted to Poisson contacts by mean-field updates."""

from typing import NamedTuple

import numpy as np

from sc_topo.core.compartments.background import Background
from sc_topo.core.compartments.decay import band_pairs, band_product, fit_levels
from sc_topo.core.compartments.lanczos import dot
from sc_topo.core.compartments.triangle import Packed, multiply
from sc_topo.core.jit import kernel
from sc_topo.core.types import Floats

# Without a floor the contrast of a weak map collapses to 0, where good and poor fits tie.
CONTRAST_RANGE = 0.1, 0.95
FLIP_RANGE = 1e-4, 0.25
MAX_ROUNDS = 60
TOLERANCE = 1e-3
DAMPING = 0.3


class MarkovFit(NamedTuple):
    """A fitted chain."""

    state: Floats  # each bin's posterior mean, between -1 and 1
    contrast: float  # like bins meet 1 + contrast times as often as expected, unlike 1 - contrast
    flip: float  # the chance that neighbours differ
    evidence: float  # the log likelihood ratio against a map without compartments, in nats


def forward_backward(pull: Floats, flip: float) -> tuple[Floats, Floats, float]:
    """Return the posterior means, the means given earlier bins alone, and the share of flips.

    `pull` is the mean that each bin would have on its own. Passing means instead of log odds keeps
    transcendental functions out of the recursion.
    """
    # A kernel that returned a tuple of new arrays would turn Ctrl-C into a SystemError.
    mean, from_left = np.zeros((2, len(pull)))
    return mean, from_left, _pass_means(pull, flip, mean, from_left)


@kernel
def _pass_means(pull: Floats, flip: float, mean: Floats, from_left: Floats) -> float:
    n, keep = len(pull), 1 - 2 * flip
    from_right = np.zeros(n)
    left = right = 0.0
    for i in range(1, n):
        left = keep * (left + pull[i - 1]) / (1 + left * pull[i - 1])
        right = keep * (right + pull[n - i]) / (1 + right * pull[n - i])
        from_left[i], from_right[n - 1 - i] = left, right
    flips = 0.0
    for i in range(n):
        so_far = (from_left[i] + pull[i]) / (1 + from_left[i] * pull[i])
        agreement = so_far * from_right[i]
        mean[i] = (so_far + from_right[i]) / (1 + agreement)
        if i < n - 1:
            flips += flip * (1 - agreement / keep) / (1 + agreement)
    return flips / (n - 1)


def _clip(value: float, bounds: tuple[float, float]) -> float:
    return min(max(value, bounds[0]), bounds[1])


def fit_chain(contacts: Packed, background: Background, state: Floats, flip: float) -> MarkovFit:
    """Refine a first guess at the `state` and `flip`, together with the contrast and decay."""
    _, coverage, edges, plain_decay, observed, pairs = background
    total = observed.sum()

    def statistics(state: Floats, contrast: float) -> tuple[Floats, float, Floats, Floats]:
        partners, signed_pairs = multiply(contacts, state), band_pairs(coverage * state, edges)
        # A decay fitted to the map as it is has absorbed part of the compartments.
        decay = fit_levels(observed, pairs + contrast * signed_pairs)
        return partners, dot(state, partners) / 2, signed_pairs, decay

    contrast = 0.2
    for round_ in range(1, MAX_ROUNDS + 1):
        partners, excess, signed_pairs, decay = statistics(state, contrast)
        expected, expected_excess = dot(decay, pairs), dot(decay, signed_pairs)
        # The two rates of contact, each times the other's denominator, which may be 0.
        like = (total + excess) * (expected - expected_excess)
        unlike = (total - excess) * (expected + expected_excess)
        contrast = _clip((like - unlike) / max(like + unlike, 1e-12), CONTRAST_RANGE)

        field = np.arctanh(contrast) * partners
        field -= contrast * coverage * band_product(decay, edges, coverage * state)
        pull = np.tanh(field)
        mean, from_left, flip = forward_backward(pull, flip)
        flip = _clip(flip, FLIP_RANGE)
        change = mean - state
        if np.abs(change).sum() < TOLERANCE * len(state) or round_ == MAX_ROUNDS:
            break
        state = mean - DAMPING * change

    _, excess, _, decay = statistics(mean, contrast)
    seen = (decay > 0) & (plain_decay > 0)
    log_cosh = np.logaddexp(field, -field) - np.log(2)
    evidence = (
        total / 2 * np.log1p(-(contrast**2))
        + excess * np.arctanh(contrast)
        + np.sum(observed[seen] * np.log(decay[seen] / plain_decay[seen]))
        + np.sum(log_cosh + np.log1p(from_left * pull) - field * mean)
    )
    return MarkovFit(mean, float(contrast), float(flip), float(evidence))
