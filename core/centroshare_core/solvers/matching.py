"""Pair a target's clusters with the source's, for algorithms that do not tie them."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from centroshare_core.utils.typing import Floats, Integers

UNMATCHED = -1


def in_source_order(centres: Floats, source: Floats) -> tuple[Integers, Integers]:
    """An order for `centres`, and the source cluster of each in that order. Extras come last."""
    matches, matched = linear_sum_assignment(cdist(source, centres, "sqeuclidean"))
    extras = np.setdiff1d(np.arange(len(centres)), matched)
    order = np.concatenate([matched, extras]).astype(np.int64)
    return order, np.concatenate([matches, np.full(len(extras), UNMATCHED)]).astype(np.int64)
