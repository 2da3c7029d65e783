"""The tree of commands."""

from collections.abc import Sequence
from typing import Annotated

import typer

from centroshare.cli import (
    clustering,
    demo,
    deployment,
    exchange,
    jobs,
    keys,
    knowledge,
    logins,
    orgs,
    placing,
    server,
    source,
)
from centroshare.cli.groups import Command, flattened

COMMANDS: list[Command] = [
    demo.demo,
    source.extract,
    source.publish,
    clustering.cluster,
    placing.assign,
    placing.memberships,
    deployment.algorithms,
    logins.login,
    logins.logout,
    deployment.whoami,
    deployment.limits,
    deployment.audit,
    exchange.export,
    exchange.import_,
    server.serve,
    server.worker,
]
FAMILIES: dict[str, tuple[str, list[Command]]] = {
    "knowledge": (
        "See, share and delete published knowledge.",
        [knowledge.list_, knowledge.show, knowledge.grant, knowledge.revoke, knowledge.delete],
    ),
    "jobs": (
        "Follow jobs, and fetch their results.",
        [
            *(jobs.list_, jobs.show, jobs.wait, jobs.result),
            *(jobs.report, jobs.model, jobs.cancel, jobs.delete),
        ],
    ),
    "key": (
        "Manage your organisation's API keys.",
        [keys.create, keys.list_, keys.rotate, keys.revoke],
    ),
    "trust": (
        "Choose whose exported knowledge may be imported.",
        [exchange.add, exchange.list_, exchange.remove],
    ),
    "org": (
        "Manage organisations, with the admin key.",
        [orgs.create, orgs.list_, orgs.disable, orgs.enable, orgs.remove, orgs.issue_key],
    ),
}
SETTINGS = {
    "help_option_names": ["-h", "--help"],
    "max_content_width": 100,
    # Typer's own flags default to None, which it would load pydantic to validate.
    "default_map": dict.fromkeys(["help", "install_completion", "show_completion"], False),
}


def run(argv: Sequence[str] | None) -> None:
    """Ends in SystemExit, unless the command fails."""
    app = _group("Cluster together without sharing records.", COMMANDS)
    app.callback()(_root)
    for name, (summary, commands) in FAMILIES.items():
        app.add_typer(_group(summary, commands), name=name)
    typer.main.get_command(app).main(argv, prog_name="centroshare")


def name_of(command: Command) -> str:
    return command.__name__.rstrip("_").replace("_", "-")


def _group(summary: str, commands: list[Command]) -> typer.Typer:
    group = typer.Typer(
        help=summary,
        no_args_is_help=True,
        rich_markup_mode=None,  # Rich's help pages take longer to import than all the rest.
        context_settings=SETTINGS,
    )
    for command in commands:
        group.command(name_of(command), short_help=command.__doc__)(flattened(command))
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
