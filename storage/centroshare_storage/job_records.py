"""A job's record, which is the truth about it. It holds nothing of the rows but their count."""

from datetime import datetime
from typing import Self

from centroshare_schemas.jobs import UNFINISHED, Source, Status
from centroshare_storage.records import Record


class JobRecord(Record):
    kind = "job"

    org_id: str
    algorithm: str
    n_rows: int
    n_features: int
    seed: int
    sources: list[Source]
    size: int
    """Bytes in the file store: room for the rows or the result, and then the result."""
    status: Status = "queued"
    progress: float = 0.0
    error: str | None = None
    attempts: int = 0
    """Counts starts. Only the worker with the latest number may end the job."""
    worker: str | None = None
    crashes: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expires_at: datetime | None = None

    @property
    def unfinished(self) -> bool:
        return self.status in UNFINISHED

    @property
    def has_result(self) -> bool:
        return self.status == "succeeded" and self.size > 0

    def is_held_by(self, attempt: int) -> bool:
        return self.status == "running" and self.attempts == attempt

    def ended(self, status: Status, now: datetime, error: str | None = None) -> Self:
        return self.changed(status=status, finished_at=now, error=error, size=0)


def task_file(job_id: str) -> str:
    return f"{job_id}.task"


def upload_file(job_id: str) -> str:
    return f"{job_id}.upload"


def result_file(job_id: str, attempt: int) -> str:
    """Each attempt has its own, so that a worker which lost the job overwrites nothing."""
    return f"{job_id}.result-{attempt}"


def job_of(file: str) -> str | None:
    return file.partition(".")[0] if file.startswith("job_") else None
