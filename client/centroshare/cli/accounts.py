"""`login`, `logout`, `whoami`, `limits`, `audit`, `key ...` and `org ...`: who may do what."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from centroshare.cli.connection import AdminConnection, Connection, setting
from centroshare.cli.flags import as_items
from centroshare.cli.terminal import DEFAULT_LIMIT, Limit, Terminal, safe
from centroshare.profiles import (
    DEFAULT_PROFILE,
    DEFAULT_URL,
    profiles_path,
    read_profiles,
    write_profiles,
)
from centroshare_core.errors import InputError


def login(connection: Connection, terminal: Terminal) -> None:
    """Check a key and save it, with the URL. The key is asked for, or read from a pipe."""
    name = connection.profile_name
    saved = read_profiles().get(name)
    url = connection.url or (saved.url if saved else setting("URL")) or DEFAULT_URL
    connection = replace(connection, url=url, api_key=connection.api_key or _ask_for_key(url))
    if saved and saved.url == url:
        ca_file = connection.ca_file or (Path(saved.ca_file) if saved.ca_file else None)
        allow_http = connection.allow_http or saved.allow_http
        connection = replace(connection, allow_http=allow_http, ca_file=ca_file)
    with connection.open() as client:
        identity = client.whoami()
    checked = connection.login()
    if checked.ca_file:  # The profile is used from other folders too.
        checked = checked._replace(ca_file=str(Path(checked.ca_file).absolute()))
    write_profiles(read_profiles() | {name: checked})
    terminal.done(
        {"profile": name, "url": url, "name": identity.name, "admin": identity.admin},
        f"Logged in to {url} as {identity.name or 'the operator'}. "
        f"Saved as the profile {name} in {profiles_path()}",
    )
    if name == DEFAULT_PROFILE and setting("API_KEY") not in (None, checked.api_key):
        terminal.note("CENTROSHARE_API_KEY is set, and is used instead until you unset it.")


def logout(
    terminal: Terminal,
    profile: Annotated[
        str | None, typer.Option(help="The login to forget.", show_default=DEFAULT_PROFILE)
    ] = None,
) -> None:
    """Forget a saved login. Its key goes on working until it is revoked."""
    name, profiles = Connection(profile=profile).profile_name, read_profiles()
    if profiles.pop(name, None) is None:
        raise InputError("profile", f"none is called {name!r}. Saved: {', '.join(profiles) or '-'}")
    write_profiles(profiles)
    terminal.done({"forgotten": name}, f"Forgot the profile {name}.")


def _ask_for_key(url: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(safe(f"API key for {url}"), hide_input=True, err=True))
    if key := sys.stdin.readline().strip():
        return key
    raise InputError("api_key", "is needed. Give it, or pipe the key in.")


def whoami(connection: Connection, terminal: Terminal) -> None:
    """Show your organisation, your key's scopes, and the public key that checks your exports."""
    with connection.open() as client:
        identity = client.whoami()
    terminal.record(
        identity.model_dump() | {"url": client.url},
        {
            "deployment": client.url,
            "organisation": identity.name or "none: this is the admin key",
            "key id": identity.key_id,
            "scopes": identity.scopes or None,
            "public key": identity.public_key,
            "fingerprint": identity.fingerprint,
        },
    )


def limits(connection: Connection, terminal: Terminal) -> None:
    """Show the deployment's limits, quotas and privacy policy."""
    with connection.open() as client:
        published = client.limits()
    terminal.record(published, published.model_dump())


def audit(connection: Connection, terminal: Terminal, limit: Limit = DEFAULT_LIMIT) -> None:
    """Show who published, read, used, granted, revoked or deleted what, newest first."""
    columns = ["at", "actor", "action", "subject", "detail"]
    with connection.open() as client:
        terminal.listing(client.audit_log(), columns, "The log is empty.", limit)


SHOWN_ONCE = "Keep the key: it is shown only once."

KeyId = Annotated[str, typer.Argument(help="From `key list`. It is not the key itself.")]


def key_create(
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


def key_list(connection: Connection, terminal: Terminal) -> None:
    """List your organisation's keys."""
    columns = ["id", "name", "scopes", "created_at"]
    with connection.open() as client:
        terminal.listing(client.keys.list(), columns, "There are no keys.")


def key_rotate(key_id: KeyId, connection: Connection, terminal: Terminal) -> None:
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


def key_revoke(key_id: KeyId, connection: Connection, terminal: Terminal) -> None:
    """Stop a key from working, at once."""
    with connection.open() as client:
        client.keys.revoke(key_id)
    terminal.done({"revoked": key_id}, f"Revoked key {key_id}.")


Name = Annotated[str, typer.Argument(help="The organisation's name.")]


def org_create(name: Name, connection: AdminConnection, terminal: Terminal) -> None:
    """Create an organisation, and print its first key."""
    with connection.open() as client:
        org = client.orgs.create(name)
    terminal.value(org, org.api_key, f"Created {org.name}. {SHOWN_ONCE}")


def org_list(connection: AdminConnection, terminal: Terminal) -> None:
    """List the organisations."""
    columns = ["name", "id", "disabled", "created_at"]
    with connection.open() as client:
        terminal.listing(client.orgs.list(), columns, "There are no organisations.")


def org_disable(name: Name, connection: AdminConnection, terminal: Terminal) -> None:
    """Refuse an organisation's keys, and stop others from using its knowledge."""
    with connection.open() as client:
        terminal.done(client.orgs.set_disabled(name, True), f"Disabled {name}.")


def org_enable(name: Name, connection: AdminConnection, terminal: Terminal) -> None:
    """Undo `org disable`."""
    with connection.open() as client:
        terminal.done(client.orgs.set_disabled(name, False), f"Enabled {name}.")


def org_remove(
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


def org_issue_key(name: Name, connection: AdminConnection, terminal: Terminal) -> None:
    """Print a new key for an organisation that has lost its own."""
    with connection.open() as client:
        key = client.orgs.issue_key(name)
    terminal.value(key, key.api_key, f"Issued key {key.id} to {name}. {SHOWN_ONCE}")
