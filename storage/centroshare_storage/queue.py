"""Jobs wait in a list for each organisation. Those take turns to feed one short RQ queue.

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

LEASE_SECONDS = 10
TASK = "centroshare_worker.task.run_job"
TURNS, LEASES, WAITING = key("turns"), key("leases"), key("waiting", "")
RQ_FAILURE_SECONDS = 3600

# Moves one job to RQ's queue if that is empty, from the organisation served longest ago. One job
# is enough to keep workers busy, and another organisation's job waits behind no more than that.
FEED = """
local turns, queue, leases = KEYS[1], KEYS[2], KEYS[3]
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
while redis.call('LLEN', queue) == 0 do
  local org = redis.call('ZPOPMIN', turns)[1]
  if not org then break end
  local job = redis.call('LPOP', ARGV[1] .. org)
  if job then
    redis.call('RPUSH', queue, job)
    redis.call('ZADD', leases, now + ARGV[2], job)
    redis.call('ZADD', turns, string.format('%.6f', now), org)
  end
end
"""


class JobQueue:
    """Methods that take a pipeline write in the transaction that changes the job's record."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis
        self.rq = Queue("centroshare", connection=redis, serializer=JSONSerializer)

    def add(self, pipe: Pipeline, org_id: str, job_id: str) -> None:
        self._stage(pipe, job_id)
        pipe.rpush(WAITING + org_id, job_id)
        pipe.zadd(TURNS, {org_id: 0}, nx=True)  # An idle organisation goes next.

    def put_first(self, pipe: Pipeline, org_id: str, job_id: str, now: datetime) -> None:
        self.withdraw(pipe, org_id, job_id)
        self._stage(pipe, job_id)
        pipe.lpush(self.rq.key, job_id)
        self.lease(pipe, job_id, now)

    def withdraw(self, pipe: Pipeline, org_id: str, job_id: str) -> None:
        for line in (WAITING + org_id, self.rq.key, self.rq.intermediate_queue_key):
            pipe.lrem(line, 0, job_id)
        pipe.delete(Job.key_for(job_id))

    def feed(self, redis: Redis) -> None:
        redis.eval(FEED, 3, TURNS, self.rq.key, LEASES, WAITING, LEASE_SECONDS)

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
