"""Counters for the whole deployment, kept in step with the job records."""

from bisect import bisect_left
from collections import defaultdict

from redis import Redis

from centroshare_storage.connection import key, text
from centroshare_storage.job_records import JobRecord

STATISTICS = key("statistics")
BUCKET_SECONDS = (0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600, float("inf"))


def count_change(redis: Redis, before: JobRecord | None, after: JobRecord | None) -> None:
    """Count a change of status. Fields for unfinished statuses are levels; the rest only rise."""
    if before and before.unfinished:
        redis.hincrby(STATISTICS, before.status, -1)
    if after is None:
        return
    redis.hincrby(STATISTICS, after.status, 1)
    if before and after.crashes > before.crashes:
        redis.hincrby(STATISTICS, "crashes", 1)
    if after.started_at and after.status == "running" and after.attempts == 1:
        _observe(redis, "wait", (after.started_at - after.created_at).total_seconds())
    if after.started_at and after.finished_at:
        _observe(redis, "run", (after.finished_at - after.started_at).total_seconds())


def read_statistics(redis: Redis) -> dict[str, float]:
    found = redis.hgetall(STATISTICS)
    return defaultdict(float, {text(name): float(value) for name, value in found.items()})


def _observe(redis: Redis, name: str, seconds: float) -> None:
    redis.hincrby(STATISTICS, f"{name}:{BUCKET_SECONDS[bisect_left(BUCKET_SECONDS, seconds)]}", 1)
    redis.hincrbyfloat(STATISTICS, f"{name}:sum", seconds)
