"""Put jobs through a deployment while each kind of process is killed with -9.

python -m benchmarks.faults [--jobs 1000] [--kills 10]
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

import centroshare
from centroshare import Client, JobFailed, Knowledge, NotFound, WaitTimeout
from tests import samples
from tests.deployments import Org, Server, eventually

KINDS = ("horse", "worker", "api", "redis")
ALGORITHMS = ("auto", "tii-kt-cm", "trc", "mec")
SUBMITTERS = 4
KNOWLEDGE = Knowledge(samples.CENTRES)


class Run(NamedTuple):
    kills: Counter[str]
    restarted: int
    """Jobs that were started more than once."""
    lost: int
    duplicated: int
    """Jobs, results or endings beyond one for each submission."""
    different: int


def options(number: int) -> dict[str, Any]:
    algorithm = ALGORITHMS[number % len(ALGORITHMS)]
    # Some take long enough to be running when a kill comes.
    params = {"tol": 0, "max_iter": 3000} if algorithm == "mec" else {}
    return {"algorithm": algorithm, "params": params, "seed": number}


def run_with_faults(folder: Path, n_jobs: int, kills: int) -> Run:
    with Server(folder, workers=2) as server:
        org = server.new_org()
        published = org.client.publish(KNOWLEDGE, "shapes")

        def submit(number: int) -> str:
            return org.client.submit(samples.rows(60, number), published, **options(number)).id

        # Each kill strikes while its own share of the jobs is being submitted and run.
        order = [kind for turn in range(kills) for kind in random.Random(turn).sample(KINDS, 4)]
        killed: Counter[str] = Counter()
        ids: list[str] = []
        with ThreadPoolExecutor(SUBMITTERS) as pool:
            for kind, share in zip(order, np.array_split(range(n_jobs), len(order)), strict=True):
                submitted = pool.map(submit, share.tolist())
                _kill(server, kind)
                killed[kind] += 1
                ids += submitted
                eventually(lambda: len(server.parts("worker")) == 2)

        outcomes = Counter(_check(org.client, job_id, number) for number, job_id in enumerate(ids))
        jobs = list(org.client.list_jobs())

        def files() -> int:
            """A submission that met an outage may leave a file too, which is swept later."""
            return sum(name.partition(".")[0] in ids for name in server.files("job"))

        with suppress(AssertionError):
            eventually(lambda: files() <= n_jobs, 30)
        metrics = server.http(server.admin_key).get("/metrics").text
        endings = sum(
            int(float(line.split()[-1]))
            for line in metrics.splitlines()
            if line.startswith("centroshare_jobs_ended_total")
        )
        extra = max(len(jobs), files(), endings) - n_jobs
        restarted = sum(job.attempts > 1 for job in jobs)
    return Run(killed, restarted, outcomes["lost"], max(extra, 0), outcomes["different"])


def seconds_until_requeued(server: Server, org: Org) -> float:
    """From killing a worker until its job heads the queue, with every other worker busy."""
    jobs = [samples.submit(org, samples.endless_job()) for _ in range(3)]
    eventually(lambda: len(server.parts("horse")) == 2)
    redis, worker = server.redis, server.part("worker")
    started = [event for event in server.events("job started") if event["pid"] == worker.pid]
    killed_at = time.monotonic()
    worker.kill()
    eventually(lambda: redis.lindex("rq:queue:centroshare", 0) == started[-1]["job_id"].encode())
    seconds = time.monotonic() - killed_at
    assert [org.client.job(job).status for job in jobs].count("running") == 2
    for job in jobs:
        org.client.cancel(job)
    return seconds


def _kill(server: Server, kind: str) -> None:
    def strike() -> bool:
        horses = server.parts("horse")
        with suppress(psutil.NoSuchProcess):
            if horses:
                victims = {"horse": horses[0], "worker": horses[0].parent()}
                (victims.get(kind) or server.part(kind)).kill()
                return True
        return False

    eventually(strike, pause=0.005)


def _check(client: Client, job_id: str, number: int) -> str:
    try:
        result = client.result(client.wait(job_id, timeout=300))
    except (JobFailed, NotFound, WaitTimeout):
        return "lost"
    calm = centroshare.cluster(samples.rows(60, number), KNOWLEDGE, **options(number))
    same = (
        np.array_equal(result.memberships, calm.memberships) and result.centroids == calm.centroids
    )
    return "equal" if same else "different"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=10, help="of each kind of process")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = run_with_faults(Path(folder, "run"), arguments.jobs, arguments.kills)
        print(f"{arguments.jobs} jobs; kills: {dict(run.kills)}; started again: {run.restarted}")
        print(f"lost: {run.lost}; duplicated: {run.duplicated}; different: {run.different}")
        with Server(Path(folder, "requeue"), workers=2) as server:
            seconds = seconds_until_requeued(server, server.new_org())
        print(f"a killed worker's job headed the queue after {seconds:.1f} s")
    raise SystemExit(bool(run.lost or run.duplicated or run.different))


if __name__ == "__main__":
    main()
