"""The default and its three baselines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from centroshare import Knowledge, TransferClustering, extract_knowledge
from centroshare_core.utils.typing import Floats, Integers

BASELINES = ["alone", "nearest", "warm"]


@dataclass(frozen=True)
class Source:
    """What it publishes is worked out once, however many targets it serves."""

    rows: Floats
    count: int
    labels: Integers | None = None

    @cached_property
    def knowledge(self) -> Knowledge:
        if self.labels is None:
            return extract_knowledge(self.rows, self.count, random_state=0)
        return extract_knowledge(self.rows, labels=self.labels)

    @cached_property
    def unit(self) -> Floats:
        return deviations(self.rows)

    @cached_property
    def plain_centroids(self) -> Floats:
        """The baselines' centroids, in `unit`."""
        points, groups = self.rows / self.unit, self.labels
        if groups is None:
            groups = KMeans(self.count, n_init=3, random_state=0).fit_predict(points)
        return np.array([points[groups == group].mean(axis=0) for group in np.unique(groups)])


def deviations(rows: Floats) -> Floats:
    """1 for a constant column."""
    deviation = rows.std(axis=0)
    return np.where(deviation > 1e-12, deviation, 1.0)


def fit_auto(target: Floats, *sources: Source) -> TransferClustering:
    return TransferClustering([each.knowledge for each in sources], random_state=0).fit(target)


def fit_baselines(target: Floats, source: Source) -> dict[str, Integers]:
    points, centroids = target / source.unit, source.plain_centroids
    alone = KMeans(source.count, n_init=10, random_state=0)
    return {
        "alone": alone.fit_predict(target / deviations(target)),
        "nearest": pairwise_distances_argmin(points, centroids),
        "warm": KMeans(len(centroids), init=centroids, n_init=1).fit_predict(points),
    }
