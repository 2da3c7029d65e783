"""A user's table, as read: its cells, their names, and where each row came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from centroshare_core.errors import InputError, LimitError
from centroshare_core.tables.cells import (
    Cells,
    Notation,
    Numbers,
    as_cells,
    find_notation,
    is_text,
    matches,
    plain,
    read_numbers,
)
from centroshare_core.tables.columns import distinct_names, is_identifier
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.validation import as_names

# A leading zero or plus, or more digits than a float holds: the text is the value.
WRITTEN_AS_A_CODE = r"^\s*(?:\+|-?0[0-9]|-?[0-9]{16,}\s*$)"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Made by `read_table` or `as_table`. It holds either `columns` or a `matrix`."""

    headings: tuple[str, ...]
    """The names as the user gave them; blank where there is none."""
    n_rows: int
    columns: Sequence[Cells] = ()
    matrix: Floats | None = None
    original: pd.DataFrame | np.ndarray | None = None
    """What the caller passed, to hand back in its own types."""
    field_name: str = "data"
    """The field that errors name."""
    lines: Integers | None = None
    """Each row's line in a text file or a sheet."""
    notation: Notation = field(default_factory=Notation)
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Table of {self.n_rows} rows and {len(self.headings)} columns>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return distinct_names(self.headings)

    @cached_property
    def named(self) -> bool:
        return any(self.headings)

    @property
    def is_bare_array(self) -> bool:
        """Neither named nor laid out by a person, so that every column is meant as a feature."""
        return not self.named and self.lines is None

    def cells(self, position: int) -> Cells:
        if self.matrix is None:
            return plain(self.columns[position])
        return pa.chunked_array([pa.array(self.matrix[:, position], from_pandas=True)])

    def numbers(self, position: int, codes: Sequence[float | str] = ()) -> Numbers:
        if self.matrix is not None and not codes:
            return Numbers(self.matrix[:, position])
        return read_numbers(self.cells(position), self.notation, codes)

    def typed_cells(self, position: int) -> Cells:
        """A column, as numbers if it was written as numbers and loses nothing by it."""
        cells = self.cells(position)
        if self.lines is None or not is_text(cells):
            return cells
        if matches(cells, f"{WRITTEN_AS_A_CODE}|[%$€£¥]|(?i:true|false)").any():
            return cells
        if is_identifier(self.headings[position]) and matches(cells, r"[0-9][^0-9\s]").any():
            return cells
        numbers = self.numbers(position)
        if numbers.stray_row is not None or numbers.ambiguous_row is not None:
            return cells
        values = numbers.values[~np.isnan(numbers.values)]
        if not len(values) or np.isinf(values).any():
            return cells
        is_whole = np.all((values == np.round(values)) & (np.abs(values) < 1e15))
        typed = pa.chunked_array([pa.array(numbers.values, from_pandas=True)])
        return typed.cast(pa.int64()) if is_whole else typed

    def to_frame(self) -> pd.DataFrame:
        """The user's data rows, in order. Codes such as 007 stay text."""
        if isinstance(self.original, pd.DataFrame):
            return self.original.set_axis(list(self.names), axis="columns")
        if self.original is not None:
            return pd.DataFrame(self.original, columns=list(self.names))
        series = {name: _as_series(self.typed_cells(at)) for at, name in enumerate(self.names)}
        return pd.DataFrame(series, copy=False)


def _as_series(cells: Cells) -> pd.Series:
    # NumPy's integers have no missing value, and floats would round a long id.
    if pa.types.is_integer(cells.type) and cells.null_count:
        return pd.Series(pd.array(cells.to_pandas(integer_object_nulls=True).to_numpy()))
    series: pd.Series = cells.to_pandas()
    return series


NOT_ROWS = "must be a list of rows, each a list of values: [[1, 2], [3, 4]]."


def as_table(data: Any, features: Sequence[str] | None = None) -> Table:
    """`features` names the columns, in place of any names that a frame has."""
    if isinstance(data, Table):
        headings = _headings(features, data.n_rows, len(data.headings))
        return replace(data, headings=headings) if headings else data
    if isinstance(data, pd.DataFrame):
        columns = [as_cells(column) for _, column in data.items()]
        return from_columns(columns, list(data.columns), features, original=data)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        arrow = pa.table(data)
        return from_columns(arrow.columns, arrow.column_names, features)
    if hasattr(data, "toarray"):
        raise InputError("data", "is a sparse matrix. Make it dense with .toarray().")
    return from_array(_as_array(data), features)


