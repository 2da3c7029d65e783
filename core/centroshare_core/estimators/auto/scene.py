"""Put a sample of the target and one source, or none, in the same coordinates."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from centroshare_core.estimators.auto.mixture import Mixture
from centroshare_core.estimators.auto.sample import Sample, rounding_variance
from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.cofactors import choose_cofactors
from centroshare_core.preprocessing.outliers import a_few, outlier_mask, winsorise
from centroshare_core.preprocessing.pca import principal_axes
from centroshare_core.preprocessing.scaling import (
    Scaler,
    arcsinh_transform,
    column_std,
    or_one,
    standardise,
)
from centroshare_core.solvers.kmeans import group_means, partitions
from centroshare_core.utils.typing import Flags, Floats, Integers

Site = Literal["same", "offset", "gain"]

OWN_STARTS = 4
# The target's say in a column's variance. It is small, and may lack groups.
TARGET_SHARE = 0.2
# "The total variance less that between the centroids" is a guess, so it never reaches zero.
WITHIN_FLOOR = 0.15
# A source that far off is refuted anyway, and farther would drown the determinants.
FARTHEST = 1e3


@dataclass(frozen=True)
class Scene:
    count: int
    scaler: Scaler
    """Its unit is a guess at the spread within clusters."""
    axes: Floats
    """d×r, in `scaler`."""
    tame: Flags
    """The sample's rows that are not wild. Only they are modelled."""
    points: Floats
    """Those rows in `scaler`."""
    mixture: Mixture
    """Of those points, on the axes."""
    layouts: dict[Site, Floats]
    """Where each account of the site puts the source's centres (K×d)."""
    own: list[Integers]
    """The target's best k-means partitions."""

    @classmethod
    def of(
        cls, sample: Sample, source: Knowledge | None, count: int, scaling: str, seed: int
    ) -> Self:
        rows, present, measured = sample
        rng, few, raw = np.random.default_rng(seed), a_few(len(rows)), scaling == "none"
        cofactors = None if raw else source.log_knees if source else choose_cofactors(rows, few)
        values = arcsinh_transform(rows, cofactors)
        centres, scale = _in_coordinates(source, cofactors, winsorise(values, few))
        tame = ~outlier_mask(values, few, scale)
        values = values[tame]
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
            scaler.transform(rows[tame]),
            (centres - origin) / scaler.unit * (within > 0),
        )
        shape = centres - centres.mean(axis=0)
        layouts: dict[Site, Floats] = {
            "same": centres.clip(-FARTHEST, FARTHEST),
            "offset": shape.clip(-FARTHEST, FARTHEST),
            "gain": (shape * column_std(values) / or_one(scale)).clip(-FARTHEST, FARTHEST),
        }
        axes = principal_axes(np.vstack([points, layouts["offset"]]) * measured, rng)
        rounding = axes.T * rounding_variance(points, present[tame]) @ axes
        mixture = Mixture(points @ axes, rounding)
        return cls(count, scaler, axes, tame, points, mixture, layouts, own)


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
