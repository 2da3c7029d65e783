"""Prometheus metrics. They come from Redis, so every replica gives the whole deployment's."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from centroshare_storage.deployment import Deployment
from centroshare_storage.statistics import BUCKET_SECONDS, read_statistics

DURATIONS = {
    "wait": "From submission to the first start.",
    "run": "From the last start to the end.",
}


@dataclass
class DeploymentMetrics(Collector):
    stores: Deployment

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
            totals = accumulate(counts[f"{name}:{bound}"] for bound in BUCKET_SECONDS)
            yield HistogramMetricFamily(
                f"centroshare_job_{name}_seconds",
                meaning,
                buckets=list(zip(map(floatToGoString, BUCKET_SECONDS), totals, strict=True)),
                sum_value=counts[f"{name}:sum"],
            )
