"""A deployment's HTTP API, as Python methods."""

import io
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from centroshare.errors import JobFailed, Unreachable, WaitTimeout
from centroshare.profiles import find_login
from centroshare.transport import Transport, segment
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.result import Result
from centroshare_core.tables import Features, Table, as_features, open_table
from centroshare_core.tables.columns import position_name
from centroshare_core.tables.labels import UNLABELLED, true_groups
from centroshare_core.utils import serialization
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.validation import as_list, parse_options
from centroshare_schemas.jobs import UNFINISHED, Job
from centroshare_schemas.knowledge import (
    KnowledgeContent,
    KnowledgeDetail,
    KnowledgeSummary,
    Memberships,
    Publisher,
)
from centroshare_schemas.limits import PublishedLimits
from centroshare_schemas.options import ClusterOptions, FitOptions, TableOptions
from centroshare_schemas.organisations import (
    ALL_SCOPES,
    AuditEntry,
    CreatedKey,
    CreatedOrg,
    Identity,
    Key,
    Org,
)
from centroshare_schemas.service import Algorithm

POLL_SECONDS = 20
LONGEST_OUTAGE = 600


@dataclass(frozen=True)
class Orgs:
    """For the admin key."""

    _transport: Transport

    def create(self, name: str) -> CreatedOrg:
        return self._transport.call(CreatedOrg, "POST", "/orgs", json={"name": name})

    def list(self) -> Iterator[Org]:
        return self._transport.list(Org, "/orgs")

    def set_disabled(self, name: str, disabled: bool) -> Org:
        path, body = f"/orgs/{segment(name)}", {"disabled": disabled}
        return self._transport.call(Org, "PATCH", path, json=body, repeatable=True)

    def remove(self, name: str) -> None:
        """With all its keys, knowledge and jobs."""
        self._transport.send("DELETE", f"/orgs/{segment(name)}")

    def issue_key(self, name: str) -> CreatedKey:
        return self._transport.call(CreatedKey, "POST", f"/orgs/{segment(name)}/keys")


@dataclass(frozen=True)
class Keys:
    _transport: Transport

    def create(self, name: str | None = None, scopes: Sequence[str] = ALL_SCOPES) -> CreatedKey:
        body = {"name": name, "scopes": [*scopes]}
        return self._transport.call(CreatedKey, "POST", "/keys", json=body)

    def list(self) -> Iterator[Key]:
        return self._transport.list(Key, "/keys")

    def rotate(self, key_id: str) -> CreatedKey:
        return self._transport.call(CreatedKey, "POST", f"/keys/{segment(key_id)}/rotate")

    def revoke(self, key_id: str) -> None:
        self._transport.send("DELETE", f"/keys/{segment(key_id)}")


@dataclass(frozen=True)
class Trust:
    """The publishers whose exported knowledge may be imported."""

    _transport: Transport

    def add(self, name: str, public_key: str) -> Publisher:
        body = {"name": name, "public_key": public_key}
        return self._transport.call(Publisher, "POST", "/trust", json=body)

    def list(self) -> Iterator[Publisher]:
        return self._transport.list(Publisher, "/trust")

    def remove(self, name: str) -> None:
        self._transport.send("DELETE", f"/trust/{segment(name)}")


@dataclass(frozen=True)
class Submission:
    table: Table
    """It stays here."""
    rows: Features
    fields: dict[str, Any]

    @classmethod
    def of(
        cls, table: Table, ids: Sequence[str], lead: Knowledge | None, options: ClusterOptions
    ) -> Self:
        rows = as_features(table, lead, options)
        truth = true_groups(options.true_labels, rows.truth, table)
        missing: dict[str, list[float]] = {}
        for column, code in rows.spec.missing_codes:  # So that the job's model knows them too.
            name = rows.names[column] if rows.names else position_name(column)
            missing.setdefault(name, []).append(code)
        fields = {name: getattr(options, name) for name in FitOptions.model_fields} | {
            "knowledge_ids": list(ids),
            "features": rows.names,
            "columns": rows.names,  # They are chosen already, whatever they are called.
            "missing": missing or None,
            "true_labels": None
            if truth is None
            else [None if n == UNLABELLED else n for n in truth.tolist()],
        }
        return cls(table, rows, fields)

    def multipart(self) -> dict[str, Any]:
        """The arguments for httpx."""
        file = io.BytesIO()
        np.save(file, self.rows.values)
        data = {
            name: value if isinstance(value, str) else json.dumps(value, default=_plain)
            for name, value in self.fields.items()
            if value is not None
        }
        return {"data": data, "files": {"file": ("rows.npy", file)}}


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else list(value)


