"""From a table to the matrix that is clustered, with an account of every column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from centroshare_core.arrays import Floats
from centroshare_core.errors import InputError
from centroshare_core.rows import LARGEST_VALUE
from centroshare_core.tables.categories import one_hot
from centroshare_core.tables.choice import Choice, choose_alone, choose_by_name, choose_by_position
from centroshare_core.tables.columns import Columns
from centroshare_core.tables.options import ColumnOptions, Expected
from centroshare_core.tables.table import Table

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
