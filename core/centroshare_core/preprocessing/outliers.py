"""The rules for outliers: far values in a column, and far rows. Missing values are passed over.

A fit clips to the `core_range`. `Winsoriser` is for numbers that are published: it never lets one
record's value stand in for others.
"""

from typing import NamedTuple, Self

import numpy as np

from centroshare_core.moments import Moments, map_rows, sort_columns
from centroshare_core.preprocessing.scaling import column_std, or_one
from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.typing import Flags, Floats, Integers

# An outlier is this many times further out than all but a few rows.
OUTLIER_RATIO = 3.0
FENCE_SAMPLE_ROWS = 20_000
# Values this many floating-point steps apart differ only by how they were computed.
ROUNDING_STEPS = 8
# The column's limits have dealt with far values. A group's only stop one or two from deciding.
FEW_IN_A_GROUP = 2


def a_few(total: int) -> int:
    """How many of `total` rows may be outliers."""
    return int(_a_few(np.array(total)))


def _a_few(totals: Integers) -> Integers:
    few: Integers = np.minimum((0.7 * np.sqrt(totals)).astype(np.int64), (totals - 1) // 3)
    return np.maximum(few, 0)


def core_range(rows: Floats, few: int) -> tuple[Floats, Floats]:
    """Each column's ends, once at most `few` values at each are set aside. NaN if it is empty."""
    return core_of_sorted(sort_columns(rows), few)


def count_sorted(ordered: Floats) -> Integers:
    """Each sorted column's number of values."""
    counts, has_gaps = np.full(ordered.shape[1], len(ordered)), np.isnan(ordered[-1])
    counts[has_gaps] -= np.isnan(ordered[:, has_gaps]).sum(axis=0)
    return counts


def core_of_sorted(ordered: Floats, few: int) -> tuple[Floats, Floats]:
    observed, columns = count_sorted(ordered), np.arange(ordered.shape[1])
    skipped = np.minimum(few, _a_few(observed))
    return ordered[skipped, columns], ordered[observed - 1 - skipped, columns]


class OutlierRule(NamedTuple):
    """A row is an outlier if its squared standardised distance from the mean is above `limit`."""

    mean: Floats
    unit: Floats
    limit: float = np.inf

    @classmethod
    def fit(
        cls, rows: Floats, few: int, scale: Floats | float = 0.0, ignored: Flags | bool = False
    ) -> Self:
        """It finds at most `few` of these rows. `ignored` columns have no say."""
        return cls.around(rows, core_range(rows, few), few, scale, ignored)

    @classmethod
    def around(
        cls,
        rows: Floats,
        core: tuple[Floats, Floats],
        few: int,
        scale: Floats | float = 0.0,
        ignored: Flags | bool = False,
    ) -> Self:
        """As `fit`, given the columns' `core_range`."""
        clipped = Moments.of_table(rows, core)
        unit = np.maximum(clipped.column_std(), scale)
        unit[unit == 0] = or_one(column_std(rows[:, unit == 0]))
        rule = cls(clipped.means()[0], np.where(ignored, np.inf, unit))
        distances = np.concatenate(map_rows(lambda at: rule.distances(rows[at]), rows))
        furthest = max(np.sort(distances)[-1 - few], rows.shape[1])
        return rule._replace(limit=OUTLIER_RATIO**2 * furthest)

    def distances(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            points = rows - self.mean
            points /= self.unit
            np.copyto(points, 0.0, where=np.isnan(points))
            return np.asarray(np.einsum("ij,ij->i", points, points))

    def predict(self, rows: Floats) -> Flags:
        return self.distances(rows) > self.limit


def outlier_distance(squared_distances: Floats) -> float:
    """Tukey's far fence on the distances, squared, and never under twice the upper quartile."""
    distances = np.sqrt(even_sample(squared_distances, FENCE_SAMPLE_ROWS))
    low, high = np.quantile(distances, [0.25, 0.75])
    # With rows that are mostly duplicates the quartiles are 0, which would flag all the others.
    return float(max(high + 3 * (high - low), 2 * high, 3 * distances.mean(), 1e-9) ** 2)


class Winsoriser(NamedTuple):
    """Limits for each column, of a table or of one group."""

    low: Floats
    high: Floats
    """The core's ends. A value is far if it is further from the core than the core is wide."""
    low_stand_in: Floats
    high_stand_in: Floats
    """What a far value counts as: a mean, since copies of one value would publish that value."""

    @classmethod
    def of_columns(cls, values: Floats, minimum: int) -> Self:
        """A column in which fewer than `minimum` values differ from the rest counts as constant."""
        return cls.of_sorted(sort_columns(values), minimum)

    @classmethod
    def of_sorted(cls, ordered: Floats, minimum: int) -> Self:
        limits, observed = cls._around(ordered, minimum - 1), count_sorted(ordered)
        median = ordered[observed // 2, np.arange(ordered.shape[1])]
        same = (ordered == median).sum(axis=0)
        flat = (same >= minimum) & (observed - same < minimum)
        width = limits.high_stand_in - limits.low_stand_in
        flat |= width <= ROUNDING_STEPS * np.spacing(np.abs(median))
        return cls(*np.where(flat, median, limits))

    @classmethod
    def of_group(cls, values: Floats, minimum: int) -> Self:
        """Where the group has fewer than `minimum` values, the ends are NaN."""
        ordered = sort_columns(values)
        enough = count_sorted(ordered) >= minimum
        return cls(*np.where(enough, cls._around(ordered, FEW_IN_A_GROUP), np.nan))

    @classmethod
    def _around(cls, ordered: Floats, few: int) -> Self:
        """Each end moves inwards until it has a few values beyond it that are not far."""
        columns, observed = np.arange(ordered.shape[1]), count_sorted(ordered)
        beyond = np.minimum(few, _a_few(observed))
        bottom, top = beyond.copy(), observed - 1 - beyond
        while True:
            low, high = ordered[bottom, columns], ordered[top, columns]
            lower = (ordered[top + beyond, columns] > high + (high - low)) & (top > bottom)
            top -= lower
            lift = (ordered[bottom - beyond, columns] < low - (high - low)) & (top > bottom)
            bottom += lift
            if not (lower | lift).any():
                break

        steps = np.minimum(np.arange(beyond.max(initial=0) + 1)[:, None], beyond)
        weights = (np.arange(len(steps))[:, None] <= beyond) / (beyond + 1)
        # Ends that met at a usual value may still have far values next to them.
        met = low == high
        weights[:, met] *= (ordered[:, met] == low[met]).sum(axis=0) <= beyond[met]
        below = (weights * (ordered[bottom - steps, columns] - low)).sum(axis=0)
        above = (weights * (ordered[top + steps, columns] - high)).sum(axis=0)
        return cls(low, high, low + below, high + above)

    def sparing(self, values: Floats, own: "Winsoriser", minimum: int) -> "Winsoriser":
        """The columns' limits for a group, but its `own` where it lies beyond a column's core."""
        below, above, observed = (
            np.count_nonzero(flags, axis=0)
            for flags in (values < self.low, values > self.high, ~np.isnan(values))
        )
        outside = np.maximum(below, above)
        return Winsoriser(*np.where((outside >= minimum) & (outside > observed / 2), own, self))

    def transform(self, values: Floats) -> Floats:
        """Replace the far values. Clipped at the limit, they would still widen the std.

        If none is far, the result is `values` itself.
        """
        width = self.high - self.low
        below, above = values < self.low - width, values > self.high + width
        if below.any() or above.any():
            values = values.copy(order="K")
            np.copyto(values, self.low_stand_in, where=below)
            np.copyto(values, self.high_stand_in, where=above)
        return values
