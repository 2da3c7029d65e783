"""Turn a source's rows into knowledge, on the source's own machine."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from centroshare_core.arrays import Floats, Integers
from centroshare_core.errors import InputError, WithheldWarning
from centroshare_core.estimators.rough import RMCM2
from centroshare_core.estimators.soft import FCM, MEC
from centroshare_core.groups import as_groups
from centroshare_core.intake import take_rows
from centroshare_core.kernels.sweep import nearest
from centroshare_core.kmeans import kmeans
from centroshare_core.knowledge import Knowledge
from centroshare_core.parameters import N_CLUSTERS, Choice, Seed, as_generator
from centroshare_core.rows import list_names
from centroshare_core.space import Space, spread
from centroshare_core.tables import as_table

MIN_GROUP_SIZE = 10
REFITS = 5
REFINERS = {cls.algorithm: cls for cls in (FCM, MEC, RMCM2)}
METHOD = Choice("How the source is clustered.", ("kmeans", *REFINERS))


def extract_knowledge(
    data: Any,
    n_clusters: int | None = None,
    *,
    labels: Any = None,
    features: Sequence[str] | None = None,
    method: str = "kmeans",
    random_state: Seed = None,
) -> Knowledge:
    """Cluster the rows into `n_clusters`, or average the existing groups given by `labels`.

    No centroid rests on fewer than 10 rows. A smaller group is left out, with a `WithheldWarning`.
    """
    if (n_clusters is None) == (labels is None):
        raise InputError("n_clusters", "give either n_clusters, or labels of existing groups.")
    METHOD.check("method", method)
    taken = take_rows(as_table(data, features))
    rows, names = taken.values, taken.features
    scale = np.array([float(f"{value:.2g}") for value in spread(rows)])
    space = Space(rows.mean(axis=0), np.where(scale > 0, scale, 1.0))
    points = space.project(rows)
    if labels is not None:
        centres, cluster_names = _average_groups(points, labels)
        return Knowledge(space.restore(centres), names, scale, cluster_names)
    count = int(N_CLUSTERS.check("n_clusters", n_clusters))
    centres = _find_centres(points, count, method, as_generator(random_state))
    return Knowledge(space.restore(centres), names, scale)


def _average_groups(points: Floats, labels: Any) -> tuple[Floats, list[str]]:
    groups, names = as_groups(labels, len(points), "labels")
    large = np.bincount(groups) >= MIN_GROUP_SIZE
    if not large.any():
        raise InputError("labels", f"no group has {MIN_GROUP_SIZE} rows. Merge some groups.")
    if small := [name for name, kept in zip(names, large, strict=True) if not kept]:
        _warn(f"Withheld {list_names(small)}: fewer than {MIN_GROUP_SIZE} rows.")
    kept = np.flatnonzero(large)
    return _means(points, groups, kept), [names[group] for group in kept]


def _find_centres(points: Floats, count: int, method: str, rng: np.random.Generator) -> Floats:
    if count * MIN_GROUP_SIZE > len(points):
        raise InputError(
            "n_clusters",
            f"each centroid needs {MIN_GROUP_SIZE} rows, and there are {len(points)}. "
            "Ask for fewer clusters, or add rows.",
        )
    for refits_left in reversed(range(REFITS + 1)):
        groups, centres = _cluster(points, count, method, rng)
        large = np.bincount(groups, minlength=count) >= MIN_GROUP_SIZE
        kept = large[groups]
        if kept.all() or kept.sum() < count * MIN_GROUP_SIZE or not refits_left:
            break
        # A few far rows took a cluster. Without them it can serve a real group.
        points = points[kept]
    if not large.all():
        _warn(f"Withheld {(~large).sum()} of {count} clusters: fewer than {MIN_GROUP_SIZE} rows.")
    return centres[large]


def _cluster(
    points: Floats, count: int, method: str, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    centres = kmeans(points, count, rng).centres
    if method in REFINERS:
        model = REFINERS[method](count, init=centres, scaling="none").fit(points)
        return model.labels_, model.cluster_centers_
    groups, _ = nearest(points, centres)
    occupied = np.unique(groups)
    centres[occupied] = _means(points, groups, occupied)
    return groups, centres


def _means(points: Floats, groups: Integers, wanted: Integers) -> Floats:
    return np.array([points[groups == group].mean(axis=0) for group in wanted])


def _warn(message: str) -> None:
    warnings.warn(message, WithheldWarning, stacklevel=4)
