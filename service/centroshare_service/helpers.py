"""Heavy requests run in helper processes, since parsing would hold up every other caller.

A request starts on a thread. As soon as it learns that it is heavy, and before it has changed
anything, it calls `offload_if`, and is run again from the start in a helper.
"""

import asyncio
import multiprocessing
import os
import signal
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache, partial
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from centroshare_schemas.problems import Code
from centroshare_service.auth import Member
from centroshare_storage.errors import Refusal
from centroshare_storage.settings import Settings
from centroshare_storage.stores import Stores
from centroshare_worker.runtime import cap_memory, configure_logging, exit_with_parent

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PROCESSES = 2
NICENESS = 10
LIGHT_BYTES = 256 << 10
LIGHT_CELLS = 4_000_000
LIGHT_COLUMNS = 200


class _Heavy(Exception):
    pass


def offload_if(heavy: bool) -> None:
    if heavy and multiprocessing.parent_process() is None:
        raise _Heavy


class HelperPool:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._pool: ProcessPoolExecutor | None = None
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(
        self,
        work: Callable[Concatenate[Stores, Member, Arguments], Result],
        member: Member,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        with suppress(_Heavy):
            return await run_in_threadpool(work, self._stores, member, *args, **kwargs)
        async with self._turns[member.org.id]:  # No organisation can hold all the helpers.
            pool = self._pool = self._pool or ProcessPoolExecutor(
                PROCESSES, multiprocessing.get_context("spawn"), _prepare, (os.getpid(),)
            )
            try:
                call = partial(_help, work, member, *args, **kwargs)
                return await asyncio.wrap_future(pool.submit(call))
            except BrokenProcessPool:
                if self._pool is pool:
                    self._pool = None
                raise Refusal(Code.UNAVAILABLE, "The request was cut short. Try again.") from None

    def close(self) -> None:
        if self._pool:
            for child in multiprocessing.active_children():
                child.kill()
            self._pool.shutdown(cancel_futures=True)


async def _offloader(request: Request) -> HelperPool:
    helpers: HelperPool = request.app.state.helpers
    return helpers


Helpers = Annotated[HelperPool, Depends(_offloader)]


def _prepare(parent: int) -> None:
    exit_with_parent(parent)
    configure_logging()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(NICENESS)


@cache
def _own_stores() -> Stores:
    stores = Stores(Settings.load())
    cap_memory(stores.limits.job_memory_bytes)
    return stores


def _help(work: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    try:
        return work(_own_stores(), *args, **kwargs)
    except MemoryError:
        raise Refusal(Code.TOO_LARGE, "Reading it takes more memory than a job may use.") from None
