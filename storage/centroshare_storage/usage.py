"""What each organisation holds, against its quotas."""

from redis import Redis

from centroshare_schemas.limits import Limits
from centroshare_schemas.problems import Code
from centroshare_storage.errors import Refusal
from centroshare_storage.records import key


def usage_key(org_id: str) -> str:
    return key("usage", org_id)


def add_usage(
    redis: Redis, org_id: str, *, jobs: int = 0, size: int = 0, knowledge: int = 0
) -> None:
    for field, change in (("jobs", jobs), ("bytes", size), ("knowledge", knowledge)):
        if change:
            redis.hincrby(usage_key(org_id), field, change)


def check_quota(redis: Redis, org_id: str, limits: Limits, *, jobs: int = 0, size: int = 0) -> None:
    """Refuse unless the organisation has room for that many more jobs and bytes."""
    held_jobs, held_bytes = (int(n or 0) for n in redis.hmget(usage_key(org_id), ["jobs", "bytes"]))
    if jobs and held_jobs + jobs > limits.queued_jobs:
        raise Refusal(
            Code.QUOTA,
            f"Your organisation already has its {limits.queued_jobs} unfinished jobs. "
            "Wait for some, or cancel them.",
        )
    if held_bytes + size > limits.stored_bytes:
        raise Refusal(
            Code.QUOTA,
            f"This would pass your organisation's {limits.stored_bytes:,} stored bytes. "
            "Delete jobs that you no longer need.",
        )


def check_knowledge_quota(redis: Redis, org_id: str, limits: Limits, size: int) -> None:
    if int(redis.hget(usage_key(org_id), "knowledge") or 0) + size > limits.knowledge_bytes:
        raise Refusal(
            Code.QUOTA,
            f"This would pass your organisation's {limits.knowledge_bytes:,} bytes of knowledge. "
            "Delete versions that you no longer need.",
        )
