"""Measure a workbook before it is opened, as its reader holds a whole sheet in memory."""

import re
import zipfile
import zlib
from typing import IO, BinaryIO

from centroshare_core.errors import InputError
from centroshare_core.tables.limits import Limits

NOT_A_WORKBOOK = "is a zip archive or a damaged workbook. Unpack it, or save it again as xlsx."
CHUNK_BYTES = 1 << 20
LONGEST_TAG = 512
# Rows above and below the data count towards a sheet's size, but not towards the table's.
MARGIN_ROWS = 100
DECLARED_END = re.compile(rb"<(?:\w+:)?dimension ref=.(?:\w+:)?([A-Z]{1,7})(\d{1,10})")
FILLED_CELL = re.compile(rb"<(?:\w+:)?c\s[^<>]*?\br=.([A-Za-z]{1,7})(\d{1,10})[^<>/]*>")


def check_workbook_size(stream: BinaryIO, limits: Limits) -> None:
    try:
        with zipfile.ZipFile(stream) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise InputError("file", NOT_A_WORKBOOK)
            limits.check_bytes(sum(part.file_size for part in archive.infolist()))
            if limits != Limits():
                for part in archive.infolist():
                    with archive.open(part) as content:
                        _check_part(content, limits)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError, OSError):
        raise InputError("file", NOT_A_WORKBOOK) from None


def _check_part(content: IO[bytes], limits: Limits) -> None:
    """The declared size refuses at once; the cells are scanned too, as it is often wrong."""
    rows = columns = 0
    tail = b""
    while chunk := content.read(CHUNK_BYTES):
        if corners := DECLARED_END.findall(chunk) + FILLED_CELL.findall(tail + chunk):
            letters, numbers = map(set, zip(*corners, strict=True))
            rows = max(rows, *map(int, numbers))
            columns = max(columns, *map(_column_number, letters))
            limits.check_shape(max(rows - MARGIN_ROWS, 0), columns)
        tail = chunk[-LONGEST_TAG:]


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**power for power, code in enumerate(reversed(letters.upper())))
