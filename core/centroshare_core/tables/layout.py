"""Find the column names and the data rows of a text file or a sheet, and note what is skipped."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from statistics import mode

import numpy as np
import pyarrow.compute as pc

from centroshare_core.errors import InputError, LimitError
from centroshare_core.tables.cells import (
    MISSING_NUMBER,
    Cells,
    find_notation,
    is_number,
    is_text,
    to_text,
)
from centroshare_core.tables.table import NO_ROWS, Table, TableLimits
from centroshare_schemas.options import ReadOptions

Record = tuple[int, list[str]]
"""A line number and the cells that start on it."""

# Enough of a wide table to tell names from numbers.
JUDGED_COLUMNS = 300
# Not names, though not numbers either: <0.5, #DIV/0!, TRUE, 2024-01-31.
VALUE = re.compile(r"[<>≤≥~]=?\s*[\d.,]+|#[A-Z/0]+[!?]|(?i:true|false)|\d[\d\s:/.,-]*")
UNIT = re.compile(
    r"[-–—]?|[(\[].*[)\]]|\D{1,6}/\D{1,6}\d?|[%‰°$€£].?|[kcmµμnd]?(?:m|g|l|s|mol|hz|pa|w|v)[23²³]?"
    r"|mmhg|bpm|ppm|kcal|lbs?|in|ft|px|h|min|sec|y|yrs?|years?|months?|days?|usd|eur|count|units?",
    re.IGNORECASE,
)

HEAD_ROWS = 100
ROWS_BETWEEN_CHECKS = 64
# A spreadsheet may export every one of its empty rows.
SHEET_ROWS = 1 << 20
LINES_IN_A_NOTE = 8
SUMMARY = re.compile(
    r"(?:grand |sub)?totals?|sum|summe|gesamt|totale?|totaal|average|mean|median|итого|合计|合計",
    re.IGNORECASE,
)


@dataclass
class Header:
    first_data_row: int
    """An index into the records."""
    cells: list[str] = field(default_factory=list)
    """As written; empty if there is no header."""
    line: int = 0
    has_names: bool = True
    notes: list[str] = field(default_factory=list)


def is_word(cell: str) -> bool:
    cell = cell.strip()
    return not (cell.lower() in MISSING_NUMBER or is_number(cell) or VALUE.fullmatch(cell))


def numeric_positions(records: Sequence[Record]) -> set[int]:
    """The columns that mostly hold numbers, judged on rows too far down to be titles."""
    balance: Counter[int] = Counter()
    seen = set()
    for _, cells in records[len(records) // 2 :]:
        for position, cell in enumerate(cells[:JUDGED_COLUMNS]):
            if is_number(cell):
                balance[position] += 1
                seen.add(position)
            elif is_word(cell):
                balance[position] -= 1
    # In a table of one or two rows, the names and titles themselves are among the judged.
    return seen if len(records) < 8 else {position for position in seen if balance[position] >= 0}


def find_header(records: Sequence[Record], numeric: set[int], line: int | None) -> Header:
    """`records` are the first that are not blank; `line` is the user's word on the matter."""
    if line == 0:
        return Header(0)
    if line is not None:
        if records[0][0] != line:
            raise InputError("header_line", f"line {line} is empty. Give the line of the names.")
        return _header_at(0, records, numeric)

    candidates = []
    for index, (_, cells) in enumerate(records):
        if _looks_like_names(cells, numeric, records):
            candidates.append(index)
        elif not cells[0].rstrip().endswith(":"):  # As in "Rows:, 150" above the table.
            numbers = sum(map(is_number, _at(cells, numeric)))
            if numbers > (0 if candidates else len(numeric) / 2):
                break
        if candidates and not numeric:
            break
    if not candidates:
        return _without_names(records, numeric)

    # Names differ from each other, where a row of groups or units repeats itself.
    best = max(candidates, key=lambda index: _rank(index, records))
    header = _header_at(best, records, numeric)
    following = header.first_data_row
    if following in candidates and records[following][1] != header.cells:
        raise InputError(
            "file",
            f"lines {header.line} and {records[following][0]} both have words above the numbers. "
            "Keep one row of names, or give its line with --header-line.",
        )
    if best:
        header.notes.insert(0, f"Skipped the text above the column names on line {header.line}.")
    return header


def _at(cells: Sequence[str], positions: set[int]) -> list[str]:
    return [cells[position] for position in positions if position < len(cells)]


