"""A table's columns under the user's options: what each is called, holds and is good for."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa

from centroshare_core.errors import InputError
from centroshare_core.tables.labels import Labels, read_labels
from centroshare_core.tables.names import match_names, position_name
from centroshare_core.tables.numbers import Numbers
from centroshare_core.tables.roles import (
    has_unit_in_cells,
    is_padded_code,
    is_row_number,
    reasons_by_name,
)
from centroshare_core.tables.table import Table
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.wording import list_names
from centroshare_schemas.options import ColumnOptions

EMPTY = "empty"


class Columns:
    """Columns are known by their position in the table."""

    def __init__(self, table: Table, options: ColumnOptions, labels: str | None = None) -> None:
        self.table = table
        self.names = list(table.names)
        self._parsed: dict[int, Numbers] = {}
        renamed = {self._find(old, "rename"): new for old, new in options.rename.items()}
        self.names = [renamed.get(at, name) for at, name in enumerate(self.names)]
        if len(set(self.names)) < len(self.names):
            raise InputError("rename", "gives two columns the same name. Rename the other too.")

        self.codes: dict[int, list[float | str]] = {}
        for name, codes in options.missing.items():
            self.codes.setdefault(self._find(name, "missing"), []).extend(codes)
        self.labels = None if labels is None else self._find(labels, "labels")
        self.truth = None if options.truth is None else self._find(options.truth, "truth")
        self.categorical = self._find_all(options.categorical, "categorical")
        self.requested = self._find_all(options.columns or (), "columns")

        self.set_aside = dict.fromkeys(self._find_all(options.ignore, "ignore"), "as asked")
        """The columns that the user's options keep from being features, and why."""
        for position, reason in ((self.labels, "existing groups"), (self.truth, "true labels")):
            if position in self.requested | self.categorical:
                raise InputError(
                    "columns",
                    f"{self.names[position]!r} holds the {reason}, so it cannot be a feature too.",
                )
            if position is not None:
                self.set_aside[position] = reason
        if self.requested:
            for position in set(range(len(self.names))) - self.requested - self.categorical:
                self.set_aside.setdefault(position, "not among the chosen columns")
        self.offered = [at for at in range(len(self.names)) if at not in self.set_aside]

    def _find_all(self, names: Iterable[str], field: str) -> set[int]:
        return {self._find(name, field) for name in names}

    def _find(self, name: str, field: str) -> int:
        name = str(name)
        for names in (self.names, self.table.names):
            if name in names:
                return names.index(name)
        for names in (self.names, self.table.names):
            for spelling in (name, f"column {name}"):
                for position in match_names([spelling], dict(enumerate(names)), field):
                    return position
        if not self.table.named:
            fix = f"It has no names: give a position from 1 to {len(self.names)}."
        elif any(self.table.numbers(at).is_numeric for at in range(len(self.names))):
            fix = f"It has {list_names(self.names)}."
        else:  # In a table of words, what was taken for the names may be somebody's record.
            fix = "Check its first line."
        raise InputError(field, f"the table has no column {name!r}. {fix}")

    def _numbers(self, position: int) -> Numbers:
        if position not in self._parsed:
            self._parsed[position] = self.table.numbers(position, self.codes.get(position, ()))
        return self._parsed[position]

    @cached_property
    def _reasons_by_name(self) -> list[str | None]:
        return reasons_by_name(self.names)

    def why_not_a_feature(self, position: int) -> str | None:
        """Why a column is left out when nobody asks for it; None if it is a feature."""
        if position in self.requested or position in self.categorical or self.table.is_bare_array:
            return None
        numbers = self._numbers(position)
        if not numbers.is_numeric:
            # A measurement, so reading it must fail with its line, and not leave it out as text.
            if not self._reasons_by_name[position] and has_unit_in_cells(
                self.table.cells(position)
            ):
                return None
            return "dates" if pa.types.is_temporal(self.table.cells(position).type) else "text"
        if reason := self._reasons_by_name[position]:
            return reason
        if numbers.stray_row is not None:
            return None
        if self.table.matrix is None and is_padded_code(self.table.cells(position)):
            return "codes with leading zeros"
        if np.isnan(numbers.values[0]) and np.isnan(numbers.values).all():
            return EMPTY
        # By name, so that it holds for our own output too, where the blank has been filled in.
        unnamed = [name == position_name(at) for at, name in enumerate(self.table.names[:2])]
        is_unnamed_first = position == 0 and unnamed == [True, False]
        return "row numbers" if is_row_number(numbers.values, is_unnamed_first) else None

    def locate(self, row: int, position: int) -> str:
        name, lines = self.names[position], self.table.lines
        column = name if name == position_name(position) else f"column {name!r}"
        return f"row {row + 1}, {column}" if lines is None else f"line {lines[row]}, {column}"

    def read_labels(self, position: int) -> Labels:
        return read_labels(self.table, position, self.codes.get(position, ()))

    def values(self, position: int) -> Floats:
        """A feature's values. Every cell must be a number or missing."""
        numbers, table = self._numbers(position), self.table
        if numbers.ambiguous_row is not None:
            raise InputError(
                "decimal",
                f"{self.locate(numbers.ambiguous_row, position)} has a point or comma that "
                "could mark decimals or thousands. Give the decimal mark with --decimal.",
            )
        if numbers.stray_row is None:
            return numbers.values
        if not numbers.is_numeric:
            fix = "The column is not numeric: use --categorical, or leave it out with --ignore."
        elif numbers.stray_row == 0 and table.lines is not None and not table.named:
            fix = "Correct it or, if that line holds the column names, give --header-line."
        else:
            fix = (
                "Correct the cell (check its decimal mark too), declare it missing with --missing, "
                "or leave the column out with --ignore."
            )
        raise InputError(
            table.field_name,
            f"{self.locate(numbers.stray_row, position)} is not a number. {fix}",
        )
