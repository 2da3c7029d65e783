"""The rows on which a model is chosen, projected into the same coordinates as a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from centroshare_core.estimators.auto.mixture import Mixture
from centroshare_core.estimators.base import Problem
from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.cofactors import choose_cofactors
from centroshare_core.preprocessing.outliers import OutlierRule, a_few, winsorise
from centroshare_core.preprocessing.pca import principal_axes
from centroshare_core.preprocessing.scaling import (
    Scaler,
    arcsinh_transform,
    column_std,
    or_one,
    standardise,
)
from centroshare_core.solvers.kmeans import group_means, partitions
from centroshare_core.utils.sampling import sample_indices
from centroshare_core.utils.typing import Flags, Floats, Integers

# Enough to choose a model. The other rows only sharpen it.
SAMPLE_ROWS = 1000
ROWS_PER_CLUSTER = 10
# A column with less than this share of the average column's values is mostly filled in.
SPARSE = 0.5


class RowSample(NamedTuple):
    values: Floats
    """With their gaps filled."""
    present: Flags
    """The cells that were not gaps."""
    measured: Flags
    """The columns that have enough values to be used in finding the groups."""
    notes: Sequence[str] = ()


def draw_sample(problem: Problem) -> RowSample:
    values, given = problem.values, problem.features.values
    size = max(SAMPLE_ROWS, ROWS_PER_CLUSTER * problem.n_clusters)
    chosen = sample_indices(len(values), size, problem.rng)
    if problem.usable is None:
        return RowSample(
            values[chosen], ~np.isnan(given[chosen]), np.ones(given.shape[1], dtype=bool)
        )
    present = ~np.isnan(given)[problem.usable]
    counts = present.sum(axis=0)
    # Cells that were filled from centres would only confirm those centres.
    measured = counts >= SPARSE * counts.mean()
    notes = [
        f"Did not use {problem.features.spec.describe(column)} to find the groups: it has values "
        f"in only {counts[column]:,} of {len(given):,} rows."
        for column in np.flatnonzero(~measured).tolist()
    ]
    return RowSample(values[chosen], present[chosen], measured, notes)


def rounding_variance(points: Floats, present: Flags) -> Floats:
    """step² / 12 for each column whose values mostly repeat, and 0 for the rest.

    Without it, a split on a yes/no column leaves no variance there, and so beats any real groups.
    """
    steps = np.diff(np.sort(np.where(present, points, np.nan), axis=0), axis=0)
    rises = steps > 0
    repeats = rises.any(axis=0) & ((steps == 0).sum(axis=0) > rises.sum(axis=0))
    step = steps.min(axis=0, where=rises, initial=np.inf)
    variance: Floats = np.where(repeats, step, 0.0) ** 2 / 12
    return variance


Site = Literal["same", "offset", "gain"]

OWN_STARTS = 4
# The target's weight in a column's variance. It is small, and may lack groups.
TARGET_SHARE = 0.2
# "The total variance less that between the centroids" is a guess, so it never reaches zero.
WITHIN_FLOOR = 0.15
# A source that far off is refuted anyway, and farther would drown the determinants.
FARTHEST = 1e3


@dataclass(frozen=True)
class ProjectedSample:
    count: int
    scaler: Scaler
    """Its unit is a guess at the spread within clusters."""
    axes: Floats
    """d×r, in `scaler`."""
    inliers: Flags
    """The sample's rows that are not outliers. Only they are modelled."""
    points: Floats
    """Those rows in `scaler`."""
    mixture: Mixture
    """Of those points, on the axes."""
    prior_means: dict[Site, Floats]
    """Where each hypothesis about the site puts the source's centres (K×d)."""
    own: list[Integers]
    """The target's best k-means partitions."""

    @classmethod
    def of(
        cls, sample: RowSample, source: Knowledge | None, count: int, scaling: str, seed: int
    ) -> Self:
        rows, present, measured, _ = sample
        rng, few, raw = np.random.default_rng(seed), a_few(len(rows)), scaling == "none"
        cofactors = None if raw else source.log_knees if source else choose_cofactors(rows, few)
        values = arcsinh_transform(rows, cofactors)
        centres, scale = _in_coordinates(source, cofactors, winsorise(values, few))
        inliers = ~OutlierRule.fit(values, few, scale).predict(values)
        values = values[inliers]
        origin = values[0] + (values - values[0]).mean(axis=0)
        centred = (values - origin if raw else standardise(values)) * measured
        own = partitions(centred @ principal_axes(centred, rng), count, rng)[:OWN_STARTS]
        if centres is None:  # The target's own k-means says which columns separate groups.
            centres, scale = origin + group_means(values - origin, own[0]), column_std(values)

        variance = TARGET_SHARE * column_std(values) ** 2 + (1 - TARGET_SHARE) * scale**2
        within = (variance - column_std(centres) ** 2).clip(0) + WITHIN_FLOOR * variance
        if raw:
            within = np.full_like(within, within.mean())
        scaler = Scaler(origin, or_one(np.sqrt(within)), cofactors)
        points, centres = (
            scaler.transform(rows[inliers]),
            (centres - origin) / scaler.unit * (within > 0),
        )
        shape = centres - centres.mean(axis=0)
        prior_means: dict[Site, Floats] = {
            "same": centres.clip(-FARTHEST, FARTHEST),
            "offset": shape.clip(-FARTHEST, FARTHEST),
            "gain": (shape * column_std(values) / or_one(scale)).clip(-FARTHEST, FARTHEST),
        }
        axes = principal_axes(np.vstack([points, prior_means["offset"]]) * measured, rng)
        rounding = axes.T * rounding_variance(points, present[inliers]) @ axes
        mixture = Mixture(points @ axes, rounding)
        return cls(count, scaler, axes, inliers, points, mixture, prior_means, own)


def _in_coordinates(
    source: Knowledge | None, cofactors: Floats | None, core: Floats
) -> tuple[Floats | None, Floats]:
    """The source's centres and scale after the transform. A scale that is lacking is guessed."""
    if source is None:
        return None, np.zeros(core.shape[1])
    centres = arcsinh_transform(source.centroids, cofactors)
    if source.scale is not None and cofactors is source.log_knees:
        return centres, source.scale
    between = np.where(column_std(centres) > 1e-12 * np.abs(centres[0]), column_std(centres), 0.0)
    # The target may lack groups, so suppose at least as much variance within them as between.
    return centres, np.maximum(column_std(core), 2**0.5 * between)
