"""Admit heavy uploads in other processes, where parsing cannot stall other callers."""

import asyncio
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache

from starlette.concurrency import run_in_threadpool

from centroshare_schemas.problems import Code
from centroshare_service.admission import admit, is_light
from centroshare_service.auth import Member
from centroshare_service.uploads import Upload
from centroshare_storage.deployment import Deployment
from centroshare_storage.errors import Refusal
from centroshare_storage.idempotency import Idempotency
from centroshare_storage.job_records import JobRecord
from centroshare_storage.settings import Settings
from centroshare_worker.lifetime import exit_with_parent
from centroshare_worker.logs import configure_logging

PROCESSES = 2
NICENESS = 10


class Admitter:
    def __init__(self, stores: Deployment) -> None:
        self._stores = stores
        self._pool: ProcessPoolExecutor | None = None

    async def admit(self, member: Member, upload: Upload, once: Idempotency) -> JobRecord:
        if is_light(upload):
            return await run_in_threadpool(admit, self._stores, member, upload, once)
        pool = self._pool = self._pool or ProcessPoolExecutor(
            PROCESSES, multiprocessing.get_context("spawn"), _prepare, (os.getpid(),)
        )
        try:
            return await asyncio.wrap_future(pool.submit(_admit, member, upload, once))
        except BrokenProcessPool:
            if self._pool is pool:
                self._pool = None
            raise Refusal(
                Code.UNAVAILABLE, "Reading the upload was cut short. Try again."
            ) from None

    def close(self) -> None:
        if self._pool:
            for child in multiprocessing.active_children():
                child.kill()
            self._pool.shutdown(cancel_futures=True)


def _prepare(parent: int) -> None:
    exit_with_parent(parent)
    configure_logging()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(NICENESS)


@cache
def _own_stores() -> Deployment:
    return Deployment(Settings.load())


def _admit(member: Member, upload: Upload, once: Idempotency) -> JobRecord:
    return admit(_own_stores(), member, upload, once)
