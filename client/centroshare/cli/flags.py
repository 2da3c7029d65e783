"""The arguments and options that several commands share, and the values that they stand for."""

import csv
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from centroshare.cli.connection import Connection
from centroshare.cli.terminal import Terminal
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.knowledge import Knowledge
    from centroshare_core.prediction.model import Model
    from centroshare_core.result import Result
    from centroshare_core.tables import Table
    from centroshare_schemas.options import ClusterOptions


DURATION = re.compile(r"(\d+) ?([hdw])")
UNITS = {"h": "hours", "d": "days", "w": "weeks"}

Typed = list[str] | None
"""What was typed after an option, once for each time that it was given."""
TableFile = Annotated[
    Path, Argument(help="A table: CSV, a spreadsheet, Parquet, SPSS, Stata, SAS and others.")
]
TableOutput = Annotated[
    Path | None,
    Option(
        "--output", "-o", help="Your rows with the results: .csv, .tsv, .xlsx, .parquet or .json."
    ),
]
Corrected = Annotated[
    bool, Option("--corrected", help="Add each feature without this site's shift to the output.")
]
FileOutput = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Seed = Annotated[int | None, Option("--seed", min=0, help="Repeats a run exactly.")]


def as_items(typed: Typed) -> list[str]:
    """Commas and repeats both add items. Double quotes keep a comma inside one."""
    lines = (" ".join(text.splitlines()) for text in typed or ())
    items = (item for line in lines for item in next(csv.reader([line], skipinitialspace=True), []))
    return [item.strip() for item in items if item.strip()]


def as_pairs(typed: Typed, field: str, form: str) -> dict[str, list[str]]:
    """`a=1,2,b=3` gives `a` two values and `b` one."""
    pairs: dict[str, list[str]] = {}
    for text in typed or ():
        name = ""
        for item in as_items([text]):
            before, equals, value = item.rpartition("=")
            name = before.strip() if equals else name
            if not name or not value:
                raise InputError(field, f"write it as {form}, in double quotes if it has a comma.")
            pairs.setdefault(name, []).append(value.strip())
    return pairs


def as_mapping(typed: Typed, field: str, form: str) -> dict[str, str]:
    pairs = as_pairs(typed, field, form)
    for name, values in pairs.items():
        if len(values) > 1:
            raise InputError(field, f"gives {name!r} several values. Write it as {form}.")
    return {name: value for name, (value,) in pairs.items()}


