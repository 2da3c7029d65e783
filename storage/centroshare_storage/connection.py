"""Reaching Redis, and the conventions of our keys in it."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, TypeVar, cast
from urllib.parse import quote

from redis import Redis
from redis.backoff import ExponentialBackoff
from redis.client import Pipeline
from redis.retry import Retry

from centroshare_storage.errors import SetupError
from centroshare_storage.settings import Settings

Result = TypeVar("Result")

TIMEOUT_SECONDS = 5
# redis-py's default is too few for one connection a waiting caller.
MOST_CONNECTIONS = 10_000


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
    # Enough to replace a connection that a restart has closed. Longer outages are the caller's.
    retry = Retry(ExponentialBackoff(cap=0.1), retries=1)
    try:
        return Redis.from_url(redis_url(settings), retry=retry, **connection_options(timeout))
    except ValueError:
        raise SetupError(
            "CENTROSHARE_REDIS_URL must be a redis://, rediss:// or unix:// URL."
        ) from None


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
