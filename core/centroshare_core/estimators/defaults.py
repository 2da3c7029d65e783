"""Values for m, β, τ and θ that suit the data.

Each makes memberships near a border fall off as a Gaussian mixture's posteriors do. Fixed values
cannot: with m = 2, or too large a β, all the centres of wide data merge at its mean.
"""

import numpy as np

from centroshare_core.kernels.sweep import nearest
from centroshare_core.utils.typing import Floats

# Rows that all sit on centres leave no variance, but β and τ must be positive.
LEAST_VARIANCE = 1e-12


def fuzzifier(rows: Floats) -> float:
    return min(2.0, 1 + 2 / _varying_columns(rows))


def within_variance(rows: Floats, centres: Floats) -> float:
    """The variance of one feature around the nearest centre."""
    _, distances = nearest(rows, centres)
    return max(float(distances.mean()) / _varying_columns(rows), LEAST_VARIANCE)


def entropy_weight(rows: Floats, centres: Floats) -> float:
    """β of MEC."""
    return 2 * within_variance(rows, centres)


def quadratic_weight(rows: Floats, centres: Floats) -> float:
    """τ of FC-QR: at a border its memberships then have the slope of MEC's."""
    return 2 * entropy_weight(rows, centres)


def diversity_weight(rows: Floats, centres: Floats) -> float:
    """β of QWGSD-FC and KT-CM. Squared memberships are soft already, so it is kept small."""
    return 0.1 * within_variance(rows, centres)


def boundary_ratio(rows: Floats) -> float:
    """θ of RCM: the customary 1.5 in the plane, and the same odds of belonging at other widths."""
    return float(np.sqrt(1 + 2.5 / max(2, _varying_columns(rows))))


def _varying_columns(rows: Floats) -> int:
    return max(1, int(np.count_nonzero((rows != rows[0]).any(axis=0))))
