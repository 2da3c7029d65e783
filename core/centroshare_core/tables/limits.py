"""How large a table may be."""

from dataclasses import dataclass

from centroshare_core.errors import LimitError


@dataclass(frozen=True)
class Limits:
    """None is unlimited."""

    rows: int | None = None
    columns: int | None = None
    cells: int | None = None
    decompressed_bytes: int | None = None

    def check_shape(self, rows: int, columns: int) -> None:
        _check(rows, self.rows, "rows", "Use a sample, or split the table.")
        _check(columns, self.columns, "columns", "Remove the columns that are not needed.")
        self.check_cells(rows * columns)

    def check_cells(self, cells: int) -> None:
        _check(cells, self.cells, "cells", "Use fewer rows or columns.")

    def check_bytes(self, size: int) -> None:
        _check(size, self.decompressed_bytes, "bytes uncompressed", "Use fewer rows or columns.")


def _check(amount: int, limit: int | None, unit: str, fix: str) -> None:
    if limit is not None and amount > limit:
        raise LimitError("file", f"is past the limit of {limit:,} {unit}. {fix}")
