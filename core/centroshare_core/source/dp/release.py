"""One private release: divide the budget, and convert to and from the data's own units."""

from typing import Any, NamedTuple

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.source.dp.arguments import (
    DELTA,
    EPSILON,
    N_CENTRES,
    check_bounds,
    check_groups,
    check_rows,
)
from centroshare_core.source.dp.budget import Budget
from centroshare_core.source.dp.centres import cluster_centres, group_centres
from centroshare_core.source.dp.columns import count_rows, observed_fractions, standard_space
from centroshare_core.utils.typing import Flags, Floats
from centroshare_core.utils.validation import LARGEST_VALUE

DEFAULT_DELTA = 1e-6
SIZE_SHARE = 0.02
MISSING_SHARE = 0.03
SPACE_SHARE = 0.25
CENTRES_SHARE = 0.70


class PrivateRelease(NamedTuple):
    centroids: Floats
    """One row for each true entry of `kept`, in order, in the data's own units."""
    scale: Floats
    """Each column's spread: positive, to two significant digits."""
    epsilon: float
    delta: float
    kept: Flags
    """For each cluster or group, whether it is released. At least one is."""


def private_release(
    rows: Any,
    bounds: Any,
    *,
    epsilon: float,
    delta: float | None = None,
    n_clusters: int | None = None,
    groups: Any = None,
    n_groups: int | None = None,
) -> PrivateRelease:
    """Centroids and scale that are (ε, δ)-private for adding or removing one row.

    Parameters
    ----------
    rows : N×d. NaN is a missing cell, and values beyond the bounds are clipped.
    bounds : d×2, each column's lower and upper limit. Public: never take them from the rows.
    delta : `DEFAULT_DELTA` if left out. 0 gives pure ε-privacy, with more noise.
    n_clusters : how many clusters to find, unless `groups` is given.
    groups : each row's place in a public list of `n_groups` names. Any other code is no group.
    """
    epsilon = EPSILON.check("epsilon", epsilon)
    delta = DEFAULT_DELTA if delta is None else DELTA.check("delta", delta)
    if (n_clusters is None) == (groups is None):
        raise InputError("n_clusters", "give either n_clusters, or groups and n_groups.")
    rows = check_rows(rows)
    lower, upper = check_bounds(bounds, rows.shape[1])
    if groups is not None:
        count = int(N_CENTRES.check("n_groups", n_groups))
        groups = check_groups(groups, len(rows), count)
    elif n_groups is not None:
        raise InputError("n_groups", "goes with groups. Leave it out with n_clusters.")
    else:
        count = int(N_CENTRES.check("n_clusters", n_clusters))
    # A column that its bounds pin to one value is public already, and needs no noise.
    free = upper - lower > 1 / LARGEST_VALUE
    if not free.any():
        raise InputError("bounds", "leave no column room to vary. Widen them.")

    budget = Budget(epsilon, delta)
    box = Scaler((lower + upper)[free] / 2, (upper - lower)[free] / 2)
    points = (np.clip(rows, lower, upper)[:, free] - box.origin) / box.unit
    size = count_rows(points, budget, SIZE_SHARE)
    observed = observed_fractions(points, size, budget, MISSING_SHARE)
    scaler = standard_space(points, size, observed, budget, SPACE_SHARE)
    points = (points - scaler.origin) / scaler.unit
    if groups is None:
        centres, kept = cluster_centres(points, count, size, budget, CENTRES_SHARE)
    else:
        centres, kept = group_centres(points, groups, count, size, budget, CENTRES_SHARE)

    centroids, scale = np.tile(lower, (int(kept.sum()), 1)), np.ones_like(lower)
    centroids[:, free] = box.inverse_transform(scaler.inverse_transform(centres[kept]))
    scale[free] = [float(f"{value:.2g}") for value in box.unit * scaler.unit]
    return PrivateRelease(np.clip(centroids, lower, upper), scale, epsilon, delta, kept)
