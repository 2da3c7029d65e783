"""Columns of cells, held as Arrow arrays whatever they came from."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from centroshare_core.utils.typing import Flags

Cells: TypeAlias = pa.ChunkedArray
TEXT = pa.large_string()

# In lower case. "none" is not among them, as it is an ordinary label or category.
MISSING_TEXT = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", r"\n"}
    | {"?", ".", "..", "-", "--", "---", "–", "—", "missing", "(blank)"}
)
MISSING_NUMBER = MISSING_TEXT | {"none", "nil", "#nv", "#n/d", "#null!"}


def as_cells(values: Any) -> Cells:
    """A column of a frame, an array or a list. One of mixed types becomes text."""
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        cells = _as_text(values)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _as_text(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if pd.isna(cell) is True else spell(cell) for cell in values], TEXT)


def spell(cell: object) -> str:
    """A cell as text. A true 1.234 gains a zero, so that it never reads as a thousand and more."""
    text = str(cell)
    return (
        text + "0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text
    )


def plain(cells: Cells) -> Cells:
    """The same cells in a type that Arrow's functions accept."""
    if pa.types.is_dictionary(cells.type):
        cells = pa.chunked_array(
            [plain(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks] or [[]]
        )
    return cells.cast(TEXT) if pa.types.is_string_view(cells.type) else cells


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def to_text(cells: Cells) -> Cells:
    try:
        return cells.cast(TEXT)
    except pa.ArrowException:  # Lists, records and raw bytes have no cast.
        return pa.chunked_array([_as_text(cells.to_pylist())])


def without_missing(text: Cells, spellings: Iterable[str]) -> Cells:
    """Trimmed text, null where it is one of the lower-case `spellings`."""
    text = pc.utf8_trim_whitespace(text)
    missing = pc.is_in(pc.utf8_lower(text), pa.array(list(spellings), text.type))
    return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text


def matches(text: Cells, pattern: str) -> Flags:
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    return np.asarray(found, dtype=np.bool_)
