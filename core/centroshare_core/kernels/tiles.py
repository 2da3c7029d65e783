"""Distances and sums on a tile: a few rows stored by feature, so that loops run along the rows.

The loops take four features at a time through every centre, while those are in the nearest cache.
"""

import numpy as np

from centroshare_core.kernels.runtime import kernel
from centroshare_core.utils.typing import Floats, Integers

TILE_ROWS = 128
# A stride that is a power of two would put all of a row's values in the same few cache sets.
PADDING = 8


@kernel
def new_tile(n_features: int) -> Floats:
    return np.zeros((n_features, TILE_ROWS + PADDING))


@kernel
def load_tile(rows: Floats, start: int, tile: Floats) -> int:
    """Copy rows from `start` into the columns of `tile`; return how many."""
    part = rows[start : start + TILE_ROWS]
    for i in range(len(part)):
        for j in range(part.shape[1]):
            tile[j, i] = part[i, j]
    return len(part)


@kernel
def measure_tile(tile: Floats, centres: Floats, distances: Floats) -> None:
    """Fill `distances` (C×TILE_ROWS) with squared distances; past the rows loaded, with junk.

    Differences, not |x|² - 2xv + |v|²: a row on a centre must be at exactly 0.
    """
    n_features = len(tile)
    fours = n_features - n_features % 4
    for c in range(len(centres)):
        for i in range(TILE_ROWS):
            distances[c, i] = 0.0
    for j in range(0, fours, 4):
        x0, x1, x2, x3 = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
        for c in range(len(centres)):
            v0, v1, v2, v3 = centres[c, j], centres[c, j + 1], centres[c, j + 2], centres[c, j + 3]
            own = distances[c]
            for i in range(TILE_ROWS):
                a, b, e, f = x0[i] - v0, x1[i] - v1, x2[i] - v2, x3[i] - v3
                own[i] += a * a + b * b + e * e + f * f
    for j in range(fours, n_features):
        for c in range(len(centres)):
            x0, v0, own = tile[j], centres[c, j], distances[c]
            for i in range(TILE_ROWS):
                own[i] += (x0[i] - v0) * (x0[i] - v0)


@kernel
def add_tile(tile: Floats, size: int, weights: Floats, totals: Floats) -> None:
    """Add the rows, weighted for each cluster (C×TILE_ROWS), to `totals` (C×d)."""
    n_features = len(tile)
    fours = n_features - n_features % 4
    for j in range(0, fours, 4):
        x = tile[j : j + 4]
        for c in range(len(weights)):
            a = b = e = f = 0.0
            for i in range(size):
                weight = weights[c, i]
                a += weight * x[0, i]
                b += weight * x[1, i]
                e += weight * x[2, i]
                f += weight * x[3, i]
            totals[c, j] += a
            totals[c, j + 1] += b
            totals[c, j + 2] += e
            totals[c, j + 3] += f
    for j in range(fours, n_features):
        for c in range(len(weights)):
            x0, a = tile[j], 0.0
            for i in range(size):
                a += weights[c, i] * x0[i]
            totals[c, j] += a


@kernel
def find_lowest(costs: Floats, size: int, lowest: Floats) -> None:
    """Fill `lowest` with each row's least cost over the clusters."""
    for i in range(size):
        lowest[i] = costs[0, i]
    for c in range(1, len(costs)):
        for i in range(size):
            lowest[i] = costs[c, i] if costs[c, i] < lowest[i] else lowest[i]


@kernel
def label_tile(distances: Floats, offsets: Floats, labels: Integers, lowest: Floats) -> None:
    """Fill `labels` and `lowest` from each row's least distance plus offset."""
    for i in range(len(labels)):
        labels[i], lowest[i] = 0, distances[0, i] + offsets[0]
    for c in range(1, len(distances)):
        offset = offsets[c]
        for i in range(len(labels)):
            cost, least = distances[c, i] + offset, lowest[i]
            labels[i] = c if cost < least else labels[i]
            lowest[i] = cost if cost < least else least
