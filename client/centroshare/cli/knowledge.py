"""`knowledge ...`"""

from typing import Annotated

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.knowledge_view import readers, show_content, summary_fields
from centroshare.cli.references import Reference, as_file
from centroshare.cli.terminal import Terminal

Reader = Annotated[str, typer.Argument(help="An organisation's name, or '*' for all.")]


def list_(connection: Connection, terminal: Terminal) -> None:
    """List your knowledge, and what is shared with you."""
    columns = ["reference", "id", "n_clusters", "n_features", "shared_with", "expires_at"]
    with connection.open() as client:
        empty = "You have published nothing, and nothing is shared with you."
        terminal.listing(client.list_knowledge(), [*columns, "description"], empty)


def show(
    reference: Annotated[str, typer.Argument(help="A file, an id or owner/name[@version].")],
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Show all that a piece of knowledge holds."""
    from centroshare.catalogue import as_knowledge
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


def grant(reference: Reference, org: Reader, connection: Connection, terminal: Terminal) -> None:
    """Share one version with an organisation."""
    with connection.open() as client:
        summary = client.grant(reference, org)
    shared_with = readers(summary.shared_with or [])
    terminal.done(summary, f"{summary.reference} is shared with {shared_with}.")


def revoke(reference: Reference, org: Reader, connection: Connection, terminal: Terminal) -> None:
    """Stop sharing every version under this name with an organisation, at once."""
    with connection.open() as client:
        client.revoke(reference, org)
        summary = client.find_knowledge(reference)
    shared_with = readers(summary.shared_with or [])
    terminal.done(summary, f"Revoked. {summary.reference} is now shared with {shared_with}.")


def delete(reference: Reference, connection: Connection, terminal: Terminal) -> None:
    """Delete one version: the newest, if the reference names none."""
    with connection.open() as client:
        summary = client.find_knowledge(reference)
        client.delete_knowledge(summary)
    terminal.done({"deleted": summary.id}, f"Deleted {summary.reference}.")
