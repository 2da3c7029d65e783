"""From a table to the matrix that is clustered, with an account of every column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.tables.categories import one_hot
from centroshare_core.tables.choice import Choice, choose_alone, choose_by_name, choose_by_position
from centroshare_core.tables.columns import Columns
from centroshare_core.tables.in_memory import as_table
from centroshare_core.tables.names import match_names, name_key
from centroshare_core.tables.options import ColumnOptions, Expected
from centroshare_core.tables.table import Table
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.validation import LARGEST_VALUE
from centroshare_core.utils.wording import list_names

# Small enough to stay in the processor's cache between being written and being checked.
BLOCK_CELLS = 1 << 16
NAMES_IN_A_NOTE = 40


@dataclass(frozen=True, eq=False)
class Selection:
    values: Floats
    """N×d, C-contiguous, NaN where a cell is missing. It may be the caller's own array."""
    features: tuple[str, ...] | None
    """In the table's order, and in the expected spelling."""
    categories: Mapping[str, tuple[str, ...]]
    labels: np.ndarray | None
    truth: np.ndarray | None
    notes: tuple[str, ...]


def select(
    table: Table,
    options: ColumnOptions = ColumnOptions(),  # noqa: B008 (frozen)
    expected: Expected | None = None,
) -> Selection:
    """Take the features out of a table. No row is dropped or moved."""
    columns = Columns(table, options)
    if expected is None:
        choice = choose_alone(columns)
    elif expected.features and (table.named or options.rename):
        choice = choose_by_name(columns, expected, options.allow_partial)
    else:
        choice = choose_by_position(columns, expected)

    features = choice.features() if table.named or options.rename or choice.categories else None
    categories = {choice.used[at]: kept for at, kept in sorted(choice.categories.items())}
    if features and len(set(features)) < len(features):
        raise InputError("categorical", "gives a feature the name of another column. Rename that.")
    if expected and expected.features and not (table.named or options.rename):
        if categories:
            raise InputError("categorical", "needs column names to match. Add a header row.")
        features = tuple(expected.features)

    values, encoding_notes = _gather(columns, choice)
    return Selection(
        values,
        features,
        categories,
        labels=None if columns.labels is None else columns.levels(columns.labels).per_row(),
        truth=None if columns.truth is None else columns.levels(columns.truth).per_row(),
        notes=(*table.notes, *_left_out(columns, choice), *choice.notes, *encoding_notes),
    )


def _gather(columns: Columns, choice: Choice) -> tuple[Floats, list[str]]:
    table, positions = columns.table, sorted(choice.used)
    is_as_given = len(positions) == len(table.names) and not (choice.categories or columns.codes)
    if table.matrix is not None and is_as_given:
        _fill_and_check(table.matrix, [], columns, positions)
        return table.matrix, []

    sources: list[Floats] = []
    origins: list[int] = []
    notes = []
    for position in positions:
        name = columns.names[position]
        if position in choice.categories:
            encoded = one_hot(columns.levels(position), choice.categories[position])
            if (encoded.sum(axis=1) == 0).any():
                notes.append(f"Rare or unknown values of {name!r} count as none of its categories.")
            sources += list(encoded.T)
        else:
            sources.append(columns.values(position))
        origins += [position] * (len(sources) - len(origins))
    values = np.empty((table.n_rows, len(sources)))
    _fill_and_check(values, sources, columns, origins)
    return values, notes


