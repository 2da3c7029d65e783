"""What each organisation has in flight at this replica: its requests, and the bytes that they hold.

A request works only while it has one of its organisation's few turns, so that no organisation can
fill the threads. It gives its turn up whenever it waits.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from centroshare_schemas.problems import Code
from centroshare_storage.accounts import digest
from centroshare_storage.errors import Refusal
from centroshare_storage.settings import Settings

Result = TypeVar("Result")

TURNS = 3
SLOWEST_BYTES_PER_SECOND = 1000
PIECE_BYTES = 256 << 10
MOST_REMEMBERED_KEYS = 100_000


class Busy(Refusal):
    def __init__(self, what: str) -> None:
        super().__init__(
            Code.RATE, f"Your organisation has {what}. Try again when some have ended."
        )
        self.headers = {"Retry-After": "1"}


@dataclass
class Share:
    """One organisation's part of this replica."""

    flights: set["Flight"] = field(default_factory=set)
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(TURNS))
    streaming: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Its downloads are formatted one block at a time."""


class Flight:
    """One request, from its headers to the last byte of its reply."""

    def __init__(self, replica: "FlightMiddleware", key: str, receive: Receive, send: Send) -> None:
        self._replica, self._key, self._receive, self._send = replica, key, receive, send
        self._limits = replica.settings.limits
        self._patience = replica.settings.idle_seconds
        self._owner: str | None = None
        self._has_turn = self._has_body = False
        self._read_ahead: list[Message] = []
        self.share = Share()
        self.in_memory = self.in_store = 0

    async def join(self, owner: str) -> None:
        """Count against `owner` from now on, and wait for a turn."""
        if owner == self._owner:
            return
        self.leave()
        share = self._replica.shares[owner]
        if len(share.flights) >= self._limits.open_requests:
            refusal = Busy(f"{self._limits.open_requests:,} requests under way")
            refusal.headers["Connection"] = "close"  # Or the flood would keep its sockets.
            raise refusal
        self._owner, self.share = owner, share
        share.flights.add(self)
        await self._take_turn()

    async def identified_as(self, org_id: str) -> None:
        """The key's later requests are then counted before they cost a look-up in Redis."""
        if len(self._replica.owners) > MOST_REMEMBERED_KEYS:
            self._replica.owners.clear()
        self._replica.owners[self._key] = org_id
        await self.join(org_id)

    def leave(self) -> None:
        self._end_turn()
        self.share.flights.discard(self)
        if self._owner and not self.share.flights:
            self._replica.shares.pop(self._owner, None)
        self._owner = None

    def hold(self, size: int) -> None:
        """Refuse unless the organisation has room for this request to hold `size` bytes."""
        others = sum(each.in_memory for each in self.share.flights if each is not self)
        if (
            size > PIECE_BYTES
            and others > PIECE_BYTES
            and others + size > self._limits.buffered_bytes
        ):
            raise Busy("too many large requests under way")
        self.in_memory = size if size > PIECE_BYTES else 0

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        had_turn = self._has_turn
        self._end_turn()
        yield
        if had_turn:
            await self._take_turn()

    async def wait_for(self, work: Awaitable[Result]) -> Result:
        """Wait without a turn, and cancel `work` if the caller hangs up."""
        task, gone = asyncio.ensure_future(work), asyncio.create_task(self._hang_up())
        async with self.waiting():
            try:
                await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
            finally:
                gone.cancel()
                task.cancel()
                await asyncio.wait([task])
        if task.cancelled():
            raise ClientDisconnect
        return task.result()

    async def receive(self) -> Message:
        """Waiting for the body uses up the patience, and each byte that arrives gives some back."""
        if self._has_body:
            return await self._receive()
        async with self.waiting():
            started = time.monotonic()
            try:
                async with asyncio.timeout(self._patience):
                    message = self._read_ahead.pop(0) if self._read_ahead else await self._receive()
            except TimeoutError:
                raise Refusal(Code.TIMEOUT, "The body came too slowly. Send it again.") from None
            earned = len(message.get("body", b"")) / SLOWEST_BYTES_PER_SECOND
            left = self._patience - (time.monotonic() - started) + earned
        self._patience = min(left, self._replica.settings.idle_seconds)
        self._has_body = not message.get("more_body")
        return message

    async def send(self, message: Message) -> None:
        """In pieces, so that a reply counts as in flight until its reader has taken it."""
        if message["type"] == "http.response.start":
            size = int(Headers(raw=message["headers"]).get("content-length", 0))
            if size > self.in_memory:
                self.hold(size)
            self._has_body = True
            self._end_turn()
        body = message.get("body", b"")
        last = max(0, len(body) - 1) // PIECE_BYTES * PIECE_BYTES
        for start in range(0, last, PIECE_BYTES):
            await self._send(
                {**message, "body": body[start : start + PIECE_BYTES], "more_body": True}
            )
        await self._send({**message, "body": body[last:]} if last else message)

    async def _hang_up(self) -> None:
        """The news of it comes behind the body, so it goes unheard if much of that is unread."""
        while sum(len(message["body"]) for message in self._read_ahead) < PIECE_BYTES:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                return
            self._read_ahead.append(message)
        await asyncio.Future()

    async def _take_turn(self) -> None:
        await self.share.turns.acquire()
        self._has_turn = True

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self.share.turns.release()


current_flight: ContextVar[Flight] = ContextVar("current_flight")


class FlightMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        self.shares: defaultdict[str, Share] = defaultdict(Share)
        self.owners: dict[str, str] = {}
        """The organisation of each key that was seen. It grants nothing."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        credentials = Headers(scope=scope).get("authorization", "").partition(" ")[2].strip()
        key = digest(credentials)
        current_flight.set(flight := Flight(self, key, receive, send))
        try:
            if credentials:
                await flight.join(self.owners.get(key, key))
            return await self.app(scope, flight.receive, flight.send)
        finally:
            flight.leave()
