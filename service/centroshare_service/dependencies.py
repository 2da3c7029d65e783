"""What a route takes from its request: the stores, a page of a list, a header or a JSON body.

Bodies are read here because FastAPI would parse them on the event loop, before authentication.
Its `max_body_size` is not used, since it answers in plain text and not with a problem document.
"""

from collections.abc import AsyncIterator
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Header, Query, Request
from pydantic import BaseModel, ValidationError

from centroshare_schemas.problems import Code
from centroshare_service.errors import describe_invalid
from centroshare_service.flights import current_flight
from centroshare_storage.errors import Refusal
from centroshare_storage.records import Window
from centroshare_storage.stores import Stores

Model = TypeVar("Model", bound=BaseModel)

JSON = "application/json"
SMALL_BODY_BYTES = 4096
PageSize = Annotated[int, Query(ge=1, le=200)]
DEFAULT_PAGE_SIZE = 50


def shared(name: str) -> Any:
    """A dependency on one of the objects that `create_app` keeps in the application's state."""

    async def get(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(get)


async def _window(
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Annotated[str | None, Query(pattern=r"^[a-z]+_[0-9a-f]{30}$")] = None,
) -> Window:
    return Window(limit, cursor)


async def _log_window(
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Annotated[str | None, Query(pattern=r"^[1-9][0-9]{0,14}-[0-9]{1,9}$")] = None,
) -> Window:
    return Window(limit, cursor)


StoresDep = Annotated[Stores, shared("stores")]
Paging = Annotated[Window, Depends(_window)]
LogPaging = Annotated[Window, Depends(_log_window)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="For a day, the same key and body give what they gave the first time.",
    ),
]


def media_type(request: Request, *accepted: str) -> str:
    given = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if given not in accepted:
        raise Refusal(
            Code.UNSUPPORTED_MEDIA_TYPE,
            f"Content-Type must be {' or '.join(accepted)}. `curl -d` sends a form type: "
            f"add `-H 'Content-Type: {JSON}'`, or use `curl --json`.",
        )
    return given


def declared_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(Code.TOO_LARGE, f"The body is past the limit of {limit:,} bytes.")


async def limited_stream(
    request: Request, limit: int, *, in_memory: bool = True
) -> AsyncIterator[bytes]:
    """The body. Unless the reader stores it elsewhere, it counts as its organisation's memory."""
    flight, size = current_flight.get(), 0
    check_size(declared_size(request), limit)
    if in_memory:
        flight.hold(declared_size(request))
    async for chunk in request.stream():
        size += len(chunk)
        check_size(size, limit)
        if in_memory and size > flight.in_memory:
            flight.hold(size)
        yield chunk


def parse(model: type[Model], body: bytes) -> Model:
    try:
        # Some Windows programs begin a saved file with a byte-order mark.
        return model.model_validate_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        raise describe_invalid(error.errors(include_input=False)) from None


async def _large_json(request: Request, stores: StoresDep) -> bytes:
    return await _read_json(request, stores.limits.json_bytes)


LargeJson = Annotated[bytes, Depends(_large_json)]
"""Still to be parsed, in a helper if need be."""


def json_body(model: type[Model]) -> Any:
    """A dependency. List it after the one that authenticates, and describe it with `takes`."""

    async def read(request: Request) -> Model:
        return parse(model, await _read_json(request, SMALL_BODY_BYTES))

    return Depends(read)


async def _read_json(request: Request, limit: int) -> bytes:
    media_type(request, JSON)
    return b"".join([chunk async for chunk in limited_stream(request, limit)])
