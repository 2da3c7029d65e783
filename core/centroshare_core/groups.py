"""Labels that users supply: a source's existing groups, or a target's true labels."""

from typing import Any

import numpy as np
import pandas as pd

from centroshare_core.arrays import Integers
from centroshare_core.errors import InputError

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


def true_groups(true_labels: Any, column: Any, n_rows: int) -> Integers | None:
    """From labels that were passed, or else from the table's `truth` column."""
    if true_labels is not None and column is not None:
        raise InputError("truth", "cannot go with true_labels. Give one of the two.")
    labels = column if true_labels is None else true_labels
    return None if labels is None else as_groups(labels, n_rows, "true_labels")[0]
