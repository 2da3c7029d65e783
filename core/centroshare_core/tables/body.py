"""Pick the data rows out of a text file or a sheet, and say what was skipped."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import mode

import numpy as np
import pyarrow.compute as pc

from centroshare_core.errors import InputError, LimitError
from centroshare_core.tables.cells import Cells, is_text, to_text
from centroshare_core.tables.header import (
    Record,
    find_header,
    is_remark,
    is_word,
    numeric_positions,
)
from centroshare_core.tables.limits import Limits
from centroshare_core.tables.numbers import find_notation
from centroshare_core.tables.table import Table
from centroshare_schemas.options import ReadOptions

HEAD_ROWS = 100
ROWS_BETWEEN_CHECKS = 64
# A spreadsheet may export every one of its empty rows.
SHEET_ROWS = 1 << 20
LINES_IN_A_NOTE = 8
SUMMARY = re.compile(
    r"(?:grand |sub)?totals?|sum|summe|gesamt|totale?|totaal|average|mean|median|итого|合计|合計",
    re.IGNORECASE,
)


class Body:
    """Iterate once for the data rows, each `width` cells long; then call `to_table`."""

    def __init__(
        self, records: Iterable[Record], options: ReadOptions, limits: Limits, notes: list[str]
    ) -> None:
        self._options, self._limits = options, limits
        filled = self._filled(records)
        head = list(islice(filled, HEAD_ROWS))
        if not head:
            raise InputError("file", "is empty. Give at least one row with at least one number.")
        self._numeric = numeric_positions(head)
        self._header = find_header(head, self._numeric, options.header_line)
        data = head[self._header.first_data_row :]
        if not data:
            raise InputError("file", "has column names but no data rows. Add at least one row.")
        self._records = chain(data, filled)
        self._notes = notes + self._header.notes
        self._headings = self._fit_headings([row for _, row in data if not is_remark(row)])
        self.width = len(self._headings)
        self.lines = array("q")
        self._skipped: list[int] = []

    def _filled(self, records: Iterable[Record]) -> Iterator[Record]:
        first_line = self._options.header_line or 0
        most_blanks = None if self._limits.rows is None else self._limits.rows + SHEET_ROWS
        blanks = 0
        for record in records:
            line, cells = record
            if line >= first_line and any(map(str.strip, cells)):
                yield record
            elif (blanks := blanks + 1) == most_blanks:
                raise LimitError("file", f"has {blanks:,} empty rows or more. Remove them.")

    def _fit_headings(self, rows: Sequence[list[str]]) -> list[str]:
        """One heading for each cell of the usual row."""
        headings = [" ".join(cell.split()) for cell in self._header.cells]
        width = mode(map(len, rows)) if rows else max(len(headings), 1)
        if not headings:
            return [""] * width
        if any(len(row) == len(headings) for row in rows):
            width = len(headings)
        elif not any(headings[width:]) and not any(any(row[len(headings) :]) for row in rows):
            headings = (headings + [""] * width)[:width]  # Only one side has trailing separators.
        elif width == len(headings) + 1 and _are_row_names([row[0] for row in rows]):
            headings.insert(0, "")  # As R's write.table leaves it.
        return headings if self._header.has_names else [""] * len(headings)

    def __iter__(self) -> Iterator[list[str]]:
        names, width, lines = self._header.cells, self.width, self.lines
        # Whether a lone cell of text is a title, a footnote or a row depends on what follows.
        remarks: list[Record] = []
        for line, cells in self._records:
            if cells == names and self._header.has_names:
                self._skipped += [*(line for line, _ in remarks), line]
                remarks.clear()
                continue
            starts_full = len(cells) > 1 and cells[0] and cells[1]  # Spares most rows the test.
            if width > 1 and not starts_full and is_remark(cells):
                remarks.append((line, cells))
                if len(remarks) > HEAD_ROWS:
                    yield self._accept(*remarks.pop(0))
                continue
            if remarks:
                yield from (self._accept(*remark) for remark in remarks)
                remarks.clear()
            yield self._accept(line, cells)
        for line, cells in remarks:
            follows_data = not lines or line == lines[-1] + 1
            in_numbers = any(cells[at] for at in self._numeric if at < len(cells))
            is_sentence = " " in "".join(cells).strip()
            if follows_data and len(cells) == width and not (in_numbers and is_sentence):
                yield self._accept(line, cells)
            else:
                self._skipped.append(line)

    def _accept(self, line: int, cells: list[str]) -> list[str]:
        if len(cells) != self.width:
            raise InputError(
                "file",
                f"line {line} has {len(cells)} cells, but the table has {self.width} columns. "
                "Look there for a missing or extra separator, such as a comma inside a value.",
            )
        if len(self.lines) % ROWS_BETWEEN_CHECKS == 0:
            self._limits.check_shape(len(self.lines), self.width)
        self.lines.append(line)
        return cells

    def to_table(self, columns: Sequence[Cells], trusts_points: bool = True) -> Table:
        n_rows = len(self.lines)
        while n_rows > 1 and _ends_with_summary([cells[:n_rows] for cells in columns[:3]]):
            n_rows -= 1
            self._notes.append(f"Skipped line {self.lines[n_rows]}, which sums up the others.")
        if not n_rows:
            raise InputError("file", "has no data rows. Add at least one row.")
        if self._skipped:
            shown = ", ".join(map(str, self._skipped[:LINES_IN_A_NOTE]))
            more = " and others" if len(self._skipped) > LINES_IN_A_NOTE else ""
            self._notes.append(f"Skipped titles, footnotes or repeated names: line {shown}{more}.")

        kept = [at for at, name in enumerate(self._headings) if name or not _is_blank(columns[at])]
        if kept and not any(self._headings):  # Without names, a gap may be an empty feature.
            kept = list(range(kept[0], kept[-1] + 1))
        self._limits.check_shape(n_rows, len(kept))
        columns = [columns[at][:n_rows] for at in kept]
        return Table(
            tuple(self._headings[at] for at in kept),
            n_rows,
            columns,
            field_name="file",
            lines=np.array(self.lines[:n_rows]),
            notation=find_notation(columns, self._options.decimal, trusts_points),
            notes=tuple(self._notes),
        )


def _are_row_names(cells: Sequence[str]) -> bool:
    if all(cell.isascii() and cell.isdigit() and len(cell) < 16 for cell in cells):
        numbers = list(map(int, cells))
        return numbers == sorted(set(numbers))
    return all(map(is_word, cells)) and len(set(cells)) == len(cells)


def _is_blank(cells: Cells) -> bool:
    return not pc.any(pc.not_equal(pc.utf8_trim_whitespace(to_text(cells)), "")).as_py()


def _ends_with_summary(columns: Sequence[Cells]) -> bool:
    """Whether the last row starts with a word such as Total, which no other row has there."""
    for cells in columns:
        last = cells[-1].as_py()
        if last is not None and last != "":
            return (
                is_text(cells)
                and SUMMARY.fullmatch(last.strip(" :")) is not None
                and pc.index(cells, last).as_py() == len(cells) - 1
            )
    return False
