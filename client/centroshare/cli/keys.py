"""`key ...`"""

from typing import Annotated

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.parsing import as_items
from centroshare.cli.terminal import Terminal
from centroshare.logins import read_profiles, write_profiles

SHOWN_ONCE = "Keep the key: it is shown only once."

KeyId = Annotated[str, typer.Argument(help="From `key list`. It is not the key itself.")]


def create(
    name: Annotated[str | None, typer.Argument(help="What the key is for.")] = None,
    *,
    scope: Annotated[
        list[str] | None,
        typer.Option(metavar="SCOPE,...", help="publish, jobs or read.", show_default="all"),
    ] = None,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Create a key for your organisation, and print it."""
    with connection.open() as client:
        key = client.keys.create(name, as_items(scope)) if scope else client.keys.create(name)
    scopes = ", ".join(key.scopes)
    terminal.value(key, key.api_key, f"Created key {key.id} for {scopes}. {SHOWN_ONCE}")


def list_(connection: Connection, terminal: Terminal) -> None:
    """List your organisation's keys."""
    columns = ["id", "name", "scopes", "created_at"]
    with connection.open() as client:
        terminal.listing(client.keys.list(), columns, "There are no keys.")


def rotate(key_id: KeyId, connection: Connection, terminal: Terminal) -> None:
    """Replace a key with a new one of the same scopes, and print it."""
    with connection.open() as client:
        is_own = client.whoami().key_id == key_id
        key = client.keys.rotate(key_id)
    terminal.value(key, key.api_key, f"Key {key.id} replaces {key_id}. {SHOWN_ONCE}")
    if is_own:  # Or the user would be locked out of their saved login.
        profiles, old = read_profiles(), connection.login().api_key
        if stale := [name for name, login in profiles.items() if login.api_key == old]:
            renewed = {name: profiles[name]._replace(api_key=key.api_key) for name in stale}
            write_profiles(profiles | renewed)
            terminal.note(f"Saved it in the profile {', '.join(stale)}.")


def revoke(key_id: KeyId, connection: Connection, terminal: Terminal) -> None:
    """Stop a key from working, at once."""
    with connection.open() as client:
        client.keys.revoke(key_id)
    terminal.done({"revoked": key_id}, f"Revoked key {key_id}.")
