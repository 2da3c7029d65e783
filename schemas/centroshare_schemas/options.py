"""A job's options, declared once for the API, the SDK, the CLI and the core.

A request inherits the groups that it accepts, so each step takes the whole and reads its part.
"""

import io
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from centroshare_schemas.base import Heading, Headings
from centroshare_schemas.notes import Note

Line = Annotated[int, Field(ge=0, le=10**9)]
# A deployment is upgraded before its clients, and older ones send sentences.
SentNote = Annotated[
    Note, BeforeValidator(lambda note: Note("note", note) if isinstance(note, str) else note)
]


class Options(BaseModel):
    """Takes tuples and NumPy's numbers from Python. A `RequestBody` that inherits it is strict."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class ReadOptions(Options):
    """Settles a file that can be read in more than one way. None leaves it to the reader."""

    sheet: Heading | int | None = None
    """A sheet's name, or its position from 1."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    encoding: Annotated[str, Field(max_length=40)] | None = None
    delimiter: str | None = None
    """One character, or "tab"."""
    header_line: Line | None = None
    """The line of the column names, from 1; 0 if there is none."""
    skip_lines: Annotated[list[Line], Field(max_length=10_000, fail_fast=True)] = []
    """Lines that are not data. With 0 among them, no other line below the names is skipped."""
    last_line: Annotated[Line, Field(ge=1)] | None = None
    """The line on which the table ends."""
    transpose: bool = False
    """Each column of the file is a record, and the first holds the features' names."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("is not known. Give one such as cp1251") from None
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter in ("tab", r"\t"):
            return "\t"
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError("must be one character, such as ';', or the word tab")
        return delimiter


class ColumnOptions(Options):
    """The part that each column plays. A renamed column answers to both its names."""

    columns: Headings | None = None
    """Use only these columns."""
    ignore: Headings = []
    truth: Heading | None = None
    """A column to take `true_labels` from."""
    rename: dict[Heading, Heading] = {}
    """From the table's names to the knowledge's."""
    missing: dict[Heading, list[float | Heading]] = {}
    """For a column, the values that mean "not measured". "none" says that it has no code."""
    categorical: Headings = []
    allow_partial: bool = False
    """Go on although some of the knowledge's features and some columns found no partner."""


class FitOptions(Options):
    """Which algorithm runs, and how."""

    algorithm: str = "auto"
    n_clusters: int | None = None
    """For `auto`, the most to give: it adds new groups, and chooses if there is no knowledge."""
    params: dict[str, Any] = {}
    """The algorithm's own parameters. A list of values is searched."""
    scaling: Literal["auto", "none"] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """Drawn at submission if left out."""
    to_check: Annotated[int, Field(ge=0, le=1000)] | None = None
    """For `auto`: mark this many rows in the output, those whose true groups would help most."""
    spot_check: Annotated[int, Field(ge=0, le=10_000)] | None = None
    """Mark this many rows at random, whose true groups will measure how many names are wrong."""


class AnswerOptions(ColumnOptions):
    """The true groups of some rows. A filled-in output needs neither field."""

    known: Any = None
    """A mostly blank column's name, or a list with a group or null for each row."""
    spot_rows: Annotated[list[Line], Field(fail_fast=True)] = []
    """An earlier result's `spot_rows`. What is known of them is measured, and not learnt from."""


class StudyOptions(ColumnOptions):
    """Columns to compare by group. They are never features, and stay on the user's machine."""

    outcomes: Headings = []
    describe: Headings = []
    """For Table 1, beside the features."""


class TableOptions(ColumnOptions, ReadOptions):
    """How a table becomes features."""

    features: Headings | None = None
    """Names for the columns of a table that has none."""


class Preparation(Options):
    """How a client took a job's features out of a table, which the deployment never sees."""

    options: TableOptions = Field(default_factory=TableOptions)
    """What the job's model needs to read the next such table."""
    n_columns: Line | None = None
    categories: dict[Heading, Headings] = {}
    notes: Annotated[list[SentNote], Field(max_length=10_000, fail_fast=True)] = []
    lines: Annotated[list[tuple[Line, Line]], Field(fail_fast=True)] | None = None
    """The rows' lines, as pairs of a step from the line before and how often it is taken."""
    percentages: Annotated[list[Line], Field(fail_fast=True)] = []
    """The features, from 0, that were written with percent signs."""
    value_labels: dict[Heading, dict[Heading, float]] = {}
    """For a feature that is a coded answer, the number that stands for each answer."""


class ClusterOptions(StudyOptions, AnswerOptions, TableOptions, FitOptions):
    """The keyword arguments of `cluster` and `submit` in Python."""

    true_labels: Any = None
    """One for each row, as a list, an array or a series."""