def _looks_like_names(cells: list[str], numeric: set[int], records: Sequence[Record]) -> bool:
    if not numeric:
        width = mode(len(row) for _, row in reversed(records))
        filled = sum(map(is_word, cells))
        return filled > width / 2 and not _recurs(cells, records)
    above_numbers = [cell for cell in _at(cells, numeric) if is_word(cell)]
    words = len(above_numbers)
    if words > 1 and len(set(above_numbers)) == 1:
        return False  # A group's name, or a record that says "refused" throughout.
    unnamed_index = 0 in numeric and not cells[0].strip()
    lacks_row_names = len(cells) == max(numeric) > 1 and all(map(is_word, cells))
    if words + lacks_row_names + (unnamed_index and words > 0) <= len(numeric) / 2:
        return False
    return not _recurs(cells, records)


def _recurs(cells: list[str], records: Sequence[Record]) -> bool:
    """Whether most of a row's words turn up again below, as values do and names do not."""
    others = [row for _, row in records if len(row) == len(cells) and row != cells]
    words = [at for at, cell in enumerate(cells[:JUDGED_COLUMNS]) if is_word(cell)]
    repeated = sum(sum(row[at] == cells[at] for row in others) > 1 for at in words)
    return repeated >= len(words) / 2


def _rank(index: int, records: Sequence[Record]) -> tuple[bool, bool, int]:
    line, cells = records[index]
    is_units = index > 0 and _is_units(cells)
    touches_next = index + 1 < len(records) and records[index + 1][0] == line + 1
    is_comment = cells[0].startswith(("#", "sep=")) and len(cells[0]) > 1
    variety = len({cells[0], *filter(str.strip, cells)})  # An index has no name.
    return not (is_units or is_comment), touches_next, variety


def _is_units(cells: Sequence[str]) -> bool:
    return all(UNIT.fullmatch(cell.strip()) for cell in cells)


def _header_at(index: int, records: Sequence[Record], numeric: set[int]) -> Header:
    line, cells = records[index]
    header = Header(index + 1, cells, line)
    if index + 2 < len(records):
        next_line, below = records[index + 1]
        is_dashes = all(cell.strip() in ("", "-") for cell in below)
        if _is_units(below) and (is_dashes or any(map(is_word, _at(below, numeric)))):
            header.first_data_row += 1
            header.notes.append(f"Skipped line {next_line}, which holds units.")
    return header


def _without_names(records: Sequence[Record], numeric: set[int]) -> Header:
    start = 0
    if len(records[-1][1]) > 1:
        while start + 1 < len(records) and is_remark(records[start][1]):
            start += 1
    line, cells = records[start]
    notes = [f"Skipped the text above line {line}."] if start else []
    if _numbers_the_columns(cells, records[start + 1 :]):
        notes.append(f"Skipped line {line}, which numbers the columns.")
        return Header(start + 1, cells, line, has_names=False, notes=notes)
    if _is_a_scale(cells):
        raise InputError(
            "file",
            f"line {line} has evenly spaced numbers, which could be column names or data. "
            f"Give --header-line {line} if they are names, or --header-line 0 if not.",
        )
    notes.append(f"Found no column names, so line {line} is data. If not, give --header-line.")
    return Header(start, notes=notes)


def is_remark(cells: Sequence[str]) -> bool:
    """A title or a footnote: one cell of text, and nothing beside it."""
    filled = [cell for cell in cells if cell.strip()]
    return len(filled) == 1 and is_word(filled[0])


def _numbers_the_columns(cells: list[str], below: Sequence[Record]) -> bool:
    """Whether the row is the 0, 1, 2 that pandas writes for a frame with no names."""
    counted = cells if cells[0] else cells[1:]
    if not below or len(counted) < 2 or counted != [str(at) for at in range(len(counted))]:
        return False
    return not cells[0] or len(cells) > 4 or all("." in "".join(row) for _, row in below[:3])


def _is_a_scale(cells: Sequence[str]) -> bool:
    """Whether the numbers are like years or wavelengths, which people use as names."""
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    if len(numbers) < 2 or not all(re.fullmatch("[1-9][0-9]{2,3}", cell) for cell in numbers):
        return False
    steps = {int(second) - int(first) for first, second in pairwise(numbers)}
    return len(steps) == 1 and min(steps) > 0 and (len(numbers) > 2 or steps == {1})


class Body:
    """Iterate once for the data rows, each `width` cells long; then call `to_table`."""

    def __init__(
        self, records: Iterable[Record], options: ReadOptions, limits: TableLimits, notes: list[str]
    ) -> None:
        self._options, self._limits = options, limits
        filled = self._filled(records)
        head = list(islice(filled, HEAD_ROWS))
        if not head:
            raise InputError("file", NO_ROWS)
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
        first_line, last_line = self._options.header_line or 0, self._options.last_line
        skipped = set(self._options.skip_lines)
        most_blanks = None if self._limits.rows is None else self._limits.rows + SHEET_ROWS
        blanks = 0
        for record in records:
            line, cells = record
            if last_line and line > last_line:
                return
            if line >= first_line and line not in skipped and any(map(str.strip, cells)):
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
