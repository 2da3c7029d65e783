"""Helper processes for heavy requests, whose parsing would hold up every other caller.

Each route decides once, before its work starts, from the sizes and the format of its input.
"""

import asyncio
import multiprocessing
import os
import signal
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial
from typing import Annotated, Any, TypeVar, TypeVarTuple

from starlette.concurrency import run_in_threadpool

from centroshare_schemas.problems import Code
from centroshare_service.auth import Member
from centroshare_service.dependencies import shared
from centroshare_storage.errors import Refusal
from centroshare_storage.settings import Settings
from centroshare_storage.stores import Stores
from centroshare_worker.runtime import cap_memory, configure_logging, exit_with_parent

Args = TypeVarTuple("Args")
Result = TypeVar("Result")

PROCESSES = 2
NICENESS = 10
LIGHT_BYTES = 256 << 10
LIGHT_CELLS = 4_000_000
LIGHT_TEXT_CELLS = 40_000  # Numbers in a JSON reply, which are slow to write.
LIGHT_COLUMNS = 200


class HelperPool:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._pool: ProcessPoolExecutor | None = None
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(
        self,
        heavy: bool,
        work: Callable[[Stores, Member, *Args], Result],
        member: Member,
        *args: *Args,
    ) -> Result:
        """Call `work(stores, member, *args)`: in a helper if it is heavy, or else on a thread."""
        if not heavy:
            return await run_in_threadpool(partial(work, self._stores, member, *args))
        async with self._turns[member.org.id]:  # No organisation can hold all the helpers.
            pool = self._pool = self._pool or ProcessPoolExecutor(
                PROCESSES, multiprocessing.get_context("spawn"), _prepare, (os.getpid(),)
            )
            try:
                return await asyncio.wrap_future(pool.submit(_help, work, member, *args))
            except BrokenProcessPool:
                if self._pool is pool:
                    self._pool = None
                raise

    def close(self) -> None:
        if self._pool:
            for child in multiprocessing.active_children():
                child.kill()
            self._pool.shutdown(cancel_futures=True)


Helpers = Annotated[HelperPool, shared("helpers")]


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


def _help(work: Callable[..., Result], *args: Any) -> Result:
    try:
        return work(_own_stores(), *args)
    except MemoryError:
        raise Refusal(Code.TOO_LARGE, "Reading it takes more memory than a job may use.") from None
