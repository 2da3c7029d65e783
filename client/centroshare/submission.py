"""Prepare a job on the user's machine. Only the features leave it, and labels only as numbers."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from centroshare.options import take
from centroshare_core.knowledge import Knowledge
from centroshare_core.result import Outcome
from centroshare_core.tables import ColumnOptions, Table
from centroshare_core.tables.features import Rows, select_rows
from centroshare_core.tables.labels import UNLABELLED, true_groups


@dataclass(frozen=True)
class Submission:
    rows: Rows
    fields: dict[str, Any]

    @classmethod
    def of(
        cls, table: Table, ids: Sequence[str], lead: Knowledge | None, options: dict[str, Any]
    ) -> "Submission":
        rows, selection = select_rows(table, lead, ColumnOptions(**take(options, ColumnOptions)))
        truth = true_groups(options.pop("true_labels", None), selection.truth, table)
        missing: dict[str, list[float]] = {}
        for column, code in rows.missing_codes:  # So that the job's model knows them too.
            name = rows.features[column] if rows.features else f"column {column + 1}"
            missing.setdefault(name, []).append(code)
        fields = options | {
            "knowledge_ids": list(ids),
            "features": rows.features,
            "columns": rows.features,  # They are chosen already, whatever they are called.
            "missing": missing or None,
            "true_labels": None
            if truth is None
            else [None if n == UNLABELLED else n for n in truth.tolist()],
        }
        return cls(rows, fields)

    def multipart(self) -> dict[str, Any]:
        """The arguments for httpx."""
        file = io.BytesIO()
        np.save(file, self.rows.values)
        data = {
            name: value if isinstance(value, str) else json.dumps(value, default=_plain)
            for name, value in self.fields.items()
            if value is not None
        }
        return {"data": data, "files": {"file": ("rows.npy", file)}}

    def complete(self, outcome: Outcome) -> Outcome:
        """Add what only this machine knows: the columns that stayed here, and their encoding."""
        notes = list(dict.fromkeys([*self.rows.notes, *outcome.facts["notes"]]))
        categories = outcome.model["categories"] or self.rows.categories
        return replace(
            outcome,
            facts=outcome.facts | {"notes": notes},
            model=outcome.model | {"categories": categories},
        )


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else list(value)
