"""A user's table, as read: its cells, their names, and where each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from centroshare_core.tables.cells import Cells, is_text, matches, plain
from centroshare_core.tables.names import distinct_names
from centroshare_core.tables.numbers import Notation, Numbers, read_numbers
from centroshare_core.tables.roles import is_identifier
from centroshare_core.utils.typing import Floats, Integers

# A leading zero or plus, or more digits than a float holds: the text is the value.
WRITTEN_AS_A_CODE = r"^\s*(?:\+|-?0[0-9]|-?[0-9]{16,}\s*$)"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Made by `read_table` or `as_table`. It holds either `columns` or a `matrix`."""

    headings: tuple[str, ...]
    """The names as the user gave them; blank where there is none."""
    n_rows: int
    columns: Sequence[Cells] = ()
    matrix: Floats | None = None
    original: pd.DataFrame | np.ndarray | None = None
    """What the caller passed, to hand back in its own types."""
    field_name: str = "data"
    """The field that errors name."""
    lines: Integers | None = None
    """Each row's line in a text file or a sheet."""
    notation: Notation = field(default_factory=Notation)
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Table of {self.n_rows} rows and {len(self.headings)} columns>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return distinct_names(self.headings)

    @cached_property
    def named(self) -> bool:
        return any(self.headings)

    @property
    def is_bare_array(self) -> bool:
        """Neither named nor laid out by a person, so that every column is meant as a feature."""
        return not self.named and self.lines is None

    def cells(self, position: int) -> Cells:
        if self.matrix is None:
            return plain(self.columns[position])
        return pa.chunked_array([pa.array(self.matrix[:, position], from_pandas=True)])

    def numbers(self, position: int, codes: Sequence[float | str] = ()) -> Numbers:
        if self.matrix is not None and not codes:
            return Numbers(self.matrix[:, position])
        return read_numbers(self.cells(position), self.notation, codes)

    def typed_cells(self, position: int) -> Cells:
        """A column, as numbers if it was written as numbers and loses nothing by it."""
        cells = self.cells(position)
        if self.lines is None or not is_text(cells):
            return cells
        if matches(cells, f"{WRITTEN_AS_A_CODE}|[%$€£¥]|(?i:true|false)").any():
            return cells
        if is_identifier(self.headings[position]) and matches(cells, r"[0-9][^0-9\s]").any():
            return cells
        numbers = self.numbers(position)
        if numbers.stray_row is not None or numbers.ambiguous_row is not None:
            return cells
        values = numbers.values[~np.isnan(numbers.values)]
        if not len(values) or np.isinf(values).any():
            return cells
        is_whole = np.all((values == np.round(values)) & (np.abs(values) < 1e15))
        typed = pa.chunked_array([pa.array(numbers.values, from_pandas=True)])
        return typed.cast(pa.int64()) if is_whole else typed

    def to_frame(self) -> pd.DataFrame:
        """The user's data rows, in order. Codes such as 007 stay text."""
        if isinstance(self.original, pd.DataFrame):
            return self.original.set_axis(list(self.names), axis="columns")
        if self.original is not None:
            return pd.DataFrame(self.original, columns=list(self.names))
        series = {name: _as_series(self.typed_cells(at)) for at, name in enumerate(self.names)}
        return pd.DataFrame(series, copy=False)


def _as_series(cells: Cells) -> pd.Series:
    # NumPy's integers have no missing value, and floats would round a long id.
    if pa.types.is_integer(cells.type) and cells.null_count:
        return pd.Series(pd.array(cells.to_pandas(integer_object_nulls=True).to_numpy()))
    series: pd.Series = cells.to_pandas()
    return series
