"""Puts right what a dead process left undone. Safe to run in every API replica at once."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from centroshare_storage.attempts import recover
from centroshare_storage.connection import key
from centroshare_storage.deployment import Deployment
from centroshare_storage.errors import OUTAGES
from centroshare_storage.job_records import job_of, result_file
from centroshare_worker.logs import event
from centroshare_worker.patience import patiently

ROUND_SECONDS = 1
# After an outage every lease has lapsed. Workers that are alive get this long to renew theirs.
GRACE_SECONDS = 3
SWEEP_SECONDS = 600
# A younger file may belong to an upload that is still being checked.
ORPHAN_AGE = timedelta(hours=1)


def reconcile(deployment: Deployment) -> None:
    for job_id in deployment.queue.lapsed():
        recover(deployment.jobs, job_id)
    deployment.queue.feed(deployment.redis)
    deployment.jobs.expire()


def sweep(deployment: Deployment) -> None:
    """Delete old files that no job refers to."""
    for name, changed in list(deployment.files.list()):
        if datetime.now(UTC) - changed > ORPHAN_AGE and _is_orphan(deployment, name):
            deployment.files.delete([name])
            event("file swept", file=name)


def _is_orphan(deployment: Deployment, name: str) -> bool:
    if (job_id := job_of(name)) is None:
        return name.startswith("probe_")
    job = deployment.jobs.get(job_id)
    if job is None:
        return True
    return not (job.unfinished or (job.has_result and name == result_file(job.id, job.attempts)))


def _sweep_if_due(deployment: Deployment) -> None:
    if deployment.redis.set(key("swept"), "", nx=True, ex=SWEEP_SECONDS):
        deployment.check_identity()
        sweep(deployment)


@contextmanager
def reconciling(deployment: Deployment) -> Iterator[None]:
    """Sweeping has its own thread, so that a long listing never delays a recovery."""
    stop = threading.Event()

    def repeat(duty: Callable[[Deployment], None], seconds: float) -> None:
        pause: float = GRACE_SECONDS
        while not stop.wait(pause):
            try:
                duty(deployment)
                pause = seconds
            except OUTAGES:
                patiently(deployment.check_redis_writable)
                pause = GRACE_SECONDS
            except Exception:
                event("reconciler failed", logging.ERROR)
                pause = seconds

    for duty, seconds in ((reconcile, ROUND_SECONDS), (_sweep_if_due, SWEEP_SECONDS / 10)):
        threading.Thread(target=repeat, args=(duty, seconds), daemon=True).start()
    try:
        yield
    finally:
        stop.set()
