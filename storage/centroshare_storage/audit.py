"""Each organisation's append-only log of who did what, and the operator's.

What other organisations do is kept in a stream of its own, so that they cannot push an
organisation's own entries out of its log.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import Any, NamedTuple

from redis import Redis
from redis.client import Pipeline

from centroshare_schemas.base import Page
from centroshare_schemas.limits import Limits
from centroshare_schemas.organisations import AuditEntry
from centroshare_storage.records import Window, clock, key, text, transact

OPERATOR_LOG = "operator"
"""In the place of an organisation's id."""

# The id is drawn from the log's main stream, so that its two streams merge in one order.
APPEND_FOREIGN = """
local id = redis.call('XADD', KEYS[1], '*', 'drawn', '')
redis.call('XDEL', KEYS[1], id)
redis.call('XADD', KEYS[2], 'MAXLEN', ARGV[1], id, unpack(ARGV, 2))
"""


class Actor(NamedTuple):
    """An organisation and the key that it used. All None for the operator."""

    org_id: str | None = None
    name: str | None = None
    key_id: str | None = None


OPERATOR = Actor()


def log_keys(org_id: str) -> tuple[str, str]:
    return key("audit", org_id), key("audit-foreign", org_id)


@dataclass(frozen=True)
class AuditLog:
    redis: Redis
    limits: Limits

    def record(
        self,
        pipe: Redis,
        actor: Actor,
        action: str,
        subject: str,
        owner: str,
        detail: str | None = None,
    ) -> None:
        """Write to the log of the subject's owner and of the actor, in the action's transaction."""
        given = {"actor": actor.name, "action": action, "subject": subject, "detail": detail}
        entry: dict[Any, Any] = {name: v for name, v in given.items() if v is not None}
        entry["format_version"], most = 1, self.limits.audit_entries
        own = entry | ({"key_id": actor.key_id} if actor.key_id else {})
        pipe.xadd(log_keys(actor.org_id or owner)[0], own, maxlen=most, approximate=False)
        if actor.org_id not in (None, owner):
            pipe.eval(APPEND_FOREIGN, 2, *log_keys(owner), most, *chain(*entry.items()))

    def record_operator(
        self, pipe: Redis, action: str, subject: str, detail: str | None = None
    ) -> None:
        """The operator's log names an organisation, since its id means nothing once it is gone."""
        self.record(pipe, OPERATOR, action, subject, OPERATOR_LOG, detail)

    def record_reading(
        self, actor: Actor, action: str, subject: str, owner: str, detail: str | None = None
    ) -> None:
        """Log a read, at most once a minute for each key and subject, since callers poll."""
        noted = key("noted", str(actor.key_id), action, subject)

        def note(pipe: Pipeline) -> None:
            pipe.multi()
            pipe.set(noted, "", ex=60)
            self.record(pipe, actor, action, subject, owner, detail)

        if not self.redis.exists(noted):
            transact(self.redis, note)

    def read(self, org_id: str, window: Window) -> Page[AuditEntry]:
        entries = [
            _entry(text(entry_id), fields)
            for stream in log_keys(org_id)
            for entry_id, fields in self.redis.xrevrange(
                stream, window.start, "-", window.limit + 1
            )
            or []
        ]
        entries.sort(key=lambda entry: [*map(int, entry.id.split("-"))], reverse=True)
        cursor = window.next_cursor([entry.id for entry in entries])
        return Page(items=entries[: window.limit], next_cursor=cursor)

    def trim(self, org_id: str) -> None:
        """Delete the entries that are past their time."""
        if self.limits.audit_seconds:
            oldest = max(0, int(1000 * (clock(self.redis).timestamp() - self.limits.audit_seconds)))
            for stream in log_keys(org_id):
                self.redis.xtrim(stream, minid=oldest, approximate=False)


def _entry(entry_id: str, fields: Any) -> AuditEntry:
    at = datetime.fromtimestamp(int(entry_id.partition("-")[0]) / 1000, UTC)
    decoded = {text(name): text(value) for name, value in fields.items()}
    return AuditEntry.model_validate({"id": entry_id, "at": at, "actor": None, **decoded})
