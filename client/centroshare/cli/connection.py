"""The options of every command that talks to a deployment."""

import shlex
import weakref
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from centroshare.cli.terminal import Terminal
from centroshare.profiles import (
    DEFAULT_PROFILE,
    DEFAULT_URL,
    Login,
    find_login,
    read_profiles,
    setting,
)
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare.client import Client


@dataclass(frozen=True)
class Connection:
    url: Annotated[
        str | None, Option(help="The deployment. Or set CENTROSHARE_URL.", show_default=DEFAULT_URL)
    ] = None
    api_key: Annotated[
        str | None, Option(help="Better: set CENTROSHARE_API_KEY, or use `login`.")
    ] = None
    profile: Annotated[str | None, Option(help="A login saved under this name.")] = None
    allow_http: Annotated[
        bool, Option("--allow-http", help="Talk to another machine unencrypted.")
    ] = False
    ca_file: Annotated[
        Path | None, Option(help="Trust these PEM certificates, not the system's.")
    ] = None

    @property
    def is_configured(self) -> bool:
        variables = map(setting, ("URL", "API_KEY", "PROFILE"))
        given = (self.url, self.api_key, self.profile, *variables)
        return any(given) or DEFAULT_PROFILE in read_profiles()

    @property
    def profile_name(self) -> str:
        return self.profile or setting("PROFILE") or DEFAULT_PROFILE

    def login(self) -> Login:
        return find_login(self.url, self.api_key, self.profile, self.allow_http, self.ca_file)

    @cached_property
    def client(self) -> "Client":
        """Opened on first use, and closed when the command lets go of its options."""
        from centroshare.client import Client

        client = Client(**self.login()._asdict())
        weakref.finalize(self, client.close)
        return client

    def command(self, *words: str) -> str:
        """A command to suggest, which reaches the same deployment. It never shows the key."""
        options = {"--url": self.url, "--profile": self.profile, "--ca-file": self.ca_file}
        given = [str(word) for pair in options.items() if pair[1] for word in pair]
        return shlex.join(["centroshare", *words, *given, *["--allow-http"] * self.allow_http])


@dataclass(frozen=True)
class AdminConnection(Connection):
    admin_key: Annotated[
        str | None, Option(help="The operator's key. Better: set CENTROSHARE_ADMIN_KEY.")
    ] = None

    def login(self) -> Login:
        # The environment's key may be for another deployment than a named profile's.
        inherited = None if self.profile or setting("PROFILE") else setting("ADMIN_KEY")
        key = self.admin_key or self.api_key or inherited
        try:
            return Connection.login(replace(self, api_key=key))
        except InputError as error:
            if error.field == "api_key" and not key:
                raise InputError("admin_key", "is needed. Or set CENTROSHARE_ADMIN_KEY.") from None
            raise


@dataclass(frozen=True)
class Family:
    """Commands under one name, such as `jobs`. Each public method of a subclass is a command."""

    connection: Connection
    terminal: Terminal

    @property
    def client(self) -> "Client":
        return self.connection.client
