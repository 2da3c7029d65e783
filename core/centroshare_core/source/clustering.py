"""Find the source's clusters. Nothing here is published: it only says which rows go together."""

from dataclasses import dataclass, replace

import numpy as np

from centroshare_core.estimators.fuzzy import FCM, MEC
from centroshare_core.estimators.rough import RMCM2
from centroshare_core.kernels.sweep import nearest
from centroshare_core.mixture.alone import fit_own_groups
from centroshare_core.mixture.view import View
from centroshare_core.moments import group_means
from centroshare_core.preprocessing.missing import impute, impute_for_fitting
from centroshare_core.preprocessing.pca import principal_axes, whitening
from centroshare_core.preprocessing.scaling import DECIMALS, Scaler, column_weights
from centroshare_core.priors import MOST_GROUPS
from centroshare_core.solvers.kmeans import kmeans, renumber
from centroshare_core.source.options import ExtractOptions
from centroshare_core.utils.sampling import subsample
from centroshare_core.utils.typing import Flags, Floats, Integers

# In standard deviations. Beyond it, a rare value would outweigh every other column.
CLIP = 3.0
# A cluster stands apart if this share of its rows are under a quarter of the way to any other.
APART = 0.95
# Added to the covariance within clusters, as a share of a column's variance.
RIDGE = 0.05
COVARIANCE_ROUNDS = 20
REFITS = 4
COUNTING_ROWS = 1_000
REFINERS = {cls.algorithm: cls for cls in (FCM, MEC, RMCM2)}


@dataclass(frozen=True)
class Partition:
    """A clustering of the sample, which can put any other row in its nearest cluster."""

    scaler: Scaler
    clip: float
    fillers: Floats
    """The clusters' means in `scaler`, from which missing values are filled."""
    projection: Floats
    centres: Floats
    """After the projection."""
    asked: int
    """The number of clusters that was asked for, or chosen."""
    set_aside: int
    """How many rows a refit passed over, because their cluster was too small."""

    def transform(self, values: Floats) -> Floats:
        points = _points(values, self.scaler, self.clip)
        return impute(points, self.fillers) @ self.projection

    def predict(self, values: Floats) -> Integers:
        return nearest(self.transform(values), self.centres)[0]


def find_partition(
    values: Floats, is_category: Flags, options: ExtractOptions, rng: np.random.Generator
) -> Partition:
    minimum, scaler = options.min_group_size, Scaler.for_fitting(values, None, "auto")
    # A constant column's mean may be off by a rounding error, which must not count as a signal.
    varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    unit = scaler.unit / column_weights(values, is_category)
    scaler = Scaler(scaler.origin, np.where(varies, unit, np.inf))
    clipped = _search(values, scaler, CLIP, options, rng)
    if (np.abs(scaler.transform(values)) > CLIP + 1).sum(axis=0).max() < minimum:
        return clipped
    # Clipping tames a long tail, but it would also merge small groups that are all far out.
    whole = _search(values, scaler, np.inf, options, rng)
    is_better = whole.asked >= clipped.asked and _stand_apart(whole, values, minimum)
    return whole if is_better else clipped


def _search(
    values: Floats, scaler: Scaler, clip: float, options: ExtractOptions, rng: np.random.Generator
) -> Partition:
    points = _points(values, scaler, clip)
    asked = options.n_clusters or _count(points, options.min_group_size, rng)
    points = impute_for_fitting(points, None, asked, rng)
    axes = principal_axes(points, rng)
    rows = points @ axes

    attempts, kept = [], np.arange(len(rows))
    for _ in range(REFITS + 1):
        metric, centres = _fit(rows, rows[kept], asked, options.method, rng)
        groups = nearest(rows @ metric, centres)[0]
        fillers, set_aside = group_means(points, renumber(groups)), len(rows) - len(kept)
        large = np.bincount(groups) >= options.min_group_size
        partition = Partition(scaler, clip, fillers, axes @ metric, centres, asked, set_aside)
        attempts.append((int(large.sum()), partition))
        # Without its rows, a cluster that is too small to publish can serve a real group.
        kept, before = kept[large[groups[kept]]], kept
        if len(kept) == len(before) or len(kept) < asked * options.min_group_size:
            break
    return max(attempts, key=lambda attempt: attempt[0])[1]


def _count(rows: Floats, minimum: int, rng: np.random.Generator) -> int:
    """Of groups that are large enough to publish."""
    sample, most = subsample(rows, COUNTING_ROWS, rng), min(len(rows) // minimum, MOST_GROUPS)
    own = View.alone(sample, is_raw=True).sample
    # The caller has decided how far to clip.
    sizes = np.bincount(fit_own_groups(replace(own, core=own.points), most).lead.labels[0])
    return max(int((sizes * len(rows) >= minimum * len(sample)).sum()), 1)


def _stand_apart(partition: Partition, values: Floats, minimum: int) -> bool:
    rows, centres = partition.transform(values), partition.centres
    groups = nearest(rows, centres)[0]
    if np.bincount(groups, minlength=len(centres)).min() < minimum:
        return False
    for group, centre in enumerate(centres):
        ways = centres - centre
        near = 4 * (rows[groups == group] - centre) @ ways.T <= np.square(ways).sum(axis=1)
        if near.all(axis=1).mean() < APART:
            return False
    return True


def _points(values: Floats, scaler: Scaler, clip: float) -> Floats:
    points = scaler.transform(values).clip(-clip, clip)
    return points.round(DECIMALS, out=points)


def _fit(
    rows: Floats, kept: Floats, n_clusters: int, method: str, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A matrix that gives the metric, and the centres after it."""
    centres = kmeans(kept, n_clusters, rng).centres
    if method == "kmeans":
        return _refine_by_covariance(rows, renumber(nearest(rows, centres)[0]))
    model = REFINERS[method](n_clusters, init=centres, scaling="none").fit(kept)
    return np.eye(rows.shape[1]), model.cluster_centers_


def _refine_by_covariance(rows: Floats, groups: Integers) -> tuple[Floats, Floats]:
    """k-means in the metric of the pooled covariance, so that correlated columns count once."""
    gram = rows.T @ rows + RIDGE * len(rows) * np.eye(rows.shape[1])
    for _ in range(COVARIANCE_ROUNDS):
        centres = group_means(rows, groups)
        metric = whitening((gram - centres.T * np.bincount(groups) @ centres) / len(rows))
        groups, before = renumber(nearest(rows @ metric, centres @ metric)[0]), groups
        if (groups == before).all():
            break
    return metric, centres @ metric
