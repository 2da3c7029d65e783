"""What a workbook says about its cells beside their values, and how large it is once expanded.

The library that reads the values tells neither, and holds a whole sheet in memory.
"""

import io
import posixpath
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

from centroshare_core.errors import LimitError
from centroshare_core.tables.layout import MARGIN_ROWS
from centroshare_core.tables.table import SHEET_ROWS, TableLimits

Place = tuple[int, int]
"""A row and a column, from 0."""

# Cells of a sheet's rectangle for each one that is filled.
EMPTIEST = 100
PERCENT = "%"
WORKBOOK = "xl/workbook.xml"
BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
CELL = re.compile(rb"<(?:\w+:)?c\s([^<>]*?)(?:/>|>(.*?)</(?:\w+:)?c>)", re.DOTALL)
FILLED_CELL = re.compile(rb"<(?:\w+:)?c\s[^<>]*?\br=.([A-Za-z]{1,7})(\d{1,10})[^<>/]*>")
SHARED_TEXT = re.compile(rb"\bt=.s.[^<>]*>\s*<(?:\w+:)?v>(\d{1,10})<")
HIDDEN = re.compile(rb"<(?:\w+:)?(row|col)\s([^<>]*\bhidden=.(?:1|true)[^<>]*)>")
FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
SAVED_VALUE = re.compile(rb"<(?:\w+:)?v>([^<]+)<")
ATTRIBUTE = re.compile(rb"""(\w+)\s*=\s*["']([^"']*)""")
CHUNK_BYTES, LONGEST_TAG = 1 << 20, 512


@dataclass
class Markup:
    """Of one sheet."""

    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    formats: dict[Place, str] = field(default_factory=dict)
    """Those that change what a number means: PERCENT, or zeros to pad it with."""
    uncalculated: list[Place] = field(default_factory=list)
    merged: list[tuple[Place, Place]] = field(default_factory=list)


def open_markup(content: bytes, limits: TableLimits) -> Callable[[str], Markup]:
    """Refuse a workbook that is past the limits. What is returned takes a sheet's name."""
    if not content.startswith(b"PK"):
        return _xls(content, limits).__getitem__
    archive = zipfile.ZipFile(io.BytesIO(content))
    limits.check_bytes(sum(part.file_size for part in archive.infolist()))
    if "content.xml" in archive.namelist():
        return _ods(archive, limits).__getitem__
    workbook = ElementTree.fromstring(archive.read(WORKBOOK))
    if limits != TableLimits():
        _measure_xlsx(archive, limits)
    return lambda name: _xlsx(archive, workbook, name)


def _check_extent(rows: int, columns: int, n_filled: int, limits: TableLimits) -> None:
    limits.check_shape(max(rows - MARGIN_ROWS, 0), columns)
    if limits != TableLimits() and rows * columns > max(SHEET_ROWS, EMPTIEST * n_filled):
        raise LimitError(
            "file",
            f"has a sheet that reaches row {rows:,} and column {columns:,}, and is past the limit "
            f"of {EMPTIEST} empty cells for each filled one. Clear what lies far from the table.",
        )


def _meaning(number_format: str) -> str | None:
    unquoted = re.sub(r'"[^"]*"|\\.', "", number_format)
    return PERCENT if PERCENT in unquoted else unquoted if re.fullmatch("00+", unquoted) else None


def _measure_xlsx(archive: zipfile.ZipFile, limits: TableLimits) -> None:
    """By its cells, as a sheet's declared size is often wrong. Shared text counts fully."""
    uses: Counter[bytes] = Counter()
    for part in archive.infolist():
        rows = columns = n_filled = 0
        tail = b""
        with archive.open(part) as content:
            while chunk := content.read(CHUNK_BYTES):
                uses.update(SHARED_TEXT.findall(chunk))
                if cells := FILLED_CELL.findall(tail + chunk):
                    letters, numbers = map(set, zip(*cells, strict=True))
                    rows = max(rows, *map(int, numbers))
                    columns = max(columns, *map(column_number, letters))
                    n_filled += len(cells)
                    limits.check_shape(max(rows - MARGIN_ROWS, 0), columns)
                tail = chunk[-LONGEST_TAG:]
        _check_extent(rows, columns, n_filled, limits)
    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            texts = enumerate(re.split(rb"<(?:\w+:)?si\b", archive.read(name))[1:])
            limits.check_bytes(sum(len(text) * uses[b"%d" % at] for at, text in texts))


