"""The ends of a table's columns."""

import numpy as np

from centroshare_core.utils.typing import Floats

# NumPy's loops are fast only along a run of about this many values.
RUN = 1024


def column_range(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's lowest and highest value, or NaN if it has none."""
    width = rows.shape[1]
    together = RUN // max(width, 1)
    if rows.flags.c_contiguous and width and len(rows) > together > 1:
        # Narrow rows are laid side by side, which leaves a few candidates for each end.
        whole = len(rows) - len(rows) % together
        runs = rows[:whole].reshape(-1, together * width)
        ends = (end.reduce(runs).reshape(together, width) for end in (np.fmin, np.fmax))
        rows = np.vstack([*ends, rows[whole:]])
    return np.fmin.reduce(rows), np.fmax.reduce(rows)


def largest_size(values: Floats) -> float:
    """The largest absolute value. It passes over NaN, and makes no copy."""
    return float(
        max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
    )
