"""How things are kept in Redis: key names, transactions, versioned records and their indexes."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field
from redis import Redis
from redis.client import Pipeline

Result = TypeVar("Result")


def key(*parts: str) -> str:
    """Prefixed, since the Redis may serve others too. Users' text may only be the last part."""
    return ":".join(("centroshare", *parts))


def clock(redis: Redis) -> datetime:
    """Redis's time: the one clock that all the hosts agree on."""
    seconds, microseconds = redis.time()
    return datetime.fromtimestamp(seconds, UTC).replace(microsecond=microseconds)


def transact(redis: Redis, body: Callable[[Pipeline], Result], *watched: str) -> Result:
    """Run `body`, again if a watched key changes. It reads, calls `multi()`, then writes."""
    return cast(Result, redis.transaction(cast(Any, body), *watched, value_from_callable=True))


def text(reply: object) -> str:
    return reply.decode() if isinstance(reply, bytes) else str(reply)


SCAN_BATCH = 200


def new_id(kind: str) -> str:
    """Unguessable, and in order of creation when sorted."""
    return f"{kind}_{time.time_ns() // 1000:014x}{secrets.token_hex(8)}"


class Record(BaseModel):
    """Changing a stored field takes a new `format_version` and a migration from the old one."""

    model_config = ConfigDict(frozen=True)

    kind: ClassVar[str]

    format_version: Literal[1] = 1
    id: str
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def key(cls, record_id: str) -> str:
        return key(cls.kind, record_id)

    @classmethod
    def read(cls, redis: Redis, record_id: str) -> Self | None:
        stored = redis.get(cls.key(record_id))
        return None if stored is None else cls.model_validate_json(stored)

    @classmethod
    def read_all(cls, redis: Redis, ids: Iterable[str]) -> list[Self]:
        keys = [cls.key(record_id) for record_id in ids]
        found = redis.mget(keys) if keys else []
        return [cls.model_validate_json(stored) for stored in found if stored is not None]

    def write(self, redis: Redis) -> None:
        redis.set(self.key(self.id), self.model_dump_json())

    def erase(self, redis: Redis) -> None:
        redis.delete(self.key(self.id))

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)


class Window(NamedTuple):
    """Which page of a list is wanted."""

    limit: int
    cursor: str | None = None

    def cut(self, ids: list[str]) -> tuple[list[str], str | None]:
        """The page's ids and the next cursor, given one id more than the page holds."""
        return ids[: self.limit], ids[self.limit - 1] if len(ids) > self.limit else None


class Index:
    """A set of ids that lists newest first."""

    def __init__(self, *name: str) -> None:
        self.key = key("index", *name)

    def add(self, redis: Redis, record_id: str) -> None:
        redis.zadd(self.key, {record_id: 0})

    def remove(self, redis: Redis, record_id: str) -> None:
        redis.zrem(self.key, record_id)

    def ids(self, redis: Redis, window: Window) -> list[str]:
        start = f"({window.cursor}" if window.cursor else "+"
        return [
            text(found) for found in redis.zrevrangebylex(self.key, start, "-", 0, window.limit + 1)
        ]

    def page(self, redis: Redis, window: Window) -> tuple[list[str], str | None]:
        return window.cut(self.ids(redis, window))

    def scan(self, redis: Redis) -> Iterator[str]:
        cursor = None
        while True:
            ids, cursor = self.page(redis, Window(SCAN_BATCH, cursor))
            yield from ids
            if cursor is None:
                return
