"""Write a table as a new xlsx file.

XlsxWriter makes the workbook with an empty sheet. It would take five times as long over the cells.
"""

import io
import zipfile
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import xlsxwriter
from xlsxwriter.utility import xl_range

from centroshare_core.tables.cells import TEXT
from centroshare_core.tables.sheet_cells import cells_by_line, joined

SHEET = "xl/worksheets/sheet1.xml"
TIME_FORMATS = {
    pa.types.is_timestamp: "yyyy-mm-dd hh:mm:ss",
    pa.types.is_date: "yyyy-mm-dd",
    pa.types.is_time: "hh:mm:ss",
    pa.types.is_duration: "[h]:mm:ss",
}


def write_new_workbook(table: pa.Table, stream: BinaryIO) -> None:
    empty, styles = _empty_workbook(table.schema)
    names = pa.table([[name] for name in table.column_names], names=table.column_names)
    rows = [*_rows(names, 1, {}), *_rows(table, 2, styles)]
    extent = xl_range(0, 0, len(table), table.num_columns - 1).encode()
    with zipfile.ZipFile(empty) as archive, zipfile.ZipFile(stream, "w") as written:
        for entry in archive.infolist():
            content = archive.read(entry)
            if entry.filename == SHEET:
                head, tail = content.split(b"<sheetData/>")
                head = head.replace(b'<dimension ref="A1"', b'<dimension ref="%s"' % extent)
                content = b"".join([head, b"<sheetData>", *rows, b"</sheetData>", tail])
            written.writestr(entry, content, compresslevel=3)


def _empty_workbook(schema: pa.Schema) -> tuple[BinaryIO, dict[int, int]]:
    """Also the style of each column of times."""
    file = io.BytesIO()
    formats: dict[int, Any] = {}
    with xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        for is_kind, form in TIME_FORMATS.items():
            style = workbook.add_format({"num_format": form})
            formats |= {at: style for at, kind in enumerate(schema.types) if is_kind(kind)}
        for column in range(len(schema)):
            # Excel shows #### for a date in a narrow column.
            sheet.set_column(column, column, 19 if column in formats else 12, formats.get(column))
    return file, {column: each.xf_index for column, each in formats.items()}


def _rows(table: pa.Table, first_line: int, styles: dict[int, int]) -> list[bytes]:
    lines = np.arange(len(table)) + first_line
    cells = cells_by_line(table, lines, range(table.num_columns), styles)
    rows = joined('<row r="', pa.array(lines).cast(TEXT), '">', cells, "</row>")
    return list(rows.cast(pa.large_binary()).to_pylist())
