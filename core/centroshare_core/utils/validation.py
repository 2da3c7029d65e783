"""Check arguments, with errors that name the field and never quote a value."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from centroshare_core.errors import InputError
from centroshare_core.utils.typing import Floats
from centroshare_schemas.base import explain_invalid

Parsed = TypeVar("Parsed", bound=BaseModel)

# Squares of larger values, summed over a table, would overflow.
LARGEST_VALUE = 1e100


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


def as_list(given: Any) -> list[Any]:
    """For an argument that takes one thing, several, or None."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


Seed = int | np.random.Generator | np.random.RandomState | None


@dataclass(frozen=True)
class Number:
    meaning: str
    lowest: float
    highest: float = LARGEST_VALUE
    whole: bool = False
    above_lowest: bool = False

    def check(self, field: str, value: object) -> float:
        if isinstance(value, Real) and not isinstance(value, bool):
            number: Any = value
            fits = self.lowest <= number <= self.highest
            if fits and not (self.above_lowest and number == self.lowest):
                if not self.whole:
                    return float(number)
                if isinstance(value, Integral) or number == math.floor(number):
                    return int(number)
        raise InputError(field, f"must be {self.allowed}.")

    @property
    def allowed(self) -> str:
        kind = "a whole number" if self.whole else "a number"
        start = "greater than" if self.above_lowest else "of at least"
        end = "" if self.highest == LARGEST_VALUE else f" and at most {self.highest:,}"
        return f"{kind} {start} {self.lowest}{end}"

    def json_schema(self) -> dict[str, Any]:
        return {
            "type": "integer" if self.whole else "number",
            "exclusiveMinimum" if self.above_lowest else "minimum": self.lowest,
            "maximum": self.highest,
        }


@dataclass(frozen=True)
class Choice:
    meaning: str
    options: tuple[str, ...]

    def check(self, field: str, value: object) -> str:
        if isinstance(value, str) and value in self.options:
            return value
        raise InputError(field, f"must be {self.allowed}.")

    @property
    def allowed(self) -> str:
        return " or ".join(repr(option) for option in self.options)

    def json_schema(self) -> dict[str, Any]:
        return {"type": "string", "enum": list(self.options)}


N_CLUSTERS = Number("The number of clusters.", 1, whole=True)
SEED = Number("Makes random starts repeatable.", 0, whole=True)


def as_generator(seed: object) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(int(SEED.check("random_state", seed)))


def parse_options(kind: type[Parsed], given: Mapping[str, Any]) -> Parsed:
    """Check keyword arguments against their declaration. One that is None is left out."""
    if unknown := sorted(given.keys() - kind.model_fields.keys()):
        raise InputError(unknown[0], "is not an option. An algorithm's own go in params={...}.")
    try:
        return kind(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(*explain_invalid(error.errors()[0])) from None


# The fewest rows behind a centroid or a category, by default. Fewer could point to a person.
MIN_GROUP_SIZE = 10
