"""A process that is started again when it dies."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from centroshare_storage.errors import SetupError
from centroshare_worker.lifetime import SETUP_FAILED
from centroshare_worker.logs import event

LEAST_SECONDS_BETWEEN_STARTS = 1
STOP_SECONDS = 8


class Child:
    def __init__(self, name: str, command: Sequence[str], **options: Any) -> None:
        self.name, self._command, self._options = name, command, options
        self._start()

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def revive(self) -> None:
        status = self._process.poll()
        if status == SETUP_FAILED:
            raise SetupError(f"The {self.name} cannot start. The log above says why.")
        if status is not None and time.monotonic() - self._started >= LEAST_SECONDS_BETWEEN_STARTS:
            event("process died", logging.WARNING, process=self.name, exit_status=status)
            self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        # In a session of its own, so that Ctrl-C reaches only us and we choose the order.
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.DEVNULL, start_new_session=True, **self._options
        )
        event("process started", process=self.name, process_id=self._process.pid)

    @staticmethod
    def stop_all(children: Sequence["Child"]) -> None:
        for child in children:
            child._process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in children:
            try:
                child._process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(child._process.pid, signal.SIGKILL)
                child._process.wait()
