"""Check a release's arguments. Of the rows and groups, only shapes and types are looked at."""

from typing import Any

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.validation import LARGEST_VALUE, Number

EPSILON = Number("ε, the privacy loss of one release.", 0.001, 1_000_000)
DELTA = Number("δ, the slack in the guarantee; 0 for pure ε-privacy.", 0, 0.01)
# The row count is private, so it cannot limit the number of centres.
N_CENTRES = Number("The number of clusters or groups.", 1, 10_000, whole=True)


def check_rows(rows: Any) -> Floats:
    values = _as_array(rows, "rows", "biuf", "must be a table of numbers, with NaN where missing.")
    if values.ndim != 2:
        raise InputError("rows", "must be a list of rows, each a list of numbers.")
    return values.astype(np.float64, copy=False)


def check_bounds(bounds: Any, width: int) -> tuple[Floats, Floats]:
    advice = f"must give a lower and an upper number for each of the {width} columns."
    pairs = _as_array(bounds, "bounds", "iuf", advice).astype(np.float64)
    if pairs.shape != (width, 2):
        raise InputError("bounds", advice)
    if not (np.abs(pairs) <= LARGEST_VALUE).all():
        raise InputError("bounds", "must be finite and within ±1e100.")
    lower, upper = pairs.T
    if (lower > upper).any():
        column = np.argmax(lower > upper) + 1
        raise InputError("bounds", f"are reversed for column {column}. Give the lower one first.")
    return lower, upper


def check_groups(groups: Any, n_rows: int, n_groups: int) -> Integers:
    """Codes from 0 to `n_groups` - 1, or -1. Refusing any other would reveal that a row has it."""
    advice = "must give one whole number for each row."
    codes = _as_array(groups, "groups", "iu" if n_rows else "iuf", advice)
    if codes.shape != (n_rows,):
        raise InputError("groups", advice)
    return np.where((codes >= 0) & (codes < n_groups), codes.astype(np.int64), -1)


def _as_array(values: Any, field: str, kinds: str, advice: str) -> np.ndarray[Any, Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(field, advice) from None
    if array.dtype.kind not in kinds:
        raise InputError(field, advice)
    return array
