"""The worker process: RQ's forking worker, extended to keep our job records up to date.

For each job it forks a child, which RQ calls a work horse.
"""

import logging
import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from types import FrameType

from redis import RedisError
from rq import Queue, Worker, worker_registration
from rq.exceptions import StopRequested
from rq.executions import Execution
from rq.job import Job
from rq.serializers import JSONSerializer

from centroshare_storage.files.store import load_cipher
from centroshare_storage.jobs import Attempt, Jobs
from centroshare_storage.records import new_id
from centroshare_storage.settings import Settings
from centroshare_storage.stores import Stores
from centroshare_worker.runtime import (
    PAUSE_SECONDS,
    configure_logging,
    event,
    exit_with_parent,
    finish_starting,
    retry_outages,
)
from centroshare_worker.task import current_attempt
from centroshare_worker.warming import warm_up

HEARTBEAT_SECONDS = 1
# RQ waits on the queue for 15 s less than this, and then renews the worker's key.
WORKER_TTL_SECONDS = 20
# RQ's default of a minute more would count a dead worker as alive for too long.
ALIVE_SECONDS = 15


class JobWorker(Worker):
    """It never touches the file store: the S3 client's threads would not survive the fork."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(
            [jobs.queue.rq],
            name=new_id("worker"),
            connection=jobs.redis,
            serializer=JSONSerializer,
            worker_ttl=WORKER_TTL_SECONDS,
            job_monitoring_interval=HEARTBEAT_SECONDS,
        )
        self.max_connection_wait_time = HEARTBEAT_SECONDS
        self.jobs = jobs
        self.stopping = False
        self._attempt: Attempt | None = None
        self._deadline = 0.0
        self._own_pid = os.getpid()

    def execute_job(self, job: Job, queue: Queue) -> None:
        self._attempt = attempt = Attempt.begin(self.jobs, job.id, self.name)
        self._deadline = time.monotonic() + self.jobs.limits.job_seconds
        current_attempt.set(attempt)
        event("job started" if attempt else "job passed over", job_id=job.id)
        try:
            super().execute_job(job, queue)
        finally:
            self.kill_horse()
            self._attempt = None
        if attempt:
            attempt.give_back(crashed=not self.stopping)
            record = self.jobs.get(job.id)
            event("job left", job_id=job.id, status=record.status if record else "deleted")

    def maintain_heartbeats(self, job: Job, execution: Execution) -> None:
        """Called every second while a horse runs. An outage must not disturb the job."""
        if self.stopping:
            self.kill_horse()
        with suppress(RedisError):
            if self._attempt and time.monotonic() > self._deadline:
                seconds = self.jobs.limits.job_seconds
                self._attempt.fail(f"It ran for longer than the {seconds} s that a job may take.")
                self.kill_horse()
            elif self._attempt and not self._attempt.renew():
                self.kill_horse()
            super().maintain_heartbeats(job, execution)

    def heartbeat(self, timeout: int | None = None, pipeline: object = None) -> None:
        super().heartbeat(ALIVE_SECONDS, pipeline)  # type: ignore[arg-type]
        if pipeline is None and not self.connection.hexists(self.key, "birth"):
            # Its key ran out while it was cut off, and RQ would not list it again.
            self.connection.hset(self.key, mapping=self.serialize())
            self.connection.expire(self.key, ALIVE_SECONDS)
            worker_registration.register(self)

    def main_work_horse(self, job: Job, queue: Queue) -> None:
        exit_with_parent(self._own_pid)
        super().main_work_horse(job, queue)

    def kill_horse(self, sig: signal.Signals = signal.SIGKILL) -> None:
        # RQ kills the horse's process group, but just after the fork that is still the worker's.
        if self.horse_pid:
            with suppress(ProcessLookupError):
                os.kill(self.horse_pid, sig)

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        """Stop at once. A job in hand goes back to the head of the queue."""
        self.stopping = self._stop_requested = True
        if self._attempt is None:
            raise StopRequested
        self.kill_horse()

    def subscribe(self) -> None:
        """RQ's commands are not used: the job's record says when to stop."""


def run_worker(settings: Settings) -> None:
    configure_logging()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    retry_outages(_check_in_a_child, settings)
    warm_up()
    load_cipher()
    finish_starting()
    stores = Stores(settings, redis_timeout=WORKER_TTL_SECONDS / 2)
    while True:
        # RQ gives up when Redis goes away in the middle of its bookkeeping.
        worker = retry_outages(JobWorker, stores.jobs)
        event("worker started", worker=worker.name)
        with suppress(RedisError, StopRequested):
            worker.work(logging_level=logging.getLevelName(logging.CRITICAL))
        if worker.stopping:
            return
        event("worker interrupted", logging.WARNING, worker=worker.name)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        time.sleep(PAUSE_SECONDS)


def _check_in_a_child(settings: Settings) -> None:
    """Check in a fork: an S3 client that was used here would not work in later forks."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        child.submit(_check, settings).result()


def _check(settings: Settings) -> None:
    Stores(settings).check_identity()
