"""What each organisation holds, against its quotas.

To store any record for an organisation, pass it to `check_quota` before the transaction's
`multi()`, and to `keep` after it. `drop` deletes it and gives the room back.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial

from redis import Redis
from redis.client import Pipeline

from centroshare_schemas.limits import Limits
from centroshare_schemas.problems import Code
from centroshare_storage.errors import Refusal
from centroshare_storage.records import Record, clock, key, text, transact

DEADLINES = key("deadlines")
OWN_QUOTA = "quota:"
# For each counter, its quota, and what to say when it is full.
QUOTAS = {
    "jobs": ("queued_jobs", "unfinished jobs. Wait for some, or cancel them"),
    "bytes": ("stored_bytes", "stored bytes. Delete jobs that you no longer need"),
    "knowledge": ("knowledge_bytes", "bytes of knowledge. Delete versions that you no longer need"),
    "records": ("record_bytes", "bytes of records. Delete old jobs, knowledge or keys"),
}

# Each record's charge is remembered, so that writing it again costs only the difference.
CHARGE = """
local usage, charges, record, size = KEYS[1], KEYS[2], ARGV[1], tonumber(ARGV[2])
local change = size - (redis.call('HGET', charges, record) or 0)
if change == 0 then return end
redis.call('HINCRBY', usage, 'records', change)
if size == 0 then redis.call('HDEL', charges, record)
else redis.call('HSET', charges, record, size) end
"""


def usage_key(org_id: str) -> str:
    return key("usage", org_id)


def _charges_key(org_id: str) -> str:
    return key("charges", org_id)


def keep(pipe: Pipeline, org_id: str, record: Record, until: datetime | None = None) -> None:
    """Write a record, and charge it to the organisation. It is dropped at `until`, if given."""
    name = record.key(record.id)
    record.write(pipe)
    pipe.eval(CHARGE, 2, usage_key(org_id), _charges_key(org_id), name, record.footprint())
    if until:
        pipe.zadd(DEADLINES, {f"{org_id} {name}": until.timestamp()})


def drop(pipe: Pipeline, org_id: str, record_key: str) -> None:
    pipe.delete(record_key)
    pipe.eval(CHARGE, 2, usage_key(org_id), _charges_key(org_id), record_key, 0)
    pipe.zrem(DEADLINES, f"{org_id} {record_key}")


def drop_due(redis: Redis) -> None:
    def drop_if_due(entry: str, pipe: Pipeline) -> None:
        if (redis.zscore(DEADLINES, entry) or now) <= now:
            pipe.multi()
            drop(pipe, *entry.split(" ", 1))

    now = clock(redis).timestamp()
    for entry in map(text, redis.zrangebyscore(DEADLINES, "-inf", now, 0, 1000)):
        transact(redis, partial(drop_if_due, entry), entry.partition(" ")[2])


def drop_all(redis: Redis, org_id: str) -> None:
    """Delete whatever is still charged to an organisation, and its counters."""
    for record_key, _ in redis.hscan_iter(_charges_key(org_id)):
        redis.delete(record_key)
    redis.delete(_charges_key(org_id), usage_key(org_id))


def add_usage(
    redis: Redis, org_id: str, *, jobs: int = 0, size: int = 0, knowledge: int = 0
) -> None:
    for field, change in (("jobs", jobs), ("bytes", size), ("knowledge", knowledge)):
        if change:
            redis.hincrby(usage_key(org_id), field, change)


def read_usage(redis: Redis, org_id: str, defaults: Limits) -> tuple[Counter[str], Limits]:
    """The organisation's counters, and the deployment's limits with its own quotas put in."""
    held = Counter({text(name): int(n) for name, n in redis.hgetall(usage_key(org_id)).items()})
    own = {name.removeprefix(OWN_QUOTA): held[name] for name in held if name.startswith(OWN_QUOTA)}
    return held, defaults.model_copy(update=own)


def limits_of(redis: Redis, org_id: str, defaults: Limits) -> Limits:
    return read_usage(redis, org_id, defaults)[1]


def set_quotas(pipe: Pipeline, org_id: str, quotas: Mapping[str, int | None]) -> None:
    for name, value in quotas.items():
        if value is None:
            pipe.hdel(usage_key(org_id), OWN_QUOTA + name)
        else:
            pipe.hset(usage_key(org_id), OWN_QUOTA + name, value)


def check_quota(
    redis: Redis,
    org_id: str,
    defaults: Limits,
    *,
    jobs: int = 0,
    size: int = 0,
    knowledge: int = 0,
    records: Sequence[Record] = (),
    slack: int = 0,
) -> None:
    """Refuse unless the organisation has room for that much more. Watch its `usage_key`."""
    held, limits = read_usage(redis, org_id, defaults)
    footprint = sum(record.footprint() for record in records)
    wanted = {"jobs": jobs, "bytes": size, "knowledge": knowledge, "records": footprint}
    for counter, (quota, advice) in QUOTAS.items():
        limit = getattr(limits, quota)
        if wanted[counter] > 0 and held[counter] + wanted[counter] > limit + slack:
            raise Refusal(Code.QUOTA, f"This would pass your organisation's {limit:,} {advice}.")
