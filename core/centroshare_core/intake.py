"""From whatever a user passes as data to `Rows`, through the one table reader."""

from numbers import Real
from typing import Any

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.rows import Rows, list_names
from centroshare_core.tables import (
    ColumnOptions,
    Expected,
    Selection,
    Table,
    as_table,
    name_key,
    select,
)
from centroshare_core.tables.names import match_names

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
