"""What the API and the workers share as processes: logging, retries, start-up and limits."""

import gc
import json
import logging
import os
import resource
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_fixed

from centroshare_storage.errors import OUTAGES, SetupError

log = logging.getLogger("centroshare")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
PAUSE_SECONDS = 0.5
PAUSES_BETWEEN_WARNINGS = 20
POLL_SECONDS = 0.2
NICENESS = 10
SETUP_FAILED = 78
"""The exit status that tells the supervisor that a restart will not help."""


class JsonFormatter(logging.Formatter):
    """One JSON object on each line."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Its type and place alone: a library's message may quote the rows.
            frames = traceback.extract_tb(error.__traceback__)
            entry["exception"] = type(error).__name__
            entry["frames"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    # Its warnings quote the bytes that it could not parse.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def event(message: str, level: int = logging.INFO, **fields: Any) -> None:
    log.log(level, message, exc_info=level >= logging.ERROR, extra={"fields": fields})


def _warn_of_outage(state: RetryCallState) -> None:
    if state.outcome and state.attempt_number % PAUSES_BETWEEN_WARNINGS == 1:
        event("waiting for storage", logging.WARNING, reason=str(state.outcome.exception()))


retry_outages = Retrying(
    retry=retry_if_exception_type(OUTAGES),
    wait=wait_fixed(PAUSE_SECONDS),
    before_sleep=_warn_of_outage,
)
"""`retry_outages(function, *arguments)` calls it until Redis and the file store are back."""


def exit_with_parent(parent: int) -> None:
    """A parent killed with -9 cannot stop its children, so they must notice."""
    exit_unless(lambda: os.getppid() == parent)


def exit_unless(is_needed: Callable[[], bool]) -> None:
    def watch() -> None:
        while is_needed():
            time.sleep(POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def run_supervised(main: Callable[[], None]) -> None:
    """The first argument is the supervisor's process id. `main` does its own, slow, imports."""
    exit_with_parent(int(sys.argv[1]))
    gc.disable()  # Until `finish_starting`: imports make no garbage worth looking for.
    try:
        main()
    except SetupError as error:
        logging.getLogger("centroshare").critical(str(error))
        sys.exit(SETUP_FAILED)


def finish_starting() -> None:
    """Exempt all that is loaded so far from garbage collection.

    Scanning it would pause requests, and make a forked process copy its parent's memory.
    """
    gc.freeze()
    gc.enable()


def give_way() -> None:
    """On a busy machine, a process that does heavy work waits for the API and for Redis."""
    os.nice(NICENESS)


def cap_memory(cap: int) -> None:
    """Allow `cap` bytes more than the process holds now. Only Linux enforces it."""
    usage = Path("/proc/self/statm")
    if usage.exists():
        held = int(usage.read_text().split()[5]) * resource.getpagesize()
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        soft = held + cap if hard == resource.RLIM_INFINITY else min(held + cap, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