def from_array(
    array: np.ndarray, features: Sequence[str] | None = None, field: str = "data"
) -> Table:
    if array.dtype.names and array.ndim == 1:
        columns = [as_cells(array[name]) for name in array.dtype.names]
        return from_columns(columns, array.dtype.names, features, field)
    if array.size == 0 and array.ndim == 2 and len(array):  # In scikit-learn's words.
        shape = f"0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        raise InputError(field, f"is empty: it has {shape}")
    if array.size == 0:
        raise _empty(field)
    if array.ndim == 1:
        raise InputError(
            field, f"{NOT_ROWS} Reshape your data: [[1, 2]] is one record, [[1], [2]] two."
        )
    if array.ndim != 2:
        raise InputError(field, f"has {array.ndim} dimensions, but {NOT_ROWS}")
    if array.dtype.kind in "OU":
        columns = [as_cells(column.tolist()) for column in array.T]
        return from_columns(columns, range(len(columns)), features, field)
    if array.dtype.kind not in "biuf":
        raise InputError(field, "must hold real numbers. Complex data not supported, nor dates.")
    headings = _headings(features, *array.shape) or ("",) * array.shape[1]
    matrix = np.require(array, np.float64, ("C", "A"))
    original = array if array.dtype.kind != "f" else matrix
    return Table(headings, len(array), matrix=matrix, original=original, field_name=field)


def from_columns(
    columns: Sequence[Cells],
    names: Sequence[object],
    features: Sequence[str] | None = None,
    field: str = "data",
    original: pd.DataFrame | None = None,
    decimal: str | None = None,
) -> Table:
    if not columns or not len(columns[0]):
        raise _empty(field)
    n_rows = len(columns[0])
    # pandas and polars number the columns of a frame that was given no names.
    is_numbered = all(str(name) in (str(at), f"column_{at}") for at, name in enumerate(names))
    own = tuple("" if is_numbered else str(name).strip() for name in names)
    return Table(
        _headings(features, n_rows, len(columns)) or own,
        n_rows,
        columns,
        original=original,
        field_name=field,
        notation=find_notation(columns, decimal),
    )


def _as_array(data: Any) -> np.ndarray:
    if isinstance(data, np.ma.MaskedArray) and data.dtype.kind in "biuf":
        return np.where(data.mask, np.nan, data.data)
    if not isinstance(data, list | tuple):
        array = np.asarray(data)
        if array.ndim == 0:
            raise InputError("data", NOT_ROWS)
        return array
    if any(isinstance(row, Mapping) for row in data[:1]):
        raise InputError("data", f"{NOT_ROWS} Give the column names as features.")
    widths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in data]
    for number, width in enumerate(widths, start=1):
        if width != widths[0]:
            raise InputError(
                "data",
                f"row {number} has {width} values, but row 1 has {widths[0]}. "
                "Give every row the same number of values.",
            )
    # As objects, since NumPy would widen every cell to the longest text among them.
    array = np.array(data, dtype=object)
    kinds = set(map(type, array.flat))
    return np.array(data) if kinds == {float} or kinds == {int} else array


def _headings(features: Sequence[str] | None, n_rows: int, width: int) -> tuple[str, ...] | None:
    if features is None:
        return None
    names = as_names(features, "features")
    if len(names) != width:
        raise InputError(
            "features",
            f"has {len(names)} names, but each row has {width} values. "
            + width_advice(n_rows, len(names)),
        )
    return names


def width_advice(n_rows: int, expected_width: int) -> str:
    if n_rows == expected_width:
        return "The data looks transposed: give one row for each record."
    return "Give one value for each feature."


def _empty(field: str) -> InputError:
    return InputError(field, "is empty. Give at least one row with at least one number.")


@dataclass(frozen=True)
class TableLimits:
    """None is unlimited."""

    rows: int | None = None
    columns: int | None = None
    cells: int | None = None
    decompressed_bytes: int | None = None

    def check_shape(self, rows: int, columns: int) -> None:
        _check(rows, self.rows, "rows", "Use a sample, or split the table.")
        _check(columns, self.columns, "columns", "Remove the columns that are not needed.")
        self.check_cells(rows * columns)

    def check_cells(self, cells: int) -> None:
        _check(cells, self.cells, "cells", "Use fewer rows or columns.")

    def check_bytes(self, size: int) -> None:
        _check(size, self.decompressed_bytes, "bytes uncompressed", "Use fewer rows or columns.")


def _check(amount: int, limit: int | None, unit: str, fix: str) -> None:
    if limit is not None and amount > limit:
        raise LimitError("file", f"is past the limit of {limit:,} {unit}. {fix}")
