"""Private centres of standardised points: of given groups, or found by Lloyd's iteration."""

import numpy as np

from centroshare_core.kernels.sweep import nearest
from centroshare_core.solvers.kmeans import kmeans
from centroshare_core.source.dp.averaging import REACH, Averages, average
from centroshare_core.source.dp.budget import Budget, lengths
from centroshare_core.utils.typing import Flags, Floats, Integers

MOST_ROUNDS = 8
MOST_GROUP_ROUNDS = 4
# A round, or a spare centre, pays only while a cluster outweighs the noise by this factor.
ROUND_SIGNAL = 3
MOST_CENTRES_PER_CLUSTER = 3
# The last round's noise is the noise that is published.
LAST_ROUND_WEIGHT = 2
LEAST_SIZE = 10
# A noisy size must also pass this many of its standard deviations. A cluster that has outlasted
# the re-seeding is probably real, so the last round asks less of it.
LEAST_ERRORS = 2
LEAST_LAST_ERRORS = 1
# New centres start this close, in standard deviations: only their direction matters.
NUDGE = 0.1
COPIES_PER_CENTRE = 20
# On this grid squared distances are exact in float64, up to 2**19 columns.
SNAP = 256


def cluster_centres(
    points: Floats, count: int, size: float, budget: Budget, share: float
) -> tuple[Floats, Flags]:
    """`count` centres, and which of them have enough rows to publish."""
    rng, width = np.random.default_rng(), points.shape[1]
    shares = _plan_rounds(size / count, width, budget, share, MOST_ROUNDS)
    # Spare centres, merged before the last round, stand in for the restarts that would cost budget.
    affordable = size / (ROUND_SIGNAL * budget.noise_length(shares[0], width))
    working = int(np.clip(affordable, count, MOST_CENTRES_PER_CLUSTER * count))
    centres = NUDGE * _directions(working, width, rng)
    reach = _first_reach(working, width, budget)
    snapped = _snap(np.nan_to_num(points))

    def move(centres: Floats, reach: Floats, share: float) -> tuple[Floats, Averages]:
        groups, _ = nearest(snapped, _snap(centres))
        found = average(points - centres[groups], groups, reach, budget, share)
        return centres + found.steps, found

    for round_share in shares[:-1]:
        centres, found = move(centres, reach, round_share)
        centres, sizes, reach = _reseed(centres, found, rng)
    if working > count:
        centres, reach = _merge(centres, sizes, reach, count, rng)
    centres, found = move(centres, reach, shares[-1])
    return centres, _large_enough(found.sizes, LEAST_LAST_ERRORS * found.size_error)


def group_centres(
    points: Floats, groups: Integers, count: int, size: float, budget: Budget, share: float
) -> tuple[Floats, Flags]:
    """The mean of each group, and which of them have enough rows to publish."""
    points, groups, width = points[groups >= 0], groups[groups >= 0], points.shape[1]
    centres, reach = np.zeros((count, width)), _first_reach(count, width, budget)
    weighted_sizes, precision = np.zeros(count), 0.0
    for round_share in _plan_rounds(size / count, width, budget, share, MOST_GROUP_ROUNDS):
        found = average(points - centres[groups], groups, reach, budget, round_share)
        centres, reach = centres + found.steps, found.reach
        # Every round counts the same groups, so their answers can be pooled.
        weighted_sizes += found.sizes / found.size_error**2
        precision += 1 / found.size_error**2
    return centres, _large_enough(weighted_sizes / precision, LEAST_ERRORS / precision**0.5)


def _plan_rounds(size: float, width: int, budget: Budget, share: float, most: int) -> list[float]:
    """Split `share` over as many rounds, from 2 to `most`, as a cluster of `size` can afford."""
    for early in range(most - 1, 0, -1):
        each = share / (early + LAST_ROUND_WEIGHT)
        if size > ROUND_SIGNAL * budget.noise_length(each, width):
            break
    return [each] * early + [each * LAST_ROUND_WEIGHT]


def _first_reach(count: int, width: int, budget: Budget) -> Floats:
    return REACH * lengths(np.ones((count, width)), budget.norm)


def _reseed(
    centres: Floats, found: Averages, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Put each centre with too few rows beside the costliest one. Returns sizes and reach too."""
    large = _large_enough(found.sizes, LEAST_ERRORS * found.size_error)
    centres, reach = centres.copy(), found.reach
    sizes = np.where(large, np.maximum(found.sizes, 1.0), 0.0)
    for small in np.flatnonzero(~large):
        host = np.argmax(sizes * reach**2)
        nudge = NUDGE * _directions(1, centres.shape[1], rng)[0]
        centres[small], centres[host] = centres[host] + nudge, centres[host] - nudge
        sizes[small] = sizes[host] = sizes[host] / 2
        reach[small] = reach[host]
    return centres, sizes, reach


def _merge(
    centres: Floats, sizes: Floats, reach: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Cluster the centres themselves, each repeated in proportion to its size."""
    copies = np.ceil(COPIES_PER_CENTRE * sizes / sizes.mean()).astype(np.int64)
    merged = kmeans(np.repeat(centres, copies, axis=0), count, rng).centres
    return merged, reach[nearest(merged, centres)[0]]


def _large_enough(sizes: Floats, noise: float) -> Flags:
    # Sizes are whole, so the line goes between two of them.
    large = sizes > max(LEAST_SIZE - 0.5, noise)
    # The largest always stays: a release with no centroid would have to be an error.
    large[np.argmax(sizes)] = True
    return large


def _directions(count: int, width: int, rng: np.random.Generator) -> Floats:
    vectors = rng.standard_normal((count, width))
    # In one column, equal lengths would leave only two places to start.
    return vectors if width == 1 else vectors / lengths(vectors, 2)[:, None]


def _snap(points: Floats) -> Floats:
    """Round, so that a row's place in a vectorised loop cannot break a tie another way."""
    return np.ascontiguousarray(np.rint(np.clip(points, -SNAP, SNAP) * SNAP) / SNAP)
