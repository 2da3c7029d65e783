"""Private means of offsets, clipped to a radius that follows the data."""

from typing import NamedTuple

import numpy as np

from centroshare_core.source.dp.budget import Budget, lengths
from centroshare_core.utils.typing import Floats, Integers

# The next survey looks this many times as far as the typical distance in the last.
REACH = 2.5


class Averages(NamedTuple):
    """Noisy answers, one for each group."""

    means: Floats
    """The mean offset (K×d)."""
    errors: Floats
    """The standard deviation of the noise on each coordinate of a mean."""
    sizes: Floats
    size_error: float
    distances: Floats
    """The typical length of an offset."""

    @property
    def reach(self) -> Floats:
        return REACH * self.distances

    @property
    def steps(self) -> Floats:
        """The means, shrunk towards 0 as far as noise explains them (James–Stein)."""
        noise = self.means.shape[1] * self.errors**2
        signal = np.maximum((self.means**2).sum(axis=1), noise)
        steps: Floats = self.means * (1 - noise / signal)[:, None]
        return steps


def average(
    offsets: Floats, groups: Integers, reach: Floats, budget: Budget, share: float
) -> Averages:
    """Average each group's `offsets`, expected to be shorter than its `reach`. NaN counts as 0."""
    offsets = np.where(np.isnan(offsets), 0.0, offsets)
    count, width = len(reach), offsets.shape[1]
    # A survey of sizes and distances comes first. The more columns, the more the sums need.
    survey_share = share / (1 + width ** (1 / 3))
    sum_share = share - survey_share

    # Each row splits one vote between "near" and "far", so one query gives size and distance.
    far = np.minimum(lengths(offsets, budget.norm) / reach[groups], 1.0)
    votes = budget.noisy_sums(np.column_stack([1 - far, far]), groups, count, survey_share)
    sizes, vote_error = votes.sum(axis=1), budget.deviation(survey_share)
    noise = budget.noise_length(sum_share, width)
    # Dividing by less than the noise would throw a mean beyond the radius.
    divisors = np.maximum(sizes, max(noise, 1.0))
    # A made-up vote at the expected distance steadies the answer for a small group.
    prior = max(2 * vote_error, 1.0)
    fractions = (np.maximum(votes[:, 1], 0) + prior / REACH) / (np.maximum(sizes, 0) + prior)
    distances = reach * np.minimum(fractions, 1.0)

    # Clipping costs at most distance² / (4 radius), and noise radius × noise / size: balance them.
    radii = distances * np.maximum(np.sqrt(divisors / noise) / 2, 1.0)
    sums = budget.noisy_sums(offsets / radii[groups, None], groups, count, sum_share)
    unit = radii / divisors
    errors = unit * budget.deviation(sum_share)
    return Averages(sums * unit[:, None], errors, sizes, 2**0.5 * vote_error, distances)
