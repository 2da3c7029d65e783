"""What routes ask for: the deployment, a page of a list, and an idempotency key."""

from typing import Annotated

from fastapi import Depends, Header, Query, Request

from centroshare_storage.records import Window
from centroshare_storage.stores import Stores

PageSize = Annotated[int, Query(ge=1, le=200)]
DEFAULT_PAGE_SIZE = 50


async def _deployment(request: Request) -> Stores:
    deployment: Stores = request.app.state.deployment
    return deployment


async def _window(
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Annotated[str | None, Query(pattern=r"^[a-z]+_[0-9a-f]{30}$")] = None,
) -> Window:
    return Window(limit, cursor)


StoresDep = Annotated[Stores, Depends(_deployment)]
Paging = Annotated[Window, Depends(_window)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="For a day, the same key and body give what they gave the first time.",
    ),
]
