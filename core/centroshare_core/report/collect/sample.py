"""Some of the rows, as the model sees them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from centroshare_core.assignment import NO_CLUSTER
from centroshare_core.estimators.base import Clusterer
from centroshare_core.preprocessing.missing import blanked
from centroshare_core.tables.features import Features
from centroshare_core.utils.typing import Flags, Floats, Integers

MOST_ROWS = 2000
MOST_CELLS = 1_000_000


class Means(NamedTuple):
    centres: Floats
    """Of the groups that have rows in the sample."""
    of_row: Integers


@dataclass(frozen=True)
class Sample:
    points: Floats
    labels: Integers
    ordinary: Flags
    """The rows that set scales: one typing error must not flatten the picture."""

    @classmethod
    def of(cls, fitted: Clusterer, rows: Features) -> Self:
        labels = fitted.assignment_.labels
        numbers = some_rows(labels != NO_CLUSTER, MOST_ROWS, rows.values.shape[1])
        outlying = fitted.assignment_.outliers[numbers]
        return cls(points_at(numbers, fitted, rows), labels[numbers], ~outlying | outlying.all())

    @cached_property
    def means(self) -> Means:
        """Of the ordinary rows. Unlike the model's centres, they owe nothing to the source."""
        _, of_row, sizes = np.unique(
            self.labels[self.ordinary], return_inverse=True, return_counts=True
        )
        by_group = self.points[self.ordinary][np.argsort(of_row, kind="stable")]
        return Means(np.add.reduceat(by_group, sizes.cumsum() - sizes) / sizes[:, None], of_row)


def some_rows(flags: Flags, most: int, width: int) -> Integers:
    """The numbers of flagged rows, in order: fewer of them if they are wide."""
    numbers, most = np.flatnonzero(flags), max(min(most, MOST_CELLS // width), 20)
    if len(numbers) <= most:
        return numbers
    # A fixed stride would see one group only in a table whose groups take turns.
    return np.sort(np.random.default_rng(0).choice(numbers, most, replace=False))


def points_at(numbers: Integers, fitted: Clusterer, rows: Features) -> Floats:
    """Those rows in the model's space, with gaps filled from their own centres."""
    model, columns = fitted.model_, fitted.model_.columns
    points = model.scaler.transform(
        blanked(rows.values[numbers][:, columns], model.spec.missing_codes)
    )
    return np.where(np.isnan(points), model.centres[fitted.assignment_.labels[numbers]], points)


def column_reference(fitted: Clusterer, column: int) -> list[int]:
    """Its place in the result, and its number in the user's table, which names it if unnamed."""
    return [int(column), int(fitted.model_.columns[column]) + 1]
