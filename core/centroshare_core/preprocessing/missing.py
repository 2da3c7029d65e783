"""Missing values: filling them, so that kernels never see NaN."""

from collections.abc import Sequence

import numpy as np

from centroshare_core.kernels.runtime import map_blocks, one_blas_thread
from centroshare_core.moments import group_sums, map_rows
from centroshare_core.preprocessing.scaling import DECIMALS
from centroshare_core.solvers.kmeans import kmeans
from centroshare_core.utils.typing import Floats, Integers

FILL_ROUNDS = 3


def has_missing(values: Floats) -> bool:
    cost = values.size // len(values)
    return any(map_blocks(lambda block: np.isnan(values[block].min()), len(values), cost))


def count_observed(points: Floats) -> Integers:
    """Each row's number of values."""
    counts = np.full(len(points), points.shape[1])
    return counts - np.isnan(points).sum(axis=1) if has_missing(points) else counts


@one_blas_thread()
def nearest_observed(points: Floats, centres: Floats) -> Integers:
    """Each row's nearest centre, on the features that it has."""
    labels = np.empty(len(points), dtype=np.int64)

    def label_block(block: slice) -> None:
        observed = ~np.isnan(points[block])
        products = np.where(observed, points[block], 0.0) @ centres.T
        # Rounded, so that a row's place in the block cannot break a tie another way.
        costs = (observed @ np.square(centres).T - 2 * products).round(DECIMALS)
        labels[block] = costs.argmin(axis=1)

    map_blocks(label_block, len(points), centres.size)
    return labels


def impute(points: Floats, centres: Floats) -> Floats:
    """Take each missing value from the row's nearest centre. `points` is not changed."""
    if not has_missing(points):
        return points
    filled, labels = np.empty(points.shape), nearest_observed(points, centres)

    def fill(at: slice) -> None:
        filled[at] = np.where(np.isnan(points[at]), centres.take(labels[at], axis=0), points[at])

    map_rows(fill, points)
    return filled


def impute_for_fitting(
    points: Floats, start: Floats | None, n_clusters: int, rng: np.random.Generator
) -> Floats:
    """Impute before there is a fit: from `start` or else k-means, moved to the observed values."""
    if not has_missing(points):
        return points
    present = ~np.isnan(points)
    known, centres = np.where(present, points, 0.0), start
    if centres is None:
        by_means = np.where(present, points, np.nanmean(points, axis=0))
        centres = kmeans(by_means, min(n_clusters, len(points)), rng).centres
    for _ in range(FILL_ROUNDS):
        labels = nearest_observed(points, centres)
        sums, counts = (group_sums(each, labels, len(centres)) for each in (known, present * 1.0))
        # The old centre counts as one row, which also serves where a cluster has no value.
        centres = (sums + centres) / (counts + 1)
    return impute(points, centres)


def blanked(values: Floats, codes: Sequence[tuple[int, float]]) -> Floats:
    values = values.copy() if codes else values
    for column, code in codes:
        values[values[:, column] == code, column] = np.nan
    return values
