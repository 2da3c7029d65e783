"""Jobs wait in a list for each organisation. RQ's queue holds only the one that is to run next.

From the moment that a job is fed until its rows are deleted, it has a lease. Whatever dies in
between, the lease runs out and the reconciler looks at the job.
"""

from datetime import datetime

from redis import Redis
from redis.client import Pipeline
from rq import Queue, Worker
from rq.job import Job
from rq.serializers import JSONSerializer

from centroshare_storage.records import clock, key, text
from centroshare_storage.usage import OWN_QUOTA, usage_key

LEASE_SECONDS = 10
TASK = "centroshare_worker.task.run_job"
TURNS, LEASES, WAITING = key("turns"), key("leases"), key("waiting", "")
ACTIVE = key("active", "")
"""For each organisation, its jobs that run or are in RQ's queue."""
OFFER = key("offer")
RQ_FAILURE_SECONDS = 3600

# Offers workers the next job of the organisation with the fewest running, and among equals, of the
# one whose last job started longest ago. An offer that no worker has taken is decided anew.
FEED = """
local turns, queue, leases, offer = unpack(KEYS)
local waiting, active, usage, own_quota, default_quota, lease_seconds = unpack(ARGV)

local job, org = unpack(redis.call('HMGET', offer, 'job', 'org'))
if job and redis.call('LREM', queue, 1, job) == 1 then
  redis.call('LPUSH', waiting .. org, job)
  redis.call('SREM', active .. org, job)
  redis.call('ZREM', leases, job)
  redis.call('ZADD', turns, 0, org)
end
redis.call('DEL', offer)
if redis.call('LLEN', queue) > 0 then return end

local chosen, fewest, earliest
for _, org in ipairs(redis.call('ZRANGE', turns, 0, -1)) do
  local running = redis.call('SCARD', active .. org)
  local quota, started = unpack(redis.call('HMGET', usage .. org, own_quota, 'started'))
  quota, started = tonumber(quota or default_quota) or math.huge, tonumber(started or 0)
  if redis.call('LLEN', waiting .. org) == 0 then
    redis.call('ZREM', turns, org)
  elseif running < quota
    and (not chosen or running < fewest or (running == fewest and started < earliest)) then
    chosen, fewest, earliest = org, running, started
  end
end
if not chosen then return end

job = redis.call('LPOP', waiting .. chosen)
redis.call('RPUSH', queue, job)
redis.call('SADD', active .. chosen, job)
redis.call('ZADD', leases, redis.call('TIME')[1] + lease_seconds, job)
redis.call('HSET', offer, 'job', job, 'org', chosen)
"""


class JobQueue:
    """Methods that take a pipeline write in the transaction that changes the job's record."""

    def __init__(self, redis: Redis, running_jobs: int | None = None) -> None:
        self.redis, self._running_jobs = redis, running_jobs
        self.rq = Queue("centroshare", connection=redis, serializer=JSONSerializer)

    def add(self, pipe: Pipeline, org_id: str, job_id: str) -> None:
        self._stage(pipe, job_id)
        pipe.rpush(WAITING + org_id, job_id)
        pipe.zadd(TURNS, {org_id: 0})

    def put_first(self, pipe: Pipeline, org_id: str, job_id: str, now: datetime) -> None:
        self.withdraw(pipe, org_id, job_id)
        self._stage(pipe, job_id)
        pipe.lpush(self.rq.key, job_id)
        pipe.sadd(ACTIVE + org_id, job_id)
        self.lease(pipe, job_id, now)

    def start(self, pipe: Pipeline, org_id: str, job_id: str, now: datetime) -> None:
        for line in (WAITING + org_id, self.rq.key):  # A slow worker's job is queued again.
            pipe.lrem(line, 0, job_id)
        pipe.sadd(ACTIVE + org_id, job_id)
        pipe.hset(usage_key(org_id), "started", int(1e6 * now.timestamp()))

    def finish(self, pipe: Pipeline, org_id: str, job_id: str) -> None:
        pipe.srem(ACTIVE + org_id, job_id)

    def active(self, org_id: str) -> list[str]:
        return [text(job_id) for job_id in self.redis.smembers(ACTIVE + org_id)]

    def heads(self) -> list[str]:
        """The jobs at the front of every line."""
        with self.redis.pipeline(transaction=False) as pipe:
            pipe.lrange(self.rq.key, 0, -1)
            for org_id in self.redis.zrange(TURNS, 0, -1):
                pipe.lrange(WAITING + text(org_id), 0, 0)
            return [text(job_id) for line in pipe.execute() for job_id in line]

    def withdraw(self, pipe: Pipeline, org_id: str, job_id: str) -> None:
        for line in (WAITING + org_id, self.rq.key, self.rq.intermediate_queue_key):
            pipe.lrem(line, 0, job_id)
        pipe.delete(Job.key_for(job_id))

    def feed(self, redis: Redis) -> None:
        prefixes = WAITING, ACTIVE, usage_key("")
        quota = f"{OWN_QUOTA}running_jobs", self._running_jobs or "none"
        redis.eval(FEED, 4, TURNS, self.rq.key, LEASES, OFFER, *prefixes, *quota, LEASE_SECONDS)

    def holds(self, job_id: str) -> bool:
        return self.redis.lpos(self.rq.key, job_id) is not None

    def lease(self, redis: Redis, job_id: str, now: datetime, seconds: int = LEASE_SECONDS) -> None:
        redis.zadd(LEASES, {job_id: now.timestamp() + seconds})

    def end_lease(self, job_id: str) -> None:
        self.redis.zrem(LEASES, job_id)

    def has_lapsed(self, job_id: str, now: datetime) -> bool:
        deadline = self.redis.zscore(LEASES, job_id)
        return deadline is not None and deadline <= now.timestamp()

    def lapsed(self) -> list[str]:
        found = self.redis.zrangebyscore(LEASES, "-inf", clock(self.redis).timestamp())
        return [text(job_id) for job_id in found]

    def live_workers(self) -> list[str]:
        """Their names. A worker's key runs out soon after its last heartbeat."""
        keys = Worker.all_keys(queue=self.rq)
        with self.redis.pipeline(transaction=False) as pipe:
            for worker_key in keys:
                pipe.exists(worker_key)
            alive = pipe.execute()
        return [name.rpartition(":")[2] for name, live in zip(keys, alive, strict=True) if live]

    def _stage(self, pipe: Pipeline, job_id: str) -> None:
        # No RQ timeout: its signal cannot interrupt a kernel, so the worker keeps the time itself.
        job = self.rq.create_job(
            TASK, (job_id,), job_id=job_id, timeout=-1, result_ttl=0, failure_ttl=RQ_FAILURE_SECONDS
        )
        job.save(pipeline=pipe)
        pipe.sadd(self.rq.redis_queues_keys, self.rq.key)