Reference = str | KnowledgeSummary
"""An id, `owner/name[@version]`, or what `publish` returned."""


def as_knowledge(detail: KnowledgeDetail) -> Knowledge:
    return Knowledge(**detail.model_dump(include=set(KnowledgeContent.model_fields)))


class Catalogue:
    _transport: Transport

    def publish(
        self,
        knowledge: Knowledge,
        name: str,
        *,
        shared_with: Sequence[str] = (),
        description: str | None = None,
        expires_at: datetime | None = None,
    ) -> KnowledgeSummary:
        """Send the centroids. `shared_with` lists organisations, or is "*" for all."""
        if not isinstance(knowledge, Knowledge):
            raise InputError("knowledge", "must be a Knowledge, never rows. See extract_knowledge.")
        body = knowledge.to_dict() | {
            "name": name,
            "shared_with": [shared_with] if isinstance(shared_with, str) else list(shared_with),
            "description": description,
            "expires_at": expires_at and expires_at.astimezone().isoformat(),
        }
        return self._transport.call(KnowledgeSummary, "POST", "/knowledge", json=body, keyed=True)

    def list_knowledge(self) -> Iterator[KnowledgeSummary]:
        return self._transport.list(KnowledgeSummary, "/knowledge")

    def find_knowledge(self, reference: str) -> KnowledgeSummary:
        """By id or `owner/name[@version]`, without reading its content."""
        return next(self._transport.list(KnowledgeSummary, "/knowledge", reference=reference))

    def describe_knowledge(self, knowledge: Reference) -> KnowledgeDetail:
        return self._transport.call(KnowledgeDetail, "GET", self._path(knowledge))

    def knowledge(self, knowledge: Reference) -> Knowledge:
        """Fetch it, to use with the estimators on this machine."""
        return as_knowledge(self.describe_knowledge(knowledge))

    def delete_knowledge(self, knowledge: Reference) -> None:
        self._transport.send("DELETE", self._path(knowledge))

    def grant(self, knowledge: Reference, org: str) -> KnowledgeSummary:
        path, body = f"{self._path(knowledge)}/grants", {"org": org}
        return self._transport.call(KnowledgeSummary, "POST", path, json=body, repeatable=True)

    def revoke(self, knowledge: Reference, org: str) -> None:
        """From every version under its name."""
        path = f"{self._path(knowledge)}/grants/{segment(org)}"
        self._transport.send("DELETE", path, repeatable=True)

    def export_knowledge(self, knowledge: Reference, path: str | Path) -> None:
        """Write a file signed with your organisation's key."""
        Path(path).write_bytes(
            self._transport.send("GET", f"{self._path(knowledge)}/export").content
        )

    def import_knowledge(self, path: str | Path) -> KnowledgeSummary:
        Knowledge.load(path)  # So that a table named by mistake never leaves this machine.
        content, headers = Path(path).read_bytes(), {"Content-Type": "application/json"}
        return self._transport.call(
            KnowledgeSummary, "POST", "/imports", content=content, headers=headers
        )

    def memberships(
        self,
        knowledge: Reference,
        data: Any,
        *,
        rule: str = "fcm",
        m: float | None = None,
        beta: float | None = None,
        scaling: str = "auto",
        **options: Any,
    ) -> Floats:
        """Ũ (N×K): the rows' memberships in the source's centroids."""
        detail = self.describe_knowledge(knowledge)
        parsed = parse_options(TableOptions, options)
        rows = as_features(open_table(data, parsed, parsed.features), as_knowledge(detail), parsed)
        cells = np.where(np.isnan(rows.values), np.array(None), rows.values).tolist()
        body = {"data": cells, "features": rows.names, "rule": rule, "m": m, "beta": beta}
        path = f"{self._path(detail)}/memberships"
        body["scaling"] = scaling
        reply = self._transport.call(Memberships, "POST", path, json=body, repeatable=True)
        return np.array(reply.memberships)

    def _id(self, knowledge: Reference) -> str:
        if isinstance(knowledge, KnowledgeSummary):
            return knowledge.id
        if not isinstance(knowledge, str):
            raise InputError("knowledge", "must be published first. Or use centroshare.cluster.")
        return self.find_knowledge(knowledge).id if "/" in knowledge else knowledge

    def _path(self, knowledge: Reference) -> str:
        return f"/knowledge/{segment(self._id(knowledge))}"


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
