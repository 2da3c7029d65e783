"""`jobs ...`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from centroshare.cli.clustering import Timeout, Watcher, show_result
from centroshare.cli.connection import Connection
from centroshare.cli.flags import Destinations, FileOutput, ReadFlags
from centroshare.cli.terminal import DEFAULT_LIMIT, Limit, Terminal

if TYPE_CHECKING:
    from centroshare_schemas.jobs import Job


JobId = Annotated[str, typer.Argument(help="From `cluster` or `jobs list`.")]


def jobs_list(connection: Connection, terminal: Terminal, limit: Limit = DEFAULT_LIMIT) -> None:
    """List your organisation's jobs, newest first."""
    columns = ["id", "status", "algorithm", "n_rows", "n_features", "created_at", "expires_at"]
    with connection.open() as client:
        terminal.listing(client.list_jobs(), columns, "There are no jobs.", limit)


def jobs_show(job_id: JobId, connection: Connection, terminal: Terminal) -> None:
    """Show how a job is going."""
    with connection.open() as client:
        _show_job(terminal, client.job(job_id))


def jobs_wait(
    job_id: JobId, connection: Connection, terminal: Terminal, timeout: Timeout = None
) -> None:
    """Wait for a job to end. The exit code is 0 only if it succeeded."""
    with connection.open() as client, Watcher(terminal, connection).watching("Waiting") as watch:
        job = client.wait(client.job(job_id), timeout=timeout, watch=watch)
    _show_job(terminal, job)


def jobs_result(
    job_id: JobId,
    file: Annotated[
        Path | None, typer.Argument(help="The table that was clustered, to join the result to.")
    ] = None,
    *,
    destinations: Destinations,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the job to end.")] = False,
    read_flags: ReadFlags,
    connection: Connection,
    terminal: Terminal,
) -> None:
    """Show a job's result, and save it."""
    destinations.check([file])
    table = read_flags.read(file) if file else None
    with connection.open() as client:
        if wait:
            watcher = Watcher(terminal, connection, file, destinations.output)
            with watcher.watching("Waiting") as watch:
                client.wait(client.job(job_id), watch=watch)
        fetched = client.result(job_id)
    destinations.write(fetched, table)
    show_result(terminal, fetched, destinations.paths)


def jobs_report(
    job_id: JobId, output: FileOutput, connection: Connection, terminal: Terminal
) -> None:
    """Save a job's HTML report."""
    _save(job_id, Destinations(report=output), connection, terminal)


def jobs_model(
    job_id: JobId, output: FileOutput, connection: Connection, terminal: Terminal
) -> None:
    """Save a job's model, for `assign`."""
    _save(job_id, Destinations(save_model=output), connection, terminal)


def jobs_cancel(job_id: JobId, connection: Connection, terminal: Terminal) -> None:
    """Stop a job that is queued or running."""
    with connection.open() as client:
        job = client.cancel(job_id)
    terminal.done(job, f"Job {job.id}: {job.status}.")


def jobs_delete(job_id: JobId, connection: Connection, terminal: Terminal) -> None:
    """Delete a job, with its rows and its result."""
    with connection.open() as client:
        client.delete_job(job_id)
    terminal.done({"deleted": job_id}, f"Deleted job {job_id}.")


def _save(
    job_id: str, destinations: Destinations, connection: Connection, terminal: Terminal
) -> None:
    destinations.check([])
    with connection.open() as client:
        destinations.write(client.result(job_id), None)
    (path,) = destinations.paths
    terminal.done({"job_id": job_id, "output": str(path)}, f"Wrote {path}")


def _show_job(terminal: Terminal, job: "Job") -> None:
    terminal.record(
        job,
        {
            "id": job.id,
            "status": job.status,
            "progress": f"{job.progress:.0%}",
            "error": job.error,
            "algorithm": job.algorithm,
            "rows": job.n_rows,
            "features": job.n_features,
            "knowledge": [source.reference or source.hash for source in job.sources],
            "seed": str(job.seed),
            "attempts": job.attempts,
            "created": job.created_at,
            "started": job.started_at,
            "finished": job.finished_at,
            "expires": job.expires_at,
        },
    )
