"""Private means: of the columns, of given groups, and of clusters found by Lloyd's iteration.

Each is a few rounds of `noisy_means`, which averages offsets from the last round's estimate.
"""

from typing import NamedTuple

import numpy as np

from centroshare_core.kernels.sweep import nearest
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.solvers.kmeans import kmeans
from centroshare_core.source.dp.budget import Budget, lengths
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.validation import MIN_GROUP_SIZE

# How the budget is divided.
SIZE_SHARE = 0.02
MISSING_SHARE = 0.03
SCALE_SHARE = 0.25
CENTRES_SHARE = 0.70
# The next survey looks this many times as far as the typical distance in the last.
REACH = 2.5
MOST_PASSES = 4
# Another pass pays only while the rows outweigh the noise on a sum by this factor.
PASS_SIGNAL = 15
# Noise alone rarely passes this many standard deviations.
SIGNIFICANT = 3
LEAST_OBSERVED = 0.1
LEAST_STD = 1e-6
MOST_ROUNDS = 8
MOST_GROUP_ROUNDS = 4
# A round, or a spare centre, pays only while a cluster outweighs the noise by this factor.
ROUND_SIGNAL = 3
MOST_CENTRES_PER_CLUSTER = 3
# The last round's noise is the noise that is published.
LAST_ROUND_WEIGHT = 2
# A noisy size must also pass this many of its standard deviations. A cluster that has outlasted
# the re-seeding is probably real, so the last round asks less of it.
LEAST_ERRORS = 2
LEAST_LAST_ERRORS = 1
# New centres start this close, in standard deviations: only their direction matters.
NUDGE = 0.1
COPIES_PER_CENTRE = 20
# On this grid squared distances are exact in float64, up to 2**19 columns.
SNAP = 256


class NoisyMeans(NamedTuple):
    """Noisy answers, one for each group."""

    means: Floats
    """The mean offset (K×d)."""
    errors: Floats
    """The standard deviation of the noise on each coordinate of a mean."""
    sizes: Floats
    size_error: float
    reach: Floats
    """How far the next survey should look."""

    @property
    def steps(self) -> Floats:
        """The means, shrunk towards 0 as far as noise explains them (James–Stein)."""
        noise = self.means.shape[1] * self.errors**2
        signal = np.maximum((self.means**2).sum(axis=1), noise)
        return np.asarray(self.means * (1 - noise / signal)[:, None])


def noisy_means(
    offsets: Floats, groups: Integers, reach: Floats, budget: Budget, share: float
) -> NoisyMeans:
    """Average each group's `offsets`, expected to be shorter than its `reach`. NaN counts as 0."""
    offsets = np.where(np.isnan(offsets), 0.0, offsets)
    n_clusters, n_features = len(reach), offsets.shape[1]
    # A survey of sizes and distances comes first. The more columns, the more the sums need.
    survey_share = share / (1 + n_features ** (1 / 3))
    sum_share = share - survey_share

    # Each row splits one vote between "near" and "far", so one query gives size and distance.
    far = np.minimum(lengths(offsets, budget.norm) / reach[groups], 1.0)
    votes = budget.noisy_sums(np.column_stack([1 - far, far]), groups, n_clusters, survey_share)
    sizes, vote_error = votes.sum(axis=1), budget.noise_std(survey_share)
    noise = budget.noise_length(sum_share)
    # Dividing by less than the noise would throw a mean beyond the radius.
    divisors = np.maximum(sizes, max(noise, 1.0))
    # A made-up vote at the expected distance steadies the answer for a small group.
    prior = max(2 * vote_error, 1.0)
    fractions = (np.maximum(votes[:, 1], 0) + prior / REACH) / (np.maximum(sizes, 0) + prior)
    distances = reach * np.minimum(fractions, 1.0)

    # Clipping costs at most distance² / (4 radius), and noise radius × noise / size: balance them.
    radii = distances * np.maximum(np.sqrt(divisors / noise) / 2, 1.0)
    sums = budget.noisy_sums(offsets / radii[groups, None], groups, n_clusters, sum_share)
    unit = radii / divisors
    errors = unit * budget.noise_std(sum_share)
    return NoisyMeans(sums * unit[:, None], errors, sizes, 2**0.5 * vote_error, REACH * distances)


def noisy_scaler(points: Floats, budget: Budget) -> tuple[Scaler, float]:
    """The means and standard deviations of `points`, which lie within ±1, and their number.

    Each pass measures in the units found by the last, so that loose bounds matter less.
    """
    everyone = np.zeros(len(points), dtype=np.int64)
    size = max(budget.noisy_sums(np.ones((len(points), 1)), everyone, 1, SIZE_SHARE).item(), 1.0)
    # Always asked, since whether any value is missing is private too.
    missing = budget.noisy_sums(np.isnan(points) / budget.diagonal, everyone, 1, MISSING_SHARE)[0]
    missing[missing < SIGNIFICANT * budget.noise_std(MISSING_SHARE)] = 0
    observed = np.maximum(1 - missing * budget.diagonal / size, LEAST_OBSERVED)

    for passes in range(MOST_PASSES, 0, -1):
        each = SCALE_SHARE / (2 * passes)
        if size > PASS_SIGNAL * budget.noise_length(each):
            break
    origin, unit = np.zeros(points.shape[1]), np.ones(points.shape[1])
    reach = np.array([budget.diagonal])
    for _ in range(passes):
        shift = noisy_means((points - origin) / unit, everyone, reach, budget, each)
        origin = np.clip(origin + unit * shift.steps[0] / observed, -1, 1)
        squares = noisy_means(((points - origin) / unit) ** 2, everyone, reach, budget, each)
        # A variance below the noise is unknown, not 0. A tiny unit would let its column rule.
        variance = np.hypot(np.maximum(squares.means[0], 0), squares.errors[0]) / observed
        unit = np.clip(unit * np.sqrt(variance), LEAST_STD, 1)
        reach = np.array([REACH * budget.diagonal])
    return Scaler(origin, unit), size


