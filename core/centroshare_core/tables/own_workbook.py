"""Add columns to the sheet of an xlsx file that a table was read from, and change nothing else.

A library that loads a workbook and saves it drops whatever it does not model, such as charts and
pivot tables. So the new cells are spliced into the one sheet's XML, and every other part of the
archive is copied. They hold their own text, and use only styles that the workbook already has.
"""

import copy
import io
import math
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter.utility import xl_col_to_name

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import Cells, is_text
from centroshare_core.tables.earlier import ANSWER, Earlier
from centroshare_core.tables.markup import ATTRIBUTE, column_number, related_parts, sheet_part
from centroshare_core.tables.sheet_cells import cells_by_line
from centroshare_core.tables.table import Table
from centroshare_core.tables.write import SHEET_COLUMNS

# In characters.
USUAL_WIDTH, WIDEST = 9, 40
# A column's width counts the margins of its cells.
MARGINS = 3
ROW_PIXELS, COLUMN_PIXELS, DRAWING_UNITS_A_PIXEL = 20, 64, 9525

SHEET_DATA = re.compile(rb"<([\w.-]+:|)sheetData\b[^>]*>(.*)</\1sheetData\s*>", re.DOTALL)
ROW = re.compile(rb"<(?:[\w.-]+:)?row(?:\s[^>]*)?>")
CELL = re.compile(rb"<([\w.-]+:|)c(\s[^>]*?|)(?:/>|>(.*?)</\1c\s*>)", re.DOTALL)
FORMULA = re.compile(rb"<(?:[\w.-]+:)?f\b")
COLUMN = re.compile(rb"<(?:[\w.-]+:)?col\s([^>]*)>")
REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)""")
SPANS = re.compile(rb"""\sspans\s*=\s*["'][^"']*["']""")
AREA = rb"""\sref\s*=\s*["']([A-Z]+)(\d+)(?::([A-Z]+)(\d+))?"""
DIMENSION = re.compile(rb"<(?:[\w.-]+:)?dimension" + AREA)
# What stands on cells that may be empty. `location` is a pivot table's.
CLAIM = re.compile(rb"<(?:[\w.-]+:)?(?:mergeCell|hyperlink|comment|table|location)\b[^>]*?" + AREA)
COMMENT_OR_CDATA = re.compile(rb"<!--.*?-->|<!\[CDATA\[(.*?)\]\]>", re.DOTALL)


class Row(NamedTuple):
    """Positions in the sheet's XML."""

    start: int
    cells_start: int
    cells_end: int


class Area(NamedTuple):
    lines: range
    columns: range
    """From 0."""


def add_columns(table: Table, added: pa.Table, stream: BinaryIO) -> None:
    """Write the table's workbook, with columns in the first free place to the table's right."""
    try:
        _add_columns(table, added, stream)
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError):  # In a part that was not read.
        raise InputError("file", "is a damaged workbook. Save it again, or write CSV.") from None


def _add_columns(table: Table, added: pa.Table, stream: BinaryIO) -> None:
    assert table.workbook is not None
    assert table.sheet is not None
    assert table.lines is not None
    with zipfile.ZipFile(io.BytesIO(table.workbook)) as archive:
        path = sheet_part(archive, table.sheet)
        sheet = Sheet(archive.read(path))
        lines = range(table.heading_line or table.lines[0], table.lines[-1] + 1)
        named = [place for place, name in zip(table.places, table.headings, strict=True) if name]
        last = max(named or table.places)

        areas = [*_claimed(sheet.tail), *_overflows(table, lines, last)]
        for part in related_parts(archive, path).values():
            if part.endswith(".xml") and part in archive.namelist():
                areas += [*_claimed(xml := archive.read(part)), *_drawn(xml)]
        taken = [area.columns for area in areas if _overlap(area.lines, lines)]
        taken += [*sheet.hidden_columns(), *sheet.filled_columns(lines, last)]

        # A round of checks takes the columns of the round before, so formulas still find them.
        earlier = Earlier.of(table) if ANSWER in added.column_names else Earlier({})
        reused = {name: table.places[at] for name, at in earlier.positions.items()}
        fresh = [name for name in added.column_names if name not in reused]
        spare = [place for name, place in reused.items() if name not in added.column_names]
        free = _first_free(last + 1, max(len(fresh) - len(spare), 0), taken)
        places = reused | dict(zip(fresh, [*spare, *free], strict=False))
        order = sorted(added.column_names, key=places.__getitem__)
        columns = [places[name] for name in order]
        own = tuple(
            h for at, h in enumerate(table.headings) if at not in earlier.positions.values()
        )
        names = _distinct([name + earlier.number for name in order], own)
        added = added.select(order).rename_columns(names)

        cells = sheet.new_cells(added, table.lines, columns)
        if line := table.heading_line:
            headings = pa.table({name: [name] for name in added.column_names})
            cells |= sheet.new_cells(headings, np.array([line]), columns, sheet.style(line, last))
        widths = dict(zip(columns, _widths(added), strict=True))
        edited = sheet.with_cells(cells, {at: widths[at] for at in free}, {*reused.values()})

        with zipfile.ZipFile(stream, "w") as written:
            written.comment = archive.comment
            for entry in archive.infolist():
                content = edited if entry.filename == path else archive.read(entry)
                written.writestr(copy.copy(entry), content, compresslevel=3)


