"""Tie a process's life to its parent's."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable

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


def run_supervised(supervisor: int, main: Callable[[], None]) -> None:
    exit_with_parent(supervisor)
    try:
        main()
    except SetupError as error:
        logging.getLogger("centroshare").critical(str(error))
        sys.exit(SETUP_FAILED)
