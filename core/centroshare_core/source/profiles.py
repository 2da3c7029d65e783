"""What sets each cluster apart, to help the source name it. Sizes make this local."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.source.release import Release

MOST_TRAITS = 3
# In units of `scale`.
LEAST_GAP = 0.25


@dataclass(frozen=True)
class Trait:
    feature: str
    direction: Literal["higher", "lower"]
    value: float
    """The centroid's, in the data's own units."""
    gap: float
    """How far that is from the other clusters' rows, in units of `scale`."""


@dataclass(frozen=True)
class Profile:
    name: str
    size: int
    traits: tuple[Trait, ...]
    """The most distinctive first."""


def describe(release: Release) -> tuple[Profile, ...]:
    knowledge, features = release.knowledge, release.feature_names
    centres = Scaler.of_source(knowledge, "auto").transform(knowledge.centroids)
    weights = np.maximum(release.sizes, 1)[:, None]
    sums = weights * centres
    gaps = centres - (sums.sum(axis=0) - sums) / np.maximum(weights.sum() - weights, 1)
    return tuple(
        Profile(
            name,
            int(size),
            tuple(
                Trait(
                    features[column],
                    "higher" if gap[column] > 0 else "lower",
                    float(centroid[column]),
                    round(abs(float(gap[column])), 2),
                )
                for column in np.argsort(-np.abs(gap), kind="stable")[:MOST_TRAITS]
                if abs(gap[column]) >= LEAST_GAP
            ),
        )
        for name, size, centroid, gap in zip(
            knowledge.cluster_names, release.sizes, knowledge.centroids, gaps, strict=True
        )
    )
