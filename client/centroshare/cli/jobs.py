"""`jobs ...`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from centroshare.cli.clustering import Timeout, Watcher, show_result
from centroshare.cli.connection import Family
from centroshare.cli.exits import why_failed
from centroshare.cli.flags import Destinations, FileOutput, ReadFlags
from centroshare.cli.papers import StudyFlags
from centroshare.cli.terminal import DEFAULT_LIMIT, Limit
from centroshare_core.errors import InputError

if TYPE_CHECKING:
    from centroshare_schemas.jobs import Job


JobId = Annotated[str, Argument(help="From `cluster` or `jobs list`.")]


class JobCommands(Family):
    """Follow jobs, and fetch their results."""

    def list_(self, limit: Limit = DEFAULT_LIMIT) -> None:
        """List your organisation's jobs, newest first."""
        columns = ["id", "status", "algorithm", "n_rows", "n_features", "created_at", "expires_at"]
        self.terminal.listing(self.client.list_jobs(), columns, "There are no jobs.", limit)

    def show(self, job_id: JobId) -> None:
        """Show how a job is going."""
        self._show(self.client.job(job_id))

    def wait(self, job_id: JobId, timeout: Timeout = None) -> None:
        """Wait for a job to end. The exit code is 0 only if it succeeded."""
        self._show(self._wait(job_id, Watcher(self.terminal, self.connection), timeout))

    def result(
        self,
        job_id: JobId,
        file: Annotated[
            Path | None, Argument(help="The table that was clustered, to join the result to.")
        ] = None,
        *,
        destinations: Destinations,
        wait: Annotated[bool, Option("--wait", help="Wait for the job to end.")] = False,
        read_flags: ReadFlags,
        study: StudyFlags,
    ) -> None:
        """Show a job's result, and save it."""
        destinations.check([file])
        study.check([file, *destinations.paths])
        if not file and study != StudyFlags():
            raise InputError("file", "is needed to compare or test the groups. Give the table too.")
        table = read_flags.read(file, destinations.output) if file else None
        if wait:
            self._wait(job_id, Watcher(self.terminal, self.connection, file, destinations.output))
        with self.terminal.progress("Fetching"):
            fetched = self.client.result(job_id)
        if table:
            from centroshare_schemas.options import StudyOptions

            fetched = fetched.with_table(table, study=StudyOptions(**study.keywords()))
        destinations.write(fetched, table)
        study.write(fetched)
        show_result(self.terminal, fetched, destinations.paths, study)

    def report(self, job_id: JobId, output: FileOutput) -> None:
        """Save a job's HTML report."""
        self._save(job_id, Destinations(report=output))

    def model(self, job_id: JobId, output: FileOutput) -> None:
        """Save a job's model, for `assign`."""
        self._save(job_id, Destinations(save_model=output))

    def cancel(self, job_id: JobId) -> None:
        """Stop a job that is queued or running."""
        job = self.client.cancel(job_id)
        self.terminal.done(job, f"Job {job.id}: {job.status}.")

    def delete(self, job_id: JobId) -> None:
        """Delete a job, with its rows and its result."""
        self.client.delete_job(job_id)
        self.terminal.done({"deleted": job_id}, f"Deleted job {job_id}.")

    def _wait(self, job_id: str, watcher: Watcher, timeout: float | None = None) -> "Job":
        with watcher.watching("Waiting") as watch:
            return self.client.wait(self.client.job(job_id), timeout=timeout, watch=watch)

    def _save(self, job_id: str, destinations: Destinations) -> None:
        destinations.check([])
        with self.terminal.progress("Fetching"):
            fetched = self.client.result(job_id)
        destinations.write(fetched, None)
        (path,) = destinations.paths
        self.terminal.done({"job_id": job_id, "output": str(path)}, f"Wrote {path}")

    def _show(self, job: "Job") -> None:
        self.terminal.record(
            job,
            {
                "id": job.id,
                "status": job.status,
                "progress": f"{job.progress:.0%}",
                "error": why_failed(job),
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
