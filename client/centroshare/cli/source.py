"""`extract` and `publish`: the source's side. Its rows never leave this machine."""

import codecs
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.flags import (
    ColumnFlags,
    ReadFlags,
    TableFile,
    as_bounds,
    as_items,
    as_time,
    as_value,
    check_outputs,
    flags_given,
    load_source,
)
from centroshare.cli.knowledge import readers, show_content, summary_fields
from centroshare.cli.terminal import Terminal, as_text
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.knowledge import Knowledge
    from centroshare_core.source import Disclosure, Extraction, Profile


@dataclass(frozen=True)
class ExtractFlags:
    clusters: Annotated[
        str | None,
        typer.Option(metavar="K|auto", help="Find this many groups.", show_default="auto"),
    ] = None
    labels: Annotated[
        str | None, typer.Option(metavar="COL", help="Use the existing groups in this column.")
    ] = None
    seed: Annotated[int | None, typer.Option(min=0, help="Repeats a run exactly.")] = None
    method: Annotated[
        str | None, typer.Option(help="kmeans, fcm, mec or rmcm2.", show_default="kmeans")
    ] = None
    names: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Name the clusters, in order.")
    ] = None
    previous: Annotated[
        str | None,
        typer.Option(metavar="KNOWLEDGE", help="Keep this version's cluster order and names."),
    ] = None
    no_log: Annotated[
        bool, typer.Option("--no-log", help="Never put skewed columns on a log scale.")
    ] = False
    min_group_size: Annotated[
        int | None,
        typer.Option(help="The fewest values behind any published number.", show_default="10"),
    ] = None
    epsilon: Annotated[
        float | None, typer.Option(help="Add differential privacy. Needs --bounds.")
    ] = None
    delta: Annotated[float | None, typer.Option(help="The slack in that guarantee.")] = None
    bounds: Annotated[
        list[str] | None,
        typer.Option(metavar="COL=LOW:HIGH", help="A public range, not read from the data."),
    ] = None


def run_extraction(
    file: Path,
    flags: ExtractFlags,
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    connection: Connection,
    terminal: Terminal,
) -> "Extraction":
    options: dict[str, Any] = {
        "n_clusters": flags.clusters and as_value(flags.clusters),
        "method": flags.method,
        "names": as_items(flags.names) or None,
        "previous": load_source(flags.previous, connection)[0] if flags.previous else None,
        "log": not flags.no_log,
        "min_group_size": flags.min_group_size,
        "epsilon": flags.epsilon,
        "delta": flags.delta,
        "bounds": as_bounds(flags.bounds) or None,
        "random_state": flags.seed,
    }
    with terminal.progress("Extracting") as advance:
        from centroshare_core.source import extract
        from centroshare_core.tables import ColumnOptions

        return extract(
            file,
            labels=flags.labels,
            column_options=ColumnOptions(**column_flags.options()),
            read_options=read_flags.options(),
            progress=advance,
            **{name: value for name, value in options.items() if value is not None},
        )


MOST_SHARED_VALUES = 20


def show_extraction(terminal: Terminal, extraction: "Extraction") -> None:
    for note in extraction.notes:
        terminal.say(f"Note: {note}")
    terminal.heading("What sets each cluster apart (stays here)")
    terminal.table(
        ["cluster", "rows", "compared with the others"],
        ([profile.name, profile.size, _traits(profile)] for profile in extraction.profiles),
    )
    terminal.heading("Disclosure check (stays here; distances are in units of scale)")
    _show_disclosure(terminal, extraction.disclosure)


def extraction_document(extraction: "Extraction") -> dict[str, Any]:
    return {
        "knowledge": extraction.knowledge.to_dict(),
        "hash": extraction.knowledge.hash,
        "notes": extraction.notes,
        "profiles": [asdict(profile) for profile in extraction.profiles],
        "disclosure": asdict(extraction.disclosure),
    }


def _traits(profile: "Profile") -> str:
    traits = (f"{each.direction} {each.feature} ({as_text(each.value)})" for each in profile.traits)
    return ", ".join(traits) or "nothing stands out"


def _show_disclosure(terminal: Terminal, disclosure: "Disclosure") -> None:
    influence, shared = disclosure.largest_influence, disclosure.shared_values
    terminal.fields(
        {
            "smallest group": f"{disclosure.smallest_group:,} rows",
            "nearest record": [
                f"{as_text(each.distance)} from {each.cluster}"
                for each in disclosure.nearest_records
            ],
            "largest influence": f"one record moves {influence.feature} of {influence.cluster} "
            f"by {as_text(influence.shift)}",
            "shared values": f"{len(shared):,}, each of which tells a fact about every member:"
            if shared
            else "none: no group's members all have the same value in a column",
        }
    )
    for each in shared[:MOST_SHARED_VALUES]:
        terminal.say(f"  all of {each.cluster} have {each.feature} = {as_text(each.value)}")
    if len(shared) > MOST_SHARED_VALUES:
        terminal.say(f"  and {len(shared) - MOST_SHARED_VALUES:,} more, which --json lists")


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
