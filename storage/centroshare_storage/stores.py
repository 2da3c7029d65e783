"""All of a deployment's stores as one process sees them: Redis, the file store and their key."""

import hmac
import logging
import os
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

from redis import BusyLoadingError, Redis, ResponseError
from redis.backoff import ExponentialBackoff
from redis.retry import Retry

from centroshare_schemas.organisations import Amounts, Quotas, Usage
from centroshare_storage import accounts
from centroshare_storage.accounts import ApiKeys, Organisations, OrgRecord, TrustedPublishers
from centroshare_storage.audit import OPERATOR, AuditLog
from centroshare_storage.errors import FileLost, RedisEmptied, SetupError, StoreUnavailable
from centroshare_storage.files import FileStore
from centroshare_storage.jobs import Jobs, job_of
from centroshare_storage.knowledge import KnowledgeStore
from centroshare_storage.queue import JobQueue
from centroshare_storage.records import key, new_id, text
from centroshare_storage.settings import Settings, is_weak
from centroshare_storage.statistics import report_fault
from centroshare_storage.summaries import SummaryStore
from centroshare_storage.usage import read_usage

TIMEOUT_SECONDS = 5
# Each waiting caller may hold a connection, and redis-py's default allows too few.
MOST_CONNECTIONS = 10_000
IDENTITY, ADMIN_DIGEST = key("identity"), key("admin-digest")
FOUNDING = key("founding")
DURABLE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}


class Stores:
    def __init__(self, settings: Settings, redis_timeout: float = TIMEOUT_SECONDS) -> None:
        self.settings, self.limits = settings, settings.limits
        self._store_keys = [secret.strip().encode() for secret in _store_keys(settings)]
        self.redis = connect(settings, redis_timeout)
        file_keys = [hmac.digest(secret, b"files", "sha256") for secret in self._store_keys]
        self.files = FileStore(settings, file_keys, partial(report_fault, self.redis))
        self.audit = AuditLog(self.redis, self.limits)
        self.keys = ApiKeys(self.redis, self.audit, self.limits)
        self.organisations = Organisations(self.redis, self.audit, self.keys)
        self.trust = TrustedPublishers(self.redis, self.audit, self.limits)
        self.knowledge = KnowledgeStore(self.redis, self.organisations, self.audit, self.limits)
        self.summaries = SummaryStore(self.redis, self.knowledge, self.audit, self.limits)
        self.queue = JobQueue(self.redis, self.limits.running_jobs)
        self.jobs = Jobs(
            self.redis, self.files, self.queue, self.knowledge, self.audit, self.limits
        )

    @cached_property
    def root_secret(self) -> bytes:
        """Kept in the deployment's identity file, so that it outlasts any store key.

        Where that file is empty, as 0.1.0 left it, the secret is the store key that opens it.
        """
        name = self.identity()
        number, content = self.files.decrypt(name, self.files.encrypted_chunks(name))
        return b"".join(content) or self._store_keys[number]

    def derive_key(self, purpose: str) -> bytes:
        return hmac.digest(self.root_secret, purpose.encode(), "sha256")

    def identity(self) -> str:
        """The name of the file that ties this Redis to its file store."""
        if name := self.redis.get(IDENTITY):
            return text(name)
        raise RedisEmptied("Redis has lost this deployment's records. Restore it from a backup.")

    def check_start(self) -> None:
        """All that a process checks before it begins to work."""
        self._check_durability()
        if not self.redis.exists(IDENTITY):
            self._create_identity()
        self.check_identity()
        probe = self._write_probe()
        try:
            self.files.delete([probe])
            with suppress(FileLost):
                next(self.files.encrypted_chunks(probe))
                raise StoreUnavailable("A file is still there after it was deleted.")
        except StoreUnavailable as error:
            raise SetupError(f"The file store must allow deleting. {error}") from None

    def check_identity(self) -> None:
        """Refuse a Redis, a file store and a store key that do not belong together.

        With the wrong store or key every job would fail. With the wrong Redis every file would
        seem to have no job, and be swept.
        """
        name = self.identity()
        try:
            b"".join(self.files.decrypt(name, self.files.encrypted_chunks(name))[1])
        except FileLost as error:
            raise SetupError(
                f"This Redis belongs with another file store or store key: {error} Give every "
                "process the same CENTROSHARE_STORE_URL (or data directory) and "
                "CENTROSHARE_STORE_KEY."
            ) from None

    def check_writable(self) -> None:
        """Raise one of OUTAGES unless a job could be kept right now."""
        self.identity()
        self.check_redis_writable()
        self.files.delete([self._write_probe()])

    def check_redis_writable(self) -> None:
        self.redis.set(key("probe"), "", ex=60)

    def is_admin_key(self, secret: str) -> bool:
        given = self.settings.admin_key
        known = accounts.digest(given.get_secret_value()) if given else self.redis.get(ADMIN_DIGEST)
        return known is not None and hmac.compare_digest(text(known), accounts.digest(secret))

    def make_admin_key(self) -> str | None:
        """A new admin key, unless the deployment has one."""
        secret = accounts.new_secret()
        if self.settings.admin_key:
            return None
        self.redis.set(ADMIN_DIGEST, accounts.digest(secret), nx=True)
        return secret if self.is_admin_key(secret) else None

    def usage(self, org_id: str) -> Usage:
        held, limits = read_usage(self.redis, org_id, self.limits)
        used = Amounts(
            queued_jobs=held["jobs"],
            running_jobs=self.jobs.running(org_id),
            stored_bytes=held["bytes"],
            knowledge_bytes=held["knowledge"],
            record_bytes=held["records"],
            keys=self.keys.count(org_id),
        )
        return Usage(used=used, quotas=Quotas.model_validate(limits))

    def change_organisation(
        self, name: str, disabled: bool | None, quotas: Mapping[str, int | None]
    ) -> OrgRecord:
        org = self.organisations.change(name, disabled, quotas)
        if disabled:
            self.jobs.cancel_all(org.id)
        return org

    def remove_organisation(self, name: str) -> None:
        """Disabled first and erased last, so that an interrupted removal can be repeated."""
        org = self.organisations.change(name, True, {})
        self.keys.revoke_all(OPERATOR, org.id)
        self.jobs.delete_all(OPERATOR, org.id)
        self.summaries.delete_all(org.id)
        self.knowledge.delete_all(OPERATOR, org.id)
        for publisher in self.trust.all(org.id):
            self.trust.remove(OPERATOR, org.id, publisher.name)
        self.organisations.erase(org)

    def _write_probe(self) -> str:
        with self.files.create(probe := new_id("probe")):
            return probe

    def _check_durability(self) -> None:
        found = self.redis.info()
        if found.get("loading"):  # Meanwhile it reports that it has no append-only file.
            raise BusyLoadingError("Redis is loading its data.")
        now = {
            "appendonly": "yes" if found.get("aof_enabled") else "no",
            "maxmemory-policy": found.get("maxmemory_policy"),
        }
        with suppress(ResponseError):  # Hosted Redis often forbids CONFIG, and INFO omits this.
            now["appendfsync"] = self.redis.config_get("appendfsync").get("appendfsync", "always")
        wrong = [
            f"`{name} {DURABLE[name]}`" for name, value in now.items() if value != DURABLE[name]
        ]
        if not wrong:
            return
        risk = (
            f"This Redis can forget jobs and revive revoked keys. Set {' and '.join(wrong)} on it"
        )
        if not self.settings.allow_redis_data_loss:
            raise SetupError(f"{risk}, or set CENTROSHARE_ALLOW_REDIS_DATA_LOSS=true.")
        logging.getLogger("centroshare").warning(f"{risk}.")

    def _create_identity(self) -> None:
        """Processes that start together agree on a prefix, so as to know each other's files."""
        self.redis.set(FOUNDING, new_id("deployment"), nx=True)
        prefix = text(self.redis.get(FOUNDING))
        for name, _ in self.files.list():
            if job_of(name) or (name.startswith("deployment_") and not name.startswith(prefix)):
                self.redis.delete(FOUNDING)
                raise SetupError(
                    "The file store belongs to a deployment, but this Redis has never seen it, or "
                    "has lost its data. Restore that Redis, or use an empty file store."
                )
        identity = f"{prefix}.{secrets.token_hex(4)}"
        with self.files.create(identity) as file:
            file.write(secrets.token_bytes(32))
        self.redis.set(IDENTITY, identity, nx=True)
        if self.identity() != identity:
            self.files.delete([identity])


