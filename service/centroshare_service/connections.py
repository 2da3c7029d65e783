"""Close connections that do nothing. Uvicorn does so only between a reply and the next byte."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LONGEST_HEAD_BYTES = 1 << 20


class ImpatientProtocol(HttpToolsProtocol):
    """A caller has the keep-alive time to send a request's head, and to take a piece of a reply."""

    _head_deadline: asyncio.TimerHandle | None = None
    _write_deadline: asyncio.TimerHandle | None = None
    _head_bytes: int | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_deadline = self._abort_later()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._head_deadline)
        _cancel(self._write_deadline)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > LONGEST_HEAD_BYTES:
                self.transport.abort()

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        _cancel(self._head_deadline)
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._head_deadline = self._abort_later()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._write_deadline = self._abort_later()
        super().pause_writing()

    def resume_writing(self) -> None:
        _cancel(self._write_deadline)
        super().resume_writing()

    def _abort_later(self) -> asyncio.TimerHandle:
        # Closing would wait for the caller to read what is buffered.
        return self.loop.call_later(self.timeout_keep_alive, self.transport.abort)


def _cancel(deadline: asyncio.TimerHandle | None) -> None:
    if deadline:
        deadline.cancel()