@lru_cache(1 << 15)
def column_number(letters: bytes) -> int:
    """From 1."""
    return sum((code - 64) * 26**power for power, code in enumerate(reversed(letters.upper())))


def related_parts(archive: zipfile.ZipFile, part: str) -> dict[str, str]:
    """The paths that a part of an xlsx file refers to, by the ids that it calls them."""
    folder, name = posixpath.split(part)
    if (links := f"{folder}/_rels/{name}.rels") not in archive.namelist():
        return {}
    return {
        link.attrib["Id"]: posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"]))[
            1:
        ]
        for link in ElementTree.fromstring(archive.read(links))
    }


def sheet_part(archive: zipfile.ZipFile, name: str) -> str:
    sheets = ElementTree.fromstring(archive.read(WORKBOOK)).iterfind("{*}sheets/{*}sheet")
    sheet = next(it for it in sheets if it.get("name") == name)
    return related_parts(archive, WORKBOOK)[_named(sheet)["id"]]


def _xlsx(archive: zipfile.ZipFile, workbook: ElementTree.Element, name: str) -> Markup:
    xml, markup = archive.read(sheet_part(archive, name)), Markup()
    for kind, tag in HIDDEN.findall(xml) if b"hidden=" in xml else ():
        said = dict(ATTRIBUTE.findall(tag))
        if kind == b"col":
            markup.hidden_columns.append(range(int(said[b"min"]) - 1, int(said[b"max"])))
        elif b"r" in said:
            markup.hidden_rows.append(range(int(said[b"r"]) - 1, int(said[b"r"])))

    styles = dict(_xlsx_styles(archive))
    if not (any(b's="%s"' % style in xml for style in styles) or FORMULA.search(xml)):
        return markup
    # A program that cannot calculate saves 0 for each formula, and asks for all to be calculated.
    is_stale = any(it.get("fullCalcOnLoad") for it in workbook.iterfind("{*}calcPr"))
    zeros, others = [], False
    # Most cells have neither. One that gives no style has style 0.
    is_styled = re.compile(
        b"" if b"0" in styles else rb"""=\s*["'](?:%s)["']""" % b"|".join(styles)
    )
    for tag, inside in CELL.findall(xml):
        if not (is_styled.search(tag) or FORMULA.search(inside)):
            continue
        said = dict(ATTRIBUTE.findall(tag))
        meaning, has_formula = styles.get(said.get(b"s", b"0")), FORMULA.search(inside)
        if not (meaning or has_formula) or b"r" not in said:
            continue
        letters = said[b"r"].rstrip(b"0123456789")
        place = int(said[b"r"][len(letters) :]) - 1, column_number(letters) - 1
        if meaning:
            markup.formats[place] = meaning
        if has_formula and (saved := SAVED_VALUE.search(inside)):
            zeros += [place] * (saved[1] == b"0")
            others |= saved[1] != b"0"
        elif has_formula and said.get(b"t") != b"str":
            markup.uncalculated.append(place)
    markup.uncalculated += zeros if is_stale and not others else []
    return markup


def _xlsx_styles(archive: zipfile.ZipFile) -> Iterator[tuple[bytes, str]]:
    if "xl/styles.xml" in archive.namelist():
        styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        formats = BUILT_IN_FORMATS | {it.attrib["numFmtId"]: it.attrib["formatCode"] for it in own}
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            if meaning := _meaning(formats.get(style.get("numFmtId", ""), "")):
                yield b"%d" % number, meaning


