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
from centroshare_core.utils.typing import Floats, Integers

_UNWEIGHTED = np.empty(0)
_NO_OUTPUT = np.empty((0, 0))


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
    return _run(rows, centres, rule, row_weights, _NO_OUTPUT)


def memberships(rows: Floats, centres: Floats, rule: Rule) -> Floats:
    """The memberships (N×C) that `sweep` sums over."""
    output = np.empty((len(rows), len(centres)))
    _run(rows, centres, rule, _UNWEIGHTED, output)
    return output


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


def own_distances(rows: Floats, centres: Floats, labels: Integers) -> Floats:
    """Each row's squared distance to the centre of its own cluster."""
    distances, centres = np.empty(len(rows)), np.ascontiguousarray(centres)
    map_blocks(
        lambda block: _own_distances(rows[block], centres, labels[block], distances[block]),
        len(rows),
        rows.shape[1],
    )
    return distances


def _run(rows: Floats, centres: Floats, rule: Rule, row_weights: Floats, output: Floats) -> Sums:
    centres, offsets = np.ascontiguousarray(centres), np.zeros(len(centres)) + rule.offsets
    reach = np.zeros(len(centres)) + rule.reach
    terms = (rule.kind, float(rule.softness), float(rule.power), float(rule.gain), offsets, reach)
    parts = map_blocks(
        lambda block: _sweep_block(rows[block], row_weights[block], centres, *terms, output[block]),
        len(rows),
        centres.size,
    )
    return Sums(*(sum(column[1:], column[0]) for column in zip(*parts, strict=True)))


@kernel
def _sweep_block(
    rows: Floats,
    row_weights: Floats,
    centres: Floats,
    kind: int,
    softness: float,
    power: float,
    gain: float,
    offsets: Floats,
    reach: Floats,
    output: Floats,
) -> tuple[Floats, Floats, float, float]:
    n_clusters, n_features = centres.shape
    tile, scratch = new_tile(n_features), np.empty((2, TILE_ROWS))
    costs, shares = np.empty((n_clusters, TILE_ROWS)), np.empty((n_clusters, TILE_ROWS))
    weights, totals = np.zeros(n_clusters), np.zeros((n_clusters, n_features))
    cost = regulariser = 0.0
    for start in range(0, len(rows), TILE_ROWS):
        size = load_tile(rows, start, tile)
        measure_tile(tile, centres, costs)
        for c in range(n_clusters):
            offset = offsets[c]
            for i in range(size):
                costs[c, i] = gain * costs[c, i] + offset
        regulariser += apply_rule(kind, softness, reach, costs, size, shares, scratch)
        if len(output):
            for i in range(size):
                for c in range(n_clusters):
                    output[start + i, c] = shares[c, i]
            continue
        _weigh(shares, size, power, row_weights[start : start + size])
        for c in range(n_clusters):
            weight = 0.0
            for i in range(size):
                weight += shares[c, i]
                cost += shares[c, i] * costs[c, i]
            weights[c] += weight
        add_tile(tile, size, shares, totals)
    return weights, totals, cost, regulariser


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
    tile, distances = new_tile(rows.shape[1]), np.empty((len(centres), TILE_ROWS))
    for start in range(0, len(rows), TILE_ROWS):
        size = load_tile(rows, start, tile)
        measure_tile(tile, centres, distances)
        label_tile(distances, offsets, labels[start : start + size], costs[start : start + size])


@kernel
def _own_distances(rows: Floats, centres: Floats, labels: Integers, distances: Floats) -> None:
    for i in range(len(rows)):
        row, centre, distance = rows[i], centres[labels[i]], 0.0
        for j in range(len(row)):
            distance += (row[j] - centre[j]) ** 2
        distances[i] = distance
