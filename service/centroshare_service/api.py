"""The API process. The supervisor binds its socket, so that callers queue while it restarts."""

import socket
import sys

import uvicorn

from centroshare_service.app import create_app
from centroshare_storage.deployment import Deployment
from centroshare_storage.settings import Settings
from centroshare_worker.lifetime import finish_starting
from centroshare_worker.logs import configure_logging

DRAIN_SECONDS = 3
# A request waits this long for the interpreter after each call to Redis, if an upload is busy.
SWITCH_SECONDS = 0.0002
KEEP_ALIVE_SECONDS = 75  # Longer than most proxies keep a connection, so that they close it first.


def run_api(descriptor: int) -> None:
    configure_logging()
    settings = Settings.load()
    config = uvicorn.Config(
        create_app(Deployment(settings)),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    sys.setswitchinterval(SWITCH_SECONDS)
    finish_starting()
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])
