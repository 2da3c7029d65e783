"""`transcribe`, and what is printed for a paper that replicates published groups."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from centroshare.cli.flags import ReadFlags, Typed, as_items, as_mapping, check_outputs
from centroshare.cli.terminal import Terminal, note_fields
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from centroshare_core.result import Result

STUDYING = "Comparing the groups"


def transcribe(
    file: Annotated[Path, Argument(help="A paper's table, or another tool's centres.")],
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The knowledge file to write.")
    ] = None,
    rows: Annotated[
        Typed, Option(metavar="ROW,...", help="The characteristics that the paper clustered on.")
    ] = None,
    ignore: Annotated[
        Typed, Option(metavar="NAME,...", help="Characteristics or groups to leave out.")
    ] = None,
    rename: Annotated[
        Typed, Option(metavar="OLD=NEW", help="Give a characteristic your column's name.")
    ] = None,
    groups: Annotated[
        str | None, Option(help="across or down, if the table does not show it.")
    ] = None,
    spread: Annotated[
        str | None, Option(help="sd, se, iqr, range or ci, where a row's label does not say.")
    ] = None,
    scaler: Annotated[
        Path | None, Option(help="Each column's center and scale, for centres in standard units.")
    ] = None,
    flags: ReadFlags,
    terminal: Terminal,
) -> None:
    """Make knowledge from a table in a paper, or from another tool's centres."""
    check_outputs([file, scaler], None, output)
    from centroshare_core.transcription import transcribe

    found = transcribe(
        file,
        rows=as_items(rows),
        ignore=as_items(ignore),
        rename=as_mapping(rename, "rename", "OLD=NEW"),
        groups=groups,
        spread=spread,
        scaler=scaler,
        **flags.keywords(),
    )
    knowledge, frame = found.knowledge, found.to_frame()
    cells = [
        [None if isinstance(it, float) and math.isnan(it) else it for it in line]
        for line in frame.to_numpy().tolist()
    ]
    terminal.table(list(frame.columns), cells)
    if knowledge.scale is not None:
        terminal.say()
        names = knowledge.features or range(1, knowledge.n_features + 1)
        terminal.table(["feature", "scale"], zip(names, knowledge.scale.tolist(), strict=True))
    terminal.say()
    terminal.notes(found.details)
    if output:
        knowledge.save(output)
        terminal.say(f"Wrote {output}")
    else:
        terminal.note("Nothing was saved. Give -o FILE to keep the knowledge.")
    read = [dict(zip(frame.columns, line, strict=True)) for line in cells]
    terminal.document(
        {"knowledge": knowledge.to_dict(), "cells": read} | note_fields(found.details)
    )


@dataclass(frozen=True)
class StudyFlags:
    outcomes: Annotated[
        Typed, Option(metavar="COL,...", help="Compare these by group. They are never sent.")
    ] = None
    describe: Annotated[
        Typed, Option(metavar="COL,...", help="Add these to Table 1. They are never sent.")
    ] = None
    test_groups: Annotated[
        bool, Option("--test-groups", help="Say whether the rows show groups, or one cloud.")
    ] = False
    table_one: Annotated[Path | None, Option(help="Write Table 1 here: .xlsx or .csv.")] = None
    outcome_table: Annotated[Path | None, Option(help="Write the outcomes here.")] = None
    methods: Annotated[Path | None, Option(help="Write a methods paragraph here.")] = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.table_one, self.outcome_table, self.methods) if path]

    def keywords(self) -> dict[str, Any]:
        return {"outcomes": as_items(self.outcomes), "describe": as_items(self.describe)}

    def check(self, taken: Iterable[Path | None]) -> None:
        if self.outcome_table and not self.outcomes:
            raise InputError("--outcome-table", "needs --outcomes.")
        others = list(taken)
        check_outputs(others, self.table_one, self.methods)
        check_outputs([*others, self.table_one, self.methods], self.outcome_table)

    def write(self, result: "Result") -> None:
        from centroshare_core.tables import write_table

        if not self.paths:
            return
        with Terminal().progress(STUDYING):
            if self.table_one:
                write_table(result.study.table_one, self.table_one)
            if self.outcome_table:
                write_table(result.study.outcome_table, self.outcome_table)
            if self.methods:
                self.methods.write_text(result.study.methods + "\n", encoding="utf-8")

    def show(self, terminal: Terminal, result: "Result") -> dict[str, Any]:
        """Print what was asked for, and give it as fields for a JSON document."""
        fields: dict[str, Any] = {}
        if self.test_groups:
            with terminal.progress("Testing for groups"):
                found = result.study.existence
            terminal.heading(found.summary)
            rows = ([it.group, *(x and round(x, 2) for x in it[1:])] for it in found.groups)
            terminal.table(["group", "in-group proportion", "stability"], rows)
            groups = [each._asdict() for each in found.groups]
            fields["existence"] = {"shown": found.shown, "p_value": found.p_value, "groups": groups}
        if self.describe:
            with terminal.progress(STUDYING):
                table = result.study.table_one
            _show_table(terminal, "Table 1", table)
            fields["table_one"] = table.to_dict("records")
        if self.outcomes:
            with terminal.progress(STUDYING):
                table = result.study.outcome_table
            _show_table(terminal, "Outcomes", table)
            fields["outcomes"] = result.outcomes
        if fields:
            terminal.say()
        return fields


def _show_table(terminal: Terminal, title: str, table: "DataFrame") -> None:
    terminal.heading(title)
    terminal.table(list(table.columns), table.to_numpy().tolist())
