"""Knowledge as the user names it: a file, an id, or `owner/name[@version]`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.knowledge import Knowledge

Reference = Annotated[str, typer.Argument(help="An id, or owner/name[@version].")]
Local = Annotated[
    bool, typer.Option("--local", help="Fetch the knowledge and work here. No row is sent.")
]


def as_file(reference: str) -> Path | None:
    path = Path(reference)
    if path.exists() and not path.is_dir():
        return path
    # Told here, or a mistyped file name would be looked up on a deployment.
    if not reference or reference.endswith(".json") or reference.startswith((".", "/", "~")):
        raise InputError("knowledge", f"there is no file {reference!r}.")
    return None


def load_sources(
    references: Sequence[str], connection: Connection
) -> tuple[list["Knowledge"], list[dict[str, Any]]]:
    """Each one's content, and where it came from."""
    sources, origins = [], []
    for reference in references:
        source, origin = load_source(reference, connection)
        sources.append(source)
        origins.append(origin | {"hash": source.hash})
    return sources, origins


def load_source(reference: str, connection: Connection) -> tuple["Knowledge", dict[str, Any]]:
    from centroshare_core.knowledge import Knowledge

    if path := as_file(reference):
        return Knowledge.load(path), {}
    from centroshare.catalogue import as_knowledge

    with connection.open() as client:
        detail = client.describe_knowledge(reference)
    return as_knowledge(detail), {"id": detail.id, "reference": detail.reference}
