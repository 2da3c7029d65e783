"""The fitted mixture, as it labels rows."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtri, softmax

from centroshare_core.arrays import Floats, Integers
from centroshare_core.assigners import Placement
from centroshare_core.auto.mixture import CONCENTRATION, Mixture, Prior
from centroshare_core.axes import whitening
from centroshare_core.blas import one_blas_thread
from centroshare_core.documents import as_arrays
from centroshare_core.kernels.runtime import map_blocks

OUTLIER_LEVEL = 1e-4


@dataclass(frozen=True)
class Classifier:
    kind: ClassVar[str] = "mixture"

    projection: Floats
    """d×r, onto axes along which a cluster has unit variance."""
    stretch: Floats
    """For each cluster: above 1 as far as its centre is itself uncertain."""
    sizes: Floats

    @classmethod
    def of(cls, mixture: Mixture, axes: Floats, labels: Integers, prior: Prior) -> Self:
        sizes, fit, scatter = mixture.fit(labels, prior.on(axes))
        stretch = 1 + fit.pull * (prior.drift + fit.pull * fit.offset_variance)
        return cls(axes @ whitening(scatter / mixture.weight), stretch, sizes)

    @property
    def far(self) -> float:
        """The squared distance beyond which a Gaussian cluster has hardly a row."""
        return float(chdtri(self.projection.shape[1], OUTLIER_LEVEL))

    @one_blas_thread()
    def place(self, points: Floats, centres: Floats) -> Placement:
        total, width, far = len(points), self.projection.shape[1], self.far
        placed = Placement(
            np.empty(total, dtype=np.int64), np.empty((total, len(centres))), np.empty(total)
        )
        centres = centres @ self.projection
        base = np.log(self.sizes + CONCENTRATION) - width * np.log(self.stretch) / 2

        def place_block(block: slice) -> None:
            # Clusters along the first axis, so that NumPy reduces over long runs.
            distances = cdist(centres, points[block] @ self.projection, "sqeuclidean")
            distances /= self.stretch[:, None]
            odds = base[:, None] - distances / 2
            # An outlier does not revive an absent group.
            odds[np.ix_(self.sizes == 0, distances.min(axis=0) > far)] = -np.inf
            # Tempered: with every axis as fresh evidence, nearly all memberships would be 0 or 1.
            shares = softmax(odds / width**0.5, axis=0)
            placed.labels[block] = labels = shares.argmax(axis=0)
            placed.memberships[block] = shares.T
            placed.distances[block] = distances[labels, np.arange(len(labels))]

        map_blocks(place_block, total, self.projection.size + centres.size)
        return placed

    def to_dict(self) -> dict[str, Any]:
        return {name: value.tolist() for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(**as_arrays(fields))
