"""The source's rows and their existing groups, as extraction reads them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from centroshare_core.solvers.alternating import Progress
from centroshare_core.tables import ColumnOptions, Table
from centroshare_core.tables.features import Features, select
from centroshare_core.tables.labels import UNLABELLED, as_labels
from centroshare_core.utils.typing import Floats, Integers


class Batch(NamedTuple):
    values: Floats
    groups: Integers | None
    """Each row's place in `Records.group_names`, or UNLABELLED."""


@dataclass(frozen=True)
class Records:
    sample: Features
    """The rows that choose the model: all of them, unless there is a `stream`."""
    groups: Integers | None = None
    group_names: Sequence[str] = ()
    stream: Callable[[Progress], Iterator[Batch]] | None = None

    def batches(self, progress: Progress) -> Iterator[Batch]:
        """One pass over every row."""
        if self.stream is None:
            yield Batch(self.sample.values, self.groups)
        else:
            yield from self.stream(progress)


def read_records(table: Table, labels: Any, options: ColumnOptions) -> Records:
    """`labels` is a column's name, one label for each row, or None."""
    if labels is None or isinstance(labels, str):
        features = select(table, options, labels=labels)
        return Records(features, *(features.labels or ()))
    given, copies = as_labels(labels, table, "labels"), _copies_of(labels, table)
    options = options.model_copy(update={"ignore": [*options.ignore, *copies[1:]]})
    return Records(select(table, options, labels=next(iter(copies), None)), *given)


def regroup(groups: Integers, names: Sequence[str], wanted: Sequence[str]) -> Integers:
    """Number the groups by their place in `wanted`. The others become UNLABELLED."""
    places = {name: place for place, name in enumerate(wanted)}
    numbers: Integers = np.array([*(places.get(name, UNLABELLED) for name in names), UNLABELLED])
    return numbers[groups]


def _copies_of(labels: Any, table: Table) -> list[str]:
    """The columns that hold the labels, and so are not features."""
    if table.is_bare_array and not isinstance(table.original, pd.DataFrame):
        return []
    # By value, not by name: `frame.age > 40` is named like the column, but is not that column.
    series = pd.to_numeric(pd.Series(np.asarray(labels, dtype=object)), errors="coerce")
    numbers = series.to_numpy(np.float64, na_value=np.nan)
    if np.isnan(numbers).all():
        return []
    return [
        name
        for position, name in enumerate(table.names)
        if np.array_equal(table.numbers(position).values, numbers, equal_nan=True)
    ]
