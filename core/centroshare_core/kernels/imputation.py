"""Distances over the features that a row has."""

import numpy as np

from centroshare_core.kernels.runtime import kernel, map_blocks
from centroshare_core.utils.typing import Floats, Integers


def fill_from_nearest(rows: Floats, centres: Floats) -> tuple[Floats, Integers]:
    """The rows with their NaNs taken from the nearest centre, and that centre's number."""
    filled, labels = rows.copy(), np.zeros(len(rows), dtype=np.int64)
    centres = np.ascontiguousarray(centres)
    map_blocks(lambda block: _fill(filled[block], centres, labels[block]), len(rows), centres.size)
    return filled, labels


@kernel
def _fill(rows: Floats, centres: Floats, labels: Integers) -> None:
    for i in range(len(rows)):
        least = np.inf
        for c in range(len(centres)):
            distance = 0.0
            for j in range(rows.shape[1]):
                gap = rows[i, j] - centres[c, j]
                distance += 0.0 if np.isnan(gap) else gap * gap
            if distance < least:
                least, labels[i] = distance, c
        for j in range(rows.shape[1]):
            if np.isnan(rows[i, j]):
                rows[i, j] = centres[labels[i], j]
