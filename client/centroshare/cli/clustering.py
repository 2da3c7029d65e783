"""`cluster`: on a deployment, or on this machine."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.destinations import Destinations, check_fits
from centroshare.cli.parsing import as_pairs, as_value
from centroshare.cli.references import Local, as_file, load_sources
from centroshare.cli.result_view import show_columns, show_result
from centroshare.cli.table_flags import ColumnFlags, ReadFlags, TableFile
from centroshare.cli.terminal import Terminal
from centroshare.cli.waiting import Timeout, Watcher
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.result import Result
    from centroshare_core.tables import Table


@dataclass(frozen=True)
class FitFlags:
    algorithm: Annotated[str, typer.Option(help="See `centroshare algorithms`.")] = "auto"
    clusters: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="The default is the source's count.")
    ] = None
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE,...", help="A parameter. Several values are searched."),
    ] = None
    scaling: Annotated[str, typer.Option(help="auto, or none for raw distances.")] = "auto"
    seed: Annotated[int | None, typer.Option(min=0, help="Repeats a run exactly.")] = None
    truth: Annotated[
        str | None, typer.Option(metavar="COL", help="Score against these true labels.")
    ] = None

    def options(self) -> dict[str, Any]:
        typed = as_pairs(self.param, "params", "NAME=VALUE")
        lists = {name: [*map(as_value, values)] for name, values in typed.items()}
        return {
            "algorithm": self.algorithm,
            "n_clusters": self.clusters,
            "params": {name: v if len(v) > 1 else v[0] for name, v in lists.items()},
            "scaling": self.scaling,
            "seed": self.seed,
            "truth": self.truth,
        }


def cluster(
    file: TableFile,
    *,
    knowledge: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID_OR_FILE", help="A file, an id or owner/name[@version]. May be repeated."
        ),
    ] = None,
    destinations: Destinations,
    local: Local = False,
    fit: FitFlags,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Print the job's id, and return.")
    ] = False,
    timeout: Timeout = None,
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Cluster a table's rows, with the help of published knowledge."""
    references = knowledge or []
    options = fit.options() | column_flags.options()
    files = [path for path in map(as_file, references) if path]
    reason = _reason_to_stay(local, bool(files), bool(references), connection)
    if no_wait and reason:
        raise InputError("--no-wait", f"needs a job on a deployment, but {reason}.")
    if no_wait and destinations.paths:
        raise InputError("--no-wait", "writes no files. Ask `centroshare jobs result` for them.")
    destinations.check([file, *files])
    table = read_flags.read(file)
    check_fits(table, destinations.output)
    watcher = Watcher(terminal, connection, file, destinations.output)
    if no_wait:
        watcher.show_next_steps(_submit(table, references, options, connection, terminal))
        return
    if reason:
        terminal.note(f"Running on this machine, as {reason}. No row is sent.")
        result = _run_here(table, references, options, connection, terminal)
    else:
        with connection.open() as client:
            terminal.note(f"Running on {client.url}. Only the columns used are sent.")
            with watcher.watching("Sending") as watch:
                result = client.cluster(table, references, timeout=timeout, watch=watch, **options)
    destinations.write(result, table)
    show_result(terminal, result, destinations.paths)


def _reason_to_stay(
    local: bool, has_file: bool, has_knowledge: bool, connection: Connection
) -> str | None:
    if local:
        return "--local was given"
    if has_file:
        return "the knowledge is a file"
    if not has_knowledge and not connection.is_configured:
        return "no deployment is configured"
    return None


def _run_here(
    table: "Table",
    references: list[str],
    options: dict[str, Any],
    connection: Connection,
    terminal: Terminal,
) -> "Result":
    sources, origins = load_sources(references, connection)
    with terminal.progress("Clustering") as advance:
        from centroshare.local import cluster

        return cluster(table, sources, progress=advance, origins=origins, **options)


def _submit(
    table: "Table",
    references: list[str],
    options: dict[str, Any],
    connection: Connection,
    terminal: Terminal,
) -> str:
    with connection.open() as client:
        submission = client.prepare(table, references, **options)
        job = client.send(submission)
    rows = submission.rows
    # On stderr, as with --json: the id stands alone on stdout.
    show_columns(Terminal(as_json=True), rows.names, job.n_features, rows.notes)
    terminal.value(job, job.id, f"Submitted {job.n_rows:,} rows to {client.url}.")
    return job.id
