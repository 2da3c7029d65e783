"""Choose some of a table's rows."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from centroshare_core.utils.typing import Floats, Integers

Scalar = TypeVar("Scalar", bound=np.generic)


def even_sample(values: NDArray[Scalar], most: int) -> NDArray[Scalar]:
    """At most that many rows, spread over the table: a sample that needs no seed."""
    if len(values) <= most:
        return values
    # One from each stretch. A fixed step would miss whole groups where their rows take turns.
    edges = np.arange(most + 1) * len(values) // most
    return values[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def subsample(rows: Floats, size: int, rng: np.random.Generator) -> Floats:
    return rows if len(rows) <= size else rows[sample_indices(len(rows), size, rng)]


def sample_indices(total: int, size: int, rng: np.random.Generator) -> Integers:
    return np.arange(total) if total <= size else np.sort(rng.choice(total, size, replace=False))