def cluster_centres(
    points: Floats, n_clusters: int, size: float, budget: Budget
) -> tuple[Floats, Flags]:
    """`n_clusters` centres, and which of them have enough rows to publish."""
    rng, n_features = np.random.default_rng(), points.shape[1]
    shares = _plan_rounds(size / n_clusters, budget, MOST_ROUNDS)
    # Spare centres, merged before the last round, stand in for the restarts that would cost budget.
    affordable = size / (ROUND_SIGNAL * budget.noise_length(shares[0]))
    working = int(np.clip(affordable, n_clusters, MOST_CENTRES_PER_CLUSTER * n_clusters))
    centres = NUDGE * _directions(working, n_features, rng)
    reach = np.full(working, REACH * budget.diagonal)
    snapped = _snap(np.nan_to_num(points))

    def move(centres: Floats, reach: Floats, share: float) -> tuple[Floats, NoisyMeans]:
        groups, _ = nearest(snapped, _snap(centres))
        found = noisy_means(points - centres[groups], groups, reach, budget, share)
        return centres + found.steps, found

    for round_share in shares[:-1]:
        centres, found = move(centres, reach, round_share)
        centres, sizes, reach = _reseed(centres, found, rng)
    if working > n_clusters:
        centres, reach = _merge(centres, sizes, reach, n_clusters, rng)
    centres, found = move(centres, reach, shares[-1])
    return centres, _large_enough(found.sizes, LEAST_LAST_ERRORS * found.size_error)


def group_centres(
    points: Floats, groups: Integers, n_groups: int, size: float, budget: Budget
) -> tuple[Floats, Flags]:
    """The mean of each group, and which of them have enough rows to publish."""
    # A code beyond the list is no group. Refusing it would reveal that some row has it.
    listed = (groups >= 0) & (groups < n_groups)
    points, groups = points[listed], groups[listed]
    centres = np.zeros((n_groups, points.shape[1]))
    reach = np.full(n_groups, REACH * budget.diagonal)
    weighted_sizes, precision = np.zeros(n_groups), 0.0
    for share in _plan_rounds(size / n_groups, budget, MOST_GROUP_ROUNDS):
        found = noisy_means(points - centres[groups], groups, reach, budget, share)
        centres, reach = centres + found.steps, found.reach
        # Every round counts the same groups, so their answers can be pooled.
        weighted_sizes += found.sizes / found.size_error**2
        precision += 1 / found.size_error**2
    return centres, _large_enough(weighted_sizes / precision, LEAST_ERRORS / precision**0.5)


def _plan_rounds(size: float, budget: Budget, most: int) -> list[float]:
    """The shares of as many rounds, from 2 to `most`, as a cluster of `size` can afford."""
    for early in range(most - 1, 0, -1):
        each = CENTRES_SHARE / (early + LAST_ROUND_WEIGHT)
        if size > ROUND_SIGNAL * budget.noise_length(each):
            break
    return [each] * early + [each * LAST_ROUND_WEIGHT]


def _reseed(
    centres: Floats, found: NoisyMeans, rng: np.random.Generator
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
    centres: Floats, sizes: Floats, reach: Floats, n_clusters: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Cluster the centres themselves, each repeated in proportion to its size."""
    copies = np.ceil(COPIES_PER_CENTRE * sizes / sizes.mean()).astype(np.int64)
    merged = kmeans(np.repeat(centres, copies, axis=0), n_clusters, rng).centres
    return merged, reach[nearest(merged, centres)[0]]


def _large_enough(sizes: Floats, noise: float) -> Flags:
    # Sizes are whole, so the line goes between two of them.
    large = sizes > max(MIN_GROUP_SIZE - 0.5, noise)
    # The largest always stays: a release with no centroid would have to be an error.
    large[np.argmax(sizes)] = True
    return large


def _directions(n_clusters: int, n_features: int, rng: np.random.Generator) -> Floats:
    vectors = rng.standard_normal((n_clusters, n_features))
    # In one column, equal lengths would leave only two places to start.
    return vectors if n_features == 1 else vectors / lengths(vectors, 2)[:, None]


def _snap(points: Floats) -> Floats:
    """Round, so that a row's place in a vectorised loop cannot break a tie another way."""
    return np.ascontiguousarray(np.rint(np.clip(points, -SNAP, SNAP) * SNAP) / SNAP)
