"""The units in which distances are measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.moments import Moments, map_rows, sort_columns
from centroshare_core.utils.arcsinh import arcsinh_transform, inverse_arcsinh
from centroshare_core.utils.ranges import column_range, largest_size
from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.serialization import as_arrays
from centroshare_core.utils.typing import Flags, Floats
from centroshare_core.utils.validation import LARGEST_VALUE

ORIGIN_SAMPLE_ROWS = 1000
FIRST_ROWS = 100
# In units of the rows' radius.
NEAR = 3.0


@dataclass(frozen=True)
class Scaler:
    """Maps the data's own units to transformed, centred and scaled coordinates, and back."""

    origin: Floats
    unit: Floats
    cofactors: Floats | None = None
    """For each feature, k of the transform asinh(x / k), or 0 for none."""

    @classmethod
    def for_fitting(cls, rows: Floats, knowledge: Knowledge | None, scaling: str) -> Self:
        """Use the source's scale where it has one, and else the standard deviation at hand."""
        # In so large a unit a column has no say, and yet the centres get their means there.
        least = np.where(knowledge.blank, LARGEST_VALUE, 0.0) if knowledge else 0.0
        if scaling == "none":
            return cls(_origin_if_far(rows), np.maximum(np.ones(rows.shape[1]), least))
        if knowledge is None:
            return cls(_mean(rows), or_one(column_std(rows)))
        cofactors = knowledge.log_knees
        rows = arcsinh_transform(rows, cofactors)
        unit = np.zeros(rows.shape[1]) if knowledge.scale is None else knowledge.scale
        if not unit.all():  # With the centroids among them, even one row has a spread.
            moments, centres = Moments.of_table(rows), knowledge.centroids
            moments.merge(Moments.of_rows(arcsinh_transform(centres, cofactors), moments.origin))
            unit = np.where(unit > 0, unit, moments.column_std())
        return cls(_mean(rows), np.maximum(or_one(unit), least), cofactors)

    @classmethod
    def of_source(cls, knowledge: Knowledge, scaling: str) -> Self:
        """Scale by the knowledge alone, so that no row affects another's coordinates."""
        if scaling == "none":
            return cls(knowledge.centroids.mean(axis=0), np.ones(knowledge.n_features))
        centres = arcsinh_transform(knowledge.centroids, knowledge.log_knees)
        unit = knowledge.between if knowledge.scale is None else knowledge.scale
        # Nothing gives a unit to a column that never varied, so it does not count.
        return cls(centres.mean(axis=0), np.where(unit > 0, unit, np.inf), knowledge.log_knees)

    def transform(self, rows: Floats) -> Floats:
        """NaN stays NaN. The result may be `rows` itself."""
        if self._changes_nothing:
            return np.ascontiguousarray(rows)
        points = np.empty(rows.shape)

        @np.errstate(over="ignore")
        def scale(at: slice) -> bool:
            np.subtract(arcsinh_transform(rows[at], self.cofactors), self.origin, out=points[at])
            points[at] /= self.unit
            return bool(self._stretches and largest_size(points[at]) > 2 * LARGEST_VALUE)

        if any(map_rows(scale, rows)):
            raise InputError("data", "is too far from the knowledge's scale. Check the units.")
        return points

    @cached_property
    def _changes_nothing(self) -> bool:
        return bool(self.cofactors is None and not self.origin.any() and (self.unit == 1).all())

    @cached_property
    def _stretches(self) -> bool:
        return bool(self.unit.min() < 1)

    def inverse_transform(self, points: Floats) -> Floats:
        return inverse_arcsinh(points * self.unit + self.origin, self.cofactors)

    def to_dict(self) -> dict[str, Any]:
        stored = {"origin": self.origin, "unit": self.unit, "log_knees": self.cofactors}
        return {name: values.tolist() for name, values in stored.items() if values is not None}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        arrays = as_arrays(stored)
        return cls(arrays["origin"], arrays["unit"], arrays.get("log_knees"))


def column_std(rows: Floats) -> Floats:
    """Each column's standard deviation; exactly 0 for a constant column, whatever its offset."""
    deviation: Floats = (rows - rows[0]).std(axis=0)
    if (gaps := np.isnan(deviation)).any():
        deviation[gaps] = np.nanstd(rows[:, gaps] - np.nanmax(rows[:, gaps], axis=0), axis=0)
    return deviation


def column_weights(rows: Floats, is_category: Flags | bool = False) -> Floats:
    """Factors for standardised columns, so that no yes/no column or category outweighs the rest.

    Standardised, a yes/no column is two perfect clusters. Weighted, a different answer or category
    counts as one standard deviation of a measurement does. The largest factor is 1.
    """
    weights = np.ones(rows.shape[1])
    # The first rows show most measurements to have a third value.
    first, (low, high) = rows[:FIRST_ROWS], column_range(rows[:FIRST_ROWS])
    unsure = ~((first > low) & (first < high)).any(axis=0)
    rows, is_category = rows[:, unsure], np.broadcast_to(is_category, len(weights))[unsure]
    is_low, is_high = (rows == end for end in column_range(rows))
    observed = np.count_nonzero(~np.isnan(rows), axis=0)
    is_yes_no = np.count_nonzero(is_low | is_high, axis=0) == observed
    share = np.count_nonzero(is_high, axis=0) / np.maximum(observed, 1)
    # A change of category shows in two of its features.
    variance = share * (1 - share) / np.where(is_category, 2, 1)
    weights[unsure] = np.where(is_yes_no, np.sqrt(variance), 1.0)
    return or_one(weights / (weights.max() or 1.0))


def or_one(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)


def _origin_if_far(rows: Floats) -> Floats:
    """Centring costs a copy of the table, and gains no precision where it is near 0 already."""
    sample = even_sample(rows, ORIGIN_SAMPLE_ROWS)
    is_near = np.square(sample.mean(axis=0)).sum() < NEAR**2 * sample.var(axis=0).sum()
    return np.zeros(rows.shape[1]) if is_near else _mean(rows)


def _mean(rows: Floats) -> Floats:
    mean: Floats = np.einsum("ij->j", rows) / len(rows)  # Faster than `mean` on narrow rows.
    if (gaps := np.isnan(mean)).any():
        mean[gaps] = np.nanmean(rows[:, gaps], axis=0)
    return mean


# Finer than any measurement, and coarser than the rounding errors that a change of unit brings.
DECIMALS = 9


def standardise(rows: Floats) -> Floats:
    """Mean 0 and spread 1. Rounded, so that ties break alike in any unit. NaN stays NaN."""
    rows = rows - np.fmax.reduce(rows, axis=0)
    points: Floats = (rows - np.nanmean(rows, axis=0)) / or_one(column_std(rows))
    return points.round(DECIMALS)


def quantiles_of_sorted(ordered: Floats, levels: Floats) -> Floats:
    """Each is one of the values. NumPy's `nanquantile` goes column by column, which is slow."""
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    # Rounded outwards, so that the two tails are treated alike.
    below = (np.minimum(levels, 1 - levels)[:, None] * last + 1e-9).astype(np.int64)
    places = np.where(levels[:, None] <= 0.5, below, last - below)
    return np.take_along_axis(ordered, places, axis=0)


def quartiles(values: Floats) -> Floats:
    return quantiles_of_sorted(sort_columns(values), np.array([0.25, 0.5, 0.75]))
