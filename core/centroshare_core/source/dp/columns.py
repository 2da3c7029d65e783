"""Private estimates of the table's size, and of each column's mean and spread."""

import numpy as np

from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.source.dp.averaging import REACH, average
from centroshare_core.source.dp.budget import Budget, lengths
from centroshare_core.utils.typing import Floats

MOST_PASSES = 4
# Another pass pays only while the rows outweigh the noise on a sum by this factor.
PASS_SIGNAL = 15
# Noise alone rarely passes this many standard deviations.
SIGNIFICANT = 3
LEAST_OBSERVED = 0.1
LEAST_SPREAD = 1e-6


def count_rows(points: Floats, budget: Budget, share: float) -> float:
    ones, everyone = np.ones((len(points), 1)), np.zeros(len(points), dtype=np.int64)
    return max(float(budget.noisy_sums(ones, everyone, 1, share)[0, 0]), 1.0)


def observed_fractions(points: Floats, size: float, budget: Budget, share: float) -> Floats:
    """How much of each column is filled in. Always asked: whether any cell is empty is private."""
    longest = lengths(np.ones((1, points.shape[1])), budget.norm)[0]
    everyone = np.zeros(len(points), dtype=np.int64)
    missing = budget.noisy_sums(np.isnan(points) / longest, everyone, 1, share)[0]
    missing[missing < SIGNIFICANT * budget.deviation(share)] = 0
    fractions: Floats = np.maximum(1 - missing * longest / size, LEAST_OBSERVED)
    return fractions


def standard_space(
    points: Floats, size: float, observed: Floats, budget: Budget, share: float
) -> Scaler:
    """The means and standard deviations of `points`, which lie within ±1.

    Each pass measures in the units found by the last, so that loose bounds matter less.
    """
    width = points.shape[1]
    passes = 1
    while passes < MOST_PASSES and size > PASS_SIGNAL * budget.noise_length(
        share / (2 * passes + 2), width
    ):
        passes += 1
    each = share / (2 * passes)
    everyone = np.zeros(len(points), dtype=np.int64)
    corner = lengths(np.ones((1, width)), budget.norm)
    origin, unit, reach = np.zeros(width), np.ones(width), corner
    for _ in range(passes):
        shift = average((points - origin) / unit, everyone, reach, budget, each)
        origin = np.clip(origin + unit * shift.steps[0] / observed, -1, 1)
        squares = average(((points - origin) / unit) ** 2, everyone, reach, budget, each)
        # A variance below the noise is unknown, not 0. A tiny unit would let its column rule.
        variance = np.hypot(np.maximum(squares.means[0], 0), squares.errors[0]) / observed
        unit = np.clip(unit * np.sqrt(variance), LEAST_SPREAD, 1)
        reach = REACH * corner
    return Scaler(origin, unit)
