"""Read a plain CSV file."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from centroshare_core.arrays import Floats
from centroshare_core.errors import InputError
from centroshare_core.rows import Rows, as_names, as_rows, list_names


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame
    """Every cell as it was written, indexed by line number."""
    has_header: bool

    def column(self, name: str, field: str) -> "pd.Series[str]":
        if name not in self.cells:
            raise InputError(field, f"the table has no column {name!r}.")
        return self.cells[name].replace("", None)

    def rows(self, wanted: list[str] | None = None, ignore: tuple[str, ...] = ()) -> Rows:
        """The `wanted` columns as features, or else every numeric one that is not ignored."""
        if wanted is None or not self.has_header:
            wanted = [name for name in self.cells.columns if name not in ignore]
            wanted = [name for name in wanted if _is_numeric(self.cells[name])]
        if missing := [name for name in wanted if name not in self.cells]:
            raise InputError("features", f"the table lacks {list_names(missing)}.")
        if not wanted:
            raise InputError("file", "has no numeric column. Save it as CSV, with commas.")
        values = np.column_stack([self._numbers(name) for name in wanted])
        return as_rows(values, wanted if self.has_header else None)

    def _numbers(self, name: str) -> Floats:
        cells = self.cells[name]
        if (faulty := pd.to_numeric(cells, errors="coerce").isna()).any():
            raise InputError("file", f"line {faulty.idxmax()} has no number in column {name!r}.")
        return cells.to_numpy(np.float64)


def read_table(file: Path | BinaryIO) -> Table:
    try:
        cells = pd.read_csv(file, header=None, dtype=str, na_filter=False, skip_blank_lines=False)
    except UnicodeDecodeError:
        raise InputError("file", "is not UTF-8 text. Save it as CSV UTF-8.") from None
    except pd.errors.EmptyDataError:
        raise InputError("file", "is empty. Give a header and at least one row.") from None
    except pd.errors.ParserError as error:
        raise InputError("file", f"is not a comma-separated table. {error}".strip()) from None
    cells.index += 1
    cells = cells[(cells != "").any(axis=1)]
    has_header = not cells.empty and not _is_numeric(cells.iloc[0])
    if has_header:
        cells.columns = list(as_names(cells.iloc[0].str.strip(), "file"))
        cells = cells.iloc[1:]
    else:
        cells.columns = [f"column {number + 1}" for number in range(cells.shape[1])]
    return Table(cells, has_header)


def _is_numeric(cells: "pd.Series[str]") -> bool:
    return bool(pd.to_numeric(cells[cells != ""], errors="coerce").notna().mean() > 0.5)
