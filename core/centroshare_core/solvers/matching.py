"""Pair one set of clusters with another, at the least total cost."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from centroshare_core.utils.typing import Floats, Integers

UNMATCHED = -1


def in_source_order(costs: Floats) -> tuple[Integers, Integers]:
    """An order for C clusters that follows the source's K, and each one's partner in that order.

    `costs` is C×K. Clusters that are left over come last, with the partner UNMATCHED.
    """
    partners, paired = linear_sum_assignment(costs.T)
    extras = np.setdiff1d(np.arange(len(costs)), paired)
    order = np.concatenate([paired, extras]).astype(np.int64)
    return order, np.concatenate([partners, np.full(len(extras), UNMATCHED)]).astype(np.int64)
