"""The `centroshare` command.

Its modules import NumPy, pandas, httpx and pydantic only inside functions, so that help and shell
completion answer at once. A command is a function in `AUDIENCES`, or a method in `FAMILIES`.
Options that commands share are the fields of a dataclass, which a command takes as one parameter.
"""

import atexit
import functools
import gc
import inspect
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup

from centroshare.cli import (
    accounts,
    clustering,
    consortium,
    demo,
    jobs,
    knowledge,
    papers,
    server,
    source,
)
from centroshare.cli.connection import Family
from centroshare.cli.exits import explain
from centroshare.cli.terminal import Notes, Terminal

Command = Callable[..., None]

AUDIENCES: dict[str, list[Command | str]] = {
    "To try it": [demo.demo],
    "For a source, which shares its groups": [source.extract, source.publish, "knowledge"],
    "For a target, which names its rows": [
        *(clustering.cluster, clustering.assign, clustering.memberships, clustering.algorithms),
        *(papers.transcribe, "jobs"),
    ],
    "For several sites": [consortium.merge, consortium.summarise, consortium.compare, "summaries"],
    "For an organisation on a deployment": [
        *(accounts.login, accounts.logout, accounts.whoami, accounts.limits, accounts.usage),
        *(accounts.audit, "key", knowledge.export, knowledge.import_, "trust"),
    ],
    "For an operator": [
        *(server.serve, server.worker, server.backup, server.restore, server.rotate_store_key),
        "org",
    ],
}
"""The sections of the help. A string is the name of one of `FAMILIES`."""
COMMANDS = [each for section in AUDIENCES.values() for each in section if callable(each)]
FAMILIES: dict[str, type[Family]] = {
    "knowledge": knowledge.KnowledgeCommands,
    "jobs": jobs.JobCommands,
    "summaries": consortium.SummaryCommands,
    "key": accounts.KeyCommands,
    "trust": knowledge.TrustCommands,
    "org": accounts.OrgCommands,
}
OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
SETTINGS = {
    "help_option_names": ["-h", "--help"],
    "max_content_width": 100,
    # Typer's own flags default to None, which it would load pydantic to validate.
    "default_map": dict.fromkeys(["help", "install_completion", "show_completion"], False),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    if argv is None:  # The process is ours.
        _collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be beyond the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    compiler = logging.getLogger("centroshare.compiler")
    compiler.handlers, compiler.propagate = [Notes()], False
    compiler.setLevel(logging.INFO)
    app = _typer("Cluster together without sharing records.", COMMANDS)
    app.callback(cls=_Sections)(_root)
    for name, family in FAMILIES.items():
        app.add_typer(_typer(family.__doc__, commands_of(family), family), name=name)
    try:
        # On Windows, Typer would expand * and $NAME in every argument, quoted or not.
        typer.main.get_command(app).main(argv, prog_name="centroshare", windows_expand_args=False)
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        return int(stop.code)
    except Exception as error:
        code, lines = explain(error)
        with suppress(typer.Exit):
            for line in lines:
                Terminal().note(line)
        return int(code)
    return 0


class _Sections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for audience, section in AUDIENCES.items():
            names = [name_of(each) if callable(each) else each for each in section]
            helps = [self.commands[name].get_short_help_str(formatter.width) for name in names]
            with formatter.section(audience):
                formatter.write_dl(zip((name.ljust(width) for name in names), helps, strict=True))


def _collect_seldom() -> None:
    """Imports make many objects that never become garbage, and searching them slows a short run."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def commands_of(family: type[Family]) -> list[Command]:
    return [each for name, each in vars(family).items() if not name.startswith("_")]


def name_of(command: Command) -> str:
    return command.__name__.rstrip("_").replace("_", "-")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"centroshare {version('centroshare')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Takes the options that come before a command."""


def _typer(summary: str | None, commands: list[Command], family: type | None = None) -> typer.Typer:
    # Rich's help pages take longer to import than all the rest.
    app = typer.Typer(
        help=summary, no_args_is_help=True, rich_markup_mode=None, context_settings=SETTINGS
    )
    for command in commands:
        app.command(name_of(command), short_help=command.__doc__)(_flattened(command, family))
    return app


def _flattened(command: Command, family: type | None) -> Command:
    """Show Typer each dataclass parameter as its fields, and put it together again for the call."""
    parameters = _parameters(command)
    if family:  # Its options come last in the help.
        parameters = [*parameters[1:], parameters[0].replace(annotation=family)]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        command(**{each.name: _argument(each, given) for each in parameters})

    flat = list(_fields(parameters))
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call


@functools.cache
def _parameters(function: Any) -> list[Parameter]:
    return list(inspect.signature(function).parameters.values())


def _fields(parameters: list[Parameter]) -> Iterator[Parameter]:
    for each in parameters:
        if is_dataclass(each.annotation):
            yield from _fields(_parameters(cast(type, each.annotation)))
        else:
            yield each.replace(kind=each.KEYWORD_ONLY)


def _argument(parameter: Parameter, given: dict[str, Any]) -> Any:
    if is_dataclass(parameter.annotation):
        group = cast(type, parameter.annotation)
        return group(**{each.name: _argument(each, given) for each in _parameters(group)})
    value = given[parameter.name]
    # A shell leaves the tilde in --output=~/x. Path.expanduser would raise for Excel's ~$x.xlsx.
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111
