"""`Idempotency-Key`: a repeated request gets what the first one made."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from redis import Redis
from redis.client import Pipeline

from centroshare_schemas.problems import Code
from centroshare_storage.errors import Refusal
from centroshare_storage.records import AnyRecord, Record
from centroshare_storage.usage import keep

KEPT_FOR = timedelta(days=1)


class Receipt(Record):
    kind = "receipt"

    body_digest: str
    made_id: str


@dataclass(frozen=True)
class Idempotency:
    org_id: str
    route: str
    token: str | None
    """The header's value. With None, nothing is looked up or remembered."""
    body_digest: str = ""
    """For rows it is an HMAC, so that a reader of Redis cannot check a guess at them."""

    @property
    def _id(self) -> str:
        token = hashlib.sha256((self.token or "").encode()).hexdigest()
        return f"{self.org_id}:{self.route}:{token}"

    @property
    def key(self) -> str:
        return Receipt.key(self._id)

    def is_known(self, redis: Redis) -> bool:
        return self.token is not None and bool(redis.exists(self.key))

    def earlier(self, redis: Redis, kind: type[AnyRecord]) -> AnyRecord | None:
        """What this same request made before, if it is a repeat."""
        receipt = None if self.token is None else Receipt.read(redis, self._id)
        if receipt is None:
            return None
        if receipt.body_digest != self.body_digest:
            raise Refusal(
                Code.KEY_REUSED, "was used with another body. Send a new key.", "Idempotency-Key"
            )
        if made := kind.read(redis, receipt.made_id):
            return made
        raise Refusal(
            Code.EXPIRED, f"The {kind.kind} that this Idempotency-Key made has been deleted."
        )

    def remember(self, pipe: Pipeline, made_id: str) -> None:
        if self.token is not None:
            receipt = Receipt(id=self._id, body_digest=self.body_digest, made_id=made_id)
            keep(pipe, self.org_id, receipt, until=datetime.now(UTC) + KEPT_FOR)
