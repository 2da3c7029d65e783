"""What the guarded and the private release share: running totals, and the release itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.scaling import inverse_arcsinh
from centroshare_core.utils.typing import Flags, Floats, Integers


class Withheld(str):
    """A note which says that the knowledge holds less than was asked for."""


@dataclass(frozen=True)
class Exposure:
    """What a group's means rest on. Arrays by mean have the centroid first, then subcentroids."""

    sizes: Integers
    influence: Floats
    """In each feature, the furthest that one record moves the mean, after the transform."""
    shared: Floats
    """In each feature, the value that all the rows have, or NaN."""
    measured: Flags
    """For each feature, whether the centroid has the group's own mean."""
    membership_auc: float


@dataclass(frozen=True)
class Release:
    """Knowledge, with what is known of it only at the source."""

    knowledge: Knowledge
    columns: Integers
    """Each feature's position in the records."""
    exposures: tuple[Exposure, ...]
    """One for each group."""
    notes: tuple[str, ...]

    def arranged(self, order: Integers, names: Sequence[str], notes: Sequence[str] = ()) -> Self:
        return replace(
            self,
            knowledge=replace(self.knowledge.reordered(order), cluster_names=tuple(names)),
            exposures=tuple(self.exposures[group] for group in order),
            notes=(*self.notes, *notes),
        )

    @property
    def sizes(self) -> Integers:
        return np.array([exposure.sizes[0] for exposure in self.exposures])

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.knowledge.features or tuple(f"column {at + 1}" for at in self.columns)


class Totals:
    """Of each group's observed values. Sums are about `origin`, so an offset costs no precision."""

    def __init__(self, n_groups: int, origin: Floats) -> None:
        self.origin = np.nan_to_num(origin)
        self.sizes = np.zeros(n_groups, dtype=np.int64)
        self._all = np.zeros((5, n_groups, len(origin)))
        self.lowest[:], self.highest[:] = np.inf, -np.inf

    @property
    def observed(self) -> Floats:
        return np.asarray(self._all[0])

    @property
    def lowest(self) -> Floats:
        return np.asarray(self._all[3])

    @property
    def highest(self) -> Floats:
        return np.asarray(self._all[4])

    def merge(self, other: Self) -> None:
        """Take in the totals of other rows, about the same origin."""
        self.sizes += other.sizes
        self._all[:3] += other._all[:3]
        np.minimum(self.lowest, other.lowest, out=self.lowest)
        np.maximum(self.highest, other.highest, out=self.highest)

    def add(self, values: Floats, groups: Integers) -> None:
        """Every row must be in a group."""
        sizes = np.bincount(groups, minlength=len(self.sizes))
        self.sizes += sizes
        present = np.flatnonzero(sizes)
        starts = (sizes.cumsum() - sizes)[present]
        # Each group's values of a column in one run. NumPy sorts small integers by radix.
        order = groups.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")
        runs = np.ascontiguousarray(values.take(order, axis=0).T)

        def fold(totals: Floats, operation: np.ufunc, cells: Floats | Flags) -> None:
            own = operation.reduceat(cells, starts, axis=1, dtype=np.float64)
            totals[present] = operation(totals[present], own.T)

        fold(self.lowest, np.fmin, runs)
        fold(self.highest, np.fmax, runs)
        missing = np.isnan(runs)
        fold(self.observed, np.add, ~missing)
        runs -= self.origin[:, None]
        runs[missing] = 0.0
        fold(self._all[1], np.add, runs)
        fold(self._all[2], np.add, np.square(runs, out=runs))

    def means(self) -> Floats:
        means: Floats = self.origin + self._all[1] / np.maximum(self.observed, 1)
        return means

    def column_std(self) -> Floats:
        """Each column's standard deviation over all groups; exactly 0 if it does not vary."""
        observed = np.maximum(self.observed.sum(axis=0), 1)
        _, sums, squares = self._all[:3].sum(axis=1)
        variance = squares / observed - (sums / observed) ** 2
        return np.where(self.varies(), np.sqrt(variance.clip(0)), 0.0)

    def varies(self) -> Flags:
        return np.asarray(self.highest.max(axis=0) > self.lowest.min(axis=0))

    def influence(self) -> Floats:
        """How far each mean would move without its most extreme value."""
        means = self.means()
        furthest = np.maximum(self.highest - means, means - self.lowest).clip(0)
        moves: Floats = furthest / np.maximum(self.observed - 1, 1)
        return moves

    def shared(self) -> Floats:
        """The value that all of a group has in a column, or else NaN."""
        return np.where((self.lowest == self.highest) & (self.observed > 1), self.lowest, np.nan)


def in_own_units(centres: Floats, steps: Floats, cofactors: Floats) -> Floats:
    """Undo the transform, and drop the digits that are finer than the rounding steps."""
    centroids = inverse_arcsinh(centres, cofactors)
    steps = steps * np.where(cofactors > 0, np.hypot(centroids, cofactors), 1.0)
    pairs = zip(centroids.ravel().tolist(), steps.ravel().tolist(), strict=True)
    # Python's own rounding gives the float that prints shortest; NumPy's does not.
    tidy = [round(value, -math.floor(math.log10(step / 4))) for value, step in pairs]
    return np.array(tidy).reshape(centres.shape)
