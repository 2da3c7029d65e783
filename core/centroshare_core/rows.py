"""Turn what users pass as data into a checked matrix with optional feature names."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from centroshare_core.arrays import Floats, Integers
from centroshare_core.errors import InputError

# Squares of larger values, summed over a table, would overflow.
LARGEST_VALUE = 1e100
NAMES_IN_A_MESSAGE = 8


class Rows(NamedTuple):
    """Finite float64 values (N×d), and the names of their columns if known."""

    values: Floats
    features: tuple[str, ...] | None = None


def as_rows(data: Any, features: Sequence[str] | None = None) -> Rows:
    """Check an array, a list of rows or a data frame. A frame's text column names are kept."""
    if isinstance(data, Rows):
        return data
    if features is None:
        columns = list(getattr(data, "columns", ()))
        if columns and all(isinstance(name, str) for name in columns):
            features = columns
    values = as_matrix(data, "data")
    if features is None:
        return Rows(values)
    if len(features) != values.shape[1]:
        raise InputError(
            "features",
            f"has {len(features)} names, but each row has {values.shape[1]} values. "
            + width_advice(values, len(features)),
        )
    return Rows(values, as_names(features, "features"))


def as_matrix(data: Any, field: str) -> Floats:
    """A contiguous float64 matrix, which may share memory with `data`."""
    values = _as_floats(data, field)
    if values.size == 0:
        raise InputError(field, "is empty. Give at least one row with at least one number.")
    if values.ndim != 2:
        raise InputError(field, "must be a list of rows, each a list of numbers: [[1, 2], [3, 4]].")
    # Written so that NaN fails the comparison too.
    if not -LARGEST_VALUE <= values.min() <= values.max() <= LARGEST_VALUE:
        row, column = np.argwhere(~(np.abs(values) <= LARGEST_VALUE))[0]
        fault = "missing" if np.isnan(values[row, column]) else "infinite or beyond ±1e100"
        raise InputError(
            field,
            f"the value in row {row + 1}, column {column + 1} is {fault}. "
            "Replace it, or remove the row.",
        )
    return np.require(values, requirements=("C", "W"))


def _as_floats(data: Any, field: str) -> Floats:
    try:
        values = np.asarray(data)
    except ValueError:
        raise InputError(field, _describe_ragged(data)) from None
    if values.dtype.kind in "biufO":
        try:
            return values.astype(np.float64, copy=False)
        except (TypeError, ValueError, OverflowError):
            pass  # NumPy's own message would quote the value.
    raise InputError(field, "must hold only real numbers. Leave out text and date columns.")


def _describe_ragged(rows: Iterable[Any]) -> str:
    widths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for number, width in enumerate(widths, start=1):
        if width != widths[0]:
            return (
                f"row {number} has {width} values, but row 1 has {widths[0]}. "
                "Give every row the same number of values."
            )
    return "must be a list of rows, each a flat list of numbers."


def width_advice(values: Floats, expected_width: int) -> str:
    if len(values) == expected_width:
        return "The data looks transposed: give one row for each record."
    return "Give one value for each feature."


def as_names(names: Iterable[object], field: str) -> tuple[str, ...]:
    texts = tuple(str(name) for name in names)
    if isinstance(names, str) or len(set(texts)) < len(texts):
        raise InputError(field, "must be a list of different names. Rename the repeated ones.")
    return texts


def list_names(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name) for name in names[:NAMES_IN_A_MESSAGE])
    hidden = len(names) - NAMES_IN_A_MESSAGE
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def column_order(available: Sequence[str], wanted: Sequence[str]) -> Integers:
    """The position in `available` of each name in `wanted`."""
    position = {name: index for index, name in enumerate(available)}
    return np.array([position[name] for name in wanted])


def check_columns(rows: Rows, width: int, features: Sequence[str] | None, owner: str) -> None:
    """Refuse rows whose columns are not those of `owner`. Named columns may come in any order."""
    if rows.features and features:
        present = set(rows.features)
        if missing := [name for name in features if name not in present]:
            raise InputError(
                "features",
                f"{owner} has {list_names(missing)}, which the data lacks. "
                f"Name the columns as {owner} does.",
            )
    if rows.values.shape[1] != width:
        raise InputError(
            "data",
            f"each row has {rows.values.shape[1]} values, but {owner} has {width} features. "
            + width_advice(rows.values, width),
        )
