"""Open a file, tell its format by its first bytes, and hand it to that format's reader."""

import gzip
import io
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from centroshare_core.errors import InputError
from centroshare_core.tables.delimited import read_delimited
from centroshare_core.tables.excel import read_workbook
from centroshare_core.tables.npy import read_npy
from centroshare_core.tables.parquet import read_parquet
from centroshare_core.tables.table import Table, TableLimits, as_table
from centroshare_schemas.options import ReadOptions

GZIP = b"\x1f\x8b"
CHUNK_BYTES = 1 << 20
READERS = {b"PK\x03\x04": read_workbook, b"PAR1\x15": read_parquet, b"\x93NUMPY": read_npy}
UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"%PDF": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x80\x04": "a pickle",
    b"\x80\x05": "a pickle",
    b'{"': "JSON",
    b"{\n": "JSON",
    b"[{": "JSON",
    b"[[": "JSON",
    b"[\n": "JSON",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    GZIP: "compressed twice",
}


def read_table(
    source: str | os.PathLike[str] | BinaryIO,
    options: ReadOptions = ReadOptions(),
    limits: TableLimits = TableLimits(),
) -> Table:
    """Read CSV, TSV, xlsx, Parquet or npy, gzipped or not, from a path or a seekable stream."""
    if not isinstance(source, str | os.PathLike):
        return _read(source, options, limits)
    try:
        stream = Path(source).expanduser().open("rb")
    except OSError as error:
        raise InputError("file", f"cannot open {source}: {error.strerror}.") from None
    with stream:
        # A pipe, such as /dev/stdin, cannot be read twice.
        return _read(stream if stream.seekable() else io.BytesIO(stream.read()), options, limits)


def open_table(
    data: Any, options: ReadOptions = ReadOptions(), features: Sequence[str] | None = None
) -> Table:
    """The table of a path, a frame or an array. `features` replaces its columns' names."""
    is_path = isinstance(data, str | os.PathLike)
    return as_table(read_table(data, options) if is_path else data, features)


def _read(stream: BinaryIO, options: ReadOptions, limits: TableLimits) -> Table:
    try:
        return _read_by_format(stream, options, limits)
    except InputError as error:
        # `from None` only hides a library's error, which may hold the file's contents.
        error.__context__ = None
        raise


def _read_by_format(stream: BinaryIO, options: ReadOptions, limits: TableLimits) -> Table:
    if _first_bytes(stream).startswith(GZIP):
        stream = _decompress(stream, limits)
    limits.check_bytes(stream.seek(0, os.SEEK_END))
    start = _first_bytes(stream)
    for signature, kind in UNSUPPORTED.items():
        if start.startswith(signature):
            raise InputError("file", f"is {kind}. Save the table as CSV, xlsx, Parquet or npy.")
    reader = next((READERS[key] for key in READERS if start.startswith(key)), read_delimited)
    return reader(stream, options, limits)


def _first_bytes(stream: BinaryIO) -> bytes:
    stream.seek(0)
    start = stream.read(16)
    stream.seek(0)
    return start


def _decompress(stream: BinaryIO, limits: TableLimits) -> BinaryIO:
    try:
        with gzip.GzipFile(fileobj=stream, mode="rb") as content:
            if limits.decompressed_bytes is not None:
                # Measured before it is kept, so that a refusal costs no memory.
                while content.read(CHUNK_BYTES):
                    limits.check_bytes(content.tell())
                content.seek(0)
            return io.BytesIO(content.read())
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("file", "is a damaged or incomplete gzip file. Copy it again.") from None
