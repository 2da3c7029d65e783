"""Pair one set of clusters with another, at the least total cost."""

import numpy as np

from centroshare_core.utils.typing import Floats, Integers

UNMATCHED = -1


def cheapest_pairs(costs: Floats) -> tuple[Integers, Integers]:
    """The rows, in order, and the column that each is paired with."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and not always needed.

    return linear_sum_assignment(costs)


def in_source_order(costs: Floats) -> tuple[Integers, Integers]:
    """An order for C clusters that follows the source's K, and each one's partner in that order.

    `costs` is C×K. Clusters that are left over come last, with the partner UNMATCHED.
    """
    partners, paired = cheapest_pairs(costs.T)
    extras = np.setdiff1d(np.arange(len(costs)), paired)
    order = np.concatenate([paired, extras]).astype(np.int64)
    return order, np.concatenate([partners, np.full(len(extras), UNMATCHED)]).astype(np.int64)
