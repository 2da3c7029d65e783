"""Ride out an outage of Redis or the file store."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from centroshare_storage.errors import OUTAGES
from centroshare_worker.logs import event

Result = TypeVar("Result")

PAUSE_SECONDS = 0.5
PAUSES_BETWEEN_WARNINGS = 20


def patiently(action: Callable[[], Result]) -> Result:
    """Repeat `action` until the outage is over."""
    failures = 0
    while True:
        try:
            return action()
        except OUTAGES as error:
            if failures % PAUSES_BETWEEN_WARNINGS == 0:
                event("waiting for storage", logging.WARNING, reason=str(error))
            failures += 1
            time.sleep(PAUSE_SECONDS)
