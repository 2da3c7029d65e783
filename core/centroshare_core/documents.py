"""Small versioned JSON files: knowledge and saved models."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from centroshare_core.errors import InputError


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


def as_arrays(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.array(value, dtype=np.float64) for name, value in fields.items()}


def write_document(path: str | Path, version: int, content: Mapping[str, Any]) -> None:
    text = readable_json({"format_version": version, **content})
    Path(path).write_text(text + "\n", encoding="utf-8")


@contextmanager
def read_document(path: str | Path, version: int, kind: str) -> Iterator[dict[str, Any]]:
    """Yield the file's fields. A fault in using them means that the file is not of this kind."""
    stored = Path(path).read_bytes()
    try:
        document = json.loads(stored)
        if document.pop("format_version", version) != version:
            raise InputError(kind, "the file is in a newer format. Upgrade centroshare.")
        yield document
    except InputError:
        raise
    except (ValueError, AttributeError, TypeError, LookupError, RecursionError):
        raise InputError(kind, f"{Path(path).name} is not a centroshare {kind} file.") from None
