"""The rows that are clustered, and checks on other matrices and lists of names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from centroshare_core.arrays import Floats, Integers
from centroshare_core.errors import InputError

# Squares of larger values, summed over a table, would overflow.
LARGEST_VALUE = 1e100
NAMES_IN_A_MESSAGE = 8

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's features, as `intake.take_rows` gives them."""

    values: Floats
    """N×d and contiguous, with NaN for a missing value."""
    features: tuple[str, ...] | None = None
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    missing_codes: Sequence[tuple[int, float]] = ()
    """Columns with a value that meant "missing", and is NaN here."""
    notes: tuple[str, ...] = ()

    def label(self, column: int) -> str:
        """A column, as a message names it."""
        return repr(self.features[column]) if self.features else f"column {column + 1}"

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def select(self, columns: Integers) -> Self:
        place = {int(old): new for new, old in enumerate(columns)}
        return replace(
            self,
            values=self.values.take(columns, axis=1),
            features=self.features and tuple(self.features[column] for column in columns),
            missing_codes=[(place[old], code) for old, code in self.missing_codes if old in place],
        )


def as_matrix(data: Any, field: str) -> Floats:
    """A finite, contiguous float64 matrix, which may share memory with `data`."""
    try:
        values = np.asarray(data).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        values = None  # NumPy's own message would quote the values.
    if values is None or values.ndim != 2 or values.size == 0:
        raise InputError(field, "must be rows of numbers, all of one length, and not empty.")
    if not (np.abs(values) <= LARGEST_VALUE).all():
        raise InputError(field, "must hold finite numbers within ±1e100, with none missing.")
    return np.require(values, requirements=("C", "W"))


def as_names(names: Iterable[object], field: str) -> tuple[str, ...]:
    texts = tuple(str(name) for name in names)
    if isinstance(names, str) or len(set(texts)) < len(texts):
        raise InputError(field, "must be a list of different names. Rename the repeated ones.")
    return texts


def list_names(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name) for name in names[:NAMES_IN_A_MESSAGE])
    hidden = len(names) - NAMES_IN_A_MESSAGE
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def column_order(available: Sequence[str], wanted: Sequence[str]) -> Integers:
    """The position in `available` of each name in `wanted`."""
    position = {name: index for index, name in enumerate(available)}
    return np.array([position[name] for name in wanted])


def spread_sample(values: NDArray[Scalar], most: int) -> NDArray[Scalar]:
    """At most that many rows, spread over the table: a sample that needs no seed."""
    if len(values) <= most:
        return values
    # One from each stretch. A fixed step would miss whole groups where their rows take turns.
    edges = np.arange(most + 1) * len(values) // most
    return values[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def as_list(given: Any) -> list[Any]:
    """For an argument that takes one thing, several, or None."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
