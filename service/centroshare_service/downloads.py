"""Stream a stored result in the format that the caller accepts, a block of rows at a time."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import mimeparse
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from fastapi import Depends, Request
from pydantic_core import to_json

from centroshare_core.assignment import Assignment
from centroshare_core.tables.write import write_delimited
from centroshare_core.utils import serialization
from centroshare_schemas.problems import Code
from centroshare_service.dependencies import JSON
from centroshare_storage.errors import Refusal

CSV, PARQUET = "text/csv", "application/vnd.apache.parquet"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
SUFFIXES = {CSV: "csv", XLSX: "xlsx", PARQUET: "parquet", serialization.MEDIA_TYPE: "bin"}
PARQUET_ALIAS = re.compile(r"application/(x-)?parquet")
# Small enough that formatting one never holds the interpreter for long.
TEXT_BLOCK_BYTES = 256 << 10
BINARY_BLOCK_BYTES = 4 << 20
NUMBERS_AT_ONCE = 32_768


def negotiating(formats: Collection[str]) -> Any:
    """A dependency: the format that the `Accept` header prefers. Among equals, the first."""

    async def negotiate(request: Request) -> str:
        accept = PARQUET_ALIAS.sub(PARQUET, (request.headers.get("accept") or "*/*").lower())
        with suppress(mimeparse.MimeTypeParseException):
            if chosen := mimeparse.best_match([*formats][::-1], accept):
                return str(chosen)
        raise Refusal(Code.NOT_ACCEPTABLE, f"A result comes as {', '.join(formats)}.", "Accept")

    return Depends(negotiate)


def attachment(name: str) -> dict[str, str]:
    """The header that has a browser save a reply as it is. The name holds no user's text."""
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def stream_result(file: BinaryIO, media_type: str) -> Iterator[bytes]:
    with file:
        yield from FORMATS[media_type](file)


def _blocks(file: BinaryIO, size: int) -> tuple[dict[str, Any], Iterator[Assignment]]:
    header, _ = serialization.read_header(file)
    names, blocks = header["result"]["cluster_names"], serialization.read_blocks(file, size)
    return header, (Assignment.from_records(rows, names) for rows in blocks)


def _as_stored(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(BINARY_BLOCK_BYTES), b"")


def _as_json(file: BinaryIO) -> Iterator[bytes]:
    """The memberships stream through. The narrow columns are collected, and follow them."""
    narrow: dict[str, list[Any]] = {}
    start = 0
    header, blocks = _blocks(file, TEXT_BLOCK_BYTES)
    for block in blocks:
        opening = b"," if start else to_json(header["result"])[:-1] + b',"memberships":['
        yield opening + to_json(block.memberships.tolist())[1:-1]
        for name, values in block.row_lists(header["rough"], start).items():
            narrow.setdefault(name, []).append(values)
        start += len(block.labels)
    yield b"]"
    for name, parts in narrow.items():
        yield b"," + to_json(name) + b":"
        yield from _json_lists(parts)
    yield b"}"


def _json_lists(parts: list[Any]) -> Iterator[bytes]:
    """Join the blocks' parts of one list, or of a list for each cluster."""
    yield b"["
    if isinstance(parts[0], list):
        for number, cluster_parts in enumerate(zip(*parts, strict=True)):
            yield b"," * bool(number) + b"".join(_json_lists(list(cluster_parts)))
    else:
        values = np.concatenate(parts)
        for start in range(0, len(values), NUMBERS_AT_ONCE):
            yield b"," * bool(start) + to_json(values[start:][:NUMBERS_AT_ONCE].tolist())[1:-1]
    yield b"]"


def _as_csv(file: BinaryIO) -> Iterator[bytes]:
    for number, block in enumerate(_blocks(file, TEXT_BLOCK_BYTES)[1]):
        text = io.BytesIO()
        write_delimited(_arrow(block), text, header=not number)
        yield text.getvalue()


def _as_parquet(file: BinaryIO) -> Iterator[bytes]:
    written, parts = io.BytesIO(), map(_arrow, _blocks(file, BINARY_BLOCK_BYTES)[1])
    first = next(parts)
    with pq.ParquetWriter(written, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            yield written.getvalue()
            written.seek(0)  # Arrow counts the bytes itself, so the footer's offsets stay right.
            written.truncate()
            writer.write_table(part)
    yield written.getvalue()


def _arrow(block: Assignment) -> pa.Table:
    return pa.Table.from_pandas(pd.DataFrame(block.columns()), preserve_index=False)


FORMATS: dict[str, Callable[[BinaryIO], Iterator[bytes]]] = {
    JSON: _as_json,
    CSV: _as_csv,
    PARQUET: _as_parquet,
    serialization.MEDIA_TYPE: _as_stored,
}
