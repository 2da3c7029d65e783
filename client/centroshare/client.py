"""The SDK's entry point."""

import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from centroshare.accounts import Keys, Orgs, Trust
from centroshare.catalogue import Catalogue, Reference
from centroshare.errors import JobFailed, Unreachable, WaitTimeout
from centroshare.logins import find_login
from centroshare.submission import Submission
from centroshare.transport import Transport, segment
from centroshare_core.result import Result
from centroshare_core.tables import open_table
from centroshare_core.utils import serialization
from centroshare_core.utils.validation import as_list, parse_options
from centroshare_schemas.jobs import UNFINISHED, Job
from centroshare_schemas.limits import PublishedLimits
from centroshare_schemas.options import ClusterOptions
from centroshare_schemas.organisations import AuditEntry, Identity
from centroshare_schemas.service import Algorithm

POLL_SECONDS = 20
LONGEST_OUTAGE = 600

References = Reference | Sequence[Reference] | None
Watcher = Callable[[Job], None]


class Client(Catalogue):
    """Talks to one deployment with one key.

    Parameters
    ----------
    url, api_key : the default is CENTROSHARE_URL and CENTROSHARE_API_KEY, or else a saved profile.
    timeout : seconds to wait for any one reply.
    retry_seconds : how long to go on trying a request that is safe to repeat.
    allow_http : send the key and rows unencrypted to another machine.
    ca_file : certificates to trust instead of the system's.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        profile: str | None = None,
        timeout: float = 300,
        retry_seconds: float = 60,
        allow_http: bool = False,
        ca_file: str | Path | None = None,
    ) -> None:
        login = find_login(url, api_key, profile, allow_http, ca_file)
        self._transport = Transport(**login._asdict(), timeout=timeout, retry_seconds=retry_seconds)
        self.url = login.url
        self.orgs, self.keys = Orgs(self._transport), Keys(self._transport)
        self.trust = Trust(self._transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def whoami(self) -> Identity:
        return self._transport.call(Identity, "GET", "/whoami")

    def algorithms(self) -> list[Algorithm]:
        return list(
            map(Algorithm.model_validate, self._transport.send("GET", "/algorithms").json())
        )

    def limits(self) -> PublishedLimits:
        return self._transport.call(PublishedLimits, "GET", "/limits")

    def audit_log(self) -> Iterator[AuditEntry]:
        return self._transport.list(AuditEntry, "/audit")

    def cluster(
        self,
        data: Any,
        knowledge: References = None,
        *,
        timeout: float | None = None,
        watch: Watcher | None = None,
        **options: Any,
    ) -> Result:
        """Submit a file, a frame or an array, wait, and fetch the result."""
        submission = self.prepare(data, knowledge, **options)
        job = self.wait(self.send(submission), timeout=timeout, watch=watch)
        return self.result(job).with_table(submission.table, submission.rows)

    def submit(self, data: Any, knowledge: References = None, **options: Any) -> Job:
        """Only the columns that serve as features are sent."""
        return self.send(self.prepare(data, knowledge, **options))

    def prepare(self, data: Any, knowledge: References = None, **options: Any) -> Submission:
        """What `submit` would send, to look at before `send`."""
        parsed = parse_options(ClusterOptions, options)
        table = open_table(data, parsed, parsed.features)
        ids = [self._id(each) for each in as_list(knowledge)]
        # Its features decide which columns may leave. All of a bare array's are meant to.
        needs_features = ids and (not table.is_bare_array or parsed.rename)
        return Submission.of(table, ids, self.knowledge(ids[0]) if needs_features else None, parsed)

    def send(self, submission: Submission) -> Job:
        return self._transport.call(Job, "POST", "/jobs", keyed=True, **submission.multipart())

    def job(self, job: Job | str) -> Job:
        return self._transport.call(Job, "GET", _path(job))

    def list_jobs(self) -> Iterator[Job]:
        return self._transport.list(Job, "/jobs")

    def wait(
        self, job: Job | str, *, timeout: float | None = None, watch: Watcher | None = None
    ) -> Job:
        """Until the job has succeeded; raises `JobFailed` if it ends otherwise.

        It rides out a restart of the deployment. `watch` is shown the job about once a second.
        """
        last_answer = time.monotonic()
        deadline = last_answer + (math.inf if timeout is None else timeout)
        if watch and isinstance(job, Job):
            watch(job)
        while True:
            left = max(0, deadline - time.monotonic())
            try:
                seconds = math.ceil(min(left, 1 if watch else POLL_SECONDS))
                job = self._transport.call(Job, "GET", _path(job), wait=seconds, patience=left)
            except Unreachable:
                if time.monotonic() > min(deadline, last_answer + LONGEST_OUTAGE):
                    raise
                time.sleep(0.5)
                continue
            last_answer = time.monotonic()
            if watch:
                watch(job)
            if job.status == "succeeded":
                return job
            if job.status not in UNFINISHED:
                raise JobFailed(job)
            if last_answer >= deadline:
                raise WaitTimeout(f"Job {job.id} is still {job.status}.")

    def result(self, job: Job | str) -> Result:
        """Raises `Conflict` unless the job has succeeded."""
        headers = {"Accept": serialization.MEDIA_TYPE}
        response = self._transport.send("GET", f"{_path(job)}/result", headers=headers)
        result = Result.from_bundle(*serialization.read_bundle(io.BytesIO(response.content)))
        result.job_id = job if isinstance(job, str) else job.id
        return result

    def cancel(self, job: Job | str) -> Job:
        return self._transport.call(Job, "POST", f"{_path(job)}/cancel", repeatable=True)

    def delete_job(self, job: Job | str) -> None:
        """With its rows and its result."""
        self._transport.send("DELETE", _path(job))


def _path(job: Job | str) -> str:
    return f"/jobs/{segment(job if isinstance(job, str) else job.id)}"
