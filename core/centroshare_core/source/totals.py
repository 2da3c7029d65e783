"""Running totals of the observed values in each group and column."""

import numpy as np

from centroshare_core.kernels.groups import add_observed
from centroshare_core.utils.typing import Floats, Integers


class Totals:
    """Sums are taken about `origin`, so that a large offset costs no precision."""

    def __init__(self, count: int, origin: Floats) -> None:
        self.origin = np.nan_to_num(origin)
        self.sizes = np.zeros(count, dtype=np.int64)
        self._all = np.zeros((5, count, len(origin)))
        self.observed, self._sums, self._squares, self.lowest, self.highest = self._all
        self.lowest[:], self.highest[:] = np.inf, -np.inf

    def add(self, values: Floats, groups: Integers) -> None:
        """Every row must be in a group."""
        self.sizes += np.bincount(groups, minlength=len(self.sizes))
        add_observed(np.ascontiguousarray(values), groups, self.origin, self._all)

    def means(self) -> Floats:
        means: Floats = self.origin + self._sums / np.maximum(self.observed, 1)
        return means

    def column_std(self) -> Floats:
        """Each column's standard deviation over all groups; exactly 0 if it does not vary."""
        observed = np.maximum(self.observed.sum(axis=0), 1)
        variance = self._squares.sum(axis=0) / observed - (self._sums.sum(axis=0) / observed) ** 2
        varies = self.highest.max(axis=0) > self.lowest.min(axis=0)
        return np.where(varies, np.sqrt(variance.clip(0)), 0.0)

    def influence(self) -> Floats:
        """How far each mean would move without its most extreme value."""
        means = self.means()
        furthest = np.maximum(self.highest - means, means - self.lowest).clip(0)
        moves: Floats = furthest / np.maximum(self.observed - 1, 1)
        return moves

    def shared(self) -> Floats:
        """The value that all of a group has in a column, or else NaN."""
        return np.where((self.lowest == self.highest) & (self.observed > 1), self.lowest, np.nan)
