"""What a caller may say about a file and its columns."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from centroshare_core.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """Settles a file that can be read in more than one way. None leaves it to the reader."""

    sheet: str | int | None = None
    """A sheet's name, or its position from 1."""
    decimal: str | None = None
    """The decimal mark: "." or ","."""
    encoding: str | None = None
    delimiter: str | None = None
    """One character, or "tab"."""
    header_line: int | None = None
    """The line of the column names, from 1; 0 if there is none."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError("decimal", "must be '.' or ','.")
        if self.delimiter in ("tab", r"\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError("delimiter", "must be one character, such as ';', or the word tab.")
        if self.header_line is not None and self.header_line < 0:
            raise InputError("header_line", "must be a line number, or 0 if there is no header.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError("encoding", "is not known. Give one such as cp1251.") from None


@dataclass(frozen=True)
class ColumnOptions:
    """The part that each column plays. A renamed column answers to both its names."""

    columns: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    labels: str | None = None
    truth: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    missing: Mapping[str, Sequence[float | str]] = field(default_factory=dict)
    categorical: Sequence[str] = ()
    allow_partial: bool = False

    def __post_init__(self) -> None:
        for option in ("columns", "ignore", "categorical"):
            if isinstance(getattr(self, option), str):
                raise InputError(option, "must be a list of column names.")
        if any(isinstance(codes, str | int | float) for codes in self.missing.values()):
            raise InputError("missing", "must give each column a list of codes: {'age': [0]}.")


@dataclass(frozen=True)
class Expected:
    """The features that the knowledge or a saved model has."""

    width: int
    features: Sequence[str] | None = None
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    owner: str = "the knowledge"
