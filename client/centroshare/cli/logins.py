"""`login` and `logout`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from centroshare.cli.connection import Connection, setting
from centroshare.cli.terminal import Terminal, safe
from centroshare.logins import (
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
