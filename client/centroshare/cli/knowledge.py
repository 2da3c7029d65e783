"""`knowledge ...`, `export`, `import` and `trust ...`: knowledge that is already published."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.flags import FileOutput, Reference, as_file, check_outputs
from centroshare.cli.terminal import Terminal
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.knowledge import Knowledge
    from centroshare_schemas.knowledge import KnowledgeSummary, PrivacySpent


Reader = Annotated[str, typer.Argument(help="An organisation's name, or '*' for all.")]


def knowledge_list(connection: Connection, terminal: Terminal) -> None:
    """List your knowledge, and what is shared with you."""
    columns = ["reference", "id", "n_clusters", "n_features", "shared_with", "expires_at"]
    with connection.open() as client:
        empty = "You have published nothing, and nothing is shared with you."
        terminal.listing(client.list_knowledge(), [*columns, "description"], empty)


def knowledge_show(
    reference: Annotated[str, typer.Argument(help="A file, an id or owner/name[@version].")],
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Show all that a piece of knowledge holds."""
    from centroshare.client import as_knowledge
    from centroshare_core.knowledge import Knowledge

    if path := as_file(reference):
        knowledge = Knowledge.load(path)
        terminal.document(knowledge.to_dict() | {"hash": knowledge.hash})
    else:
        with connection.open() as client:
            detail = client.describe_knowledge(reference)
        knowledge = as_knowledge(detail)
        terminal.record(detail, summary_fields(detail))
    if not terminal.as_json:
        terminal.heading("Centroids")
        show_content(terminal, knowledge)


def knowledge_grant(
    reference: Reference, org: Reader, connection: Connection, terminal: Terminal
) -> None:
    """Share one version with an organisation."""
    with connection.open() as client:
        summary = client.grant(reference, org)
    shared_with = readers(summary.shared_with or [])
    terminal.done(summary, f"{summary.reference} is shared with {shared_with}.")


def knowledge_revoke(
    reference: Reference, org: Reader, connection: Connection, terminal: Terminal
) -> None:
    """Stop sharing every version under this name with an organisation, at once."""
    with connection.open() as client:
        client.revoke(reference, org)
        summary = client.find_knowledge(reference)
    shared_with = readers(summary.shared_with or [])
    terminal.done(summary, f"Revoked. {summary.reference} is now shared with {shared_with}.")


def knowledge_delete(reference: Reference, connection: Connection, terminal: Terminal) -> None:
    """Delete one version: the newest, if the reference names none."""
    with connection.open() as client:
        summary = client.find_knowledge(reference)
        client.delete_knowledge(summary)
    terminal.done({"deleted": summary.id}, f"Deleted {summary.reference}.")


PUBLIC_KEY = re.compile(r"[0-9a-fA-F]{64}")

PublisherName = Annotated[str, typer.Argument(help="What your organisation calls the publisher.")]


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


def trust_add(
    name: PublisherName,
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


def trust_list(connection: Connection, terminal: Terminal) -> None:
    """List the publishers that your organisation trusts."""
    columns = ["name", "fingerprint", "created_at"]
    with connection.open() as client:
        terminal.listing(client.trust.list(), columns, "No publisher is trusted.")


def trust_remove(name: PublisherName, connection: Connection, terminal: Terminal) -> None:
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


class Exact(float):
    """A number that a table shows in full."""

    def __format__(self, precision: str) -> str:
        return repr(float(self)).removesuffix(".0")


def show_content(terminal: Terminal, knowledge: "Knowledge") -> None:
    header, columns = ["feature", *knowledge.cluster_names], list(knowledge.centroids)
    for name, values in (("(scale)", knowledge.scale), ("(log knee)", knowledge.log_knees)):
        if values is not None:
            header.append(name)
            columns.append(values)
    features = knowledge.features or [f"column {n + 1}" for n in range(knowledge.n_features)]
    rows = ([name, *map(Exact, values)] for name, *values in zip(features, *columns, strict=True))
    terminal.table(header, rows)
    terminal.say()
    categories = {f"categories of {name}": kept for name, kept in knowledge.categories.items()}
    declared = dict(knowledge.privacy) or "nothing"
    terminal.fields({**categories, "privacy declared": declared, "hash": knowledge.hash})


def summary_fields(summary: "KnowledgeSummary") -> dict[str, Any]:
    return {
        "id": summary.id,
        "reference": summary.reference,
        "description": summary.description,
        "shared with": None if summary.shared_with is None else readers(summary.shared_with),
        "signed by": summary.signed_by,
        "created": summary.created_at,
        "expires": summary.expires_at,
        "privacy spent": summary.privacy_spent and _spent(summary.privacy_spent),
    }


def readers(shared_with: list[str]) -> str:
    return "every organisation" if "*" in shared_with else ", ".join(shared_with) or "nobody"


def _spent(spent: "PrivacySpent") -> str:
    total = f"epsilon {spent.epsilon:g} and delta {spent.delta:g} in total under this name"
    if unguarded := spent.releases_without_guarantee:
        return f"{total}, which bounds nothing: {unguarded} of its releases had no such guarantee"
    return total
