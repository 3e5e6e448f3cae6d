"""The three costs of a partition, shared by TEC-U and TEC-O. Lower is better."""

import math
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from sc_topo.core.jit import kernel
from sc_topo.core.types import Floats

ObjectiveName: TypeAlias = Literal["topology", "modularity", "structural"]
TOPOLOGY, MODULARITY, STRUCTURAL = range(3)


class Objective(NamedTuple):
    """A cost and its parameters, in the form that kernels take. Modularity's γ is `alpha1`."""

    kind: int
    alpha1: float
    alpha2: float


def make_objective(
    name: str, alpha1: float | None, alpha2: float | None, *, default: tuple[float, float]
) -> Objective:
    """Check a user's choice, and fill in the topology objective's `default` exponents."""
    names = get_args(ObjectiveName)
    if name not in names:
        raise ValueError(f"objective must be one of {names}; got {name!r}.")
    kind = names.index(name)
    values = list(default if kind == TOPOLOGY else (1.0, 1.0))
    parameter_count = {TOPOLOGY: 2, MODULARITY: 1, STRUCTURAL: 0}[kind]
    for position, value in enumerate((alpha1, alpha2)):
        if value is None:
            continue
        if position >= parameter_count:
            raise ValueError(f"The {name} objective has no alpha{position + 1}; leave it out.")
        if not 0 < value < math.inf:
            raise ValueError(f"alpha{position + 1} must be positive and finite; got {value!r}.")
        values[position] = value
    return Objective(kind, float(values[0]), float(values[1]))


@kernel
def part_cost(objective: Objective, inner: float, volume: float, total: float) -> float:
    """Return the cost of one part of a graph.

    With `s` the weight inside the part (each edge from both ends), `V` its volume and `G` the
    graph's::

        topology    -(s/G)^α2 · (log2(s/G) - α1·log2(V/G))
        modularity  -(s/G - γ·(V/G)²)
        structural  -((V-s)/G)·log2(V/G) + (V/G)·log2(V)
    """
    if volume <= 0:
        return 0.0
    inside, share = inner / total, volume / total
    if objective.kind == MODULARITY:
        return objective.alpha1 * share * share - inside
    if objective.kind == STRUCTURAL:
        return share * math.log2(volume) - (share - inside) * math.log2(share)
    if inside <= 0:
        return 0.0
    log_inside = math.log(inside)
    weight = inside if objective.alpha2 == 1 else math.exp(objective.alpha2 * log_inside)
    return weight * (objective.alpha1 * math.log(share) - log_inside) * (1 / math.log(2))


@kernel
def part_costs(objective: Objective, inner: Floats, volume: Floats, total: float) -> Floats:
    """Return `part_cost` for each of several parts."""
    costs = np.empty(len(inner))
    for part in range(len(inner)):
        costs[part] = part_cost(objective, inner[part], volume[part], total)
    return costs
