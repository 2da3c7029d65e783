"""Keep any one value from dominating a mean or a spread."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from centroshare_core.arrays import Floats, Integers
from centroshare_core.extremes import core_range

# Values this many floating-point steps apart differ only by how they were computed.
ROUNDING_STEPS = 8
# The column's fences have dealt with far values. A group's only stop one or two from deciding.
FEW_IN_A_GROUP = 2


@dataclass(frozen=True)
class Fences:
    """A core's ends: one pair for each column (d), or for each group and column (K×d)."""

    low: Floats
    high: Floats

    @classmethod
    def of_columns(cls, values: Floats, minimum: int) -> Self:
        """A column in which fewer than `minimum` values differ from the rest counts as constant."""
        low, high = core_range(values, minimum - 1)
        observed = np.count_nonzero(~np.isnan(values), axis=0)
        median = np.sort(values, axis=0)[observed // 2, np.arange(values.shape[1])]
        same = np.count_nonzero(values == median, axis=0)
        flat = (same >= minimum) & (observed - same < minimum)
        flat |= high - low <= ROUNDING_STEPS * np.spacing(np.abs(median))
        return cls(np.where(flat, median, low), np.where(flat, median, high))

    @classmethod
    def of_groups(cls, values: Floats, groups: Integers, count: int, minimum: int) -> Self:
        """Where a group has fewer than `minimum` values, the ends are NaN."""
        low, high = np.full((2, count, values.shape[1]), np.nan)
        order = np.argsort(groups, kind="stable")
        present, starts = np.unique(groups[order], return_index=True)
        for group, members in zip(present, np.split(order, starts[1:]), strict=True):
            own = values[members]
            enough = np.count_nonzero(~np.isnan(own), axis=0) >= minimum
            low[group, enough], high[group, enough] = core_range(own[:, enough], FEW_IN_A_GROUP)
        return cls(low, high)

    def for_rows(self, groups: Integers) -> "Fences":
        return Fences(self.low[groups], self.high[groups])

    def pull_in(self, values: Floats) -> Floats:
        """Move each value that is further from the core than the core is wide to its nearer end.

        Not to the fence itself, where an outlier would still widen the spread.
        """
        width, pulled = self.high - self.low, values.copy()
        np.copyto(pulled, self.low, where=values < self.low - width)
        np.copyto(pulled, self.high, where=values > self.high + width)
        return pulled