def _store_keys(settings: Settings) -> list[str]:
    """The one in use, and during a rotation the old one."""
    if is_weak(current := _store_key(settings)):
        raise SetupError("store.key is too easy to guess. Rotate it: see docs/operations.md.")
    if settings.old_store_key:
        return [current, settings.old_store_key.get_secret_value()]
    old = settings.data_dir / "old-store.key"
    return [current, old.read_text()] if old.exists() else [current]


def _store_key(settings: Settings) -> str:
    if settings.store_key:
        return settings.store_key.get_secret_value()
    path = settings.data_dir / "store.key"
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Linked into place, so that processes which start together agree on one whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text()


def redis_url(settings: Settings) -> str:
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    return f"unix://{quote(str(settings.private_socket))}"


def connection_options(timeout: float = TIMEOUT_SECONDS) -> dict[str, Any]:
    return {
        "socket_timeout": timeout,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "max_connections": MOST_CONNECTIONS,
        # Every work horse connects anew, and these two save it the handshake.
        "protocol": 2,
        "driver_info": None,
    }


def connect(settings: Settings, timeout: float = TIMEOUT_SECONDS) -> Redis:
    # One retry replaces a connection that a restart has closed. Callers handle longer outages.
    retry = Retry(ExponentialBackoff(cap=0.1), retries=1)
    try:
        return Redis.from_url(redis_url(settings), retry=retry, **connection_options(timeout))
    except ValueError:
        raise SetupError(
            "CENTROSHARE_REDIS_URL must be a redis://, rediss:// or unix:// URL."
        ) from None