class Sheet:
    """A sheet's XML, as bytes. A row or a cell that gives no reference follows the one before."""

    def __init__(self, xml: bytes) -> None:
        if b"<!" in xml:  # Either may hold what looks like a tag.
            xml = COMMENT_OR_CDATA.sub(lambda it: escape((it[1] or b"").decode()).encode(), xml)
        if not (data := SHEET_DATA.search(xml)):
            raise InputError("file", "has a sheet in an unusual encoding. Save it again as xlsx.")
        self.xml, self.prefix = xml, data[1].decode()
        self.head, self.tail = xml[: data.start()], xml[data.end() :]
        self.rows: dict[int, Row] = {}
        line, tags = 0, [*ROW.finditer(xml, *data.span(2))]
        for tag, end in zip(tags, [*(tag.start() for tag in tags[1:]), data.end(2)], strict=True):
            line = int(given[2]) if (given := REFERENCE.search(tag[0])) else line + 1
            if not tag[0].endswith(b"/>"):
                self.rows[line] = Row(tag.start(), tag.end(), xml.rfind(b"</", tag.end(), end))
        self._cell_tag = b"<%sc " % data[1]

    def filled_columns(self, lines: range, after: int) -> set[range]:
        """Those past a column that have a value or a formula on any of some lines."""
        rows = [row for line in lines if (row := self.rows.get(line))]
        return {
            range(column, column + 1)
            for row in rows
            if not self._ends_by(row, after)
            for column, cell in _cells(self.xml[row.cells_start : row.cells_end])
            if column > after and (cell[3] or b"").strip()
        }

    def hidden_columns(self) -> list[range]:
        return [
            range(int(said[b"min"]) - 1, int(said[b"max"]))
            for said in self._declared_columns()
            if said.get(b"hidden") in (b"1", b"true") or not float(said.get(b"width", 1))
        ]

    def style(self, line: int, column: int) -> int:
        row = self.rows[line]
        cell = dict(_cells(self.xml[row.cells_start : row.cells_end])).get(column)
        return int(dict(ATTRIBUTE.findall(cell[2] if cell else b"")).get(b"s", 0))

    def new_cells(
        self, added: pa.Table, lines: np.ndarray, columns: Sequence[int], style: int = 0
    ) -> dict[int, bytes]:
        """The XML to add to each line. A missing value has no cell."""
        styles = dict.fromkeys(columns, style)
        rows = cells_by_line(added, lines, columns, styles, self.prefix).cast(pa.large_binary())
        return dict(zip(lines.tolist(), rows.to_pylist(), strict=True))

    def with_cells(
        self, cells: Mapping[int, bytes], widths: Mapping[int, int], reused: Collection[int]
    ) -> bytes:
        """The whole sheet, with new cells in `reused` columns and those whose widths are given."""
        xml, first = self.xml, min([*widths, *reused])
        pieces, done = [self._head(widths) if widths else self.head], len(self.head)
        for line, row in self.rows.items():
            if added := cells.get(line):
                own = xml[row.cells_start : row.cells_end]
                both = own + added if self._ends_by(row, first - 1) else _merged(own, added, reused)
                # The span of a row's cells is only a hint, which a sheet can do without.
                tag = SPANS.sub(b"", xml[row.start : row.cells_start])
                pieces += xml[done : row.start], tag, both
                done = row.cells_end
        return b"".join([*pieces, xml[done:]])

    def _ends_by(self, row: Row, column: int) -> bool:
        """Whether the row's last cell says that it is no further right. Most rows' do."""
        start = self.xml.rfind(self._cell_tag, row.cells_start, row.cells_end)
        cell = CELL.match(self.xml, start, row.cells_end) if start >= 0 else None
        given = cell and cell.end() == row.cells_end and REFERENCE.search(cell[2])
        return bool(given and column_number(given[1]) - 1 <= column)

    def _declared_columns(self) -> list[dict[bytes, bytes]]:
        return [dict(ATTRIBUTE.findall(tag)) for tag in COLUMN.findall(self.head)]

    def _head(self, widths: Mapping[int, int]) -> bytes:
        """With the extent that the sheet declares, and the widths of the new columns."""
        head, p = self.head, self.prefix.encode()
        if extent := DIMENSION.search(head):
            right = max(column_number(extent[3] or extent[1]) - 1, *widths)
            corner = xl_col_to_name(right).encode() + (extent[4] or extent[2])
            head = head[: extent.end(2)] + b":" + corner + head[extent.end() :]

        # Declarations may not overlap, so one that covers the new columns is cut around them.
        first, last = min(widths) + 1, max(widths) + 1
        spans = [
            (at + 1, at + 1, {b"width": b"%d" % width, b"customWidth": b"1"})
            for at, width in widths.items()
        ]
        for said in self._declared_columns():
            low, high = int(said.pop(b"min")), int(said.pop(b"max"))
            spans += (low, min(high, first - 1), said), (max(low, last + 1), high, said)
        declared = b"".join(
            b'<%scol min="%d" max="%d"%s/>'
            % (p, low, high, b"".join(b' %s="%s"' % pair for pair in said.items()))
            for low, high, said in sorted(spans, key=lambda span: span[0])
            if low <= high
        )
        # They are the last thing before the rows.
        head = re.split(rb"<(?:[\w.-]+:)?cols\b", head)[0]
        return head + b"<%scols>%s</%scols>" % (p, declared, p)


