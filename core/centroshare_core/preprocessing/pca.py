"""Principal components and whitening. Call these within `one_blas_thread`."""

import numpy as np

from centroshare_core.utils.typing import Floats

MAX_AXES = 40
POWER_ITERATIONS = 3


def principal_components(rows: Floats, n_components: int) -> Floats:
    """The leading directions (r×d) of centred rows. There are fewer if the rank is lower."""
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    return np.asarray(axes[lengths > 1e-6 * lengths[0]][:n_components], dtype=np.float64)


def principal_axes(rows: Floats, rng: np.random.Generator, most: int = MAX_AXES) -> Floats:
    """Orthonormal axes (d×r) of centred rows: the columns that vary, or the leading directions."""
    live = np.flatnonzero(rows.any(axis=0))
    if len(live) <= most:
        chosen: Floats = np.zeros((rows.shape[1], max(len(live), 1)))
        chosen[live, np.arange(len(live))] = 1.0
        return chosen
    # A randomised range finder (Halko et al.) makes the SVD a small one.
    sketch: Floats = rng.normal(size=(len(rows), 2 * most))
    for _ in range(POWER_ITERATIONS):
        sketch = np.asarray(np.linalg.qr(rows @ (rows.T @ sketch))[0], dtype=np.float64)
    return np.ascontiguousarray(principal_components(sketch.T @ rows, most).T)


def whitening(covariance: Floats) -> Floats:
    """A matrix W such that `rows @ W` has unit covariance."""
    return np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(covariance)).T, dtype=np.float64)
