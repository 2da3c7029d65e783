"""A job's life. Every change is a compare-and-set on its record, so a job ends exactly once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from redis import Redis
from redis.client import Pipeline

from centroshare_schemas.limits import Limits
from centroshare_schemas.problems import Code
from centroshare_storage import audit
from centroshare_storage.audit import Actor
from centroshare_storage.connection import clock, key, text, transact
from centroshare_storage.errors import OUTAGES, Refusal, not_found, since_deleted
from centroshare_storage.files import FileStore
from centroshare_storage.idempotency import Idempotency
from centroshare_storage.job_records import JobRecord, result_file, task_file, upload_file
from centroshare_storage.knowledge_records import KnowledgeRecord
from centroshare_storage.library import Library
from centroshare_storage.organisations import OrgRecord
from centroshare_storage.queue import LEASE_SECONDS, JobQueue
from centroshare_storage.records import Index, Window
from centroshare_storage.statistics import count_change
from centroshare_storage.usage import add_usage, check_quota, usage_key

EXPIRIES = key("expiries")

Change = Callable[[JobRecord, datetime], JobRecord | None]
"""Given a record and the time, returns the new record, or None to delete it."""


def ending_channel(job_id: str) -> str:
    return key("ended", job_id)


@dataclass(frozen=True)
class Jobs:
    redis: Redis
    files: FileStore
    queue: JobQueue
    library: Library
    limits: Limits

    def submit(
        self, actor: Actor, job: JobRecord, sources: Sequence[KnowledgeRecord], once: Idempotency
    ) -> JobRecord:
        """Record and enqueue in one transaction. The job's files must be stored already."""

        def add(pipe: Pipeline) -> JobRecord:
            # It is there already if the connection broke between a commit and its reply.
            if earlier := job.id if pipe.exists(JobRecord.key(job.id)) else once.earlier(pipe):
                return self.made_before(earlier)
            self.library.organisations.check_active(job.org_id)
            for source in sources:  # Access may have been revoked while the rows were read.
                self.library.usable(job.org_id, source.id)
            check_quota(pipe, job.org_id, self.limits, jobs=1, size=job.size)
            now = clock(pipe)
            pipe.multi()
            self._write(pipe, None, job, now)
            once.remember(pipe, job.id)
            audit.record(pipe, actor, "job.submitted", job.id, job.org_id)
            for source in sources:
                self.library.log(pipe, actor, "used", source, " in a job")
            return job

        watched = [OrgRecord.key(job.org_id), *(KnowledgeRecord.key(each.id) for each in sources)]
        return transact(self.redis, add, once.key, usage_key(job.org_id), *watched)

    def get(self, job_id: str) -> JobRecord | None:
        return JobRecord.read(self.redis, job_id)

    def made_before(self, job_id: str) -> JobRecord:
        if job := self.get(job_id):
            return job
        raise since_deleted("job")

    def owned(self, org_id: str, job_id: str) -> JobRecord:
        job = self.get(job_id)
        if job is None or job.org_id != org_id:
            raise not_found("job")
        return job

    def page(self, org_id: str, window: Window) -> tuple[list[JobRecord], str | None]:
        ids, cursor = Index("jobs", org_id).page(self.redis, window)
        return JobRecord.read_all(self.redis, ids), cursor

    def cancel(self, actor: Actor, org_id: str, job_id: str) -> JobRecord:
        def cancel(job: JobRecord, now: datetime) -> JobRecord:
            if job.status in ("succeeded", "failed"):
                raise Refusal(Code.CONFLICT, f"The job has already {job.status}.")
            return job.ended("cancelled", now) if job.unfinished else job

        self.owned(org_id, job_id)
        self.change(job_id, cancel, (actor, "job.cancelled"))
        self.tidy(job_id)
        return self.owned(org_id, job_id)

    def delete(self, actor: Actor, org_id: str, job_id: str) -> None:
        attempts = self.owned(org_id, job_id).attempts
        self.change(job_id, lambda job, now: None, (actor, "job.deleted"))
        self.tidy(job_id, attempts)

    def delete_all(self, actor: Actor, org_id: str) -> None:
        for job_id in Index("jobs", org_id).scan(self.redis):
            self.delete(actor, org_id, job_id)

    def expire(self) -> None:
        """Delete results that are due, and later the records themselves."""

        def expire(job: JobRecord, now: datetime) -> JobRecord | None:
            # Another replica may have got here first, and set the record's own deadline.
            if (self.redis.zscore(EXPIRIES, job.id) or 0) > now.timestamp():
                return job
            return job.changed(size=0) if job.has_result else None

        for job_id in self.redis.zrangebyscore(EXPIRIES, "-inf", clock(self.redis).timestamp()):
            self.change(text(job_id), expire)
            self.tidy(text(job_id))

    def change(
        self, job_id: str, change: Change, logged: tuple[Actor, str] | None = None
    ) -> JobRecord | None:
        """Apply `change` atomically, and return the record as it then stands."""

        def apply(pipe: Pipeline) -> JobRecord | None:
            before = JobRecord.read(pipe, job_id)
            if before is None:
                return None
            now = clock(pipe)
            after = change(before, now)
            if after != before:
                pipe.multi()
                self._write(pipe, before, after, now)
                if logged:
                    audit.record(pipe, *logged, job_id, before.org_id)
            return after

        return transact(self.redis, apply, JobRecord.key(job_id))

    def tidy(self, job_id: str, attempts: int = 0) -> None:
        """If the job has ended, delete all its files but a result that it still has.

        A deleted job has no record to tell its `attempts`.
        """
        with suppress(*OUTAGES):  # Its lease stays, and brings the reconciler back to it.
            job = self.get(job_id)
            if job is None or not job.unfinished:
                last = job.attempts if job else max(attempts, self.limits.job_attempts)
                stale = range(1, last if job and job.has_result else last + 1)
                results = [result_file(job_id, attempt) for attempt in stale]
                self.files.delete([task_file(job_id), upload_file(job_id), *results])
                if self.queue.has_lapsed(job_id, clock(self.redis)):
                    self.queue.end_lease(job_id)

    def result_deadline(self, now: datetime) -> datetime:
        return now + timedelta(seconds=self.limits.result_seconds)

    def _write(
        self, pipe: Pipeline, before: JobRecord | None, after: JobRecord | None, now: datetime
    ) -> None:
        """Store the change, and everything that is derived from job records."""
        job = after or before
        assert job is not None
        if after is None:
            job.erase(pipe)
            Index("jobs", job.org_id).remove(pipe, job.id)
        else:
            after.write(pipe)
        for record, sign in ((before, -1), (after, 1)):
            if record is not None:
                add_usage(pipe, job.org_id, jobs=sign * record.unfinished, size=sign * record.size)
        if after and after.has_result and after.expires_at:
            pipe.zadd(EXPIRIES, {job.id: after.expires_at.timestamp()})
        elif after and not after.unfinished:
            pipe.zadd(EXPIRIES, {job.id: now.timestamp() + self.limits.record_seconds})
        elif after is None:
            pipe.zrem(EXPIRIES, job.id)
        if before is None:
            Index("jobs", job.org_id).add(pipe, job.id)
            self.queue.add(pipe, job)
        elif after and after.unfinished:
            self.queue.lease(pipe, job.id, now)
        else:  # Its files are due to go. A horse that is stopped may still write one, for a moment.
            stopped = before.status == "running" and not (after and after.has_result)
            self.queue.lease(pipe, job.id, now, LEASE_SECONDS if stopped else 0)
        if (before and before.status) != (after and after.status):
            count_change(pipe, before, after)
            if before is not None:
                self._move(pipe, before, after, now)

    def _move(
        self, pipe: Pipeline, before: JobRecord, after: JobRecord | None, now: datetime
    ) -> None:
        if after and after.status == "queued":
            self.queue.put_first(pipe, after, now)
        elif not (after and after.unfinished):
            if before.status == "queued":
                self.queue.withdraw(pipe, before)
            pipe.publish(ending_channel(before.id), "")
        self.queue.feed(pipe)