def _cells(xml: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
    """A row's cells, each with its column."""
    column = -1
    for cell in CELL.finditer(xml):
        column = column_number(given[1]) - 1 if (given := REFERENCE.search(cell[2])) else column + 1
        yield column, cell


def _merged(own: bytes, added: bytes, reused: Collection[int]) -> bytes:
    """Both rows' cells in order. New ones replace the empty and the reused, but never a formula."""
    old = dict(_cells(own))
    formulas = {at: old[at] for at in reused if at in old and FORMULA.search(old[at][0])}
    cells = {at: cell for at, cell in old.items() if at not in reused}
    cells |= dict(_cells(added)) | formulas
    end = max((cell.end() for cell in old.values()), default=0)
    return b"".join(cells[column][0] for column in sorted(cells)) + own[end:]


def _longest(cells: Cells) -> int:
    return (pc.max(pc.utf8_length(cells)).as_py() or 0) if is_text(cells) else 0


def _widths(added: pa.Table) -> Iterator[int]:
    for name, cells in zip(added.column_names, added.columns, strict=True):
        yield min(max(len(name), _longest(cells)) + MARGINS, WIDEST)


def _distinct(names: list[str], headings: tuple[str, ...]) -> list[str]:
    """All get a number if the table has any of them, as one that was clustered before does."""
    taken, numbered, number = {heading.casefold() for heading in headings}, names, 1
    while not taken.isdisjoint(map(str.casefold, numbered)):
        number += 1
        numbered = [f"{name} ({number})" for name in names]
    return numbered


def _claimed(xml: bytes) -> Iterator[Area]:
    for left, top, right, bottom in CLAIM.findall(xml):
        columns = range(column_number(left) - 1, column_number(right or left))
        yield Area(range(int(top), int(bottom or top) + 1), columns)


def _drawn(xml: bytes) -> Iterator[Area]:
    """Where charts and pictures would cover new cells."""
    if b"CellAnchor" not in xml:
        return
    for anchor in ElementTree.fromstring(xml).iterfind(".//{*}from/.."):
        corners = [
            (int(corner.findtext("{*}row", "0")), int(corner.findtext("{*}col", "0")))
            for corner in (*anchor.iterfind("{*}from"), *anchor.iterfind("{*}to"))
        ]
        (top, left), (bottom, right) = corners[0], corners[-1]
        for size in anchor.iterfind("{*}ext"):  # In place of a second corner.
            bottom += math.ceil(int(size.get("cy", 0)) / DRAWING_UNITS_A_PIXEL / ROW_PIXELS)
            right += math.ceil(int(size.get("cx", 0)) / DRAWING_UNITS_A_PIXEL / COLUMN_PIXELS)
        yield Area(range(top + 1, bottom + 2), range(left, right + 1))


def _overflows(table: Table, lines: range, last: int) -> Iterator[Area]:
    """A note beside the table runs on over empty cells, and a new neighbour would cut it short."""
    for at, place in enumerate(table.places):
        is_apart = at > 0 and table.places[at - 1] < place - 1
        if place > last or is_apart:
            length = min(_longest(table.cells(at)), 2 * WIDEST)
            yield Area(lines, range(place, place + math.ceil(length / USUAL_WIDTH)))


def _overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def _first_free(start: int, n_columns: int, taken: list[range]) -> range:
    for columns in sorted(taken, key=lambda columns: columns.start):
        if _overlap(columns, range(start, start + n_columns)):
            start = columns.stop
    if start + n_columns > SHEET_COLUMNS:
        raise InputError(
            "output",
            f"the sheet has no {n_columns:,} empty, visible columns to the right of the table. "
            "Make room there, or write CSV instead.",
        )
    return range(start, start + n_columns)