def as_value(text: str) -> int | float | str:
    """A finite number if it reads as one."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return int(text) if text.lstrip("+-").isdecimal() else number
    return text


def as_values(typed: Typed, field: str, form: str) -> dict[str, list[int | float | str]]:
    return {name: [*map(as_value, texts)] for name, texts in as_pairs(typed, field, form).items()}


def as_bounds(typed: Typed) -> dict[str, tuple[float, float]]:
    bounds = {}
    for name, span in as_mapping(typed, "bounds", "COL=LOW:HIGH").items():
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            raise InputError("bounds", f"give {name!r} two numbers, as in age=18:90.") from None
        bounds[name] = low, high
    return bounds


def as_time(text: str) -> datetime:
    """A duration from now, or an ISO 8601 date or time, which is local unless it has an offset."""
    now = datetime.now(UTC)
    try:
        if duration := DURATION.fullmatch(text):
            time = now + timedelta(**{UNITS[duration[2]]: int(duration[1])})
        else:
            time = datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError("expires_at", "must be like 2031-06-30, 12h, 90d or 4w.") from None
    if time <= now:
        raise InputError("expires_at", "must be in the future.")
    return time.replace(microsecond=0)


@dataclass(frozen=True)
class ReadFlags:
    """Each field, here and in the subclasses, is the option of that name in `ClusterOptions`."""

    sheet: Annotated[str | None, Option(help="A sheet's name, or position from 1.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, Option(help="Such as cp1251.")] = None
    delimiter: Annotated[str | None, Option(help="One character, or tab.")] = None
    header_line: Annotated[
        int | None, Option(help="The line of the column names; 0 if there is none.")
    ] = None
    skip_lines: Annotated[Typed, Option(metavar="N,...", help="Lines that are not data.")] = None
    last_line: Annotated[int | None, Option(help="The line on which the table ends.")] = None
    transpose: Annotated[
        bool, Option("--transpose", help="Each column of the file is a record.")
    ] = False

    def keywords(self) -> dict[str, Any]:
        """The options as the SDK takes them."""
        return asdict(self) | {"skip_lines": as_items(self.skip_lines)}

    def options(self) -> "ClusterOptions":
        from centroshare_core.utils.validation import parse_options
        from centroshare_schemas.options import ClusterOptions

        return parse_options(ClusterOptions, self.keywords())

    def read(self, file: Path, output: Path | None, model: "Model | None" = None) -> "Table":
        """Refuses a table with more rows than the format of `output` can hold."""
        from centroshare_core.tables import check_writable, read_table
        from centroshare_core.tables.further import open_further

        options = self.options()
        with Terminal().progress("Reading"):
            table = open_further(model.spec, file, options) if model else read_table(file, options)
        if output:
            check_writable(output, n_rows=table.n_rows)
        return table


@dataclass(frozen=True)
class TableFlags(ReadFlags):
    columns: Annotated[Typed, Option(metavar="COL,...", help="Use only these columns.")] = None
    ignore: Annotated[Typed, Option(metavar="COL,...", help="Leave these columns out.")] = None
    rename: Annotated[Typed, Option(metavar="OLD=NEW", help="Match a column by another name.")] = (
        None
    )
    missing: Annotated[Typed, Option(metavar="COL=VALUE", help='A code for "not measured".')] = None
    categorical: Annotated[
        Typed, Option(metavar="COL,...", help="Use these columns as categories.")
    ] = None
    allow_partial: Annotated[
        bool, Option("--allow-partial", help="Go on with the columns that do match.")
    ] = False

    def keywords(self) -> dict[str, Any]:
        return super().keywords() | {
            "columns": as_items(self.columns) or None,
            "ignore": as_items(self.ignore),
            "rename": as_mapping(self.rename, "rename", "OLD=NEW"),
            "missing": as_values(self.missing, "missing", "COL=VALUE"),
            "categorical": as_items(self.categorical),
        }


def as_file(reference: str) -> Path | None:
    path = Path(reference)
    if path.exists() and not path.is_dir():
        return path
    # Otherwise a mistyped file name would be looked up on a deployment.
    if not reference or reference.endswith(".json") or reference.startswith((".", "/", "~")):
        raise InputError("knowledge", f"there is no file {reference!r}.")
    return None


def load_source(reference: str, connection: Connection) -> tuple["Knowledge", dict[str, Any]]:
    """The knowledge in a file or on the deployment, and how a result refers to it."""
    from centroshare_core.knowledge import Knowledge

    if path := as_file(reference):
        knowledge = Knowledge.load(path)
        return knowledge, {"hash": knowledge.hash, "reference": path.name}
    from centroshare.client import as_knowledge

    detail = connection.client.describe_knowledge(reference)
    return as_knowledge(detail), detail.model_dump(include={"id", "reference", "hash"})


@dataclass(frozen=True)
class Destinations:
    output: TableOutput = None
    report: Annotated[Path | None, Option(help="Write an HTML report here.")] = None
    save_model: Annotated[Path | None, Option(help="Write a model for `assign` here.")] = None
    corrected: Corrected = False

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.output, self.report, self.save_model) if path]

    def check(self, inputs: Iterable[Path | None]) -> None:
        check_outputs(inputs, self.output, self.report, self.save_model)

    def write(self, result: "Result", table: "Table | None") -> None:
        if self.output:
            with Terminal().progress("Writing"):
                result.save_table(self.output, table, corrected=self.corrected)
        if self.save_model:
            result.save_model(self.save_model)
        if self.report:
            with Terminal().progress("Making the report"):
                self.report.write_text(result.report(), encoding="utf-8")


def check_outputs(inputs: Iterable[Path | None], table: Path | None, *files: Path | None) -> None:
    """`table` takes its format from its suffix; `files` may have any."""
    from centroshare_core.tables import check_writable

    taken = {path: "is an input of this command" for path in inputs if path}
    for path, kind in ((table, None), *((file, "json") for file in files)):
        if path is None:
            continue
        for other, role in taken.items():
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise InputError("output", f"{path} {role}. Choose another path.")
        check_writable(path, kind)
        taken[path] = "is named for two outputs"
