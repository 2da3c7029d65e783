"""Long polling with `Prefer: wait=N` (RFC 7240)."""

import asyncio
import re
import time
from contextlib import suppress
from typing import Annotated
from weakref import WeakValueDictionary

from fastapi import Depends, Header, Request
from redis import RedisError
from redis.asyncio import Redis
from starlette.concurrency import run_in_threadpool
from tenacity import retry, retry_if_exception_type, wait_fixed

from centroshare_schemas.jobs import LONGEST_WAIT
from centroshare_service.auth import JobReader, Member
from centroshare_service.flights import current_flight
from centroshare_storage.accounts import authorise
from centroshare_storage.jobs import JobRecord, ending_channel
from centroshare_storage.records import text
from centroshare_storage.stores import Stores, connection_options, redis_url

# A message is missed while the subscription is down, so waiters also look for themselves.
LOOK_SECONDS = 5
RECONNECT_SECONDS = 1


class Waiter:
    """One subscription wakes all of this replica's waiting callers."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._endings: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    async def job(self, member: Member, job_id: str, seconds: float) -> JobRecord:
        """The job once it has ended, or as it is after `seconds`."""
        deadline = time.monotonic() + seconds
        while True:
            ended = self._endings.setdefault(ending_channel(job_id), asyncio.Event())
            job = await run_in_threadpool(self._stores.jobs.owned, member.org.id, job_id)
            if not job.unfinished or (left := deadline - time.monotonic()) <= 0:
                return job
            with suppress(TimeoutError):
                waiting = asyncio.wait_for(ended.wait(), min(LOOK_SECONDS, left))
                await current_flight.get().wait_for(waiting)
            await run_in_threadpool(authorise, self._stores.redis, member.actor)

    @retry(retry=retry_if_exception_type((RedisError, OSError)), wait=wait_fixed(RECONNECT_SECONDS))
    async def listen(self) -> None:
        """Wake the callers of each job that ends, until this task is cancelled."""
        url = redis_url(self._stores.settings)
        async with Redis.from_url(url, **connection_options()) as redis, redis.pubsub() as sub:
            await sub.psubscribe(ending_channel("*"))
            while True:
                if message := await sub.get_message(timeout=RECONNECT_SECONDS):
                    # Any ending may have been missed before a new subscription.
                    is_new = message["type"] == "psubscribe"
                    for channel in list(self._endings) if is_new else [text(message["channel"])]:
                        if ended := self._endings.pop(channel, None):
                            ended.set()


async def _seconds(
    prefer: Annotated[
        str | None,
        Header(description=f"`wait=N` waits up to N seconds (at most {LONGEST_WAIT}) for the end."),
    ] = None,
) -> float:
    asked = re.search(r'\bwait\s*=\s*"?([0-9]{1,9})', prefer or "", re.IGNORECASE)
    return min(int(asked[1]), LONGEST_WAIT) if asked else 0


WaitSeconds = Annotated[float, Depends(_seconds)]


async def awaited_job(
    request: Request, member: JobReader, job_id: str, seconds: WaitSeconds
) -> JobRecord:
    waiter: Waiter = request.app.state.waiter
    job = await waiter.job(member, job_id, seconds)
    request.state.job_id = job.id
    return job


AwaitedJob = Annotated[JobRecord, Depends(awaited_job)]
