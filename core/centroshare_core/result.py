"""What a task produced."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

import numpy as np

from centroshare_core.assignment import Assignment
from centroshare_core.utils.serialization import Arrays

SOFTWARE_VERSION = version("centroshare")


@dataclass(frozen=True)
class Outcome:
    facts: dict[str, Any]
    """The result's fields that do not grow with the rows, ready for JSON."""
    assignment: Assignment
    model: dict[str, Any]
    report: dict[str, Any]
    """What the report needs from the rows, which are deleted."""
    rough: bool

    def row_lists(self, first_row: int = 0) -> dict[str, Any]:
        """The result's other fields, but for the memberships. Flags become row numbers."""
        rows = self.assignment
        lists: dict[str, Any] = {
            "labels": rows.labels,
            "values_used": rows.values_used,
            "borderline": np.flatnonzero(rows.borderline) + first_row,
            "outliers": np.flatnonzero(rows.outliers) + first_row,
        }
        if self.rough:
            lower, upper = rows.memberships == 1, rows.memberships > 0
            for name, flags in (("lower", lower), ("upper", upper), ("boundary", upper & ~lower)):
                lists[name] = [np.flatnonzero(column) + first_row for column in flags.T]
        return lists

    def to_bundle(self) -> tuple[dict[str, Any], Arrays]:
        facts = {"result": self.facts, "model": self.model, "report": self.report}
        return facts | {"rough": self.rough}, {"rows": self.assignment.to_records()}

    @classmethod
    def from_bundle(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        assignment = Assignment.from_records(arrays["rows"], facts["result"]["cluster_names"])
        return cls(facts["result"], assignment, facts["model"], facts["report"], facts["rough"])
