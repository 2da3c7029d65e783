"""`cluster`, `assign`, `memberships` and `algorithms`: the target's side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from centroshare.cli.connection import Connection
from centroshare.cli.exits import ExitCode
from centroshare.cli.flags import (
    Corrected,
    Destinations,
    Seed,
    TableFile,
    TableFlags,
    TableOutput,
    Typed,
    as_file,
    as_values,
    check_outputs,
    load_source,
)
from centroshare.cli.papers import StudyFlags
from centroshare.cli.terminal import Terminal, note_fields
from centroshare_core.errors import InputError
from centroshare_schemas.notes import Note

if TYPE_CHECKING:
    from centroshare_core.result import Result
    from centroshare_schemas.jobs import Job
    from centroshare_schemas.results import Scores


ROWS_SHOWN = 20
MOST_COLUMNS_NAMED = 50
SHARE_HEADER = ["share", "95% interval"]

Local = Annotated[
    bool, Option("--local", help="Fetch the knowledge and work here. No row is sent.")
]
Scaling = Annotated[str, Option(help="auto, or none for raw distances.")]
Timeout = Annotated[
    float | None, Option(min=0, metavar="SECONDS", help="Stop waiting; the job goes on.")
]


@dataclass(frozen=True)
class ClusterFlags(TableFlags):
    algorithm: Annotated[str, Option(help="See `centroshare algorithms`.")] = "auto"
    n_clusters: Annotated[
        int | None,
        Option(
            "--clusters",
            min=1,
            metavar="K",
            help="For auto, the most to give: it adds new groups, or without knowledge chooses.",
        ),
    ] = None
    params: Annotated[
        Typed,
        Option(
            "--param", metavar="NAME=VALUE,...", help="A parameter. Several values are searched."
        ),
    ] = None
    scaling: Scaling = "auto"
    seed: Seed = None
    truth: Annotated[str | None, Option(metavar="COL", help="Score against these true labels.")] = (
        None
    )
    to_check: Annotated[
        int | None, Option(metavar="N", help="Mark the N rows most worth looking up in the output.")
    ] = None
    spot_check: Annotated[
        int | None, Option(metavar="N", help="Mark N rows at random, to measure the wrong names.")
    ] = None
    known: Annotated[
        str | None, Option(metavar="COL", help="Learn from this mostly blank column of groups.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        lists = as_values(self.params, "params", "NAME=VALUE")
        params = {name: values if len(values) > 1 else values[0] for name, values in lists.items()}
        return super().keywords() | {"params": params}


def cluster(
    file: TableFile,
    *,
    knowledge: Annotated[
        Typed,
        Option(
            metavar="ID_OR_FILE", help="A file, an id or owner/name[@version]. May be repeated."
        ),
    ] = None,
    destinations: Destinations,
    local: Local = False,
    no_wait: Annotated[bool, Option("--no-wait", help="Print the job's id, and return.")] = False,
    timeout: Timeout = None,
    flags: ClusterFlags,
    study: StudyFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Cluster a table's rows, with the help of published knowledge."""
    references, options = knowledge or [], flags.keywords() | study.keywords()
    files = [path for path in map(as_file, references) if path]
    reason = None  # Why the rows stay on this machine, if they do.
    if local or files:
        reason = "--local was given" if local else "the knowledge is a file"
    elif not references and not connection.is_configured:
        reason = "no deployment is configured"
    if no_wait and reason:
        raise InputError("--no-wait", f"needs a job on a deployment, but {reason}.")
    if no_wait and (destinations.paths or study.paths):
        raise InputError("--no-wait", "writes no files. Ask `centroshare jobs result` for them.")
    destinations.check([file, *files])
    study.check([file, *files, *destinations.paths])
    table = flags.read(file, destinations.output)
    watcher = Watcher(terminal, connection, file, destinations.output)
    if no_wait:
        with terminal.progress("Sending"):
            submission = connection.client.prepare(table, references, **options)
            job, features = connection.client.send(submission), submission.features
        # On stderr, as with --json: the id stands alone on stdout.
        show_columns(Terminal(as_json=True), features.names, job.n_features, features.notes)
        terminal.value(job, job.id, f"Submitted {job.n_rows:,} rows to {connection.client.url}.")
        watcher.show_next_steps(job.id)
        return
    if reason:
        terminal.note(f"Running on this machine, as {reason}. No row is sent.")
        loaded = [load_source(reference, connection) for reference in references]
        sources, origins = [source for source, _ in loaded], [origin for _, origin in loaded]
        with terminal.progress("Clustering") as advance:
            from centroshare.local import cluster

            result = cluster(table, sources, progress=advance, origins=origins, **options)
    else:
        client = connection.client
        terminal.note(f"Running on {client.url}. Only the columns used are sent.")
        with watcher.watching("Sending") as watch:
            result = client.cluster(table, references, timeout=timeout, watch=watch, **options)
    destinations.write(result, table)
    study.write(result)
    show_result(terminal, result, destinations.paths, study)
    if destinations.output and (flags.to_check or flags.spot_check):
        terminal.note(
            f"In {destinations.output}, give the true group under cluster_answer for the rows that "
            "cluster_check marks. Then run this command on that file."
        )


