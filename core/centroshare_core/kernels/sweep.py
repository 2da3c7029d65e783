"""The fused pass that every algorithm iterates: distances, memberships and sums, tile by tile."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from centroshare_core.kernels.rules import NEAREST, apply_rule
from centroshare_core.kernels.runtime import kernel, map_blocks
from centroshare_core.kernels.tiles import (
    TILE_ROWS,
    add_tile,
    label_tile,
    load_tile,
    measure_tile,
    new_tile,
)
from centroshare_core.kernels.wide import LEAST_WIDTH, add_rows, measure_rows
from centroshare_core.utils.typing import Floats, Integers

_UNWEIGHTED = np.empty(0)


@dataclass(frozen=True)
class Rule:
    """How rows are shared out: `u = kind(gain * D + offsets)`, weighted `u ** power` in sums."""

    kind: int = NEAREST
    softness: float = 0.0
    """m for SHARE and TYPICAL, β for SOFTMAX, τ for SIMPLEX, θ for UPPER, LOWER and BOUNDARY."""
    power: float = 1.0
    gain: float = 1.0
    offsets: Floats | float = 0.0
    reach: Floats | float = 0.0
    """For TYPICAL: h, the cost at which each cluster's typicality is a half."""


class Sums(NamedTuple):
    weights: Floats
    """Σ w for each cluster."""
    totals: Floats
    """Σ w x for each cluster (C×d)."""
    cost: float
    """Σ w (gain * D + offsets)."""
    regulariser: float
    """The rule's own term: β Σ u ln u (SOFTMAX), τ/2 Σ u² (SIMPLEX), Σ h (1 - u)^m (TYPICAL)."""

    def means(self, fallback: Floats) -> Floats:
        """The weighted means. A cluster with no weight takes its row of `fallback`."""
        weights = self.weights[:, None]
        means: Floats = np.divide(self.totals, weights, out=fallback.copy(), where=weights > 0)
        return means


def sweep(rows: Floats, centres: Floats, rule: Rule, row_weights: Floats = _UNWEIGHTED) -> Sums:
    """One pass over the rows. It holds no N×C array."""
    centres, terms = np.ascontiguousarray(centres), _terms(rule, len(centres))
    parts = map_blocks(
        lambda block: _sweep_block(
            rows[block], row_weights[block], centres, float(rule.power), *terms
        ),
        len(rows),
        centres.size,
    )
    return Sums(*(sum(column[1:], column[0]) for column in zip(*parts, strict=True)))


def assign(
    rows: Floats, centres: Floats, rule: Rule, penalties: Floats | float = 0.0
) -> tuple[Integers, Floats, Floats]:
    """In one pass: each row's cluster of least `D + penalties`, its memberships, and that D."""
    labels, distances = np.empty(len(rows), dtype=np.int64), np.empty(len(rows))
    shares, each = np.empty((len(rows), len(centres))), np.zeros(len(centres)) + penalties
    centres, terms = np.ascontiguousarray(centres), _terms(rule, len(centres))
    map_blocks(
        lambda block: _assign_block(
            rows[block], centres, each, *terms, labels[block], shares[block], distances[block]
        ),
        len(rows),
        centres.size,
    )
    return labels, shares, distances


def memberships(rows: Floats, centres: Floats, rule: Rule) -> Floats:
    """The memberships (N×C) that `sweep` sums over."""
    return assign(rows, centres, rule)[1]


def nearest(
    rows: Floats, centres: Floats, offsets: Floats | float = 0.0
) -> tuple[Integers, Floats]:
    """Each row's cluster of least `D + offsets`, and that cost."""
    labels, costs = np.empty(len(rows), dtype=np.int64), np.empty(len(rows))
    centres, each = np.ascontiguousarray(centres), np.zeros(len(centres)) + offsets
    map_blocks(
        lambda block: _nearest_block(rows[block], centres, each, labels[block], costs[block]),
        len(rows),
        centres.size,
    )
    return labels, costs


def _terms(rule: Rule, n_clusters: int) -> tuple[int, float, float, Floats, Floats]:
    """Always of the same types, so that each kernel is compiled once."""
    offsets, reach = np.zeros(n_clusters) + rule.offsets, np.zeros(n_clusters) + rule.reach
    return rule.kind, float(rule.softness), float(rule.gain), offsets, reach


