"""`export`, `import` and `trust ...`: signed knowledge between deployments."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.destinations import FileOutput, check_outputs
from centroshare.cli.knowledge_view import summary_fields
from centroshare.cli.references import Reference
from centroshare.cli.terminal import Terminal
from centroshare_core.errors import InputError

PUBLIC_KEY = re.compile(r"[0-9a-fA-F]{64}")

Publisher = Annotated[str, typer.Argument(help="What your organisation calls the publisher.")]


def export(
    reference: Reference, output: FileOutput, connection: Connection, terminal: Terminal
) -> None:
    """Write your knowledge to a signed file, for another deployment."""
    check_outputs([], None, output)
    from centroshare_core.signing import fingerprint

    with connection.open() as client:
        client.export_knowledge(reference, output)
    signer = fingerprint(_key_in(output))
    terminal.done(
        {"output": str(output), "fingerprint": signer},
        f"Wrote {output}, signed with the key whose fingerprint is {signer}",
    )


def import_(
    file: Annotated[Path, typer.Argument(help="From `export`.")],
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Take in a signed file from a publisher that you trust."""
    with connection.open() as client:
        summary = client.import_knowledge(file)
    terminal.record(summary, summary_fields(summary))


def add(
    name: Publisher,
    key_or_file: Annotated[
        str, typer.Argument(help="The public key from their `whoami`, or a file they exported.")
    ],
    *,
    fingerprint: Annotated[
        str | None, typer.Option(help="As the publisher gave it to you by another route.")
    ] = None,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Trust a publisher, so that its exported knowledge can be imported."""
    from centroshare_core import signing

    is_key = PUBLIC_KEY.fullmatch(key_or_file)
    if not is_key and not Path(key_or_file).is_file():
        raise InputError("key", "must be 64 hexadecimal digits, or the path of an exported file.")
    key = key_or_file.lower() if is_key else _key_in(Path(key_or_file))
    actual = signing.fingerprint(key)
    if fingerprint is not None and _digits(fingerprint) != _digits(actual):
        raise InputError("--fingerprint", "is not this key's. Do not trust it; ask the publisher.")
    with connection.open() as client:
        if fingerprint is None and not is_key:  # Anyone can sign a file with a key of their own.
            terminal.note(f"The file's key has the fingerprint {actual}")
            question = f"Has {name} given you this fingerprint by another route, such as a call?"
            terminal.confirm(question, "--fingerprint, as the publisher gave it to you")
        publisher = client.trust.add(name, key)
    terminal.done(publisher, f"Trusting {publisher.name}, fingerprint {publisher.fingerprint}")


def list_(connection: Connection, terminal: Terminal) -> None:
    """List the publishers that your organisation trusts."""
    columns = ["name", "fingerprint", "created_at"]
    with connection.open() as client:
        terminal.listing(client.trust.list(), columns, "No publisher is trusted.")


def remove(name: Publisher, connection: Connection, terminal: Terminal) -> None:
    """Stop trusting a publisher. What was imported stays."""
    with connection.open() as client:
        client.trust.remove(name)
    terminal.done({"removed": name}, f"No longer trusting {name}.")


def _key_in(file: Path) -> str:
    from centroshare_core.knowledge import Knowledge

    Knowledge.load(file)  # Refuses a file that was changed after it was signed.
    if publication := json.loads(file.read_bytes()).get("publication"):
        return bytes.fromhex(publication["public_key"]).hex()
    raise InputError("file", "is not signed. Ask for one from `centroshare export`.")


def _digits(fingerprint: str) -> str:
    return re.sub(r"[\s:-]", "", fingerprint).lower()
