"""The options of every command that reads a user's table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare.cli.parsing import as_items, as_mapping, as_pairs, as_value

if TYPE_CHECKING:
    from centroshare_core.tables import ReadOptions, Table

TableFile = Annotated[
    Path, typer.Argument(help="A table: CSV, TSV, xlsx, Parquet or npy, gzipped or not.")
]


@dataclass(frozen=True)
class ReadFlags:
    sheet: Annotated[str | None, typer.Option(help="A sheet's name, or position from 1.")] = None
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251.")] = None
    delimiter: Annotated[str | None, typer.Option(help="One character, or tab.")] = None
    header_line: Annotated[
        int | None, typer.Option(help="The line of the column names; 0 if there is none.")
    ] = None

    def options(self) -> "ReadOptions":
        from centroshare_core.tables import ReadOptions
        from centroshare_core.utils.validation import parse_options

        return parse_options(ReadOptions, vars(self))

    def read(self, file: Path) -> "Table":
        from centroshare_core.tables import read_table

        return read_table(file, self.options())


@dataclass(frozen=True)
class ColumnFlags:
    columns: Annotated[
        list[str] | None, typer.Option(metavar="COL,...", help="Use only these columns.")
    ] = None
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COL,...", help="Leave these columns out.")
    ] = None
    rename: Annotated[
        list[str] | None, typer.Option(metavar="OLD=NEW", help="Match a column by another name.")
    ] = None
    missing: Annotated[
        list[str] | None, typer.Option(metavar="COL=VALUE", help='A code for "not measured".')
    ] = None
    categorical: Annotated[
        list[str] | None, typer.Option(metavar="COL,...", help="Use these columns as categories.")
    ] = None
    allow_partial: Annotated[
        bool, typer.Option("--allow-partial", help="Go on with the columns that do match.")
    ] = False

    def options(self) -> dict[str, Any]:
        """Fields of `ColumnOptions`, and so also options of the SDK."""
        codes = as_pairs(self.missing, "missing", "COL=VALUE")
        given = {
            "columns": as_items(self.columns),
            "ignore": as_items(self.ignore),
            "rename": as_mapping(self.rename, "rename", "OLD=NEW"),
            "missing": {name: [*map(as_value, values)] for name, values in codes.items()},
            "categorical": as_items(self.categorical),
            "allow_partial": self.allow_partial,
        }
        return {name: value for name, value in given.items() if value}
