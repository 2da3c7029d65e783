"""The `centroshare` command.

Its modules import NumPy, pandas, httpx and pydantic only inside functions, so that help and shell
completion answer at once.
"""

import functools
import inspect
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from centroshare.cli import accounts, clustering, demo, jobs, knowledge, server, source
from centroshare.cli.exits import explain
from centroshare.cli.terminal import Terminal

Command = Callable[..., None]

COMMANDS: list[Command] = [
    demo.demo,
    source.extract,
    source.publish,
    clustering.cluster,
    clustering.assign,
    clustering.memberships,
    clustering.algorithms,
    accounts.login,
    accounts.logout,
    accounts.whoami,
    accounts.limits,
    accounts.audit,
    knowledge.export,
    knowledge.import_,
    server.serve,
    server.worker,
]
FAMILIES: dict[str, tuple[str, list[Command]]] = {
    "knowledge": (
        "See, share and delete published knowledge.",
        [
            knowledge.knowledge_list,
            knowledge.knowledge_show,
            knowledge.knowledge_grant,
            knowledge.knowledge_revoke,
            knowledge.knowledge_delete,
        ],
    ),
    "jobs": (
        "Follow jobs, and fetch their results.",
        [
            *(jobs.jobs_list, jobs.jobs_show, jobs.jobs_wait, jobs.jobs_result),
            *(jobs.jobs_report, jobs.jobs_model, jobs.jobs_cancel, jobs.jobs_delete),
        ],
    ),
    "key": (
        "Manage your organisation's API keys.",
        [accounts.key_create, accounts.key_list, accounts.key_rotate, accounts.key_revoke],
    ),
    "trust": (
        "Choose whose exported knowledge may be imported.",
        [knowledge.trust_add, knowledge.trust_list, knowledge.trust_remove],
    ),
    "org": (
        "Manage organisations, with the admin key.",
        [
            accounts.org_create,
            accounts.org_list,
            accounts.org_disable,
            accounts.org_enable,
            accounts.org_remove,
            accounts.org_issue_key,
        ],
    ),
}
SETTINGS = {
    "help_option_names": ["-h", "--help"],
    "max_content_width": 100,
    # Typer's own flags default to None, which it would load pydantic to validate.
    "default_map": dict.fromkeys(["help", "install_completion", "show_completion"], False),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may be beyond the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        run(argv)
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


def run(argv: Sequence[str] | None) -> None:
    """Ends in SystemExit, unless the command fails."""
    app = _group("Cluster together without sharing records.", COMMANDS)
    app.callback()(_root)
    for name, (summary, commands) in FAMILIES.items():
        app.add_typer(_group(summary, commands, name), name=name)
    typer.main.get_command(app).main(argv, prog_name="centroshare")


def name_of(command: Command, family: str = "") -> str:
    """`org_issue_key` is the command `issue-key` of the family `org`."""
    return command.__name__.removeprefix(family).strip("_").replace("_", "-")


def _group(summary: str, commands: list[Command], family: str = "") -> typer.Typer:
    group = typer.Typer(
        help=summary,
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich's help pages take longer to import than all the rest.
        context_settings=SETTINGS,
    )
    for command in commands:
        group.command(name_of(command, family), short_help=command.__doc__)(flattened(command))
    return group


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


def flattened(command: Command) -> Command:
    """Show Typer each dataclass parameter as its fields, and put it together again for the call."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }
    flat = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for each in (_members(groups[name]) if name in groups else [parameter])
    ]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        given = {name: _expanded(value) for name, value in given.items()}
        built = {
            name: group(**{each.name: given.pop(each.name) for each in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **built)

    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call


@functools.cache
def _members(group: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())


def _expanded(value: Any) -> Any:
    # A shell leaves the tilde in --output=~/x. Path.expanduser would raise for Excel's ~$x.xlsx.
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111