def assign(
    file: TableFile,
    *,
    model: Annotated[
        Path | None, Option(help="From `cluster --save-model` or `jobs model`.")
    ] = None,
    knowledge: Annotated[
        str | None,
        Option(metavar="ID_OR_FILE", help="Name the rows from this alone, in place of a model."),
    ] = None,
    output: TableOutput = None,
    corrected: Corrected = False,
    check: Annotated[
        bool, Option("--check", help="Exit with 9 unless the rows are like the model's own.")
    ] = False,
    flags: TableFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Label rows with a saved model or with knowledge, on this machine and without fitting."""
    if (model is None) == (knowledge is None):
        raise InputError("--model", "or --knowledge is needed, but not both.")
    check_outputs([file, model or as_file(knowledge or "")], output)
    import numpy as np

    from centroshare_core.assignment import NO_CLUSTER
    from centroshare_core.prediction.model import Model
    from centroshare_core.tables import write_beside

    if model:
        fitted = Model.load(model)
    else:
        from centroshare_core.estimators.auto import model_of

        fitted = model_of(load_source(knowledge or "", connection)[0])
    if check and fitted.baseline is None:
        raise InputError("--check", "needs a model that has seen rows. Save one with `cluster`.")
    table, options = flags.read(file, output, fitted), flags.options()
    with terminal.progress("Labelling"):
        rows = fitted.assign(table, options)
    if output:
        with terminal.progress("Writing"):
            added = fitted.corrected_columns(table, options) if corrected else {}
            write_beside(table, rows.columns() | added, output)

    show_columns(terminal, fitted.features, fitted.n_features_in, rows.details)
    bins, n_bins = rows.labels - NO_CLUSTER, len(rows.cluster_names) + 1
    marked_bins = bins, bins[rows.borderline], bins[rows.outliers]
    sizes = np.column_stack([np.bincount(each, minlength=n_bins)[1:] for each in marked_bins])
    counts = [
        [number, name, *sizes[number].tolist(), *_share_cells(*share)]
        for number, (name, share) in enumerate(rows.shares.items())
    ]
    unlabelled = {
        "(between groups)": rows.borderline,
        "(in no group)": rows.outliers,
        "(no usable value)": rows.values_used == 0,
    }
    for reason, marked in unlabelled.items():
        if total := int((marked & (rows.labels == NO_CLUSTER)).sum()):
            counts.append([None, reason, total, None, None, None, None])
    terminal.say()
    terminal.table(["cluster", "name", "rows", "borderline", "outlying", *SHARE_HEADER], counts)
    terminal.say()
    if rows.verdict:
        terminal.say(rows.verdict.summary, bold=True)
    show_written(terminal, output)
    about = {"features": fitted.features, "cluster_names": rows.cluster_names}
    about |= note_fields(rows.details)
    together = {
        "clusters": [{"name": name, **share._asdict()} for name, share in rows.shares.items()],
        "verdict": rows.verdict and asdict(rows.verdict),
    }
    terminal.document(about | together | rows.row_lists(False) | {"memberships": rows.memberships})
    if check and (rows.verdict is None or rows.verdict.changed):
        raise Exit(ExitCode.CHANGED)


def memberships(
    file: TableFile,
    *,
    knowledge: Annotated[
        str, Option(metavar="ID_OR_FILE", help="A file, an id or owner/name[@version].")
    ],
    output: TableOutput = None,
    local: Local = False,
    rule: Annotated[str, Option(help="fcm or mec.")] = "fcm",
    m: Annotated[
        float | None, Option("--m", help="The fuzzifier of fcm.", show_default="2")
    ] = None,
    beta: Annotated[float | None, Option(help="The temperature of mec.")] = None,
    scaling: Scaling = "auto",
    flags: TableFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Give each row's memberships in the source's own centroids. Nothing is fitted."""
    knowledge_file = as_file(knowledge)
    check_outputs([file, knowledge_file], output)
    from centroshare_core.assignment import membership_columns
    from centroshare_core.preprocessing.units import Comparison
    from centroshare_core.tables import write_beside
    from centroshare_core.tables.features import aligned, as_features, laid_out_for

    table = flags.read(file, output)
    source, origin = load_source(knowledge, connection)
    with terminal.progress("Reading"):
        table = laid_out_for(table, [source])
        rows = as_features(table, source, flags.options())
    settings: dict[str, Any] = {"rule": rule, "m": m, "beta": beta, "scaling": scaling}
    if local or knowledge_file:
        from centroshare_core.estimators.ktcm import source_memberships

        terminal.note("Running on this machine. No row is sent.")
        with terminal.progress("Measuring"):
            shares = source_memberships(source, rows, **settings)
    else:
        terminal.note(f"Running on {connection.client.url}. Only the columns used are sent.")
        shares = connection.client.memberships(origin["id"], table, **settings, **flags.keywords())
    if output:
        with terminal.progress("Writing"):
            write_beside(table, membership_columns(source.cluster_names, shares), output)

    notes = [*rows.notes, *Comparison.of(rows, aligned(source, rows)).mismatches()]
    names = source.cluster_names
    show_columns(terminal, rows.names, rows.values.shape[1], notes)
    if terminal.as_json:
        about = {"features": rows.names, "cluster_names": names} | note_fields(notes)
        terminal.document(about | {"memberships": shares})
    else:
        first = shares[:ROWS_SHOWN].round(3).tolist()
        terminal.heading(f"Rows 1 to {len(first)} of {len(shares):,}")
        terminal.table(["row", *names], ([n, *row] for n, row in enumerate(first, 1)))
        terminal.say()
    show_written(terminal, output)


def algorithms(
    name: Annotated[str | None, Argument(help="Explain this one's parameters.")] = None,
    *,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """List the algorithms: the deployment's if one is configured, or else this machine's."""
    if connection.is_configured:
        known = {each.name: each.model_dump() for each in connection.client.algorithms()}
    else:
        from centroshare_core.estimators.registry import describe_algorithms

        known = {each["name"]: each for each in describe_algorithms()}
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


@dataclass
class Watcher:
    """Shows a job's progress and, if the user stops waiting, how to fetch or cancel it."""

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


def show_result(
    terminal: Terminal, result: "Result", written: Sequence[Path], study: StudyFlags
) -> None:
    show_columns(terminal, result.features, len(result.centroids[0]), result.details)
    if result.search:
        trials, score = result.search.table, _score_name(result.search.ranked_by)
        terminal.heading(f"Parameters tried, best first by {score}")
        rows = ([*trial.params.values(), _rounded(trial.score)] for trial in trials)
        terminal.table([*trials[0].params, score], rows)
    if len(result.sources) > 1:
        terminal.say()
        numbered = enumerate(result.sources, 1)
        rows = ([n, each.reference or each.hash, _rounded(each.weight)] for n, each in numbered)
        terminal.table(["source", "knowledge", "weight"], rows)
    terminal.say()
    terminal.say(f"{result.verdict.headline}.", bold=True)
    terminal.say(f"{result.summary} {result.verdict.detail}".strip())
    if result.verdict.checked:
        terminal.say(result.verdict.checked)
    terminal.say()
    header = ["cluster", "name", "rows", *SHARE_HEADER, "status", "source weight", "drift"]
    clusters = (
        [
            number,
            each.name,
            each.size,
            *_share_cells(each.share, each.share_low, each.share_high),
            each.status,
            _rounded(each.weight),
            _rounded(each.drift),
        ]
        for number, each in enumerate(result.clusters)
    )
    shown = len(header) if result.knowledge_used else header.index("status")
    terminal.table(header[:shown], (row[:shown] for row in clusters))
    terminal.say()
    scores = {
        _score_name(name): _rounded(score)
        for name, score in result.scores
        if score is not None and not name.endswith(("_low", "_high", "_scored"))
    }
    stop = "converged" if result.converged else "stopped without converging"
    terminal.fields(
        {
            "scores": scores or None,
            "true labels": _scored(result.scores),
            "algorithm": f"{result.algorithm}, {stop} at iteration {result.n_iter}",
            "parameters": result.params or None,
            "seed": str(result.seed),
            "job": result.job_id,
        }
    )
    studied = study.show(terminal, result)
    show_written(terminal, *written, *study.paths)
    if terminal.as_json:
        terminal.document(result.to_dict() | {"job_id": result.job_id} | studied)


def show_columns(
    terminal: Terminal, features: Sequence[str] | None, width: int, notes: Sequence[Note]
) -> None:
    if features:
        more = len(features) - MOST_COLUMNS_NAMED
        names = ", ".join(features[:MOST_COLUMNS_NAMED]) + f" and {more:,} more" * (more > 0)
        terminal.say(f"Columns used ({len(features):,}): {names}")
    else:
        terminal.say(f"Columns used ({width:,}): by position, as they have no names")
    terminal.notes(notes)


def show_written(terminal: Terminal, *written: Path | None) -> None:
    for path in filter(None, written):
        terminal.say(f"Wrote {path}")
    if not any(written) and not terminal.as_json:
        terminal.note("Nothing was saved. Give -o FILE to keep the answer for each row.")


def _share_cells(share: float | None, low: float | None, high: float | None) -> list[str | None]:
    if share is None or (low, high) == (0, 1):  # No row was in any group.
        return [None, None]
    return [f"{share:.1%}", f"{low:.1%} to {high:.1%}"]


def _scored(scores: "Scores") -> str | None:
    if scores.n_scored is None:
        return None
    name = "acc" if scores.named is None else "named"
    share, interval = _share_cells(*(getattr(scores, name + end) for end in ("", "_low", "_high")))
    return f"n = {scores.n_scored:,}, {_score_name(name)} {share}, 95% interval {interval}"


def _score_name(field: str) -> str:
    return {"silhouette": "simplified silhouette", "named": "right names"}.get(field, field)


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 3)
