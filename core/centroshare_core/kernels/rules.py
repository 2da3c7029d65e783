"""Membership rules: each turns a tile's costs (C×TILE_ROWS) into memberships.

Those that sum to 1 work from each row's lowest cost, so that nothing overflows.
"""

import math

from centroshare_core.kernels.runtime import kernel
from centroshare_core.kernels.tiles import find_lowest
from centroshare_core.utils.typing import Floats

NEAREST, SHARE, SOFTMAX, SIMPLEX, TYPICAL, UPPER, LOWER, BOUNDARY = range(8)
RULE_NAMES = ("nearest", "share", "softmax", "simplex", "typical", "upper", "lower", "boundary")


@kernel
def apply_rule(
    kind: int,
    softness: float,
    reach: Floats,
    costs: Floats,
    size: int,
    shares: Floats,
    scratch: Floats,
) -> float:
    """Fill `shares`; return the rule's own term in the objective. `scratch` is 2×TILE_ROWS."""
    if kind == TYPICAL:
        return _typical(costs, size, softness, reach, shares)
    lowest, totals = scratch[0], scratch[1]
    find_lowest(costs, size, lowest)
    if kind == NEAREST:
        _nearest(costs, lowest, size, shares, totals)
        return 0.0
    if kind == SHARE:
        _share(costs, lowest, size, softness, shares)
        _normalise(shares, size, totals)
        return 0.0
    if kind == SOFTMAX:
        return _softmax(costs, lowest, size, softness, shares, totals)
    if kind == SIMPLEX:
        return _simplex(costs, lowest, size, softness, shares)
    _approximate(kind, costs, lowest, size, softness, shares, totals)
    return 0.0


@kernel
def _nearest(costs: Floats, lowest: Floats, size: int, shares: Floats, free: Floats) -> None:
    free[:] = 1.0  # In a tie the first cluster takes the row.
    for c in range(len(costs)):
        for i in range(size):
            shares[c, i] = free[i] if costs[c, i] == lowest[i] else 0.0
            free[i] -= shares[c, i]


@kernel
def _share(costs: Floats, lowest: Floats, size: int, m: float, shares: Floats) -> None:
    for c in range(len(costs)):
        for i in range(size):
            # Costs of 0 split the row between them.
            shares[c, i] = lowest[i] / costs[c, i] if costs[c, i] > 0.0 else 1.0
        if m != 2.0:
            for i in range(size):
                shares[c, i] **= 1.0 / (m - 1.0)


@kernel
def _softmax(
    costs: Floats, lowest: Floats, size: int, beta: float, shares: Floats, totals: Floats
) -> float:
    for c in range(len(costs)):
        for i in range(size):
            shares[c, i] = math.exp((lowest[i] - costs[c, i]) / beta)
    _normalise(shares, size, totals)
    # β Σ u ln u, with ln u = (lowest - cost) / β - ln total.
    term = 0.0
    for i in range(size):
        term += beta * math.log(totals[i])
    for c in range(len(costs)):
        for i in range(size):
            term += shares[c, i] * (lowest[i] - costs[c, i])
    return term


@kernel
def _simplex(costs: Floats, lowest: Floats, size: int, tau: float, shares: Floats) -> float:
    """Project -costs / τ on the simplex: lower a level until the clusters under it fill τ."""
    term = 0.0
    for i in range(size):
        for c in range(len(costs)):
            shares[c, i] = (costs[c, i] - lowest[i]) / tau
        level = 1.0
        while True:
            filled, count = 1.0, 0
            for c in range(len(costs)):
                if shares[c, i] < level:
                    filled += shares[c, i]
                    count += 1
            if not filled / count < level:
                break
            level = filled / count
        for c in range(len(costs)):
            shares[c, i] = max(level - shares[c, i], 0.0)
            term += 0.5 * tau * shares[c, i] ** 2
    return term


@kernel
def _typical(costs: Floats, size: int, m: float, reach: Floats, shares: Floats) -> float:
    """PCM's typicalities, which need not sum to 1. Returns Σ h (1 - t)^m."""
    term = 0.0
    for c in range(len(costs)):
        for i in range(size):
            # A row on the centre is typical even of a cluster with no reach.
            ratio = costs[c, i] / reach[c] if costs[c, i] > 0.0 else 0.0
            shares[c, i] = 1.0 / (1.0 + ratio ** (1.0 / (m - 1.0)))
            term += reach[c] * (1.0 - shares[c, i]) ** m
    return term


@kernel
def _approximate(
    kind: int,
    costs: Floats,
    lowest: Floats,
    size: int,
    theta: float,
    shares: Floats,
    counts: Floats,
) -> None:
    """RCM's sets. UPPER splits a row among its clusters; LOWER and BOUNDARY give 0 or 1."""
    counts[:] = 0.0
    for c in range(len(costs)):
        for i in range(size):
            shares[c, i] = 1.0 if costs[c, i] <= theta * theta * lowest[i] else 0.0
            counts[i] += shares[c, i]
    for c in range(len(costs)):
        for i in range(size):
            if kind == UPPER:
                shares[c, i] /= counts[i]
            elif (counts[i] == 1.0) != (kind == LOWER):
                shares[c, i] = 0.0


@kernel
def _normalise(shares: Floats, size: int, totals: Floats) -> None:
    """Leaves 1 / total in `totals`."""
    totals[:] = 0.0
    for c in range(len(shares)):
        for i in range(size):
            totals[i] += shares[c, i]
    for i in range(size):
        totals[i] = 1.0 / totals[i]
    for c in range(len(shares)):
        for i in range(size):
            shares[c, i] *= totals[i]
