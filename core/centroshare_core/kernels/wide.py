"""Distances and sums on wide rows, where they lie: a tile of them would outgrow the cache.

The loops run along the features, with several rows at once so that each value loaded is used more
than once.
"""

import numpy as np

from centroshare_core.kernels.runtime import kernel
from centroshare_core.utils.typing import Floats

LEAST_WIDTH = 96
# A distance below this share of |x|² + |v|² has lost three digits to the subtraction.
CANCELLED = 1e-3


@kernel
def measure_rows(rows: Floats, centres: Floats, distances: Floats) -> None:
    """Fill `distances` (C×TILE_ROWS) with |x|² - 2xv + |v|², but by differences near a centre.

    It takes four rows and two centres at a time, and repeats the last where they run out.
    """
    last_row, last_centre = len(rows) - 1, len(centres) - 1
    lengths = np.empty(len(centres))
    for c in range(len(centres)):
        lengths[c] = _squared_length(centres[c])
    for i0 in range(0, len(rows), 4):
        i1, i2, i3 = min(i0 + 1, last_row), min(i0 + 2, last_row), min(i0 + 3, last_row)
        x0, x1, x2, x3 = rows[i0], rows[i1], rows[i2], rows[i3]
        for c in range(0, len(centres), 2):
            k = min(c + 1, last_centre)
            v, w = centres[c], centres[k]
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
            for j in range(len(v)):
                a0, b0 = a0 + x0[j] * v[j], b0 + x0[j] * w[j]
                a1, b1 = a1 + x1[j] * v[j], b1 + x1[j] * w[j]
                a2, b2 = a2 + x2[j] * v[j], b2 + x2[j] * w[j]
                a3, b3 = a3 + x3[j] * v[j], b3 + x3[j] * w[j]
            distances[c, i0], distances[c, i1], distances[c, i2], distances[c, i3] = a0, a1, a2, a3
            distances[k, i0], distances[k, i1], distances[k, i2], distances[k, i3] = b0, b1, b2, b3
        for i in range(i0, i3 + 1):
            length = _squared_length(rows[i])
            for c in range(len(centres)):
                distances[c, i] = length + lengths[c] - 2 * distances[c, i]
                if distances[c, i] < CANCELLED * (length + lengths[c]):
                    distances[c, i] = _squared_distance(rows[i], centres[c])


@kernel
def add_rows(rows: Floats, weights: Floats, totals: Floats) -> None:
    """Add the rows, weighted for each cluster (C×TILE_ROWS), to `totals` (C×d)."""
    eights = len(rows) - len(rows) % 8
    for i in range(0, eights, 8):
        x = rows[i : i + 8]
        for c in range(len(totals)):
            total, w = totals[c], weights[c][i:]
            w0, w1, w2, w3, w4, w5, w6, w7 = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
            for j in range(len(total)):
                first = w0 * x[0, j] + w1 * x[1, j] + w2 * x[2, j] + w3 * x[3, j]
                total[j] += first + w4 * x[4, j] + w5 * x[5, j] + w6 * x[6, j] + w7 * x[7, j]
    for i in range(eights, len(rows)):
        for c in range(len(totals)):
            total, row, weight = totals[c], rows[i], weights[c, i]
            for j in range(len(total)):
                total[j] += weight * row[j]


@kernel
def _squared_distance(row: Floats, centre: Floats) -> float:
    distance = 0.0
    for j in range(len(row)):
        distance += (row[j] - centre[j]) ** 2
    return distance


@kernel
def _squared_length(row: Floats) -> float:
    length = 0.0
    for j in range(len(row)):
        length += row[j] * row[j]
    return length
