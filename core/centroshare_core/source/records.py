"""The source's rows and their existing groups, as extraction reads them."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from centroshare_core.errors import InputError
from centroshare_core.solvers.alternating import Progress, ignore_progress
from centroshare_core.tables import ColumnOptions, FeatureSpec, ReadOptions, Table, select
from centroshare_core.tables.cells import plain
from centroshare_core.tables.features import Columns, Features
from centroshare_core.tables.labels import UNLABELLED, as_labels
from centroshare_core.tables.table import as_table, from_columns
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.wording import list_names

MOST_CELLS_IN_MEMORY = 10_000_000
SAMPLE_CELLS = 3_200_000
LEAST_SAMPLE_ROWS = 5_000
BATCH_CELLS = 1 << 19
# So that a group too small to show in a uniform sample is still published.
FIRST_ROWS_OF_A_GROUP = 100
MOST_GROUPS = 10_000
# With pyarrow's defaults, whole row groups are read ahead, and memory grows with the file.
BUFFER_BYTES = 1 << 20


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


def is_large_parquet(data: Any) -> bool:
    if not isinstance(data, str | os.PathLike) or not Path(data).expanduser().is_file():
        return False
    try:
        metadata = pq.read_metadata(Path(data).expanduser())
    except (pa.ArrowException, OSError, UnicodeError):
        return False  # The ordinary reader knows what else it is, or says what is wrong.
    return bool(metadata.num_rows * metadata.num_columns > MOST_CELLS_IN_MEMORY)


@dataclass(frozen=True)
class ParquetSource:
    path: Path
    features: Sequence[str] | None
    read_options: ReadOptions
    labels: str | None

    def records(
        self, options: ColumnOptions, rng: np.random.Generator, progress: Progress
    ) -> Records:
        # A sample of row numbers no longer looks like row numbers.
        first = Columns(self._table(next(self._read(ignore_progress))[0]), options, self.labels)
        counters = [
            first.names[at] for at in first.offered if first.why_not_a_feature(at) == "row numbers"
        ]
        options = options.model_copy(update={"ignore": [*options.ignore, *counters]})
        sample, places = self._sample(options, rng, progress)
        chosen = self._select(sample, places, options, None)
        notes = [*chosen.notes, f"Chose the model on {len(places):,} rows, and averaged them all."]
        if counters:
            notes.append(f"Took {list_names(counters)} for row numbers.")
        rows = replace(chosen, notes=tuple(notes))
        groups, names = chosen.labels or (None, [])

        # Fixed by name, since a batch by itself might show a column as empty or as a counter.
        columns = Columns(self._table(sample), options, self.labels)
        used = [columns.names[at] for at in columns.offered if not columns.why_not_a_feature(at)]
        options = options.model_copy(update={"columns": used})

        def stream(progress: Progress) -> Iterator[Batch]:
            for arrow, places in self._read(progress):
                batch = self._select(arrow, places, options, chosen.spec)
                yield Batch(batch.values, batch.labels.codes_in(names) if batch.labels else None)

        return Records(rows, groups, names, stream)

    def _read(self, progress: Progress) -> Iterator[tuple[pa.Table, Integers]]:
        """Each batch, and its rows' numbers from 1."""
        try:
            with pq.ParquetFile(self.path, pre_buffer=False, buffer_size=BUFFER_BYTES) as file:
                done, total = 0, file.metadata.num_rows
                size = max(BATCH_CELLS // file.metadata.num_columns, 1)
                for batch in file.iter_batches(size, use_threads=False):
                    batch.validate(full=True)
                    yield pa.table(batch), np.arange(done, done + len(batch)) + 1
                    done += len(batch)
                    progress(done / total)
        except (pa.ArrowException, OSError, UnicodeError):
            raise InputError(
                "file", "is a damaged or incomplete Parquet file. Save it again."
            ) from None

    def _sample(
        self, options: ColumnOptions, rng: np.random.Generator, progress: Progress
    ) -> tuple[pa.Table, Integers]:
        metadata = pq.read_metadata(self.path)
        share = max(SAMPLE_CELLS / metadata.num_columns, LEAST_SAMPLE_ROWS) / metadata.num_rows
        parts, numbers, seen = [], [], Counter[str]()
        for arrow, places in self._read(progress):
            taken = rng.random(len(places)) < share
            if self.labels is not None:
                taken |= _first_of_their_group(
                    Columns(self._table(arrow), options, self.labels), seen
                )
            parts.append(arrow.filter(taken))
            numbers.append(places[taken])
        return pa.concat_tables(parts).combine_chunks(), np.concatenate(numbers)

    def _table(self, arrow: pa.Table) -> Table:
        cells, names = [plain(column) for column in arrow.columns], arrow.column_names
        table = from_columns(cells, names, "file", self.read_options.decimal)
        return as_table(table, self.features)

    def _select(
        self,
        arrow: pa.Table,
        places: Integers,
        options: ColumnOptions,
        expected: FeatureSpec | None,
    ) -> Features:
        table = self._table(arrow)
        try:
            return select(table, options, expected, labels=self.labels)
        except InputError:
            # Again with the rows' places in the file, for the error to name the right one.
            select(replace(table, lines=places), options, expected, labels=self.labels)
            raise


def _first_of_their_group(columns: Columns, seen: Counter[str]) -> Flags:
    assert columns.labels is not None
    codes, names = columns.read_labels(columns.labels)
    before = np.array([*(seen[name] for name in names), FIRST_ROWS_OF_A_GROUP])
    ranks = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    sizes = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
    seen.update(dict(zip(names, sizes.tolist(), strict=True)))
    if len(seen) > MOST_GROUPS:
        raise InputError("labels", f"has more than {MOST_GROUPS:,} groups. Merge some of them.")
    first: Flags = before[codes] + ranks < FIRST_ROWS_OF_A_GROUP
    return first