def _named(element: ElementTree.Element) -> dict[str, str]:
    """Its attributes, without their namespaces."""
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}


def _ods(archive: zipfile.ZipFile, limits: TableLimits) -> dict[str, Markup]:
    """An ods file writes a run of equal rows, cells or spaces once, with a count."""
    sheets: dict[str, Markup] = {}
    markup, size = Markup(), 0
    row = column = height = width = n_filled = n_declared = 0
    filled: list[tuple[range, dict[str, str], int]] = []
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        tag, said = element.tag.rpartition("}")[2], _named(element)
        is_hidden = said.get("visibility", "visible") != "visible"
        n_across = int(said.get("number-columns-repeated", 1))
        if tag == "table-column":
            markup.hidden_columns += [range(n_declared, n_declared + n_across)] * is_hidden
            n_declared += n_across
        elif tag in ("table-cell", "covered-table-cell"):
            if {"value-type", "formula"} & said.keys() or len(element):
                spaces = sum(int(_named(it).get("c", 1)) for it in element.iterfind(".//{*}s"))
                length = spaces + sum(map(len, [*element.itertext(), *said.values()]))
                filled.append((range(column, column + n_across), said, length))
            column += n_across
        elif tag == "table-row":
            rows = range(row, row := row + int(said.get("number-rows-repeated", 1)))
            markup.hidden_rows += [rows] * is_hidden
            for columns, about, length in filled:
                height, width = row, max(width, columns.stop)
                limits.check_shape(max(height - MARGIN_ROWS, 0), width)
                n_filled += len(rows) * len(columns)
                limits.check_bytes(size := size + length * len(rows) * len(columns))
                _mark_ods(markup, rows, columns, about)
            column, filled = 0, []
            element.clear()
        elif tag == "table":
            _check_extent(height, width, n_filled, limits)
            sheets[said.get("name", "")], markup = markup, Markup()
            row = height = width = n_filled = n_declared = 0
    return sheets


def _mark_ods(markup: Markup, rows: range, columns: range, said: dict[str, str]) -> None:
    places = ((row, column) for row in rows for column in columns)
    if "value-type" not in said:
        markup.uncalculated += places if "formula" in said else ()
    elif said["value-type"] == "percentage":
        markup.formats |= dict.fromkeys(places, PERCENT)
    if (span := int(said.get("number-rows-spanned", 1))) > 1:
        markup.merged.append(((rows[0], columns[0]), (rows[0] + span - 1, columns[0])))


def _xls(content: bytes, limits: TableLimits) -> dict[str, Markup]:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except Exception:  # Which kind depends on where the file is damaged.
        raise zipfile.BadZipFile from None
    meanings = [_meaning(_format_of(book, style)) for style in book.xf_list]
    sheets, size = {}, 0
    for sheet in book.sheets():
        values = [sheet.row_values(row) for row in range(sheet.nrows)]
        widths = [max((at + 1 for at, v in enumerate(row) if v != ""), default=0) for row in values]
        height = max((at + 1 for at, width in enumerate(widths) if width), default=0)
        n_filled = sum(len(row) - row.count("") for row in values)
        _check_extent(height, max(widths, default=0), n_filled, limits)
        size += sum(len(cell) for row in values for cell in row if isinstance(cell, str))
        limits.check_bytes(size)
        places = ((row, at) for row, width in enumerate(widths) for at in range(width))
        sheets[sheet.name] = Markup(
            [range(at, at + 1) for at, row in sheet.rowinfo_map.items() if row.hidden],
            [range(at, at + 1) for at, column in sheet.colinfo_map.items() if column.hidden],
            {at: meaning for at in places if (meaning := meanings[sheet.cell_xf_index(*at)])},
        )
    return sheets


def _format_of(book: Any, style: Any) -> str:
    return getattr(book.format_map.get(style.format_key), "format_str", None) or ""
