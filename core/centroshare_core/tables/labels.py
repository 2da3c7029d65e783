"""Labels that users supply: a source's existing groups, or a target's true labels."""

from typing import Any

import numpy as np
import pandas as pd

from centroshare_core.errors import InputError
from centroshare_core.tables import Table
from centroshare_core.utils.typing import Integers

UNLABELLED = -1


def as_groups(labels: Any, n_rows: int, field: str) -> tuple[Integers, list[str]]:
    """Each row's group number or UNLABELLED, and the groups' names in sorted order."""
    values = np.asarray(labels, dtype=object)
    if values.shape != (n_rows,):
        raise InputError(field, f"must be a flat list with one label for each of {n_rows} rows.")
    codes, names = pd.factorize(values, sort=True)
    if not len(names):
        raise InputError(field, "has no labels: every one is missing.")
    return codes.astype(np.int64), [str(name) for name in names]


def check_row_order(labels: Any, table: Table, field: str) -> None:
    """Labels go with rows by position, so refuse a series whose index says otherwise."""
    if not (isinstance(labels, pd.Series) and isinstance(table.original, pd.DataFrame)):
        return
    theirs, ours = labels.index, table.original.index
    if not theirs.equals(ours) and len(theirs) == len(ours) and set(theirs) == set(ours):
        raise InputError(
            field,
            "has the frame's index in another order. Pass labels.loc[frame.index] to pair them "
            "by index, or labels.to_numpy() to pair them by position.",
        )


def true_groups(true_labels: Any, column: Any, table: Table) -> Integers | None:
    """From labels that were passed, or else from the table's `truth` column."""
    if true_labels is not None and column is not None:
        raise InputError("truth", "cannot go with true_labels. Give one of the two.")
    check_row_order(true_labels, table, "true_labels")
    labels = column if true_labels is None else true_labels
    return None if labels is None else as_groups(labels, table.n_rows, "true_labels")[0]
