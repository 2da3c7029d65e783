"""Sums over the rows of each group."""

import numpy as np

from centroshare_core.kernels.runtime import kernel
from centroshare_core.utils.typing import Floats, Integers


@kernel
def group_sums(rows: Floats, labels: Integers, n_clusters: int) -> tuple[Floats, Floats]:
    """Each group's size, and the sum of its rows. Every label is from 0 to `n_clusters` - 1."""
    sizes, sums = np.zeros(n_clusters), np.zeros((n_clusters, rows.shape[1]))
    for i in range(len(labels)):
        sizes[labels[i]] += 1
        for j in range(rows.shape[1]):
            sums[labels[i], j] += rows[i, j]
    return sizes, sums


@kernel
def add_observed(rows: Floats, labels: Integers, origin: Floats, totals: Floats) -> None:
    """Update `totals` (5×K×d): counts, sums and squares about `origin`, minima and maxima."""
    for i in range(len(labels)):
        group = labels[i]
        for j in range(rows.shape[1]):
            value = rows[i, j]
            if not np.isnan(value):
                offset = value - origin[j]
                totals[0, group, j] += 1
                totals[1, group, j] += offset
                totals[2, group, j] += offset * offset
                totals[3, group, j] = min(totals[3, group, j], value)
                totals[4, group, j] = max(totals[4, group, j], value)
