"""The FastAPI application, and the process that serves it.

The supervisor binds the socket, so that callers wait in its backlog while this process restarts.
"""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from centroshare_core.result import SOFTWARE_VERSION
from centroshare_service import openapi
from centroshare_service.auth import RateLimiter
from centroshare_service.errors import RequestMiddleware, problem_response
from centroshare_service.helpers import HelperPool
from centroshare_service.routes import SECTIONS
from centroshare_service.waiting import Waiter
from centroshare_storage.settings import Settings
from centroshare_storage.stores import Stores
from centroshare_worker.reconciler import reconciling
from centroshare_worker.runtime import configure_logging, finish_starting

DRAIN_SECONDS = 3
# Python's thread switch interval. While an upload is read, other requests wait this long for the
# interpreter lock after each call to Redis.
SWITCH_SECONDS = 0.0002
KEEP_ALIVE_SECONDS = 75  # Longer than most proxies keep a connection, so that they close it first.


def create_app(stores: Stores) -> FastAPI:
    waiter, helpers = Waiter(stores), HelperPool(stores)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        listener = asyncio.create_task(waiter.listen())
        with reconciling(stores):
            yield
        listener.cancel()
        helpers.close()

    app = FastAPIOffline(
        title="centroshare",
        version=SOFTWARE_VERSION,
        description=openapi.DESCRIPTION,
        lifespan=lifespan,
        responses=openapi.problems(),
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.stores, app.state.waiter, app.state.helpers = stores, waiter, helpers
    app.state.rate_limiter = RateLimiter(stores)
    app.add_middleware(RequestMiddleware)
    # FastAPI would answer these two itself. All other errors reach the middleware.
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, problem_response)
    for section in SECTIONS:
        app.include_router(section.router)
    openapi.add_path_examples(app)
    return app


def run_api(descriptor: int) -> None:
    configure_logging()
    settings = Settings.load()
    config = uvicorn.Config(
        create_app(Stores(settings)),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    sys.setswitchinterval(SWITCH_SECONDS)
    finish_starting()
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])
