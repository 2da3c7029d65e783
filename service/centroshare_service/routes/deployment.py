"""What the deployment says about itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from centroshare_core.estimators.registry import describe_algorithms
from centroshare_core.result import SOFTWARE_VERSION
from centroshare_core.task import MOST_SOURCES, MOST_TRIALS
from centroshare_schemas.limits import PublishedLimits
from centroshare_schemas.problems import Code
from centroshare_schemas.service import Algorithm, Health, Readiness
from centroshare_service.auth import Caller, identify, require_scraper
from centroshare_service.dependencies import StoresDep
from centroshare_storage.errors import Refusal
from centroshare_storage.statistics import JOB_BUCKETS, read_statistics
from centroshare_storage.stores import Stores
from centroshare_storage.usage import limits_of

router = APIRouter(tags=["deployment"])
DURATIONS = {
    "wait": "From submission to the first start.",
    "run": "From the last start to the end.",
}


@router.get("/healthz")
async def health() -> Health:
    """The process is alive."""
    return Health(version=SOFTWARE_VERSION)


@router.get("/readyz")
def readiness(stores: StoresDep) -> Readiness:
    """Redis and the file store both take writes, and a server with workers can see one."""
    stores.check_writable()
    workers = len(stores.queue.live_workers())
    if stores.settings.workers and not workers:
        raise Refusal(Code.UNAVAILABLE, "No worker is running yet.")
    return Readiness(workers=workers)


@router.get("/algorithms", dependencies=[Depends(identify)])
async def algorithms() -> list[Algorithm]:
    return [Algorithm.model_validate(algorithm) for algorithm in describe_algorithms()]


@router.get("/limits")
def limits(caller: Caller, stores: StoresDep) -> PublishedLimits:
    """Limits on input, your organisation's quotas, and the privacy policy."""
    own = limits_of(stores.redis, caller.org.id, stores.limits) if caller else stores.limits
    return PublishedLimits(**own.model_dump(), sources=MOST_SOURCES, grid=MOST_TRIALS)


@router.get("/metrics", dependencies=[Depends(require_scraper)], response_class=PlainTextResponse)
def metrics(stores: StoresDep) -> bytes:
    """For Prometheus."""
    return generate_latest(DeploymentMetrics(stores))


@dataclass
class DeploymentMetrics(Collector):
    """Read from Redis, so that every replica reports the whole deployment."""

    stores: Stores

    def collect(self) -> Iterator[Metric]:
        counts = read_statistics(self.stores.redis)
        workers = len(self.stores.queue.live_workers())
        yield GaugeMetricFamily("centroshare_queue_depth", "Jobs that wait.", counts["queued"])
        yield GaugeMetricFamily("centroshare_jobs_running", "Jobs that run.", counts["running"])
        yield GaugeMetricFamily("centroshare_workers", "Workers with a heartbeat.", workers)
        yield CounterMetricFamily(
            "centroshare_worker_crashes", "Attempts on which a worker died.", counts["crashes"]
        )
        ended = CounterMetricFamily("centroshare_jobs_ended", "Jobs that ended.", labels=["status"])
        for status in ("succeeded", "failed", "cancelled"):
            ended.add_metric([status], counts[status])
        yield ended
        for name, meaning in DURATIONS.items():
            totals = accumulate(counts[f"{name}:{bound}"] for bound in JOB_BUCKETS)
            yield HistogramMetricFamily(
                f"centroshare_job_{name}_seconds",
                meaning,
                buckets=list(zip(map(floatToGoString, JOB_BUCKETS), totals, strict=True)),
                sum_value=counts[f"{name}:sum"],
            )
