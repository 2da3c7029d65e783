"""Each organisation's append-only log of who did what."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from redis import Redis

from centroshare_schemas.base import Page
from centroshare_schemas.organisations import AuditEntry
from centroshare_storage.records import Window, key, text


class Actor(NamedTuple):
    """An organisation and the key that it used. All None for the operator."""

    org_id: str | None = None
    name: str | None = None
    key_id: str | None = None


OPERATOR = Actor()


def log_key(org_id: str) -> str:
    return key("audit", org_id)


def record(
    redis: Redis, actor: Actor, action: str, subject: str, owner: str, detail: str | None = None
) -> None:
    """Write to the log of the subject's owner and of the actor. Pass the action's transaction."""
    entry = {"format_version": 1, "actor": actor.name, "action": action, "subject": subject}
    for org_id in {owner, actor.org_id or owner}:
        own = {"key_id": actor.key_id if org_id == actor.org_id else None, "detail": detail}
        fields = {name: str(value) for name, value in (entry | own).items() if value is not None}
        redis.xadd(log_key(org_id), fields)  # type: ignore[arg-type]


def record_reading(
    redis: Redis, actor: Actor, action: str, subject: str, owner: str, detail: str | None = None
) -> None:
    """Log a read, at most once a minute for each key and subject, since callers poll."""
    noted = key("noted", str(actor.key_id), action, subject)
    if not redis.exists(noted):
        with redis.pipeline() as pipe:
            pipe.set(noted, "", ex=60)
            record(pipe, actor, action, subject, owner, detail)
            pipe.execute()


def read(redis: Redis, org_id: str, window: Window) -> Page[AuditEntry]:
    found = redis.xrevrange(log_key(org_id), window.start, count=window.limit + 1) or []
    entries = [_entry(text(entry_id), fields) for entry_id, fields in found]
    cursor = window.next_cursor([entry.id for entry in entries])
    return Page(items=entries[: window.limit], next_cursor=cursor)


def _entry(entry_id: str, fields: Any) -> AuditEntry:
    at = datetime.fromtimestamp(int(entry_id.partition("-")[0]) / 1000, UTC)
    decoded = {text(name): text(value) for name, value in fields.items()}
    return AuditEntry.model_validate({"id": entry_id, "at": at, "actor": None, **decoded})
