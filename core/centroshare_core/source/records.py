"""The source's rows, as a sample and a stream of batches. A table in memory is one batch.

To read from somewhere else, write a function that returns `Records`, and call it in `read_records`.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from centroshare_core.errors import InputError
from centroshare_core.solvers.alternating import Progress, ignore_progress
from centroshare_core.source.options import ExtractOptions
from centroshare_core.tables import ColumnOptions, FeatureSpec, Table, open_table, select
from centroshare_core.tables.cells import plain
from centroshare_core.tables.features import Columns, Features
from centroshare_core.tables.labels import Labels, as_labels
from centroshare_core.tables.table import as_table, from_columns
from centroshare_core.utils.typing import Flags, Integers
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


@dataclass(frozen=True)
class Records:
    sample: Features
    """The rows that choose the model. If there are labels, it has every group's name."""
    batches: Callable[[Progress], Iterable[Features]]
    """One pass over every row, with the sample's features. It is called more than once."""

    @classmethod
    def in_memory(cls, rows: Features) -> Self:
        return cls(rows, lambda progress: [rows])


def read_records(
    data: Any, options: ExtractOptions, rng: np.random.Generator, progress: Progress
) -> Records:
    labels, chosen = options.labels, options.column_options
    in_table = isinstance(labels, str | None)
    if in_table and _is_large_parquet(data):
        return ParquetSource(Path(data).expanduser(), options).records(rng, progress)
    table = open_table(data, options.read_options, options.features)
    if in_table:
        return Records.in_memory(select(table, chosen, labels=labels))
    given, copies = as_labels(labels, table, "labels"), _copies_of(labels, table)
    rows = select(table, _ignoring(chosen, copies[1:]), labels=next(iter(copies), None))
    return Records.in_memory(replace(rows, labels=given))


def _ignoring(options: ColumnOptions, names: list[str]) -> ColumnOptions:
    return options.model_copy(update={"ignore": [*options.ignore, *names]})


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


def _is_large_parquet(data: Any) -> bool:
    if not isinstance(data, str | os.PathLike) or not Path(data).expanduser().is_file():
        return False
    try:
        metadata = pq.read_metadata(Path(data).expanduser())
    except (pa.ArrowException, OSError, UnicodeError):
        return False  # The ordinary reader knows what else it is, or says what is wrong.
    return bool(metadata.num_rows * metadata.num_columns > MOST_CELLS_IN_MEMORY)


@dataclass(frozen=True)
class ParquetSource:
    """A Parquet file that is too large to hold."""

    path: Path
    options: ExtractOptions

    def records(self, rng: np.random.Generator, progress: Progress) -> Records:
        # A sample of row numbers no longer looks like row numbers.
        first = self._reasons(next(self._read(ignore_progress))[0], self.options.column_options)
        counters = [name for name, reason in first.items() if reason == "row numbers"]
        chosen = _ignoring(self.options.column_options, counters)
        arrow, places = self._sample(rng, progress)
        sample = self._select(arrow, places, chosen, None)
        sample = sample.noting(f"Chose the model on {len(places):,} rows, and averaged them all.")
        if counters:
            sample = sample.noting(f"Took {list_names(counters)} for row numbers.")

        # Fixed by name, since a batch by itself might show a column as empty or as a counter.
        used = [name for name, reason in self._reasons(arrow, chosen).items() if not reason]
        chosen = chosen.model_copy(update={"columns": used})

        def batches(progress: Progress) -> Iterator[Features]:
            return (self._select(*batch, chosen, sample.spec) for batch in self._read(progress))

        return Records(sample, batches)

    def _reasons(self, arrow: pa.Table, chosen: ColumnOptions) -> dict[str, str | None]:
        """Why each column is not a feature, or None if it is one."""
        columns = Columns(self._table(arrow), chosen, self.options.labels)
        return {columns.names[at]: columns.why_not_a_feature(at) for at in columns.offered}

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

    def _sample(self, rng: np.random.Generator, progress: Progress) -> tuple[pa.Table, Integers]:
        metadata, labels = pq.read_metadata(self.path), self.options.labels
        share = max(SAMPLE_CELLS / metadata.num_columns, LEAST_SAMPLE_ROWS) / metadata.num_rows
        parts, numbers, seen = [], [], Counter[str]()
        for arrow, places in self._read(progress):
            taken = rng.random(len(places)) < share
            if labels is not None:
                columns = Columns(self._table(arrow), self.options.column_options, labels)
                assert columns.labels is not None
                found = columns.read_labels(columns.labels)
                taken |= _first_of_their_group(found, seen)
                seen.update(dict(zip(found.names, found.sizes.tolist(), strict=True)))
            if len(seen) > MOST_GROUPS:
                raise InputError(
                    "labels", f"has more than {MOST_GROUPS:,} groups. Merge some of them."
                )
            parts.append(arrow.filter(taken))
            numbers.append(places[taken])
        return pa.concat_tables(parts).combine_chunks(), np.concatenate(numbers)

    def _table(self, arrow: pa.Table) -> Table:
        cells, decimal = list(map(plain, arrow.columns)), self.options.read_options.decimal
        table = from_columns(cells, arrow.column_names, "file", decimal)
        return as_table(table, self.options.features)

    def _select(
        self, arrow: pa.Table, places: Integers, chosen: ColumnOptions, spec: FeatureSpec | None
    ) -> Features:
        table = self._table(arrow)
        try:
            return select(table, chosen, spec, labels=self.options.labels)
        except InputError:
            # Again with the rows' places in the file, for the error to name the right one.
            select(replace(table, lines=places), chosen, spec, labels=self.options.labels)
            raise


def _first_of_their_group(labels: Labels, seen: Counter[str]) -> Flags:
    before = np.array([*(seen[name] for name in labels.names), FIRST_ROWS_OF_A_GROUP])
    ranks = pd.Series(labels.codes).groupby(labels.codes).cumcount().to_numpy()
    return np.asarray(before[labels.codes] + ranks < FIRST_ROWS_OF_A_GROUP)
