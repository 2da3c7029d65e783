"""Labels that users supply: a source's existing groups, or a target's true labels."""

from typing import Any

import numpy as np
import pandas as pd

from centroshare_core.arrays import Integers
from centroshare_core.errors import InputError


def as_groups(labels: Any, n_rows: int, field: str) -> tuple[Integers, list[str]]:
    """Each row's group number, and the groups' names in sorted order."""
    values = np.asarray(labels, dtype=object)
    if values.shape != (n_rows,):
        raise InputError(field, f"must be a flat list with one label for each of {n_rows} rows.")
    codes, names = pd.factorize(values, sort=True)
    if (unlabelled := np.flatnonzero(codes < 0)).size:
        raise InputError(field, f"row {unlabelled[0] + 1} has no label. Label it, or remove it.")
    return codes.astype(np.int64), [str(name) for name in names]
