"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from centroshare_core.result import SOFTWARE_VERSION
from centroshare_service import openapi
from centroshare_service.middleware import RequestMiddleware
from centroshare_service.offloading import Offloader
from centroshare_service.problems import answer_with_problems
from centroshare_service.rate import RateLimiter
from centroshare_service.routes import (
    account,
    deployment,
    exchange,
    jobs,
    knowledge,
    organisations,
    results,
)
from centroshare_service.waiting import Waiter
from centroshare_storage.deployment import Deployment
from centroshare_worker.reconciler import reconciling


def create_app(stores: Deployment) -> FastAPI:
    waiter, offloader = Waiter(stores), Offloader(stores)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with reconciling(stores):
            async with waiter.listening():
                yield
        offloader.close()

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
    app.state.deployment, app.state.waiter, app.state.offloader = stores, waiter, offloader
    app.state.rate_limiter = RateLimiter(stores.redis, stores.limits.requests_per_minute)
    app.add_middleware(RequestMiddleware)
    answer_with_problems(app)
    for routes in (knowledge, jobs, results, exchange, account, organisations, deployment):
        app.include_router(routes.router)
    return app
