"""Relabel a mixture's rows one at a time, with its centres and covariance integrated out.

The state is (sizes, centres, covariance, precision, centres @ precision). `covariance` (C×C) is the
centres' posterior covariance in units of the rows' own. Every change to it has rank one.
"""

import math

import numpy as np

from centroshare_core.kernels.runtime import kernel
from centroshare_core.utils.typing import Flags, Floats, Integers

State = tuple[Floats, Floats, Floats, Floats, Floats]

# So that exact ties, common in whole-number columns, break alike in any unit.
TIE = 1e-9


@kernel
def relabel_rows(
    rows: Floats, labels: Integers, keep: Flags, degrees: float, concentration: float, state: State
) -> None:
    """Move each row to the cluster that the other rows make likeliest. Never empty `keep`."""
    sizes, centres, covariance, precision, weighted = state
    n_features = rows.shape[1]
    image, scratch = np.empty(n_features), np.empty((3, max(n_features, len(sizes))))
    for i in range(len(rows)):
        row = rows[i]
        if keep[labels[i]] and sizes[labels[i]] == 1:
            continue
        _update(row, labels[i], -1.0, state, scratch)
        _multiply(precision, row, image)
        best = -np.inf
        for c in range(len(sizes)):
            distance, stretch = 0.0, 1 + covariance[c, c]
            for j in range(n_features):
                distance += (row[j] - centres[c, j]) * (image[j] - weighted[c, j])
            cost = n_features * math.log(stretch) + degrees * math.log1p(distance / stretch)
            score = math.log(sizes[c] + concentration) - cost / 2
            if score > best + TIE:
                labels[i], best = c, score
        _update(row, labels[i], 1.0, state, scratch)


@kernel
def _update(row: Floats, cluster: int, sign: float, state: State, scratch: Floats) -> None:
    """Add a row to a cluster (sign 1), or take it out (-1)."""
    sizes, centres, covariance, precision, weighted = state
    error, image, link = scratch[0], scratch[1], scratch[2]
    n_features, n_clusters, length = len(row), len(sizes), 0.0
    for j in range(n_features):
        error[j] = row[j] - centres[cluster, j]
    for c in range(n_clusters):
        link[c] = covariance[cluster, c]
    _multiply(precision, error, image)
    for j in range(n_features):
        length += error[j] * image[j]
    step = sign / (1 + sign * link[cluster])
    shrink = step / (1 + step * length)
    sizes[cluster] += sign
    for j in range(n_features):
        for k in range(n_features):
            precision[j, k] -= shrink * image[j] * image[k]
    for c in range(n_clusters):
        along, move = 0.0, step * link[c]
        for j in range(n_features):
            centres[c, j] += move * error[j]
            along += centres[c, j] * image[j]
        for j in range(n_features):
            weighted[c, j] += (move - shrink * along) * image[j]
        for k in range(n_clusters):
            covariance[c, k] -= move * link[k]


@kernel
def _multiply(matrix: Floats, vector: Floats, product: Floats) -> None:
    for j in range(len(matrix)):
        total = 0.0
        for k in range(len(matrix)):
            total += matrix[j, k] * vector[k]
        product[j] = total
