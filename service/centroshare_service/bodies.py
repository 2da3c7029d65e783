"""JSON bodies. FastAPI would parse them before authentication, on the event loop, at any size."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError

from centroshare_schemas.problems import Code
from centroshare_service.dependencies import StoresDep
from centroshare_service.errors import describe_invalid
from centroshare_storage.errors import Refusal

Model = TypeVar("Model", bound=BaseModel)

JSON = "application/json"
SMALL_BODY_BYTES = 4096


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


async def limited_stream(request: Request, limit: int) -> AsyncIterator[bytes]:
    check_size(declared_size(request), limit)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        check_size(size, limit)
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


def json_body(model: type[Model]) -> Callable[..., Awaitable[Model]]:
    """A dependency. List it after the one that authenticates, and describe it with `takes`."""

    async def read(request: Request) -> Model:
        return parse(model, await _read_json(request, SMALL_BODY_BYTES))

    return read


async def _read_json(request: Request, limit: int) -> bytes:
    media_type(request, JSON)
    return b"".join([chunk async for chunk in limited_stream(request, limit)])
