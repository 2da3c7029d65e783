"""One worker's try at a job. Once another attempt has begun, this one can change nothing."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from redis.client import Pipeline

from centroshare_storage.connection import clock, transact
from centroshare_storage.job_records import JobRecord
from centroshare_storage.jobs import Change, Jobs


@dataclass(frozen=True)
class Attempt:
    jobs: Jobs
    job_id: str
    number: int

    @classmethod
    def begin(cls, jobs: Jobs, job_id: str, worker: str) -> Self | None:
        """None if the job was cancelled or taken in the meantime."""

        def start(job: JobRecord, now: datetime) -> JobRecord:
            if job.status != "queued":
                return job
            return job.changed(
                status="running", attempts=job.attempts + 1, worker=worker, started_at=now
            )

        job = jobs.change(job_id, start)
        if job and job.status == "running" and job.worker == worker:
            return cls(jobs, job_id, job.attempts)
        return None

    def renew(self) -> bool:
        """Extend the lease. False if the job was cancelled, deleted or given to another."""
        job = self.jobs.get(self.job_id)
        if job is None or job.attempts != self.number or job.status in ("queued", "cancelled"):
            return False
        if job.unfinished:
            self.jobs.queue.lease(self.jobs.redis, self.job_id, clock(self.jobs.redis))
        return True

    def report(self, progress: float) -> None:
        self._change(lambda job, now: job.changed(progress=progress))

    def succeed(self, size: int) -> None:
        self._change(
            lambda job, now: job.ended("succeeded", now).changed(
                progress=1.0, size=size, expires_at=self.jobs.result_deadline(now)
            )
        )

    def fail(self, reason: str) -> None:
        self._change(lambda job, now: job.ended("failed", now, reason))

    def give_back(self, *, crashed: bool) -> None:
        """Return the job to the head of the queue, if this attempt has not ended it."""
        self._change(lambda job, now: _given_back(self.jobs, job, now, crashed))

    def _change(self, change: Change) -> None:
        self.jobs.change(
            self.job_id, lambda job, now: change(job, now) if job.is_held_by(self.number) else job
        )


def recover(jobs: Jobs, job_id: str) -> None:
    """Deal with a job whose lease has run out. Any number of callers may do so at once."""

    def take_back(job: JobRecord, now: datetime) -> JobRecord:
        abandoned = job.status == "running" and jobs.queue.has_lapsed(job_id, now)
        return _given_back(jobs, job, now, crashed=True) if abandoned else job

    def requeue(pipe: Pipeline) -> None:
        job, now = JobRecord.read(pipe, job_id), clock(pipe)
        if job and job.status == "queued" and jobs.queue.has_lapsed(job_id, now):
            waiting = jobs.queue.holds(job_id)
            pipe.multi()
            if waiting:
                jobs.queue.lease(pipe, job_id, now)
            else:  # A worker took it from the queue and died before it began.
                jobs.queue.put_first(pipe, job, now)

    jobs.change(job_id, take_back)
    transact(jobs.redis, requeue, JobRecord.key(job_id))
    jobs.tidy(job_id)


def _given_back(jobs: Jobs, job: JobRecord, now: datetime, crashed: bool) -> JobRecord:
    job = job.changed(crashes=job.crashes + crashed, worker=None, progress=0.0)
    if job.crashes < jobs.limits.job_attempts:
        return job.changed(status="queued")
    return job.ended(
        "failed",
        now,
        f"Its worker died {job.crashes} times. The job may need more memory than a worker has: "
        "try fewer rows or clusters, or ask the operator.",
    )
