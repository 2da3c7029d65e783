"""Stream a stored result in the format that the caller accepts, a block of rows at a time."""

import io
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_json

from centroshare_core.assignment import Assignment
from centroshare_core.tables.write import write_delimited
from centroshare_core.utils import serialization
from centroshare_schemas.problems import Code
from centroshare_service.bodies import JSON
from centroshare_storage.errors import Refusal

CSV, PARQUET = "text/csv", "application/vnd.apache.parquet"
# Small enough that formatting one never holds the interpreter for long.
TEXT_BLOCK_BYTES = 256 << 10
BINARY_BLOCK_BYTES = 4 << 20
NUMBERS_AT_ONCE = 32_768


def negotiate(accept: str | None) -> str:
    def quality(offer: str) -> float:
        weight = offer.replace(" ", "").partition(";q=")[2]
        return -float(weight) if weight.replace(".", "", 1).isdecimal() else -1.0

    for offer in sorted((accept or JSON).lower().split(","), key=quality):
        name = offer.partition(";")[0].strip()
        if quality(offer) and (chosen := ALIASES.get(name, name)) in FORMATS:
            return chosen
    raise Refusal(Code.NOT_ACCEPTABLE, f"A result comes as {', '.join(FORMATS)}.", "Accept")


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


class _Drain(io.RawIOBase):
    """Takes Parquet's writes and hands them on. It must count, since the footer holds offsets."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._position = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def _as_parquet(file: BinaryIO) -> Iterator[bytes]:
    drain, parts = _Drain(), map(_arrow, _blocks(file, BINARY_BLOCK_BYTES)[1])
    first = next(parts)
    with pq.ParquetWriter(drain, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            yield drain.take()
            writer.write_table(part)
    yield drain.take()


def _arrow(block: Assignment) -> pa.Table:
    return pa.Table.from_pandas(pd.DataFrame(block.columns()), preserve_index=False)


FORMATS: dict[str, Callable[[BinaryIO], Iterator[bytes]]] = {
    JSON: _as_json,
    CSV: _as_csv,
    PARQUET: _as_parquet,
    serialization.MEDIA_TYPE: _as_stored,
}
ALIASES = {
    "*/*": JSON,
    "application/*": JSON,
    "text/*": CSV,
    "application/parquet": PARQUET,
    "application/x-parquet": PARQUET,
}