def _fill_and_check(
    values: Floats, sources: Sequence[Floats], columns: Columns, origins: Sequence[int]
) -> None:
    block_rows = max(BLOCK_CELLS // values.shape[1], 256)
    for start in range(0, len(values), block_rows):
        block = values[start : start + block_rows]
        for position, source in enumerate(sources):
            block[:, position] = source[start : start + block_rows]
        # fmax and fmin pass over NaN.
        highest, lowest = np.fmax.reduce(block, axis=None), np.fmin.reduce(block, axis=None)
        if highest > LARGEST_VALUE or lowest < -LARGEST_VALUE:
            row, position = np.argwhere(np.abs(block) > LARGEST_VALUE)[0]
            place = columns.locate(start + int(row), origins[position])
            raise InputError(
                columns.table.field_name,
                f"{place} is infinite or beyond ±1e100. Correct the cell, or leave it empty.",
            )


def _left_out(columns: Columns, choice: Choice) -> list[str]:
    by_reason = defaultdict(list)
    for position, reason in sorted(choice.left_out.items()):
        by_reason[reason].append(columns.names[position])
    return [f"Left out {_listed(names)}: {reason}." for reason, names in by_reason.items()]


def _listed(names: Sequence[str]) -> str:
    # More than an error would show: a note is the user's only account of these columns.
    shown = ", ".join(map(repr, names[:NAMES_IN_A_NOTE]))
    hidden = len(names) - NAMES_IN_A_NOTE
    return f"{shown} and {hidden} more" if hidden > 0 else shown


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's features, as `intake.take_rows` gives them."""

    values: Floats
    """N×d and contiguous, with NaN for a missing value."""
    features: tuple[str, ...] | None = None
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    missing_codes: Sequence[tuple[int, float]] = ()
    """Columns with a value that meant "missing", and is NaN here."""
    notes: tuple[str, ...] = ()

    def label(self, column: int) -> str:
        """A column, as a message names it."""
        return repr(self.features[column]) if self.features else f"column {column + 1}"

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def select(self, columns: Integers) -> Self:
        place = {int(old): new for new, old in enumerate(columns)}
        return replace(
            self,
            values=self.values.take(columns, axis=1),
            features=self.features and tuple(self.features[column] for column in columns),
            missing_codes=[(place[old], code) for old, code in self.missing_codes if old in place],
        )


def column_order(available: Sequence[str], wanted: Sequence[str]) -> Integers:
    """The position in `available` of each name in `wanted`."""
    position = {name: index for index, name in enumerate(available)}
    return np.array([position[name] for name in wanted])


DEFAULT_COLUMNS = ColumnOptions()


def _expected_by(knowledge: Knowledge | None) -> Expected | None:
    if knowledge is None:
        return None
    return Expected(knowledge.n_features, knowledge.features, knowledge.categories)


def take_rows(
    data: Any, knowledge: Knowledge | None = None, options: ColumnOptions = DEFAULT_COLUMNS
) -> Rows:
    if isinstance(data, Rows):
        return data
    return select_rows(as_table(data), knowledge, options)[0]


def select_rows(
    table: Table, knowledge: Knowledge | None, options: ColumnOptions
) -> tuple[Rows, Selection]:
    """The selection also has the columns of labels."""
    selection = select(table, options, _expected_by(knowledge))
    names = selection.features or [f"column {n + 1}" for n in range(selection.values.shape[1])]
    renamed = {name_key(old): name_key(new) for old, new in options.rename.items()}
    declared = {
        renamed.get(name_key(name), name_key(name)): codes
        for name, codes in options.missing.items()
    }
    codes = [
        (column, float(code))
        for column, name in enumerate(names if declared else ())
        for code in declared.get(name_key(name), ())
        if isinstance(code, Real)
    ]
    # Numba would compile every kernel a second time for a read-only array.
    values = np.require(selection.values, requirements=("C", "W"))
    # The knowledge's too: the table may have come with its categories already encoded.
    categories = {**(knowledge.categories if knowledge else {}), **selection.categories}
    return Rows(values, selection.features, categories, codes, selection.notes), selection


def aligned(knowledge: Knowledge, rows: Rows) -> Knowledge:
    """The knowledge about the features of `rows`, in their order."""
    if rows.features and knowledge.features:
        found = match_names(rows.features, dict(enumerate(knowledge.features)), "features")
        position = {name: column for column, name in found.items()}
        if lacking := [name for name in rows.features if name not in position]:
            raise InputError(
                "knowledge_ids",
                f"one source lacks {list_names(lacking)}. Leave out that source or those columns.",
            )
        return knowledge.select(np.array([position[name] for name in rows.features]))
    if knowledge.n_features != rows.values.shape[1]:
        raise InputError("knowledge_ids", "the sources must have the same features.")
    return knowledge
