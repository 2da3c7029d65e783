"""Prepare a job on the user's machine. Only the features leave it, and labels only as numbers."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from centroshare_core.knowledge import Knowledge
from centroshare_core.tables import Features, Table, as_features
from centroshare_core.tables.columns import position_name
from centroshare_core.tables.labels import UNLABELLED, true_groups
from centroshare_schemas.options import ClusterOptions, FitOptions


@dataclass(frozen=True)
class Submission:
    table: Table
    """It stays here."""
    rows: Features
    fields: dict[str, Any]

    @classmethod
    def of(
        cls, table: Table, ids: Sequence[str], lead: Knowledge | None, options: ClusterOptions
    ) -> Self:
        rows = as_features(table, lead, options)
        truth = true_groups(options.true_labels, rows.truth, table)
        missing: dict[str, list[float]] = {}
        for column, code in rows.spec.missing_codes:  # So that the job's model knows them too.
            name = rows.names[column] if rows.names else position_name(column)
            missing.setdefault(name, []).append(code)
        fields = {name: getattr(options, name) for name in FitOptions.model_fields} | {
            "knowledge_ids": list(ids),
            "features": rows.names,
            "columns": rows.names,  # They are chosen already, whatever they are called.
            "missing": missing or None,
            "true_labels": None
            if truth is None
            else [None if n == UNLABELLED else n for n in truth.tolist()],
        }
        return cls(table, rows, fields)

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


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else list(value)
