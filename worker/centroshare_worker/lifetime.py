"""How a long-running process starts, and how it ends with its parent."""

import gc
import logging
import os
import resource
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from centroshare_storage.errors import SetupError

POLL_SECONDS = 0.2
SETUP_FAILED = 78
"""The exit status that tells the supervisor that a restart will not help."""


def exit_with_parent(parent: int) -> None:
    """A parent killed with -9 cannot stop its children, so they must notice."""

    def watch() -> None:
        while os.getppid() == parent:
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
    """Hide the libraries from the collector, which would pause callers and copy a fork's pages."""
    gc.freeze()
    gc.enable()


def cap_memory(cap: int) -> None:
    """On top of what the process holds already. Only Linux enforces it."""
    usage = Path("/proc/self/statm")
    if usage.exists():
        held = int(usage.read_text().split()[5]) * resource.getpagesize()
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        soft = held + cap if hard == resource.RLIM_INFINITY else min(held + cap, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
