"""The leading eigenvector of observed minus expected contacts, smoothed along the chain."""

from typing import NamedTuple

import numpy as np

from sc_topo.core.compartments.background import Background
from sc_topo.core.compartments.decay import band_product, by_separation
from sc_topo.core.compartments.lanczos import leading_vector
from sc_topo.core.compartments.triangle import Packed, Triangle, multiply, pack
from sc_topo.core.jit import kernel
from sc_topo.core.types import Floats

REACH = 100


@kernel
def smooth(x: Floats, length: float) -> Floats:
    """Multiply `x` by the matrix `exp(-|i - j| / length)`."""
    n, fade = len(x), np.exp(-1 / length)
    smoothed = np.zeros(n)
    from_left = from_right = 0.0
    for i in range(n):
        from_left = fade * from_left + x[i]
        smoothed[i] += from_left
        smoothed[n - 1 - i] += from_right
        from_right = fade * (from_right + x[n - 1 - i])
    return smoothed


class Residual(NamedTuple):
    """Observed minus expected contacts, weighted by separation so that their noise is even."""

    background: Background
    weighted_contacts: Packed
    weighted_decay: Floats

    @classmethod
    def of(cls, upper: Triangle, width: int, background: Background, unit: float) -> "Residual":
        """Weigh by inverse standard deviation, which levels off `REACH` units out."""
        edges, decay = background.edges, background.decay
        floor = by_separation(decay, edges)[min(round(REACH * unit), edges[-1] - 1)]
        weights = (np.maximum(decay, floor) + 1e-5 / unit**2) ** -0.5
        return cls(background, pack(upper, by_separation(weights, edges), width), weights * decay)

    def expected(self, x: Floats) -> Floats:
        """Multiply `x` by the weighted background."""
        coverage = self.background.coverage
        return coverage * band_product(self.weighted_decay, self.background.edges, coverage * x)

    def times(self, x: Floats) -> Floats:
        """Multiply `x` by the residual."""
        return multiply(self.weighted_contacts, x) - self.expected(x)

    def precision(self, length: float) -> Floats:
        """Return the inverse noise scale of each bin after smoothing; 0 where masked."""
        unmasked = self.background.unmasked
        ones = np.ones(len(unmasked))
        variance = smooth(self.expected(ones), length) / smooth(ones, length)
        inverse = np.maximum(variance, 1e-12) ** -0.5
        capped: Floats = np.minimum(inverse, 2 * np.median(inverse[unmasked]))
        return capped * unmasked

    def eigenvector(self, length: float) -> tuple[Floats, bool]:
        """Return the pattern, smooth over `length` bins, that explains most of the residual.

        Also return whether the search for it converged.
        """
        scale = self.precision(length)
        start = np.random.default_rng(0).standard_normal(len(scale))
        vector, converged = leading_vector(
            lambda x: scale * smooth(self.times(smooth(scale * x, length)), length), start
        )
        return smooth(scale * vector, length) * self.background.unmasked, converged
