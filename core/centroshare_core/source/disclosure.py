"""What a release says about single records. The check reads the rows, and so stays local."""

from dataclasses import dataclass

import numpy as np

from centroshare_core.preprocessing.scaling import Scaler, arcsinh_transform
from centroshare_core.solvers.alternating import Progress
from centroshare_core.source.records import Records
from centroshare_core.source.release import Release
from centroshare_core.utils.typing import Floats

BLOCK_DISTANCES = 1 << 20
# Keeps an outlier's square from overflowing. It is never the nearest record.
FURTHEST = 1e100


@dataclass(frozen=True)
class NearestRecord:
    cluster: str
    distance: float | None
    """In units of `scale`; None if no row has a value in a column that varies."""


@dataclass(frozen=True)
class Influence:
    cluster: str
    feature: str
    shift: float
    """How far leaving one record out moves the mean, in units of `scale`, before rounding.

    With the winsorising limits held fixed: a record that also sets them moves it further.
    """


@dataclass(frozen=True)
class SharedValue:
    """Whoever is known to be in the cluster is known to have this value."""

    cluster: str
    feature: str
    value: float


@dataclass(frozen=True)
class Disclosure:
    smallest_group: int
    nearest_records: tuple[NearestRecord, ...]
    largest_influence: Influence
    shared_values: tuple[SharedValue, ...]


def check_disclosure(release: Release, records: Records, progress: Progress) -> Disclosure:
    clusters, features = release.knowledge.cluster_names, release.feature_names
    scaler = Scaler.of_source(release.knowledge, "auto")
    distances = _nearest_distances(release, records, scaler, progress)
    shifts = release.influence / scaler.unit
    group, column = np.unravel_index(shifts.argmax(), shifts.shape)
    return Disclosure(
        int(release.sizes.min()),
        tuple(
            NearestRecord(name, round(distance, 4) if np.isfinite(distance) else None)
            for name, distance in zip(clusters, distances.tolist(), strict=True)
        ),
        Influence(clusters[group], features[column], float(f"{shifts.max():.3g}")),
        tuple(
            SharedValue(clusters[group], features[column], float(release.shared[group, column]))
            for group, column in np.argwhere(~np.isnan(release.shared))
        ),
    )


def _nearest_distances(
    release: Release, records: Records, scaler: Scaler, progress: Progress
) -> Floats:
    """A row with missing values is taken to be as far off in those columns as in the others."""
    live = np.isfinite(scaler.unit)
    centres = scaler.transform(release.knowledge.centroids)[:, live]
    least = np.full(len(centres), np.inf)
    size = max(BLOCK_DISTANCES // max(len(centres), len(live)), 1)
    for batch in records.batches(progress):
        for start in range(0, len(batch.values), size):
            points = _transform(batch.values[start : start + size, release.columns], scaler)[
                :, live
            ]
            present = ~np.isnan(points)
            points, shares = np.where(present, points, 0.0), present.sum(axis=1)
            squares = present @ (centres * centres).T - 2 * points @ centres.T
            squares += np.einsum("ij,ij->i", points, points)[:, None]
            squares = squares[shares > 0] * (live.sum() / shares[shares > 0, None])
            least = np.minimum(least, squares.min(axis=0, initial=np.inf))
    distances: Floats = np.sqrt(least.clip(0))
    return distances


def _transform(values: Floats, scaler: Scaler) -> Floats:
    # Not `scaler.transform`, which refuses a value that is absurdly far out.
    with np.errstate(over="ignore"):
        points: Floats = (arcsinh_transform(values, scaler.cofactors) - scaler.origin) / scaler.unit
    return points.clip(-FURTHEST, FURTHEST)
