"""Each organisation's requests per minute, counted over all API replicas."""

import threading
import time

from redis import Redis

from centroshare_schemas.problems import Code
from centroshare_storage.connection import key
from centroshare_storage.errors import Refusal

WINDOW_SECONDS = 60
# A replica draws a share of the allowance at a time, since every write to Redis waits for the disk.
SHARES = 100


class RateLimited(Refusal):
    def __init__(self, limit: int, seconds: int) -> None:
        super().__init__(Code.RATE, f"Your organisation may make {limit} requests a minute.")
        self.headers = {"Retry-After": str(seconds)}


class RateLimiter:
    def __init__(self, redis: Redis, limit: int) -> None:
        self._redis, self._limit = redis, limit
        self._lock = threading.Lock()
        self._drawn: dict[str, tuple[int, int]] = {}
        """For each organisation, a window and the requests left in this replica's share of it."""

    def count(self, org_id: str) -> None:
        window, elapsed = divmod(int(time.time()), WINDOW_SECONDS)
        if self._take(org_id, window, 0):
            return
        share = max(1, self._limit // SHARES)
        counter = key("rate", org_id, str(window))
        with self._redis.pipeline() as pipe:
            pipe.incrby(counter, share)
            pipe.expire(counter, 2 * WINDOW_SECONDS)
            total, _ = pipe.execute()
        if not self._take(org_id, window, max(0, min(share, self._limit - (total - share)))):
            raise RateLimited(self._limit, WINDOW_SECONDS - elapsed)

    def _take(self, org_id: str, window: int, added: int) -> bool:
        with self._lock:
            drawn_in, left = self._drawn.get(org_id, (window, 0))
            left = added + (left if drawn_in == window else 0)
            self._drawn[org_id] = (window, max(0, left - 1))
        return left > 0
