"""The keyword arguments of `cluster` and `submit`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, TypedDict

from centroshare_core.errors import InputError
from centroshare_core.tables import ReadOptions, Table, as_table, read_table


class Options(TypedDict, total=False):
    """They mean what the fields of `POST /jobs` with these names mean."""

    algorithm: str
    n_clusters: int | None
    params: Mapping[str, Any]
    scaling: str
    seed: int | None
    true_labels: Any
    features: Sequence[str] | None
    columns: Sequence[str] | None
    ignore: Sequence[str]
    truth: str | None
    rename: Mapping[str, str]
    missing: Mapping[str, Sequence[float | str]]
    categorical: Sequence[str]
    allow_partial: bool
    sheet: str | int | None
    decimal: str | None
    encoding: str | None
    delimiter: str | None
    header_line: int | None


def open_table(data: Any, options: Options) -> tuple[Table, dict[str, Any]]:
    """Read a path, a frame or an array. Also gives the options that are not about reading."""
    rest: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if unknown := sorted(rest.keys() - Options.__annotations__.keys()):
        raise InputError(unknown[0], "is not an option. An algorithm's own go in params={...}.")
    reading = ReadOptions(**take(rest, ReadOptions))
    table = read_table(data, reading) if isinstance(data, str | os.PathLike) else data
    return as_table(table, rest.pop("features", None)), rest


def take(options: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Remove and return the options that are fields of the dataclass `kind`."""
    return {each.name: options.pop(each.name) for each in fields(kind) if each.name in options}
