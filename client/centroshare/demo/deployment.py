"""Start `centroshare serve` apart from the user's own settings, and leave nothing behind."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from centroshare_core.errors import CentroshareError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_SECONDS = 60
LOG_LINES_SHOWN = 5


@contextmanager
def throwaway_deployment() -> Iterator[tuple[str, str]]:
    """Yields its URL and its admin key."""
    admin_key = secrets.token_urlsafe(32)
    environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("CENTROSHARE_")}
    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, _interrupt))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="centroshare-")))
        log = folder / "log"
        # -P keeps the working directory, which may hold anything, off the import path.
        command = [sys.executable, "-P", "-m", "centroshare", "serve", "--port", "0"]
        server = subprocess.Popen(
            [*command, "--data-dir", str(folder / "data")],
            env=environment | {"CENTROSHARE_ADMIN_KEY": admin_key},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(log.open("wb")),
            text=True,
        )
        stack.enter_context(server)
        stack.callback(_stop, server)
        yield _await_url(server, log), admin_key


def _await_url(server: subprocess.Popen[str], log: Path) -> str:
    for line in server.stdout or ():
        if url := re.search(r"ready at (http://\S+)", line):
            return url[1]
    server.wait()
    reason = " ".join(log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:])
    raise CentroshareError(f"The deployment did not start. {reason.removeprefix('Error: ')}")


def _interrupt(*signal_and_frame: Any) -> None:
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    """An impatient second Ctrl-C must not cut the cleaning short."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _stop(server: subprocess.Popen[str]) -> None:
    _ignore_signals()
    server.terminate()
    try:
        server.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
