"""`org ...`, for the operator."""

from typing import Annotated

import typer

from centroshare.cli.connection import AdminConnection
from centroshare.cli.keys import SHOWN_ONCE
from centroshare.cli.terminal import Terminal

Name = Annotated[str, typer.Argument(help="The organisation's name.")]


def create(name: Name, connection: AdminConnection, terminal: Terminal) -> None:
    """Create an organisation, and print its first key."""
    with connection.open() as client:
        org = client.orgs.create(name)
    terminal.value(org, org.api_key, f"Created {org.name}. {SHOWN_ONCE}")


def list_(connection: AdminConnection, terminal: Terminal) -> None:
    """List the organisations."""
    columns = ["name", "id", "disabled", "created_at"]
    with connection.open() as client:
        terminal.listing(client.orgs.list(), columns, "There are no organisations.")


def disable(name: Name, connection: AdminConnection, terminal: Terminal) -> None:
    """Refuse an organisation's keys, and stop others from using its knowledge."""
    with connection.open() as client:
        terminal.done(client.orgs.set_disabled(name, True), f"Disabled {name}.")


def enable(name: Name, connection: AdminConnection, terminal: Terminal) -> None:
    """Undo `org disable`."""
    with connection.open() as client:
        terminal.done(client.orgs.set_disabled(name, False), f"Enabled {name}.")


def remove(
    name: Name,
    connection: AdminConnection,
    terminal: Terminal,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove an organisation for good, with its keys, knowledge and jobs."""
    with connection.open() as client:
        if not yes:
            question = f"Remove {name} from {client.url}, with its keys, knowledge and jobs?"
            terminal.confirm(question, "--yes")
        client.orgs.remove(name)
    terminal.done({"removed": name}, f"Removed {name}.")


def issue_key(name: Name, connection: AdminConnection, terminal: Terminal) -> None:
    """Print a new key for an organisation that has lost its own."""
    with connection.open() as client:
        key = client.orgs.issue_key(name)
    terminal.value(key, key.api_key, f"Issued key {key.id} to {name}. {SHOWN_ONCE}")
