"""The API's socket."""

import errno
import socket
import ssl
import time

from centroshare_storage.errors import SetupError
from centroshare_storage.settings import Settings

BACKLOG = 2048
# The API of a `serve` that was just killed needs a moment to notice and let go of the port.
BIND_SECONDS = 1.5


def listen(settings: Settings) -> tuple[socket.socket, str]:
    """The socket, and the URL at which it is reached from this machine."""
    _check_certificate(settings)
    host, is_v6 = settings.host, ":" in settings.host
    family, deadline = socket.AF_INET6 if is_v6 else socket.AF_INET, time.monotonic() + BIND_SECONDS
    while True:
        try:
            server = socket.create_server((host, settings.port), family=family, backlog=BACKLOG)
            break
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise SetupError(
                    f"Cannot listen: {error.strerror}. See --host and --port."
                ) from None
            time.sleep(0.1)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    scheme = "https" if settings.tls_cert else "http"
    return server, f"{scheme}://{f'[{host}]' if is_v6 else host}:{server.getsockname()[1]}"


def _check_certificate(settings: Settings) -> None:
    if settings.tls_cert or settings.tls_key:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.tls_cert or "", settings.tls_key)
        except OSError:
            raise SetupError(
                "--tls-cert and --tls-key must be a matching pair of PEM files."
            ) from None
