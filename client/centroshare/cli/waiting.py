"""Watch a job, which goes on if the user stops watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from centroshare.cli.connection import Connection
from centroshare.cli.terminal import Terminal

if TYPE_CHECKING:
    from centroshare_schemas.jobs import Job

Timeout = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting; the job goes on.")
]


@contextmanager
def watching(
    terminal: Terminal, connection: Connection, activity: str, job_id: str | None = None
) -> Iterator[Callable[["Job"], None]]:
    from centroshare.errors import Unreachable, WaitTimeout

    try:
        with terminal.progress(activity) as advance:

            def watch(job: "Job") -> None:
                nonlocal job_id
                job_id = job.id
                advance(job.progress, job.status.capitalize())

            yield watch
    except (KeyboardInterrupt, Unreachable, WaitTimeout):
        if job_id:
            terminal.note(f"Stopped waiting. Job {job_id} was not cancelled.")
            show_next_steps(terminal, connection, job_id)
        raise


def show_next_steps(terminal: Terminal, connection: Connection, job_id: str) -> None:
    fetch = connection.command("jobs", "result", job_id, "--wait", "-o", "out.csv")
    terminal.note(f"To fetch it:  {fetch}")
    terminal.note(f"To cancel it: {connection.command('jobs', 'cancel', job_id)}")
