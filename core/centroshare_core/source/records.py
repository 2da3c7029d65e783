"""The source's rows and their existing groups, as extraction reads them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from centroshare_core.errors import InputError
from centroshare_core.solvers.alternating import Progress
from centroshare_core.tables import ColumnOptions, ReadOptions, Table, as_table, read_table
from centroshare_core.tables.categories import category_key
from centroshare_core.tables.features import Rows, select_rows
from centroshare_core.tables.labels import UNLABELLED, check_row_order
from centroshare_core.utils.typing import Floats, Integers


class Batch(NamedTuple):
    values: Floats
    groups: Integers | None
    """Each row's place in `Records.group_names`, or UNLABELLED."""


@dataclass(frozen=True)
class Records:
    sample: Rows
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


def open_table(data: Any, features: Sequence[str] | None, options: ReadOptions) -> Table:
    is_path = isinstance(data, str | os.PathLike)
    return as_table(read_table(data, options) if is_path else data, features)


def read_records(table: Table, labels: Any, options: ColumnOptions) -> Records:
    """`labels` has one for each row. It is None if there are none, or `options` name a column."""
    check_row_order(labels, table, "labels")
    given = None if labels is None else number_groups(labels, table.n_rows)
    if given is not None and (copies := _copies_of(labels, table)):
        options = replace(options, labels=copies[0], ignore=[*options.ignore, *copies[1:]])
    rows, selection = select_rows(table, None, options)
    if given is None and selection.labels is not None:
        given = number_groups(selection.labels, table.n_rows)
    return Records(rows) if given is None else Records(rows, *given)


def number_groups(labels: Any, n_rows: int) -> tuple[Integers, list[str]]:
    """Each row's group or UNLABELLED, and the groups' names in sorted order.

    Labels that differ only in case or spacing are one group, under the commonest spelling.
    """
    values = np.asarray(labels, dtype=object)
    advice = f"must be a column's name, or a flat list with one label for each of {n_rows} rows."
    if values.shape != (n_rows,):
        raise InputError("labels", advice)
    try:
        codes, found = pd.factorize(values, sort=True)
    except TypeError:
        raise InputError("labels", advice) from None
    spellings = [_spell(label) for label in found]
    sizes = np.bincount(codes[codes >= 0], minlength=len(found)).tolist()
    variants: dict[str, Counter[str]] = defaultdict(Counter)
    for spelling, size in zip(spellings, sizes, strict=True):
        variants[category_key(spelling)][spelling] += size
    commonest = {counts.most_common(1)[0][0] for key, counts in variants.items() if key}
    names = [name for name in dict.fromkeys(spellings) if name in commonest]
    return regroup_labels(codes.astype(np.int64), spellings, names), names


def regroup_labels(groups: Integers, labels: Sequence[str], wanted: Sequence[str]) -> Integers:
    """Like `regroup`, whatever the case and spacing."""
    return regroup(groups, list(map(category_key, labels)), list(map(category_key, wanted)))


def regroup(groups: Integers, names: Sequence[str], wanted: Sequence[str]) -> Integers:
    """Number the groups by their place in `wanted`. The others become UNLABELLED."""
    places = {name: place for place, name in enumerate(wanted)}
    numbers: Integers = np.array([*(places.get(name, UNLABELLED) for name in names), UNLABELLED])
    return numbers[groups]


def _spell(label: object) -> str:
    # One missing label turns a column of whole numbers into floats.
    is_whole = isinstance(label, float) and label.is_integer()
    return f"{label:.0f}" if is_whole else str(label).strip()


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
