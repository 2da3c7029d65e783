"""The two stored forms, each with a version. Nothing is pickled.

A *document* is a small JSON file: knowledge or a model. A *bundle* is one line of JSON followed by
arrays in npy format: tasks and results are stored so, and the SDK downloads results so.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from centroshare_core.errors import CentroshareError, InputError


def canonical_json(value: Any) -> bytes:
    """The one spelling that is hashed or signed: sorted keys, no spaces, ASCII."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def readable_json(value: Any, indent: str = "") -> str:
    """One field or matrix row to a line, so that a person can check what it holds."""
    inner = indent + "  "
    if isinstance(value, Mapping) and value:
        lines = [f"{readable_json(name)}: {readable_json(v, inner)}" for name, v in value.items()]
        opening, closing = "{}"
    elif isinstance(value, list) and value and isinstance(value[0], list):
        lines = [readable_json(row, inner) for row in value]
        opening, closing = "[]"
    else:
        return json.dumps(value, ensure_ascii=False)
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"


def as_arrays(fields: Mapping[str, Any], without: Collection[str] = ()) -> dict[str, Any]:
    return {name: np.array(v, np.float64) for name, v in fields.items() if name not in without}


def write_document(path: str | Path, version: int, content: Mapping[str, Any]) -> None:
    text = readable_json({"format_version": version, **content})
    Path(path).write_text(text + "\n", encoding="utf-8")


@contextmanager
def read_document(path: str | Path, newest: int, kind: str) -> Iterator[dict[str, Any]]:
    """Yield the file's fields. A fault in using them means that the file is not of this kind."""
    stored = Path(path).read_bytes()
    try:
        document = json.loads(stored)
        if document.pop("format_version", newest) not in range(1, newest + 1):
            raise InputError(kind, "the file is in a newer format. Upgrade centroshare.")
        yield document
    except InputError:
        raise
    except (ValueError, AttributeError, TypeError, LookupError, RecursionError):
        raise InputError(kind, f"{Path(path).name} is not a centroshare {kind} file.") from None


BUNDLE_VERSION = 1
MEDIA_TYPE = "application/vnd.centroshare.bundle"

Arrays = dict[str, NDArray[Any]]


class Writable(Protocol):
    def write(self, data: Any, /) -> object: ...


def write_bundle(stream: Writable, facts: Mapping[str, Any], arrays: Arrays) -> None:
    header = {"format_version": BUNDLE_VERSION, "facts": facts, "arrays": list(arrays)}
    stream.write(json.dumps(header, allow_nan=False).encode() + b"\n")
    for array in arrays.values():
        array = np.ascontiguousarray(array)
        npy.write_array_header_2_0(stream, npy.header_data_from_array_1_0(array))
        stream.write(array.reshape(-1).view(np.uint8))


def read_header(stream: BinaryIO) -> tuple[dict[str, Any], list[str]]:
    """The facts, and the names of the arrays that follow."""
    header = json.loads(stream.readline())
    if header["format_version"] != BUNDLE_VERSION:
        raise CentroshareError("The data is in a newer format. Upgrade centroshare.")
    return header["facts"], header["arrays"]


def read_bundle(stream: BinaryIO) -> tuple[dict[str, Any], Arrays]:
    facts, names = read_header(stream)
    return facts, {name: read_array(stream) for name in names}


def read_array(stream: BinaryIO) -> NDArray[Any]:
    return _fill(stream, *_array_header(stream))


def read_blocks(stream: BinaryIO, block_bytes: int) -> Iterator[NDArray[Any]]:
    """The next array, a few of its rows at a time."""
    (length, *rest), dtype = _array_header(stream)
    step = max(1, block_bytes // (dtype.itemsize * int(np.prod(rest))))
    for start in range(0, length, step):
        yield _fill(stream, (min(step, length - start), *rest), dtype)


def _array_header(stream: BinaryIO) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy.read_magic(stream)
    shape, _, dtype = npy.read_array_header_2_0(stream)
    return shape, dtype


def _fill(stream: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    array = np.empty(shape, dtype)
    if stream.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:
        raise CentroshareError("The data ends early.")
    return array
