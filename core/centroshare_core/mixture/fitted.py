"""The fitted mixture, which is `auto`'s model: its readings, their weights, and a calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from centroshare_core.assignment import BORDERLINE_RATIO, NO_CLUSTER, Prediction
from centroshare_core.kernels.runtime import map_blocks, one_blas_thread
from centroshare_core.mixture.em import power
from centroshare_core.mixture.gaps import find_gaps, squared_distances
from centroshare_core.moments import BLOCK_CELLS
from centroshare_core.preprocessing.missing import has_missing, impute
from centroshare_core.priors import DEGREES_OF_FREEDOM
from centroshare_core.utils.serialization import as_arrays
from centroshare_core.utils.typing import Flags, Floats, Integers


@dataclass(frozen=True)
class FittedMixture:
    """M readings of J components, in G groups. There are C clusters, d columns and r axes."""

    kind: ClassVar[str] = "readings"

    axes: Floats
    """d×r."""
    whitening: Floats
    """M×r×r, after which a component has unit scale."""
    means: Floats
    """M×J×r."""
    groups: Integers
    """The group of each component, in rising order."""
    shares: Floats
    """M×G."""
    weights: Floats
    temperature: float
    confusion: Floats
    """G×C: the chance that each name is the right one for a row of each group."""
    strays: float
    """The share of rows whose group is not the one that their values suggest."""
    least_membership: float
    """A row with less gets no label, nor does a far one. If it is 0, every row gets one."""
    usual: float
    """The squared distance beyond which a row's name grows less sure."""
    far: float
    """That beyond which it is in none of the groups."""
    gap_variance: float
    """Of a missing cell, about the row's nearest centre."""
    gains: Floats
    offset: Floats
    """With `gains`, the site's shift: its points are `gains * the source's + offset`."""

    @one_blas_thread()
    def predict(self, points: Floats, centres: Floats) -> Prediction:
        found = Prediction.empty(len(points), len(centres))

        def predict_block(block: slice) -> None:
            joint, posteriors, least = self.memberships(points[block], centres)
            labels = joint.argmax(axis=0)
            if self.least_membership:
                joint *= least <= self.far
                is_sure = joint.max(axis=0) >= self.least_membership
                if len(self.weights) > 1:
                    is_sure &= ~is_disputed(self.weights, posteriors)
                labels[~is_sure] = NO_CLUSTER
                self._hedge(joint, least)
            found.labels[block], found.memberships[block] = labels, joint.T
            found.distances[block] = least

        most = max(BLOCK_CELLS // (self.means.size // self.axes.shape[1]), 1)
        map_blocks(predict_block, len(points), self.axes.size + self.means.size, most=most)
        return found

    def _hedge(self, joint: Floats, distances: Floats) -> None:
        """Even out the memberships (C×N) of outer rows, which may be of a rare unknown kind.

        The largest falls at most to the edge of being borderline, so no label or flag changes.
        """
        outer = np.flatnonzero((distances > self.usual) & (distances <= self.far))
        outwards = np.log(distances[outer] / self.usual) / np.log(self.far / self.usual)
        most, even = 1 - outwards * BORDERLINE_RATIO / (1 + BORDERLINE_RATIO), 1 / len(joint)
        own = joint[:, outer]
        kept = ((most - even) / (own.max(axis=0) - even + 1e-12)).clip(0, 1)
        joint[:, outer] = even + kept * (own - even)

    def memberships(self, points: Floats, centres: Floats) -> tuple[Floats, Floats, Floats]:
        """C×N; each reading's own (M×G×N); and each row's least squared distance."""
        posteriors, least = self.densities(points, centres)
        posteriors *= self.shares[:, :, None]
        posteriors /= posteriors.sum(axis=1, keepdims=True) + 1e-300
        average = np.einsum("m,mgn->gn", self.weights, posteriors) + 1e-300
        average **= 1 / self.temperature
        joint = self.confusion.T @ average
        joint *= (1 - self.strays) / average.sum(axis=0)
        joint += self.strays / len(joint)
        return joint, posteriors, least

    def densities(self, points: Floats, centres: Floats) -> tuple[Floats, Floats]:
        """M×G×N, up to a factor for each row and reading; and each row's least squared distance."""
        missing = has_missing(points)
        gaps = find_gaps(np.isnan(points), self.axes, self.gap_variance) if missing else []
        rows = ((impute(points, centres) if missing else points) @ self.axes).clip(-1e100, 1e100)
        # Components before rows, so that NumPy reduces over long runs.
        distances, n_axes, _ = squared_distances(rows, self.means, self.whitening, gaps)
        least = distances.min(axis=1, keepdims=True)
        # Relative to the nearest component, so that no row's densities all underflow.
        distances += DEGREES_OF_FREEDOM
        ratios = np.divide(DEGREES_OF_FREEDOM + least, distances, out=distances)
        densities = self._pooling @ power(ratios, (DEGREES_OF_FREEDOM + n_axes) / 2)
        return densities, least.min(axis=0)[0]

    @cached_property
    def _pooling(self) -> Floats:
        sizes = np.bincount(self.groups)
        return np.asarray(np.equal.outer(np.arange(len(sizes)), self.groups) / sizes[:, None])

    def to_dict(self) -> dict[str, Any]:
        return {name: np.asarray(getattr(self, name)).tolist() for name in self.__match_args__}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        arrays = as_arrays(fields, without=("kind", "groups"))
        return cls(**arrays, groups=np.array(fields["groups"], dtype=np.int64))


def is_disputed(weights: Floats, posteriors: Floats) -> Flags:
    """For each row, whether the readings that rule its best group out are contenders themselves."""
    best = np.tensordot(weights, posteriors, 1).argmax(axis=0)
    own = posteriors[:, best, np.arange(len(best))]
    against = weights @ (own < BORDERLINE_RATIO * posteriors.max(axis=1))
    return np.asarray(against.round(6) > (BORDERLINE_RATIO * (1 - against)).round(6))
