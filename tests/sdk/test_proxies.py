import gc
import socket
import threading
import warnings
from contextlib import contextmanager

import pytest

from centroshare import Client, InputError, Unreachable

URL = "https://deployment.test"
NO_LOGIN, REFUSED = b"\x05\x00", b"\x05\x05\x00\x01" + bytes(6)


@pytest.fixture(autouse=True)
def no_other_proxy(monkeypatch):
    for name in ("no_proxy", "all_proxy", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@contextmanager
def socks_proxy(*replies):
    """Yields its address, and the messages that it was sent."""
    heard = []

    def answer():
        with server.accept()[0] as connection:
            for reply in replies:
                heard.append(connection.recv(1024))
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        yield f"socks5://127.0.0.1:{server.getsockname()[1]}", heard
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        gc.collect()  # After a failed handshake, httpcore leaves its socket open.


def whoami():
    with Client(URL, "key", retry_seconds=0) as client:
        return client.whoami()


def test_requests_go_through_a_socks_proxy(monkeypatch):
    with socks_proxy(NO_LOGIN, REFUSED) as (address, heard):
        monkeypatch.setenv("ALL_PROXY", address)
        with pytest.raises(Unreachable, match="Connection refused"):
            whoami()
    assert b"deployment.test" in heard[1]


def test_a_proxy_that_does_not_speak_socks_is_a_plain_error(monkeypatch):
    with socks_proxy(b"HTTP/1.1 400 Bad Request\r\n\r\n") as (address, _):
        monkeypatch.setenv("ALL_PROXY", address)
        with pytest.raises(Unreachable, match="SOCKS"):
            whoami()


@pytest.mark.parametrize("address", ["socks4://ann:secret@127.0.0.1:1", "http://127.0.0.1:secret"])
def test_an_unusable_proxy_is_named_but_not_quoted(monkeypatch, address):
    monkeypatch.setenv("ALL_PROXY", address)
    with pytest.raises(InputError, match="ALL_PROXY") as raised:
        Client(URL, "key")
    assert "secret" not in str(raised.value)
