"""The worker process: check the set-up, warm the kernels, then work until told to stop."""

import logging
import multiprocessing
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

from redis import RedisError
from rq.exceptions import StopRequested

from centroshare_storage.deployment import Deployment
from centroshare_storage.files.store import load_cipher
from centroshare_storage.settings import Settings
from centroshare_worker.lifetime import finish_starting
from centroshare_worker.logs import configure_logging, event
from centroshare_worker.patience import PAUSE_SECONDS, patiently
from centroshare_worker.warming import warm_up
from centroshare_worker.worker import WORKER_TTL_SECONDS, JobWorker


def run_worker(settings: Settings) -> None:
    configure_logging()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    patiently(lambda: _check_in_a_child(settings))
    warm_up()
    load_cipher()
    finish_starting()
    deployment = Deployment(settings, redis_timeout=WORKER_TTL_SECONDS / 2)
    while True:
        # RQ gives up when Redis goes away in the middle of its bookkeeping.
        worker = patiently(lambda: JobWorker(deployment.jobs))
        event("worker started", worker=worker.name)
        with suppress(RedisError, StopRequested):
            worker.work(logging_level=logging.getLevelName(logging.CRITICAL))
        if worker.stopping:
            return
        event("worker interrupted", logging.WARNING, worker=worker.name)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        time.sleep(PAUSE_SECONDS)


def _check_in_a_child(settings: Settings) -> None:
    """The worker itself must not use the file store, or its forks could not."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        child.submit(_check, settings).result()


def _check(settings: Settings) -> None:
    Deployment(settings).check_identity()
