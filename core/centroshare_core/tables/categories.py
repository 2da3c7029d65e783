"""Columns of words: existing groups, and categories turned into features."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import MISSING_TEXT, is_text, to_text, without_missing
from centroshare_core.tables.table import Table
from centroshare_core.utils.typing import Floats, Integers

# A rarer value could point to a person.
SMALLEST_CATEGORY = 10
MOST_CATEGORIES = 100


class Levels(NamedTuple):
    """A column's different values, and each row's index among them (-1 if missing)."""

    values: list[object]
    indices: Integers

    def per_row(self) -> np.ndarray:
        return np.array([*self.values, None], dtype=object)[self.indices]


def read_levels(table: Table, position: int, codes: Sequence[float | str]) -> Levels:
    cells = table.typed_cells(position)
    if is_text(cells) or not pa.types.is_primitive(cells.type) or pa.types.is_temporal(cells.type):
        spellings = MISSING_TEXT | {_spell(code).strip().lower() for code in codes}
        cells = pc.utf8_normalize(without_missing(to_text(cells), spellings), "NFC")
    else:
        cells = pc.if_else(np.isnan(table.numbers(position, codes).values), None, cells)
    indices, values = pd.factorize(cells.to_pandas(integer_object_nulls=True))
    return Levels([_simplest(value) for value in values.tolist()], indices.astype(np.int64))


def _simplest(value: object) -> object:
    # 1 and 1.0 are the same group, whichever way a file stored it.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _spell(value: object) -> str:
    return str(_simplest(value))


def category_key(value: object) -> str:
    # Punctuation counts here, unlike in names: A+ is not A-.
    return " ".join(unicodedata.normalize("NFKC", _spell(value)).casefold().split())


def common_categories(levels: Levels, name: str) -> tuple[str, ...]:
    """The values that enough rows share, each in its commonest spelling."""
    counts = np.bincount(levels.indices[levels.indices >= 0], minlength=len(levels.values))
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for value, count in zip(levels.values, counts, strict=True):
        spellings[category_key(value)][_spell(value)] += int(count)
    kept = [max(sorted(s), key=s.__getitem__) for s in spellings.values() if _is_common(s)]
    if len(kept) > MOST_CATEGORIES:
        raise InputError(
            "categorical",
            f"column {name!r} has more than {MOST_CATEGORIES} categories. "
            "Merge them into fewer, or leave the column out.",
        )
    return tuple(sorted(kept, key=category_key))


def _is_common(spellings: Counter[str]) -> bool:
    return spellings.total() >= SMALLEST_CATEGORY


def one_hot(levels: Levels, categories: Sequence[str]) -> Floats:
    """N×len(categories): all zeros for another value, all NaN for a missing one."""
    places = {category_key(category): place for place, category in enumerate(categories)}
    chosen = np.array([*(places.get(category_key(value), -1) for value in levels.values), -1])
    encoded: Floats = (chosen[levels.indices, None] == np.arange(len(categories))).astype(
        np.float64
    )
    encoded[levels.indices < 0] = np.nan
    return encoded


def feature_name(column: str, category: str) -> str:
    return f"{column}={category}"


def categories_among(
    categories: Mapping[str, Sequence[str]], features: Sequence[str] | None
) -> dict[str, list[str]]:
    """The categories that one of `features` encodes."""
    present = set(features or ())
    kept = {
        column: [value for value in values if feature_name(column, value) in present]
        for column, values in categories.items()
    }
    return {column: values for column, values in kept.items() if values}
