"""Finding compartments beneath arms, centromeres and rearrangements.

Those change the contacts of long stretches, and can outweigh the compartments in the leading
eigenvector. They cancel in the difference between a bin and its surroundings, while compartments
do not. So we find the strongest pattern of such differences, and score every bin by how it meets
that pattern.
"""

from typing import NamedTuple

import numpy as np

from sc_topo.core.compartments.checkerboard import is_local
from sc_topo.core.compartments.lanczos import leading_vector
from sc_topo.core.compartments.smooth import Residual, smooth
from sc_topo.core.types import Bools, Floats

#: A bin's surroundings reach this share of the region, and at least three bins.
SURROUNDINGS = 0.03
#: How often the search starts again without the few bins that may have led it astray.
ATTEMPTS = 4
VOTING_ROUNDS = 6
#: The region is cut into this many parts, which should all lead to the same score.
PARTS = 16
#: Noise and TADs give a coherence of about 2.5, at any depth.
MIN_COHERENCE = 3.2


class Beneath(NamedTuple):
    """The pattern that the differences between bins and their surroundings lead to."""

    score: Floats
    #: The square of the sum of the parts' scores, over the sum of their squares: up to `PARTS`.
    coherence: float


def pattern_beneath(residual: Residual, length: float) -> Beneath:
    """Find the pattern, smooth over `length` bins, and measure how far the parts agree on it."""
    voting, attempts = residual.background.unmasked.copy(), []
    for _ in range(ATTEMPTS):
        found, start = _search(residual, length, voting)
        attempts.append(found)
        if found.coherence > 2 * MIN_COHERENCE or not is_local(start[voting]):
            break
        voting &= abs(start) < 2 * start[voting].std()
    return max(attempts, key=lambda each: each.coherence)


def _search(residual: Residual, length: float, voting: Bools) -> tuple[Beneath, Floats]:
    """Return the pattern that the `voting` bins lead to, and the eigenvector that it grew from."""
    scale, unmasked = residual.precision(length), residual.background.unmasked
    coverage, reach = voting * residual.background.coverage, max(SURROUNDINGS * unmasked.sum(), 3.0)
    total = np.maximum(smooth(coverage, reach), 1e-12)

    def detail(x: Floats) -> Floats:
        return voting * (x - smooth(coverage * x, reach) / total)

    def response(x: Floats) -> Floats:
        """Multiply by the residual, and then by the transposes of `detail` and of the smoothing."""
        contacts = voting * residual.times(x)
        return scale * smooth(contacts - coverage * smooth(contacts / total, reach), length)

    def votes(score: Floats) -> Floats:
        return detail(np.sign(score - score[voting].mean()))

    # The eigenvector is only a start, and need not converge.
    noise = np.random.default_rng(0).standard_normal(len(scale))
    vector, _ = leading_vector(lambda x: response(detail(smooth(scale * x, length))), noise, 1e-2)
    score = start = smooth(scale * vector, length)
    # Giving every bin an equal vote keeps a few bins, as at a breakpoint, from leading the pattern.
    for _ in range(VOTING_ROUNDS):
        score = scale**2 * smooth(residual.times(votes(score)), length)

    part, final = (np.cumsum(unmasked) - 1) * PARTS // unmasked.sum(), votes(score)
    responses = np.array([response(final * (part == k)) for k in range(PARTS)])
    coherence = np.sum(responses.sum(axis=0) ** 2) / max(np.sum(responses**2), 1e-300)
    return Beneath(score, float(coherence)), start
