"""The algorithms' parameters: their meaning and allowed values, declared once."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.rows import LARGEST_VALUE

Value = float | int | str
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


PARAMETERS: dict[str, Number | Choice] = {
    "beta": Number("Softens memberships; a squared distance in scaled units.", 0),
    "gamma": Number("How strongly each centre is pulled to its source centre.", 0),
    "eta": Number("Weight of the target's own memberships against the source's, Ũ.", 0, 1),
    "rule": Choice("The membership rule for Ũ.", ("fcm", "mec")),
    "rule_beta": Number("β of the MEC rule for Ũ.", 0, above_lowest=True),
    "tau": Number("Softens memberships; a squared distance in scaled units.", 0, above_lowest=True),
    "m": Number("The fuzzifier: near 1 is crisp, larger is softer.", 1, 100, above_lowest=True),
    "lam": Number("λ, the weight of the source against the rows; at most 1 in (DE-)TRC.", 0),
    "theta": Number("A row may belong to each centre within θ times its nearest distance.", 1),
    "w": Number("Weight of a cluster's certain rows against its boundary rows.", 0, 1),
    "n_neighbors": Number("Size of a row's neighbourhood, itself included.", 1, 1000, whole=True),
    "population": Number("Candidate solutions in each generation.", 4, 1000, whole=True),
    "generations": Number("The most generations to evolve.", 1, 100_000, whole=True),
    "f": Number("F, the size of a mutation.", 0, 2, above_lowest=True),
    "cr": Number("CR, the chance that a gene comes from the mutant.", 0, 1),
    "max_iter": Number("The most updates of the centres.", 0, 1_000_000, whole=True),
    "tol": Number("Relative change at which to stop; 0 runs every iteration.", 0),
}

N_CLUSTERS = Number("The number of clusters.", 1, whole=True)
SCALING = Choice("Whether distances are measured in units of spread.", ("auto", "none"))
SEED = Number("Makes random starts repeatable.", 0, whole=True)


def as_generator(seed: object) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(int(SEED.check("random_state", seed)))
