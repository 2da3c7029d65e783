"""Requests to a deployment: where a key may be sent, and when to try again."""

from __future__ import annotations

import functools
import ipaddress
import math
import random
import ssl
import time
import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import httpx
import socksio
from pydantic import BaseModel, ValidationError

from centroshare.errors import BY_STATUS, ApiError, Unreachable
from centroshare.profiles import Login
from centroshare_core.errors import InputError
from centroshare_schemas.base import Page
from centroshare_schemas.problems import Code, ProblemDocument

if TYPE_CHECKING:
    import tenacity

Answer = TypeVar("Answer", bound=BaseModel)

CONNECT_SECONDS = 5
# A deployment that has never answered is more likely mistyped than restarting.
FIRST_CONTACT_SECONDS = 2
UNAVAILABLE_STATUSES = (502, 503, 504)
PAGE_SIZE = 200


def segment(text: str) -> str:
    """Users' text as one part of a path. Dots too, or ".." would climb out of it."""
    return quote(text, safe="").replace(".", "%2E")


class Transport:
    def __init__(self, login: Login, timeout: float, retry_seconds: float) -> None:
        self.url, self._timeout, self._retry_seconds = login.url, timeout, retry_seconds
        self._has_answered = False
        address, api_key = _checked_url(login.url, login.allow_http), login.api_key
        if not (api_key.isascii() and api_key.isprintable()):
            raise InputError("api_key", "has characters that no key has. Copy it again.")
        verify = _trusted(login.ca_file) if address.scheme == "https" else False
        try:
            self._http = httpx.Client(
                base_url=address,
                headers={"Authorization": f"Bearer {api_key}"},
                verify=verify,
                # Through a proxy, a request for this machine would leave it unencrypted.
                trust_env=not _is_loopback(address.host),
            )
        except (ValueError, httpx.InvalidURL):  # Its message would show the proxy's login.
            raise InputError(
                "proxy",
                "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. Give an address that begins "
                "with http://, https:// or socks5://, or unset it.",
            ) from None

    def close(self) -> None:
        self._http.close()

    def call(self, reply: type[Answer], method: str, path: str, **options: Any) -> Answer:
        response = self.send(method, path, **options)
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise Unreachable(f"{self.url} does not answer as centroshare does.") from None

    def list(self, item: type[Answer], path: str, **query: str) -> Iterator[Answer]:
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
        time_left: float = math.inf,
        headers: dict[str, str] | None = None,
        **options: Any,
    ) -> httpx.Response:
        """Send a request, and retry it while that is safe and there is time.

        One that may have arrived is sent again only if it is a GET, is marked `repeatable`, or is
        `keyed`, which gives it an idempotency key. The deployment may hold its reply for `wait`
        seconds. `time_left` shortens both the timeout and the retries.
        """
        import tenacity  # It loads Tornado and asyncio, where Tornado is installed.

        headers = dict(headers or {})
        if keyed:
            headers["Idempotency-Key"] = str(uuid.uuid4())
        if wait:
            headers["Prefer"] = f"wait={wait}"
        repeatable = repeatable or keyed or method == "GET"
        seconds = min(self._timeout, time_left + CONNECT_SECONDS) + wait
        timeout = httpx.Timeout(seconds, connect=CONNECT_SECONDS)
        # Retries are timed from the first failure, since an upload alone may take longer.
        first_failure = functools.cache(time.monotonic)

        def attempt() -> httpx.Response:
            response = self._http.request(method, path, headers=headers, timeout=timeout, **options)
            self._has_answered = True
            return response.raise_for_status()

        def out_of_time(state: tenacity.RetryCallState) -> bool:
            most = math.inf if self._has_answered else FIRST_CONTACT_SECONDS
            deadline = first_failure() + min(time_left, self._retry_seconds, most)
            return time.monotonic() + state.upcoming_sleep > deadline

        is_safe = tenacity.retry_if_exception(lambda error: self._may_retry(error, repeatable))
        retrying = tenacity.Retrying(retry=is_safe, wait=_pause, stop=out_of_time, reraise=True)
        try:
            return retrying(attempt)
        except httpx.TransportError as error:
            raise Unreachable(
                f"Cannot reach {self.url}: {str(error) or type(error).__name__}"
            ) from None
        except socksio.SOCKSError:  # httpx lets it through.
            raise Unreachable(f"Cannot reach {self.url}: the proxy is not a SOCKS5 one.") from None
        except httpx.HTTPStatusError as error:
            status, problem = error.response.status_code, self._problem(error.response)
        if status in UNAVAILABLE_STATUSES:
            raise Unreachable(problem.detail)
        raise BY_STATUS.get(status, ApiError)(problem)

    def _may_retry(self, error: BaseException, repeatable: bool) -> bool:
        if not isinstance(error, httpx.HTTPStatusError):
            never_arrived = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            return never_arrived or (repeatable and isinstance(error, httpx.TransportError))
        if error.response.status_code in UNAVAILABLE_STATUSES:
            return repeatable
        return self._problem(error.response).code == Code.RATE

    def _problem(self, response: httpx.Response) -> ProblemDocument:
        try:
            return ProblemDocument.model_validate_json(response.content)
        except ValidationError:  # A proxy's own page.
            status, title = response.status_code, response.reason_phrase
            detail = f"{self.url} answered {status} {title}."
            return ProblemDocument(title=title, status=status, code="", detail=detail)


def _pause(state: tenacity.RetryCallState) -> float:
    """As long as the deployment advises, with jitter so that clients do not return together."""
    import tenacity

    backoff = tenacity.wait_exponential(multiplier=0.1, max=2) + tenacity.wait_random(0, 0.05)
    error = state.outcome and state.outcome.exception()
    headers = (
        error.response.headers if isinstance(error, httpx.HTTPStatusError) else httpx.Headers()
    )
    advised = headers.get("Retry-After", "")
    return int(advised) * random.uniform(1, 1.2) if advised.isdecimal() else backoff(state)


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


def _trusted(ca_file: str | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else True
    except OSError:
        raise InputError("ca_file", "must be a readable file of PEM certificates.") from None
