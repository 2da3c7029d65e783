"""Where results go. Every path is checked before the work starts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.result import Result
    from centroshare_core.tables import Table

TableOutput = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", help="Your rows with the results: .csv, .tsv, .xlsx, .parquet or .json."
    ),
]
FileOutput = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]


@dataclass(frozen=True)
class Destinations:
    output: TableOutput = None
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None
    save_model: Annotated[Path | None, typer.Option(help="Write a model for `assign` here.")] = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.output, self.report, self.save_model) if path]

    def check(self, inputs: Iterable[Path | None]) -> None:
        check_outputs(inputs, self.output, self.report, self.save_model)

    def write(self, result: "Result", table: "Table | None") -> None:
        from centroshare_core.tables import write_table

        if self.output:
            write_table(result.to_frame(table), self.output)
        if self.save_model:
            result.save_model(self.save_model)
        if self.report:
            self.report.write_text(result.report(), encoding="utf-8")


def check_outputs(inputs: Iterable[Path | None], table: Path | None, *files: Path | None) -> None:
    """`table` takes its format from its suffix; `files` may have any."""
    from centroshare_core.tables import check_writable

    taken = {path: "is an input of this command" for path in inputs if path}
    for path, kind in ((table, None), *((file, "json") for file in files)):
        if path is None:
            continue
        for other, role in taken.items():
            if _is_same(path, other):
                raise InputError("output", f"{path} {role}. Choose another path.")
        check_writable(path, kind)
        taken[path] = "is named for two outputs"


def check_fits(table: "Table", output: Path | None) -> None:
    from centroshare_core.tables import check_writable

    if output:
        check_writable(output, n_rows=table.n_rows)


def write_beside(table: "Table", columns: Mapping[str, Any], output: Path | None) -> None:
    from centroshare_core.tables import join, write_table

    if output:
        write_table(join(table, columns), output)


def _is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
