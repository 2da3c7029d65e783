"""`cluster`, `assign`, `memberships` and `algorithms`: the target's side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.flags import (
    ColumnFlags,
    Destinations,
    Local,
    ReadFlags,
    TableFile,
    TableOutput,
    as_file,
    as_pairs,
    as_value,
    check_fits,
    check_outputs,
    load_source,
    load_sources,
    write_beside,
)
from centroshare.cli.terminal import Terminal
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_core.result import Result
    from centroshare_core.tables import Table
    from centroshare_schemas.jobs import Job


Timeout = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting; the job goes on.")
]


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


ROWS_SHOWN = 20


def assign(
    file: TableFile,
    *,
    model: Annotated[Path, typer.Option(help="From `cluster --save-model` or `jobs model`.")],
    output: TableOutput = None,
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    terminal: Terminal,
) -> None:
    """Label new rows with a saved model, on this machine and without refitting."""
    check_outputs([file, model], output)
    import numpy as np

    from centroshare_core.assignment import NO_CLUSTER
    from centroshare_core.model import Model
    from centroshare_core.tables import ColumnOptions

    fitted, table = Model.load(model), read_flags.read(file)
    check_fits(table, output)
    rows = fitted.assign(table, ColumnOptions(**column_flags.options()))
    write_beside(table, rows.columns(), output)

    show_columns(terminal, fitted.features, fitted.n_features_in, rows.notes)
    flags = np.column_stack([np.ones_like(rows.outliers), rows.borderline, rows.outliers])
    counts = [
        [number, name, *flags[rows.labels == number].sum(axis=0).tolist()]
        for number, name in enumerate(rows.cluster_names)
    ]
    if empty := int((rows.labels == NO_CLUSTER).sum()):
        counts.append([None, "(no usable value)", empty, None, None])
    terminal.say()
    terminal.table(["cluster", "name", "rows", "borderline", "outlying"], counts)
    terminal.say()
    show_written(terminal, [output] if output else [])
    if terminal.as_json:
        terminal.document(
            {
                "features": fitted.features,
                "notes": rows.notes,
                "cluster_names": rows.cluster_names,
                "labels": rows.labels.tolist(),
                "memberships": rows.memberships.tolist(),
                "values_used": rows.values_used.tolist(),
                "borderline": np.flatnonzero(rows.borderline).tolist(),
                "outliers": np.flatnonzero(rows.outliers).tolist(),
            }
        )


def memberships(
    file: TableFile,
    *,
    knowledge: Annotated[
        str, typer.Option(metavar="ID_OR_FILE", help="A file, an id or owner/name[@version].")
    ],
    output: TableOutput = None,
    local: Local = False,
    rule: Annotated[str, typer.Option(help="fcm or mec.")] = "fcm",
    m: Annotated[
        float | None, typer.Option("--m", help="The fuzzifier of fcm.", show_default="2")
    ] = None,
    beta: Annotated[float | None, typer.Option(help="The softness of mec.")] = None,
    scaling: Annotated[str, typer.Option(help="auto, or none for raw distances.")] = "auto",
    column_flags: ColumnFlags,
    read_flags: ReadFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Give each row's memberships in the source's own centroids. Nothing is fitted."""
    knowledge_file = as_file(knowledge)
    check_outputs([file, knowledge_file], output)
    from centroshare_core.preprocessing.units import unit_mismatches
    from centroshare_core.tables import ColumnOptions
    from centroshare_core.tables.features import aligned, as_features

    table, options = read_flags.read(file), column_flags.options()
    check_fits(table, output)
    source, origin = load_source(knowledge, connection)
    rows = as_features(table, source, ColumnOptions(**options))
    settings: dict[str, Any] = {"rule": rule, "m": m, "beta": beta, "scaling": scaling}
    if local or knowledge_file:
        from centroshare_core.estimators.ktcm import source_memberships

        terminal.note("Running on this machine. No row is sent.")
        shares = source_memberships(source, rows, **settings)
    else:
        with connection.open() as client:
            terminal.note(f"Running on {client.url}. Only the columns used are sent.")
            shares = client.memberships(origin["id"], table, **settings, **options)
    write_beside(table, {f"membership_{n}": column for n, column in enumerate(shares.T)}, output)

    notes = [*rows.notes, *unit_mismatches(rows, aligned(source, rows))]
    names = source.cluster_names
    show_columns(terminal, rows.names, rows.values.shape[1], notes)
    if terminal.as_json:
        about = {"features": rows.names, "notes": notes, "cluster_names": names}
        terminal.document(about | {"memberships": shares.tolist()})
    else:
        first = shares[:ROWS_SHOWN].round(3).tolist()
        terminal.heading(f"Rows 1 to {len(first)} of {len(shares):,}")
        terminal.table(["row", *names], ([n, *row] for n, row in enumerate(first, 1)))
        terminal.say()
    show_written(terminal, [output] if output else [])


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


