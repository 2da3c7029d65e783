"""Counters for the whole deployment, which `/metrics` reports."""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from redis import Redis, RedisError

from centroshare_storage.records import key, text

STATISTICS = key("statistics")
JOB_BUCKETS = (0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600, float("inf"))
REQUEST_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 5, 30, float("inf"))


def count(redis: Redis, amounts: Mapping[str, float]) -> None:
    for name, amount in amounts.items():
        redis.hincrbyfloat(STATISTICS, name, amount)


def observation(name: str, buckets: tuple[float, ...], seconds: float) -> dict[str, float]:
    """What to count for one value of a histogram."""
    return {f"{name}:{buckets[bisect_left(buckets, seconds)]}": 1, f"{name}:sum": seconds}


def read_statistics(redis: Redis) -> dict[str, float]:
    found = redis.hgetall(STATISTICS)
    return defaultdict(float, {text(name): float(value) for name, value in found.items()})


def report_fault(redis: Redis, fault: str, reason: str) -> None:
    """Log an error that the operator must hear of, and count it under the same words."""
    logging.getLogger("centroshare").error(fault, extra={"fields": {"reason": reason}})
    with suppress(RedisError):
        count(redis, {fault: 1})
