"""Choose some of a table's rows."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from centroshare_core.utils.ranges import column_range
from centroshare_core.utils.typing import Floats, Integers

Scalar = TypeVar("Scalar", bound=np.generic)


def even_sample(values: NDArray[Scalar], most: int) -> NDArray[Scalar]:
    """At most that many rows, spread over the table: a sample that needs no seed."""
    if len(values) <= most:
        return values
    # One from each stretch. A fixed step would miss whole groups where their rows take turns.
    edges = np.arange(most + 1) * len(values) // most
    return values[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def canonical_sample(rows: Floats, most: int) -> Integers:
    """The positions of at most that many rows. The same rows, in any order, give the same sample.

    They are evenly spaced along one fixed direction, which also makes the sample a stratified one.
    """
    return evenly_spaced(canonical_order(rows, *column_range(rows)), most)


def evenly_spaced(order: Integers, most: int) -> Integers:
    size = min(most, len(order))
    return order[(2 * np.arange(size) + 1) * len(order) // (2 * size)]


def canonical_order(rows: Floats, low: Floats, high: Floats) -> Integers:
    """The rows' positions along that direction, given their columns' ends."""
    spans = np.where(high > low, high - low, np.inf)
    direction = np.random.default_rng(0).normal(size=len(spans)) / spans
    keys = np.einsum("nd,d->n", rows, direction)
    if len(gaps := np.flatnonzero(np.isnan(keys))):
        middle = np.nan_to_num(low + (high - low) / np.e)
        filled = rows.take(gaps, axis=0)
        np.copyto(filled, middle, where=np.isnan(filled))
        keys[gaps] = np.einsum("nd,d->n", filled, direction)
    return np.asarray(keys.argsort())


def subsample(rows: Floats, size: int, rng: np.random.Generator) -> Floats:
    return rows if len(rows) <= size else rows[sample_indices(len(rows), size, rng)]


def sample_indices(total: int, size: int, rng: np.random.Generator) -> Integers:
    return np.arange(total) if total <= size else np.sort(rng.choice(total, size, replace=False))
