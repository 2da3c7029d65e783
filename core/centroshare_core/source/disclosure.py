"""What a release says about single records. The check reads the rows, and so stays local."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from centroshare_core.kernels.runtime import map_items
from centroshare_core.moments import BLOCK_CELLS, blocks
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.solvers.alternating import Progress
from centroshare_core.source.records import Records
from centroshare_core.source.release import Release
from centroshare_core.tables import Features
from centroshare_core.utils.arcsinh import arcsinh_transform
from centroshare_core.utils.typing import Floats, Integers

# Keeps an outlier's square from overflowing. It is never the nearest record.
FURTHEST = 1e100


@dataclass(frozen=True)
class NearestRecord:
    cluster: str
    distance: float | None
    """To its centroid or a subcentroid, in units of `scale`.

    None if no row has a value in a column that varies.
    """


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
    part: int | None = None
    """If only the rows behind one subcentroid share it, that one's number from 1."""


@dataclass(frozen=True)
class MembershipRisk:
    """How well a test can tell whether a known row was used, in the cluster where it does best."""

    cluster: str
    auc: float
    """0.5 is a guess, and 1 is certainty. An estimate; with `epsilon`, an upper bound."""
    columns_left_out: int
    """How many columns were not released, to hold the cap."""
    noise: dict[str, float]
    """For each cluster that got noise to hold the cap: its size, in the cluster's own spreads."""


@dataclass(frozen=True)
class Disclosure:
    smallest_group: int
    nearest_records: tuple[NearestRecord, ...]
    largest_influence: Influence
    shared_values: tuple[SharedValue, ...]
    membership: MembershipRisk


def check_disclosure(release: Release, records: Records, progress: Progress) -> Disclosure:
    clusters, features = release.knowledge.cluster_names, release.feature_names
    scaler = Scaler.of_source(release.knowledge, "auto")
    distances = _nearest_distances(release, records, scaler, progress)
    exposures = release.exposures
    shifts = np.array([each.influence.max(axis=0) for each in exposures]) / scaler.unit
    aucs = np.array([each.membership_auc for each in exposures])
    group, column = np.unravel_index(shifts.argmax(), shifts.shape)
    return Disclosure(
        min(int(each.sizes.min()) for each in exposures),
        tuple(
            NearestRecord(name, round(distance, 4) if np.isfinite(distance) else None)
            for name, distance in zip(clusters, distances.tolist(), strict=True)
        ),
        Influence(clusters[group], features[column], float(f"{shifts.max():.3g}")),
        tuple(
            SharedValue(name, features[column], float(each.shared[part, column]), part or None)
            for name, each in zip(clusters, exposures, strict=True)
            for part, column in np.argwhere(~np.isnan(each.shared)).tolist()
            if not part or np.isnan(each.shared[0, column])
        ),
        MembershipRisk(
            clusters[aucs.argmax()],
            round(float(aucs.max()), 3),
            release.columns_left_out,
            {
                name: float(f"{each.noise:.2g}")
                for name, each in zip(clusters, exposures, strict=True)
                if each.noise
            },
        ),
    )


def _nearest_distances(
    release: Release, records: Records, scaler: Scaler, progress: Progress
) -> Floats:
    live = np.isfinite(scaler.unit)
    knowledge = release.knowledge
    published = [knowledge.centroids, *(knowledge.subcentroids or ())]
    centres = scaler.transform(np.vstack(published))[:, live]
    search = partial(_least_squares, centres, release.columns, scaler)
    least = reduce(np.minimum, records.summaries(search, progress))
    whole, *parts = np.split(least, np.cumsum(list(map(len, published)))[:-1])
    for group, own in enumerate(parts):
        whole[group] = own.min(initial=whole[group])
    distances: Floats = np.sqrt(whole.clip(0))
    return distances


def _least_squares(
    centres: Floats, columns: Integers, scaler: Scaler, batches: Iterable[Features]
) -> Floats:
    """A row with missing values is taken to be as far off in those columns as in the others."""
    live = np.isfinite(scaler.unit)
    least = np.full(len(centres), np.inf)
    if not live.any():
        return least
    cofactors = None if scaler.cofactors is None else scaler.cofactors[live]
    columns, scaler = columns[live], Scaler(scaler.origin[live], scaler.unit[live], cofactors)

    def search(values: Floats, at: slice) -> Floats:
        points = _transform(values[at].T[columns].T, scaler)
        lengths, present = np.square(centres).sum(axis=1, keepdims=True), np.ones((len(points), 1))
        if (missing := np.isnan(points)).any():
            has_values = ~missing.all(axis=1)
            points, present = np.nan_to_num(points[has_values]), ~missing[has_values]
            lengths = np.square(centres)
        # |c|² - 2 c·x + |x|² as one product.
        terms = np.vstack([present.T, points.T, np.einsum("ij,ij->i", points, points)])
        if missing.any():
            terms *= len(columns) / present.sum(axis=1)
        squares = np.column_stack([lengths, -2 * centres, np.ones(len(centres))]) @ terms
        return np.asarray(squares.min(axis=1, initial=np.inf))

    for batch in batches:
        each = [*blocks(len(batch.values), max(centres.shape))]
        least = reduce(
            np.minimum, map_items(partial(search, batch.values), each, BLOCK_CELLS), least
        )
    return least


def _transform(values: Floats, scaler: Scaler) -> Floats:
    # Not `scaler.transform`, which refuses a value that is absurdly far out.
    with np.errstate(over="ignore"):
        points: Floats = (arcsinh_transform(values, scaler.cofactors) - scaler.origin) / scaler.unit
    return points.clip(-FURTHEST, FURTHEST)
