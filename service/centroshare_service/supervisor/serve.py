"""Start the parts in order, revive those that die, and stop them in reverse."""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple

from redis import AuthenticationError, BusyLoadingError

from centroshare_service.supervisor.child import Child
from centroshare_service.supervisor.listener import listen
from centroshare_service.supervisor.private_redis import private_redis
from centroshare_storage.deployment import Deployment
from centroshare_storage.errors import OUTAGES, SetupError
from centroshare_storage.settings import Settings
from centroshare_worker.logs import configure_logging

POLL_SECONDS = 0.05
STORAGE_SECONDS = 30
FIRST_ORG = "default"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Started(NamedTuple):
    url: str
    admin_key: str | None = None
    """With `api_key`, made on the first start if no admin key was given."""
    api_key: str | None = None


class _StopRequest:
    """A flag, since an exception could strike between starting a child and noting it."""

    def __init__(self) -> None:
        self.made = False
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._make)

    def _make(self, number: int, frame: object) -> None:
        self.made = True


def serve(settings: Settings, announce: Callable[[Started], None]) -> None:
    """Run until Ctrl-C or SIGTERM."""
    configure_logging()
    stop = _StopRequest()
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        storage: list[Child] = []
        if settings.redis_url is None:
            redis, url = stack.enter_context(private_redis(settings.private_socket.parent))
            storage, settings = [redis], Settings.load(redis_url=url)
        server, url = listen(settings)
        stack.enter_context(server)
        stores = Deployment(settings)
        _await_storage(stores, storage, stop)
        if stop.made:
            return

        children: list[Child] = []
        stack.callback(Child.stop_all, children)
        port = server.fileno()
        children.append(Child("API", _python("centroshare_service", port), pass_fds=[port]))
        children += [
            Child("worker", _python("centroshare_worker")) for _ in range(settings.workers)
        ]
        announced = False
        while not stop.made:
            for child in (*storage, *children):
                child.revive()
            with suppress(*OUTAGES):
                if not announced and (not settings.workers or stores.queue.live_workers()):
                    announce(_first_keys(stores, url))
                    announced = True
            time.sleep(POLL_SECONDS)


def _python(module: str, *arguments: int) -> list[str]:
    # -P keeps the working directory, which may hold anything, off the import path.
    return [sys.executable, "-P", "-m", module, *map(str, (os.getpid(), *arguments))]


def _await_storage(stores: Deployment, own: list[Child], stop: _StopRequest) -> None:
    deadline = time.monotonic() + STORAGE_SECONDS
    while not stop.made:
        try:
            stores.check_identity()
            return
        except BusyLoadingError:
            deadline = time.monotonic() + STORAGE_SECONDS
        except OUTAGES as error:
            if not all(child.running for child in own):
                log = stores.settings.private_socket.with_name("log")
                raise SetupError(f"Redis stopped at once. See {log}.") from None
            if isinstance(error, AuthenticationError) or time.monotonic() > deadline:
                raise SetupError(f"Cannot use Redis or the file store: {error}") from None
        time.sleep(POLL_SECONDS)


def _first_keys(stores: Deployment, url: str) -> Started:
    admin_key = stores.make_admin_key()
    if admin_key is None or stores.organisations.find(FIRST_ORG):
        return Started(url, admin_key)
    return Started(url, admin_key, stores.organisations.create(FIRST_ORG)[1])
