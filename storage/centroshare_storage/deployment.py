"""All of a deployment's stores, as one process sees them."""

import hmac

from centroshare_storage import api_keys
from centroshare_storage.api_keys import ApiKeys
from centroshare_storage.audit import OPERATOR
from centroshare_storage.connection import TIMEOUT_SECONDS, connect, key, text
from centroshare_storage.errors import FileLost, SetupError
from centroshare_storage.files import FileStore
from centroshare_storage.job_records import job_of
from centroshare_storage.jobs import Jobs
from centroshare_storage.library import Library
from centroshare_storage.organisations import Organisations
from centroshare_storage.queue import JobQueue
from centroshare_storage.records import new_id
from centroshare_storage.settings import Settings
from centroshare_storage.store_key import StoreKey
from centroshare_storage.trust import Trust
from centroshare_storage.usage import usage_key

IDENTITY, ADMIN_DIGEST = key("identity"), key("admin-digest")


class Deployment:
    def __init__(self, settings: Settings, redis_timeout: float = TIMEOUT_SECONDS) -> None:
        self.settings, self.limits = settings, settings.limits
        self.store_key = StoreKey(settings)
        self.redis = connect(settings, redis_timeout)
        self.files = FileStore.configured(settings, self.store_key.derive("files"))
        self.organisations = Organisations(self.redis)
        self.keys = ApiKeys(self.redis)
        self.trust = Trust(self.redis)
        self.library = Library(self.redis, self.organisations, self.limits)
        self.queue = JobQueue(self.redis)
        self.jobs = Jobs(self.redis, self.files, self.queue, self.library, self.limits)

    def check_identity(self) -> None:
        """Refuse a Redis, a file store and a store key that do not belong together.

        With the wrong store or key every job would fail. With the wrong Redis every file would
        seem to have no job, and be swept.
        """
        if not self.redis.exists(IDENTITY):
            self._found()
        try:
            b"".join(self.files.chunks(text(self.redis.get(IDENTITY) or "")))
        except FileLost as error:
            raise SetupError(
                f"This Redis belongs with another file store or store key: {error} Give every "
                "process the same CENTROSHARE_STORE_URL (or data directory) and "
                "CENTROSHARE_STORE_KEY."
            ) from None

    def check_writable(self) -> None:
        """Raise one of OUTAGES unless a job could be kept right now."""
        probe = new_id("probe")
        self.check_redis_writable()
        with self.files.create(probe):
            pass
        self.files.delete([probe])

    def check_redis_writable(self) -> None:
        self.redis.set(key("probe"), "", ex=60)

    def is_admin_key(self, secret: str) -> bool:
        given = self.settings.admin_key
        known = api_keys.digest(given.get_secret_value()) if given else self.redis.get(ADMIN_DIGEST)
        return known is not None and hmac.compare_digest(text(known), api_keys.digest(secret))

    def make_admin_key(self) -> str | None:
        """A new admin key, unless the deployment has one."""
        secret = api_keys.new_secret()
        if self.settings.admin_key or not self.redis.set(
            ADMIN_DIGEST, api_keys.digest(secret), nx=True
        ):
            return None
        return secret

    def remove_organisation(self, name: str) -> None:
        """Disabled first and erased last, so that an interrupted removal can be repeated."""
        org = self.organisations.set_disabled(name, True)
        self.keys.revoke_all(OPERATOR, org.id)
        self.jobs.delete_all(OPERATOR, org.id)
        self.library.delete_all(OPERATOR, org.id)
        for publisher in self.trust.all(org.id):
            self.trust.remove(OPERATOR, org.id, publisher.name)
        self.organisations.erase(org, usage_key(org.id))

    def _found(self) -> None:
        if any(job_of(name) for name, _ in self.files.list()):
            raise SetupError(
                "The file store holds jobs, but this Redis has never seen it. "
                "Restore the Redis that belongs with it, or use an empty file store."
            )
        identity = new_id("deployment")
        with self.files.create(identity):
            pass
        self.redis.set(IDENTITY, identity, nx=True)
        if text(self.redis.get(IDENTITY) or "") != identity:
            self.files.delete([identity])
