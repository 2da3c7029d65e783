"""Make a table of a data frame, an array or a list of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import Cells, as_cells
from centroshare_core.tables.numbers import find_notation
from centroshare_core.tables.table import Table
from centroshare_core.utils.validation import as_names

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
