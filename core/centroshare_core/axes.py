"""Coordinates in which to look for clusters. Call these within `one_blas_thread`."""

import numpy as np

from centroshare_core.arrays import Floats
from centroshare_core.space import or_one, spread

MAX_AXES = 40
POWER_ITERATIONS = 3
# Finer than any measurement, and coarser than the rounding errors that a change of unit brings.
DECIMALS = 9


def standardise(rows: Floats) -> Floats:
    """Mean 0 and spread 1. Rounded, so that ties break alike in any unit. NaN stays NaN."""
    rows = rows - np.fmax.reduce(rows, axis=0)
    points: Floats = (rows - np.nanmean(rows, axis=0)) / or_one(spread(rows))
    return points.round(DECIMALS)


def principal_axes(rows: Floats, rng: np.random.Generator) -> Floats:
    """Orthonormal axes (d×r) of centred rows: the columns that vary, or the leading directions."""
    live = np.flatnonzero(rows.any(axis=0))
    if len(live) <= MAX_AXES:
        chosen: Floats = np.zeros((rows.shape[1], max(len(live), 1)))
        chosen[live, np.arange(len(live))] = 1.0
        return chosen
    sketch: Floats = rng.normal(size=(len(rows), 2 * MAX_AXES))
    for _ in range(POWER_ITERATIONS):
        sketch = np.asarray(np.linalg.qr(rows @ (rows.T @ sketch))[0], dtype=np.float64)
    _, lengths, axes = np.linalg.svd(sketch.T @ rows, full_matrices=False)
    return np.ascontiguousarray(axes[lengths > 1e-6 * lengths[0]][:MAX_AXES].T)


def whitening(covariance: Floats) -> Floats:
    """A matrix W such that `rows @ W` has unit covariance."""
    return np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(covariance)).T, dtype=np.float64)
