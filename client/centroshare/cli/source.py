"""`extract` and `publish`: the source's side. Its rows never leave this machine."""

import codecs
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.destinations import check_outputs
from centroshare.cli.extraction import ExtractFlags, run_extraction
from centroshare.cli.extraction_view import extraction_document, show_extraction
from centroshare.cli.groups import flags_given
from centroshare.cli.knowledge_view import readers, show_content, summary_fields
from centroshare.cli.parsing import as_items, as_time
from centroshare.cli.table_flags import ColumnFlags, ReadFlags, TableFile
from centroshare.cli.terminal import Terminal
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.knowledge import Knowledge

SNIFFED_BYTES = 4096


def extract(
    file: TableFile,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The knowledge file to write.")
    ] = None,
    flags: ExtractFlags,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show it; write nothing.")] = False,
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Turn a table into knowledge on this machine, and show what that discloses."""
    if output is None and not dry_run:
        raise InputError("output", "is needed. Give -o knowledge.json, or --dry-run.")
    check_outputs([file], None, output)
    extraction = run_extraction(file, flags, column_flags, read_flags, connection, terminal)
    written = None if dry_run else output
    if written:
        extraction.knowledge.save(written)
    show_extraction(terminal, extraction)
    _show_content(terminal, extraction.knowledge)
    terminal.say()
    terminal.done(
        extraction_document(extraction) | {"output": written and str(written)},
        f"Wrote {written}" if written else "Dry run: nothing was written or sent.",
    )


def publish(
    file: Annotated[Path, typer.Argument(help="A table, or a knowledge file from `extract`.")],
    *,
    name: Annotated[
        str | None,
        typer.Option(help="A name used before gets a new version.", show_default="the file's"),
    ] = None,
    shared_with: Annotated[
        list[str] | None,
        typer.Option(
            "--shared-with",
            "--share",
            metavar="ORG,...",
            help="Who may use it; '*' is every organisation.",
            show_default="nobody",
        ),
    ] = None,
    description: Annotated[str | None, typer.Option(help="For those who will use it.")] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A date, a time, or 12h, 90d, 4w.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show it; send nothing.")] = False,
    flags: ExtractFlags,
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Publish knowledge. A table is extracted here first: no row is sent."""
    listing: dict[str, Any] = {
        "name": Path(file.name.removesuffix(".gz")).stem if name is None else name,
        "shared_with": as_items(shared_with),
        "description": description,
        "expires_at": None if expires is None else as_time(expires),
    }
    with ExitStack() as stack:
        # Before the extraction, which may be long, so that a bad key is told at once.
        if client := None if dry_run else stack.enter_context(connection.open()):
            client.whoami()
        if _is_json(file):
            knowledge = _load(file, flags_given(flags, column_flags, read_flags))
            document = {"knowledge": knowledge.to_dict(), "hash": knowledge.hash}
        else:
            extraction = run_extraction(file, flags, column_flags, read_flags, connection, terminal)
            show_extraction(terminal, extraction)
            knowledge, document = extraction.knowledge, extraction_document(extraction)
        _show_content(terminal, knowledge)
        _show_listing(terminal, listing)
        if client is None:
            terminal.done(document | listing, "Dry run: nothing was sent.")
            return
        summary = client.publish(knowledge, **listing)
    terminal.say(f"Published on {client.url}", bold=True)
    terminal.fields(summary_fields(summary))
    terminal.document(document | summary.model_dump(mode="json"))


def _is_json(file: Path) -> bool:
    if not file.is_file():  # A pipe can be read only once, so it is taken for a table.
        return False
    with file.open("rb") as stream:
        return stream.read(SNIFFED_BYTES).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")


def _load(file: Path, table_flags: list[str]) -> "Knowledge":
    from centroshare_core.knowledge import Knowledge

    knowledge = Knowledge.load(file)
    # An --epsilon passed over in silence would look like a guarantee.
    if table_flags:
        raise InputError(table_flags[0], f"is for a table, but {file.name} is already knowledge.")
    return knowledge


def _show_content(terminal: Terminal, knowledge: "Knowledge") -> None:
    terminal.heading("What publishing sends")
    show_content(terminal, knowledge)


def _show_listing(terminal: Terminal, listing: dict[str, Any]) -> None:
    terminal.say()
    terminal.fields(
        {
            "name": listing["name"],
            "shared with": readers(listing["shared_with"]),
            "description": listing["description"],
            "expires": listing["expires_at"],
        }
    )
    terminal.say()
