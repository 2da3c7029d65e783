"""Guarded means and spreads, over rows in memory or in batches alike."""

from dataclasses import dataclass

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.preprocessing.cofactors import two_digits
from centroshare_core.preprocessing.scaling import arcsinh_transform, inverse_arcsinh
from centroshare_core.solvers.alternating import Progress
from centroshare_core.source.fences import Fences
from centroshare_core.source.grid import grid_steps, in_own_units, on_grid
from centroshare_core.source.grouping import Grouping
from centroshare_core.source.totals import Totals
from centroshare_core.utils.typing import Flags, Floats, Integers


@dataclass(frozen=True)
class Averages:
    """Of the groups that may be published."""

    groups: Integers
    centroids: Floats
    scale: Floats
    measured: Flags
    """K×d: whether a coordinate has enough values. If not, it is the mean of those that have."""
    flattened: Flags
    """The columns that vary for so few rows that they count as constant."""
    raw: Totals
    guarded: Totals


def average(grouping: Grouping, minimum: int, progress: Progress) -> Averages:
    values, cofactors = arcsinh_transform(grouping.sample, grouping.cofactors), grouping.cofactors
    counted = Totals(grouping.count, grouping.fences.low)
    counted.add(values, grouping.groups)
    is_published = counted.observed.max(axis=1) >= minimum
    if not is_published.any():
        raise InputError(
            "n_clusters" if grouping.partition else "labels",
            f"no group has {minimum} values in any column. Use fewer groups, or add rows.",
        )
    count, numbers = int(is_published.sum()), np.cumsum(is_published) - 1

    # From here on, a withheld group's rows have no say in anything.
    kept = is_published[grouping.groups]
    values, groups = values[kept], numbers[grouping.groups[kept]]
    whole = Fences.of_columns(values, minimum)
    by_column = whole.sparing(values, groups, count, minimum)
    by_group = Fences.of_groups(by_column.for_rows(groups).pull_in(values), groups, count, minimum)
    raw, overall, guarded = (Totals(count, whole.low) for _ in range(3))
    for values, groups in grouping.batches(progress):
        kept = is_published[groups]
        values, groups = values[kept], numbers[groups[kept]]
        raw.add(values, groups)
        values = by_column.for_rows(groups).pull_in(arcsinh_transform(values, cofactors))
        overall.add(values, groups)
        guarded.add(by_group.for_rows(groups).pull_in(values), groups)

    measured = ~np.isnan(by_group.low) & (guarded.observed >= minimum)
    scale = np.where(measured.any(axis=0), two_digits(overall.column_std()), 0.0)
    centroids = _rounded(guarded, measured, scale, cofactors)
    flattened = (scale == 0) & (raw.highest.max(axis=0) > raw.lowest.min(axis=0))
    published = np.flatnonzero(is_published)
    return Averages(published, centroids, scale, measured, flattened, raw, guarded)


def _rounded(totals: Totals, measured: Flags, scale: Floats, cofactors: Floats) -> Floats:
    steps = grid_steps(scale, np.where(measured, totals.observed, 0))
    centres = np.where(measured, on_grid(totals.means(), steps), 0.0)
    # Unweighted, and after rounding, so that it adds nothing to what is published anyway.
    usual = centres.sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
    centroids = in_own_units(np.where(measured, centres, usual), steps, cofactors)
    # A spread can also underflow to 0, and then the origin would be somebody's own value.
    is_constant = measured.any(axis=0) & (totals.highest.max(axis=0) == totals.lowest.min(axis=0))
    constants = inverse_arcsinh(np.where(is_constant, totals.origin, 0.0)[None], cofactors)
    return np.where(scale > 0, centroids, constants)
