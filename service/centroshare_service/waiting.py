"""Long polling with `Prefer: wait=N` (RFC 7240)."""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from fastapi import Depends, Header, Request
from redis import RedisError
from redis.asyncio import Redis
from starlette.concurrency import run_in_threadpool

from centroshare_schemas.jobs import LONGEST_WAIT
from centroshare_storage.jobs import JobRecord, ending_channel
from centroshare_storage.records import text
from centroshare_storage.stores import Stores, connection_options, redis_url

# A message is missed while the subscription is down, so waiters also look for themselves.
LOOK_SECONDS = 1


class Waiter:
    """One subscription wakes all of this replica's waiting callers."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._waiting: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    async def job(self, org_id: str, job_id: str, seconds: float) -> JobRecord:
        """The job once it has ended, or as it is after `seconds`."""
        loop, channel, ended = asyncio.get_running_loop(), ending_channel(job_id), asyncio.Event()
        deadline = loop.time() + seconds
        self._waiting[channel].add(ended)
        try:
            while True:
                job = await run_in_threadpool(self._stores.jobs.owned, org_id, job_id)
                if not job.unfinished or loop.time() >= deadline:
                    return job
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), min(LOOK_SECONDS, deadline - loop.time()))
                ended.clear()
        finally:
            self._waiting[channel].discard(ended)
            if not self._waiting[channel]:
                del self._waiting[channel]

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        listener = asyncio.create_task(self._listen())
        try:
            yield
        finally:
            listener.cancel()

    async def _listen(self) -> None:
        url = redis_url(self._stores.settings)
        while True:
            with suppress(RedisError, OSError):
                async with (
                    Redis.from_url(url, **connection_options()) as redis,
                    redis.pubsub() as sub,
                ):
                    await sub.psubscribe(ending_channel("*"))
                    while True:
                        if message := await sub.get_message(True, timeout=LOOK_SECONDS):
                            for ended in self._waiting.get(text(message["channel"]), ()):
                                ended.set()
            await asyncio.sleep(LOOK_SECONDS)


async def _seconds(
    prefer: Annotated[
        str | None,
        Header(description=f"`wait=N` waits up to N seconds (at most {LONGEST_WAIT}) for the end."),
    ] = None,
) -> float:
    asked = re.search(r'\bwait\s*=\s*"?([0-9]{1,9})', prefer or "", re.IGNORECASE)
    return min(int(asked[1]), LONGEST_WAIT) if asked else 0


WaitSeconds = Annotated[float, Depends(_seconds)]


async def awaited_job(request: Request, org_id: str, job_id: str, seconds: float) -> JobRecord:
    waiter: Waiter = request.app.state.waiter
    job = await waiter.job(org_id, job_id, seconds)
    request.state.job_id = job.id
    return job