@kernel
def _sweep_block(
    rows: Floats,
    row_weights: Floats,
    centres: Floats,
    power: float,
    kind: int,
    softness: float,
    gain: float,
    offsets: Floats,
    reach: Floats,
) -> tuple[Floats, Floats, float, float]:
    n_clusters, n_features = centres.shape
    tile, scratch = _tile_if_narrow(n_features), np.empty((2, TILE_ROWS))
    costs, shares = np.empty((n_clusters, TILE_ROWS)), np.empty((n_clusters, TILE_ROWS))
    weights, totals = np.zeros(n_clusters), np.zeros((n_clusters, n_features))
    cost = regulariser = 0.0
    for start in range(0, len(rows), TILE_ROWS):
        size = _measure(rows, start, centres, tile, costs)
        _to_costs(costs, size, gain, offsets)
        regulariser += apply_rule(kind, softness, reach, costs, size, shares, scratch)
        _weigh(shares, size, power, row_weights[start : start + size])
        for c in range(n_clusters):
            weight = own_cost = 0.0
            for i in range(size):
                weight += shares[c, i]
                own_cost += shares[c, i] * costs[c, i]
            weights[c] += weight
            cost += own_cost
        if len(tile):
            add_tile(tile, size, shares, totals)
        else:
            add_rows(rows[start : start + size], shares, totals)
    return weights, totals, cost, regulariser


@kernel
def _assign_block(
    rows: Floats,
    centres: Floats,
    penalties: Floats,
    kind: int,
    softness: float,
    gain: float,
    offsets: Floats,
    reach: Floats,
    labels: Integers,
    output: Floats,
    distances: Floats,
) -> None:
    tile, scratch = _tile_if_narrow(rows.shape[1]), np.empty((2, TILE_ROWS))
    costs, shares = np.empty((len(centres), TILE_ROWS)), np.empty((len(centres), TILE_ROWS))
    for start in range(0, len(rows), TILE_ROWS):
        size = _measure(rows, start, centres, tile, costs)
        own, nearness = labels[start : start + size], distances[start : start + size]
        label_tile(costs, penalties, own, nearness)
        for i in range(size):
            nearness[i] = costs[own[i], i]
        _to_costs(costs, size, gain, offsets)
        apply_rule(kind, softness, reach, costs, size, shares, scratch)
        part = output[start : start + size]
        for c in range(len(centres)):
            for i in range(size):
                part[i, c] = shares[c, i]


@kernel
def _tile_if_narrow(n_features: int) -> Floats:
    return new_tile(n_features if n_features < LEAST_WIDTH else 0)


@kernel
def _measure(rows: Floats, start: int, centres: Floats, tile: Floats, distances: Floats) -> int:
    """Fill `distances` for a tile's worth of rows from `start`; return how many."""
    part = rows[start : start + TILE_ROWS]
    if len(tile):
        load_tile(rows, start, tile)
        measure_tile(tile, centres, distances)
    else:
        measure_rows(part, centres, distances)
    return len(part)


@kernel
def _to_costs(distances: Floats, size: int, gain: float, offsets: Floats) -> None:
    for c in range(len(distances)):
        offset = offsets[c]
        if gain != 1.0 or offset != 0.0:
            for i in range(size):
                distances[c, i] = gain * distances[c, i] + offset


@kernel
def _weigh(shares: Floats, size: int, power: float, row_weights: Floats) -> None:
    for c in range(len(shares)):
        if power == 2.0:
            for i in range(size):
                shares[c, i] *= shares[c, i]
        elif power != 1.0:
            for i in range(size):
                shares[c, i] **= power
        for i in range(len(row_weights)):
            shares[c, i] *= row_weights[i]


@kernel
def _nearest_block(
    rows: Floats, centres: Floats, offsets: Floats, labels: Integers, costs: Floats
) -> None:
    tile, distances = _tile_if_narrow(rows.shape[1]), np.empty((len(centres), TILE_ROWS))
    for start in range(0, len(rows), TILE_ROWS):
        size = _measure(rows, start, centres, tile, distances)
        label_tile(distances, offsets, labels[start : start + size], costs[start : start + size])
