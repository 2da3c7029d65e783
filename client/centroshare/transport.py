"""Requests to a deployment: where a key may be sent, and when to try again."""

import ipaddress
import math
import random
import ssl
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from centroshare.errors import BY_STATUS, ApiError, Unreachable
from centroshare_core.errors import InputError
from centroshare_schemas.base import Page
from centroshare_schemas.problems import Code, ProblemDocument

Model = TypeVar("Model", bound=BaseModel)

CONNECT_SECONDS = 5
# A deployment that has never answered is more likely mistyped than restarting.
FIRST_CONTACT_SECONDS = 2
LONGEST_PAUSE = 2.0
PASSING_STATUSES = (502, 503, 504)
PAGE_SIZE = 200


def segment(text: str) -> str:
    """Users' text as one part of a path. Dots too, or ".." would climb out of it."""
    return quote(text, safe="").replace(".", "%2E")


class Transport:
    def __init__(
        self,
        url: str,
        api_key: str,
        *,
        timeout: float,
        retry_seconds: float,
        allow_http: bool,
        ca_file: str | Path | None,
    ) -> None:
        self.url, self._timeout, self._retry_seconds = url, timeout, retry_seconds
        self._has_answered = False
        address = _checked_url(url, allow_http)
        if not (api_key.isascii() and api_key.isprintable()):
            raise InputError("api_key", "has characters that no key has. Copy it again.")
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {api_key}"},
            verify=_trusted(ca_file) if address.scheme == "https" else False,
            # Through a proxy, a request for this machine would leave it unencrypted.
            trust_env=not _is_loopback(address.host),
        )

    def close(self) -> None:
        self._http.close()

    def call(self, reply: type[Model], method: str, path: str, **options: Any) -> Model:
        response = self.send(method, path, **options)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise Unreachable(f"{self.url} does not answer as centroshare does.") from None

    def list(self, item: type[Model], path: str, **query: str) -> Iterator[Model]:
        while True:
            page = self.call(Page[Any], "GET", path, params={"limit": PAGE_SIZE, **query})
            yield from map(item.model_validate, page.items)
            if page.next_cursor is None:
                return
            query["cursor"] = page.next_cursor

    def send(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool = False,
        keyed: bool = False,
        wait: int = 0,
        patience: float = math.inf,
        headers: dict[str, str] | None = None,
        **options: Any,
    ) -> httpx.Response:
        """A request that may have arrived is sent again only if that is safe.

        It is for GET, for one marked `repeatable`, and for a `keyed` one, which gets an
        idempotency key.
        """
        headers = dict(headers or {})
        if keyed:
            headers["Idempotency-Key"] = str(uuid.uuid4())
        if wait:
            headers["Prefer"] = f"wait={wait}"
        repeatable = repeatable or keyed or method == "GET"
        timeout = httpx.Timeout(
            min(self._timeout, patience + CONNECT_SECONDS) + wait, connect=CONNECT_SECONDS
        )
        first_failure, pause = None, 0.1
        while True:
            error: Exception
            try:
                response = self._http.request(
                    method, path, headers=headers, timeout=timeout, **options
                )
            except httpx.TransportError as fault:
                error = Unreachable(f"Cannot reach {self.url}: {fault or type(fault).__name__}")
                passing = repeatable or isinstance(fault, httpx.ConnectError | httpx.ConnectTimeout)
            else:
                self._has_answered = True
                if response.is_success:
                    return response
                error, passing = self._judge(response, repeatable)
                advised = response.headers.get("Retry-After", "")
                pause = int(advised) if advised.isdecimal() else pause
            first_failure = first_failure or time.monotonic()
            if not passing or time.monotonic() + pause > first_failure + self._patience(patience):
                raise error
            time.sleep(pause * random.uniform(1, 1.2))
            pause = min(2 * pause, LONGEST_PAUSE)

    def _patience(self, most: float) -> float:
        return min(
            most, self._retry_seconds, math.inf if self._has_answered else FIRST_CONTACT_SECONDS
        )

    def _judge(self, response: httpx.Response, repeatable: bool) -> tuple[Exception, bool]:
        """The error, and whether the request may be sent again."""
        status = response.status_code
        try:
            problem = ProblemDocument.model_validate_json(response.content)
        except ValidationError:  # A proxy's own page.
            detail = f"{self.url} answered {status} {response.reason_phrase}."
            problem = ProblemDocument(
                title=response.reason_phrase, status=status, code="", detail=detail
            )
        if status in PASSING_STATUSES:
            return Unreachable(problem.detail), repeatable
        return BY_STATUS.get(status, ApiError)(problem), problem.code == Code.RATE


def _checked_url(url: str, allow_http: bool) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError("url", "must begin with https:// or http:// and name a host.")
    if address.scheme == "http" and not (allow_http or _is_loopback(address.host)):
        raise InputError(
            "url",
            f"plain HTTP would show your key and rows on the way to {address.host}. Use https://, "
            "or, on a network that you trust, --allow-http (allow_http=True).",
        )
    return address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _trusted(ca_file: str | Path | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else True
    except OSError:
        raise InputError("ca_file", "must be a readable file of PEM certificates.") from None
