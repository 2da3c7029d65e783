"""How a fitted model gives any point a cluster and memberships."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from centroshare_core.arrays import Floats, Integers
from centroshare_core.documents import as_arrays
from centroshare_core.kernels.rules import RULE_NAMES, TYPICAL
from centroshare_core.kernels.sweep import Rule, memberships, nearest, own_distances


class Placement(NamedTuple):
    labels: Integers
    memberships: Floats
    distances: Floats
    """Squared, from each point to its own centre, in the assigner's own measure."""


class Assigner(Protocol):
    kind: ClassVar[str]

    def place(self, points: Floats, centres: Floats) -> Placement: ...

    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self: ...


@dataclass(frozen=True)
class ByRule:
    """The named algorithms: memberships by their rule, labels by distance."""

    kind: ClassVar[str] = "rule"

    rule: Rule
    penalties: Floats | float = 0.0
    """Added to the squared distances for the label. Memberships may be too even to rank by."""

    def place(self, points: Floats, centres: Floats) -> Placement:
        if self.rule.kind == TYPICAL:
            # Every m ranks the clusters alike, but near 1 the typicalities round to 0 or 1.
            ranking = Rule(TYPICAL, 2, reach=self.rule.reach)
            labels = memberships(points, centres, ranking).argmax(axis=1)
        else:
            labels, _ = nearest(points, centres, self.penalties)
        shares = memberships(points, centres, self.rule)
        return Placement(labels, shares, own_distances(points, centres, labels))

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self.rule) | {"penalties": self.penalties}
        numbers = {name: np.asarray(v).tolist() for name, v in fields.items() if name != "kind"}
        return {"rule": RULE_NAMES[self.rule.kind], **numbers}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        kind, numbers = RULE_NAMES.index(fields.pop("rule")), as_arrays(fields)
        penalties = numbers.pop("penalties")
        return cls(Rule(kind, **numbers), penalties)
