"""A scenario is several draws of a source and a target."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from centroshare_core.utils.typing import Floats, Integers

UNSCORED = -1
"""The true label of an outlier: it is clustered, but no cluster is right or wrong for it."""


@dataclass(frozen=True)
class Draw:
    source: Floats
    source_truth: Integers
    target: Floats
    truth: Integers
    bayes: Integers | None = None
    """The labels of the best possible classifier, where the distributions are known."""

    @property
    def n_clusters(self) -> int:
        return len(set(self.truth) - {UNSCORED})

    @property
    def n_source_clusters(self) -> int:
        return len(set(self.source_truth))

    def in_unit_range(self) -> Self:
        """Min-max scaled over both sides together, which keeps them in the same units."""
        pooled = np.vstack([self.source, self.target])
        lowest, extent = pooled.min(axis=0), np.ptp(pooled, axis=0)
        extent[extent == 0] = 1
        return replace(
            self, source=(self.source - lowest) / extent, target=(self.target - lowest) / extent
        )


@dataclass(frozen=True)
class Scenario:
    name: str
    description: str
    """Where the data comes from, and how it differs from the paper's."""
    draws: list[Draw]
    synthetic: bool = False

    def prepared(self) -> list[Draw]:
        """The draws as the papers' methods see them."""
        return self.draws if self.synthetic else [draw.in_unit_range() for draw in self.draws]
