"""What the deployment says about itself."""

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse, RedirectResponse
from prometheus_client import generate_latest

from centroshare_core.estimators.registry import describe_algorithms
from centroshare_core.result import SOFTWARE_VERSION
from centroshare_core.task import MOST_SOURCES, MOST_TRIALS
from centroshare_schemas.limits import PublishedLimits
from centroshare_schemas.problems import Code
from centroshare_schemas.service import Algorithm, Health, Readiness
from centroshare_service.auth import identify, require_scraper
from centroshare_service.dependencies import Stores
from centroshare_service.metrics import DeploymentMetrics
from centroshare_storage.errors import Refusal

router = APIRouter(tags=["deployment"])


@router.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("docs")


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return Health(version=SOFTWARE_VERSION)


@router.get("/readyz")
def readiness(stores: Stores) -> Readiness:
    """Redis and the file store both take writes, and a server with workers can see one."""
    stores.check_writable()
    workers = len(stores.queue.live_workers())
    if stores.settings.workers and not workers:
        raise Refusal(Code.UNAVAILABLE, "No worker is running yet.")
    return Readiness(workers=workers)


@router.get("/algorithms", dependencies=[Depends(identify)])
async def algorithms() -> list[Algorithm]:
    return [Algorithm.model_validate(algorithm) for algorithm in describe_algorithms()]


@router.get("/limits", dependencies=[Depends(identify)])
async def limits(stores: Stores) -> PublishedLimits:
    """Limits on input, each organisation's quotas, and the privacy policy."""
    return PublishedLimits(**stores.limits.model_dump(), sources=MOST_SOURCES, grid=MOST_TRIALS)


@router.get("/metrics", dependencies=[Depends(require_scraper)], response_class=PlainTextResponse)
def metrics(stores: Stores) -> bytes:
    """For Prometheus."""
    return generate_latest(DeploymentMetrics(stores))
