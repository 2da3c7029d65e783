"""Gives each request an id, a log line, and a problem document if it fails."""

import secrets
import time

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from centroshare_service.problems import as_refusal, problem_response
from centroshare_worker.logs import event, request_id

UNLOGGED = ("/healthz", "/readyz")


class RequestMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        identifier, started, status = secrets.token_hex(8), time.perf_counter(), None
        request_id.set(identifier)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = identifier
                headers["X-Content-Type-Options"] = "nosniff"
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            await self.app(scope, receive, send_marked)
        except Exception as error:
            response = problem_response(as_refusal(error), getattr(error, "headers", None))
            # Otherwise the reply is left unfinished, and the caller sees the connection close.
            if status is None:
                await response(scope, receive, send_marked)
        if scope["path"] not in UNLOGGED:
            state = scope.get("state", {})
            event(
                "request",
                method=scope["method"],
                # The template, not the path: that and the query are the caller's own text.
                route=getattr(scope.get("route"), "path", None),
                status=status,
                milliseconds=round(1000 * (time.perf_counter() - started), 1),
                org_id=state.get("org_id"),
                job_id=state.get("job_id"),
            )
        return None
