"""Distances and sums on a tile: a few rows stored by feature, so that loops run along the rows.

Every loop takes four features at a time, which saves three in four trips to memory.
"""

from centroshare_core.arrays import Floats
from centroshare_core.kernels.runtime import kernel

TILE_ROWS = 128


@kernel
def load_tile(rows: Floats, start: int, tile: Floats) -> int:
    """Copy rows from `start` into the columns of `tile` (d×TILE_ROWS); return how many."""
    part = rows[start : start + TILE_ROWS]
    size, width = part.shape
    fours = width - width % 4
    for j in range(0, fours, 4):
        for i in range(size):
            tile[j, i], tile[j + 1, i] = part[i, j], part[i, j + 1]
            tile[j + 2, i], tile[j + 3, i] = part[i, j + 2], part[i, j + 3]
    for j in range(fours, width):
        for i in range(size):
            tile[j, i] = part[i, j]
    return int(size)


@kernel
def measure_tile(tile: Floats, size: int, centres: Floats, distances: Floats) -> None:
    """Fill `distances` (C×TILE_ROWS) with squared distances to the centres.

    Differences, not |x|² - 2xv + |v|²: a row on a centre must be at exactly 0.
    """
    width = len(tile)
    fours = width - width % 4
    for c in range(len(centres)):
        for i in range(size):
            distances[c, i] = 0.0
        for j in range(0, fours, 4):
            v0, v1, v2, v3 = centres[c, j], centres[c, j + 1], centres[c, j + 2], centres[c, j + 3]
            for i in range(size):
                a, b = tile[j, i] - v0, tile[j + 1, i] - v1
                e, f = tile[j + 2, i] - v2, tile[j + 3, i] - v3
                distances[c, i] += a * a + b * b + e * e + f * f
        for j in range(fours, width):
            v0 = centres[c, j]
            for i in range(size):
                a = tile[j, i] - v0
                distances[c, i] += a * a


@kernel
def add_tile(tile: Floats, size: int, weights: Floats, totals: Floats) -> None:
    """Add the rows, weighted for each cluster (C×TILE_ROWS), to `totals` (C×d)."""
    width = len(tile)
    fours = width - width % 4
    for c in range(len(weights)):
        for j in range(0, fours, 4):
            a = b = e = f = 0.0
            for i in range(size):
                weight = weights[c, i]
                a += weight * tile[j, i]
                b += weight * tile[j + 1, i]
                e += weight * tile[j + 2, i]
                f += weight * tile[j + 3, i]
            totals[c, j] += a
            totals[c, j + 1] += b
            totals[c, j + 2] += e
            totals[c, j + 3] += f
        for j in range(fours, width):
            a = 0.0
            for i in range(size):
                a += weights[c, i] * tile[j, i]
            totals[c, j] += a


@kernel
def find_lowest(costs: Floats, size: int, lowest: Floats) -> None:
    """Fill `lowest` with each row's least cost over the clusters."""
    for i in range(size):
        lowest[i] = costs[0, i]
    for c in range(1, len(costs)):
        for i in range(size):
            lowest[i] = costs[c, i] if costs[c, i] < lowest[i] else lowest[i]