def _algorithms(connection: Connection) -> list[dict[str, Any]]:
    if connection.is_configured:
        with connection.open() as client:
            return [each.model_dump() for each in client.algorithms()]
    from centroshare_core.estimators.registry import describe_algorithms

    return describe_algorithms()


@dataclass
class Watcher:
    terminal: Terminal
    connection: Connection
    file: Path | None = None
    """The table that was clustered."""
    output: Path | None = None
    job_id: str | None = None

    @contextmanager
    def watching(self, activity: str) -> Iterator[Callable[["Job"], None]]:
        from centroshare.errors import Unreachable, WaitTimeout

        try:
            with self.terminal.progress(activity) as advance:

                def watch(job: "Job") -> None:
                    self.job_id = job.id
                    advance(job.progress, job.status.capitalize())

                yield watch
        except (KeyboardInterrupt, Unreachable, WaitTimeout):
            if self.job_id:
                self.terminal.note(f"Stopped waiting. Job {self.job_id} was not cancelled.")
                self.show_next_steps(self.job_id)
            raise

    def show_next_steps(self, job_id: str) -> None:
        joined = [str(self.file)] if self.file else []
        fetch = ["result", job_id, *joined, "--wait", "-o", str(self.output or "out.csv")]
        self.terminal.note(f"To fetch it:  {self.connection.command('jobs', *fetch)}")
        self.terminal.note(f"To cancel it: {self.connection.command('jobs', 'cancel', job_id)}")


MOST_COLUMNS_NAMED = 50


def show_result(terminal: Terminal, result: "Result", written: Sequence[Path]) -> None:
    show_columns(terminal, result.features, len(result.centroids[0]), result.notes)
    if result.search:
        terminal.heading(f"Parameters tried, best first by {result.search.ranked_by}")
        trials = result.search.table
        rows = ([*trial.params.values(), _rounded(trial.score)] for trial in trials)
        terminal.table([*trials[0].params, result.search.ranked_by], rows)
    if len(result.sources) > 1:
        terminal.say()
        terminal.table(
            ["source", "knowledge", "weight"],
            (
                [number, source.reference or source.hash, _rounded(source.weight)]
                for number, source in enumerate(result.sources, 1)
            ),
        )
    terminal.say()
    terminal.say(result.summary, bold=True)
    terminal.say()
    _show_clusters(terminal, result)
    terminal.say()
    scores = {name: _rounded(score) for name, score in result.scores if score is not None}
    stop = "converged" if result.converged else "stopped without converging"
    terminal.fields(
        {
            "scores": scores or None,
            "algorithm": f"{result.algorithm}, {stop} at iteration {result.n_iter}",
            "parameters": result.params or None,
            "seed": str(result.seed),
            "job": result.job_id,
        }
    )
    show_written(terminal, written)
    if terminal.as_json:
        terminal.document(result.to_dict() | {"job_id": result.job_id})


def show_columns(
    terminal: Terminal, features: Sequence[str] | None, width: int, notes: Sequence[str]
) -> None:
    if features:
        more = len(features) - MOST_COLUMNS_NAMED
        names = ", ".join(features[:MOST_COLUMNS_NAMED]) + f" and {more:,} more" * (more > 0)
        terminal.say(f"Columns used ({len(features):,}): {names}")
    else:
        terminal.say(f"Columns used ({width:,}): by position, as they have no names")
    for note in notes:
        terminal.say(f"Note: {note}")


def show_written(terminal: Terminal, written: Sequence[Path]) -> None:
    for path in written:
        terminal.say(f"Wrote {path}")
    if not written and not terminal.as_json:
        terminal.note("Nothing was saved. Give -o FILE to keep the answer for each row.")


def _show_clusters(terminal: Terminal, result: "Result") -> None:
    header = ["cluster", "name", "rows", "status", "source weight", "drift"]
    rows = [
        [number, each.name, each.size, each.status, _rounded(each.weight), _rounded(each.drift)]
        for number, each in enumerate(result.clusters)
    ]
    shown = len(header) if result.knowledge_used else header.index("status")
    terminal.table(header[:shown], (row[:shown] for row in rows))


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 3)
