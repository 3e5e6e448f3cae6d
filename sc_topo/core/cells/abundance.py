"""Testing whether the nodes of a tree differ in abundance between two conditions.

Only shares of a sample are seen, so when one cell type shrinks, the share of every other grows.
Each node is therefore counted against the *steady* clusters, which keep their proportions to one
another. Samples are the replicates, in a linear model of the logarithm of that ratio.

Tables of counts have a row for each node, with the root last, and a column for each sample.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from sc_topo.core.types import Bools, Floats, Ints

#: The degrees of freedom that each node borrows from the variance of a typical cluster.
PRIOR_DF = 3
#: A branch counts as changed when that explains three standard errors, squared.
CHANGE_COST = 9.0


class Change(NamedTuple):
    """The effect of the condition on each node, as a natural logarithm."""

    estimate: Floats
    error: Floats
    df: int

    def pvalues(self) -> Floats:
        """Return the two-sided p-values of the t-tests."""
        return np.asarray(2 * special.stdtr(self.df, -np.abs(self.estimate / self.error)))


def dominance(counts: Floats) -> tuple[Ints, Floats]:
    """Return the sample that is most in excess in each node, and how far, from 0 to 1."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    excess = (shares - shares[-1]) / np.maximum(1 - shares[-1], 1e-12)
    return excess.argmax(axis=1), np.where(counts.any(axis=1), excess.max(axis=1), np.nan)


def compare_conditions(counts: Floats, children: Ints, design: Floats) -> tuple[Change, Bools]:
    """Return each node's change, and which leaves it is measured against.

    `design` has a row for each sample and independent columns. The last is the condition, 0 or 1.
    """
    clusters = counts[: len(children) + 1]
    # The first fit is against a geometric mean, which no single large cluster can sway much.
    shares, means = (clusters + 0.5) / counts[-1], clusters.mean(axis=1)
    relative = np.log(shares / shares.mean(axis=1, keepdims=True))
    sizes = counts[-1] * np.exp(np.average(relative, axis=0, weights=means / (means + 10)))
    first = fit(clusters, sizes, design, len(clusters))
    steady = steady_leaves(children, first.estimate, first.error)
    return fit(counts, clusters[steady].sum(axis=0) + 0.5, design, len(clusters)), steady


def fit(counts: Floats, sizes: Floats, design: Floats, leaves: int) -> Change:
    """Regress the logarithm of `counts / sizes` on the design, with moderated variances."""
    # Every sample gets the same added share, or an empty node would look larger in small samples.
    added = sizes / min(np.median(sizes[design[:, -1] == side]) for side in (0, 1))
    expected = sizes * (counts.sum(axis=1, keepdims=True) + 0.5) / sizes.sum()
    counting = expected / (expected + added) ** 2  # the variance that counting alone gives
    # Noise lowers a logarithm by about half its variance, and does so most in small samples.
    logs = np.log((counts + added) / sizes) + counting / (2 + 1 / (expected + added))

    df = len(design) - design.shape[1]
    total = regress(logs[:leaves], np.ones_like(logs[:leaves]), design)[2] / df
    biological = max(np.median(total - counting[:leaves].mean(axis=1)), 0)
    weights = 1 / (biological + counting)
    estimate, unit_variance, squares = regress(logs, weights, design)
    typical = max(np.median(squares[:leaves]) / special.chdtri(df, 0.5), 1)
    # A quiet node among noisy ones borrows no variance that its own samples rule out.
    most = np.maximum(squares / special.chdtri(df, 0.95), (weights * counting).mean(axis=1))
    variance = (squares + PRIOR_DF * np.minimum(typical, most)) / (df + PRIOR_DF)
    return Change(estimate, np.sqrt(variance * unit_variance), df + PRIOR_DF)


def regress(values: Floats, weights: Floats, design: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each row's last coefficient, its variance at unit noise, and the squared residuals."""
    found = np.empty((3, len(values)))
    for row, root in enumerate(np.sqrt(weights)):
        # The corner of R describes the condition and the residual, given the other columns.
        r = np.linalg.qr(np.column_stack([design, values[row]]) * root[:, None], mode="r")
        found[:, row] = r[-2, -1] / r[-2, -2], r[-2, -2] ** -2, r[-1, -1] ** 2
    return found[0], found[1], found[2]


def steady_leaves(children: Ints, change: Floats, error: Floats) -> Bools:
    """Explain the leaves' changes by as few changed branches as possible, and return the rest.

    This is Sankoff's parsimony. Each node has a level, which it inherits for free or changes at
    `CHANGE_COST`, and a leaf pays for the squared distance of its estimate from its level.
    """
    leaves = len(change)
    levels = np.linspace(change.min(), change.max(), 500)
    cost = np.empty((2 * leaves - 1, len(levels)))
    cost[:leaves] = ((change[:, None] - levels) / error[:, None]) ** 2
    # A change of one side of the root fits as well as the opposite change of the other side.
    # This trifle blames the side that has fewer clusters.
    trifle = np.full(len(cost), 1e-6)
    cost_if_changed = np.empty(len(cost))
    for node in range(len(cost)):
        if node >= leaves:
            sides = children[node - leaves]
            cost[node] = np.minimum(cost[sides], cost_if_changed[sides, None]).sum(axis=0)
            trifle[node] = trifle[sides].sum()
        cost_if_changed[node] = cost[node].min() + CHANGE_COST + trifle[node]
    steady = cost[:, cost[-1].argmin()] <= cost_if_changed
    for node in range(len(cost) - 1, leaves - 1, -1):
        steady[children[node - leaves]] &= steady[node]
    return steady[:leaves]
