"""A clustering's result, from a deployment or from this machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import pandas as pd
from pydantic import PrivateAttr

from centroshare.options import Options, open_table
from centroshare_core.result import Outcome
from centroshare_core.tables import Table, join
from centroshare_core.utils.serialization import write_document
from centroshare_core.utils.typing import Floats, Integers
from centroshare_schemas.results import ResultFacts

if TYPE_CHECKING:
    from centroshare_core.model import Model


class Result(ResultFacts):
    """Has the fields of the API's result. Those with a value for each row are NumPy arrays."""

    job_id: str | None = None
    _outcome: Outcome = PrivateAttr()
    _table: Table | None = PrivateAttr(default=None)

    @classmethod
    def of(cls, outcome: Outcome, table: Table | None = None, job_id: str | None = None) -> Self:
        result = cls(**outcome.facts, job_id=job_id)
        result._outcome, result._table = outcome, table
        return result

    @property
    def labels(self) -> Integers:
        """Each row's cluster; -1 for a row with no usable value."""
        return self._outcome.assignment.labels

    @property
    def memberships(self) -> Floats:
        return self._outcome.assignment.memberships

    @property
    def values_used(self) -> Integers:
        return self._outcome.assignment.values_used

    @property
    def borderline(self) -> Integers:
        """Row numbers, from 0."""
        return np.flatnonzero(self._outcome.assignment.borderline)

    @property
    def outliers(self) -> Integers:
        return np.flatnonzero(self._outcome.assignment.outliers)

    @property
    def lower(self) -> list[Integers] | None:
        """For the rough algorithms: the row numbers in each cluster's lower approximation."""
        return self._outcome.row_lists().get("lower")

    @property
    def upper(self) -> list[Integers] | None:
        return self._outcome.row_lists().get("upper")

    @property
    def boundary(self) -> list[Integers] | None:
        return self._outcome.row_lists().get("boundary")

    @property
    def model(self) -> "Model":
        """Labels new rows with `assign`, and can be saved."""
        from centroshare_core.model import Model

        return Model.from_dict(self._outcome.model)

    def save_model(self, path: str | Path) -> None:
        """Write what `model.save` writes, without loading the kernels."""
        write_document(path, self._outcome.model["format_version"], self._outcome.model)

    def to_frame(self, data: Any = None, **options: Unpack[Options]) -> pd.DataFrame:
        """Your table with the results beside it. Give `data` if this result was fetched by id."""
        table = self._table if data is None else open_table(data, options)[0]
        columns = self._outcome.assignment.columns()
        return pd.DataFrame(columns) if table is None else join(table, columns)

    def to_dict(self) -> dict[str, Any]:
        """As `GET /jobs/{id}/result` gives it."""
        lists = self._outcome.row_lists() | {"memberships": self.memberships}
        return self._outcome.facts | {
            name: [part.tolist() for part in rows] if isinstance(rows, list) else rows.tolist()
            for name, rows in lists.items()
        }

    def report(self) -> str:
        """A self-contained HTML page."""
        from centroshare_core.report import render_report

        return render_report(self._outcome.facts, self._outcome.report)

    def _repr_html_(self) -> str:
        from centroshare_core.report import embed_report

        return embed_report(self.report())

    def __repr__(self) -> str:
        return f"<Result: {self.summary}>"

    def __str__(self) -> str:
        return self.summary
