"""Watch a job, which goes on if the user stops watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.terminal import Terminal

if TYPE_CHECKING:
    from centroshare_schemas.jobs import Job

Timeout = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting; the job goes on.")
]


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
