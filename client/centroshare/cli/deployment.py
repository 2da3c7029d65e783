"""What a deployment says about itself, and about you."""

from typing import Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.terminal import DEFAULT_LIMIT, Limit, Terminal
from centroshare_core.errors import InputError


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


def algorithms(
    name: Annotated[str | None, typer.Argument(help="Explain this one's parameters.")] = None,
    *,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """List the algorithms: the deployment's if one is configured, or else this machine's."""
    known = {each["name"]: each for each in _algorithms(connection)}
    if name is not None and name not in known:
        raise InputError("name", f"must be one of {', '.join(known)}.")
    if terminal.as_json:
        terminal.document(known[name] if name else list(known.values()))
    elif name:
        terminal.say(known[name]["summary"])
        terminal.say()
        rows = ([key, p["allowed"], p["meaning"]] for key, p in known[name]["params"].items())
        terminal.table(["parameter", "allowed", "meaning"], rows)
    else:
        rows = ([key, each["needs_knowledge"], each["summary"]] for key, each in known.items())
        terminal.table(["name", "needs knowledge", "summary"], rows)
        terminal.note("For one's parameters: centroshare algorithms NAME")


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


def _algorithms(connection: Connection) -> list[dict[str, Any]]:
    if connection.is_configured:
        with connection.open() as client:
            return [each.model_dump() for each in client.algorithms()]
    from centroshare_core.estimators.registry import describe_algorithms

    return describe_algorithms()
