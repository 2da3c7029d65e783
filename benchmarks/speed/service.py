"""Submit to result over HTTP, against a stock RQ worker and a bare uvicorn route."""

import io
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import httpx
import numpy as np
from rq import Queue

import centroshare
from benchmarks.speed.measuring import blobs, seconds, show, typical
from centroshare import Knowledge
from centroshare_core.utils import serialization
from tests.deployments import Org, Process, Server, environment, free_port

ROOT = Path(__file__).parents[2]
WAIT = {"Prefer": "wait=60"}
BINARY = WAIT | {"Accept": serialization.MEDIA_TYPE}


def npy(rows: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, rows)
    return file.getvalue()


def run_file(org: Org, file: bytes, **form: str) -> bytes:
    """As a stream: httpx takes quadratic time over one large piece of bytes."""
    path = (
        org.http.post("/jobs", files={"file": io.BytesIO(file)}, data=form)
        .raise_for_status()
        .headers["Location"]
    )
    return org.http.get(f"{path}/result", headers=BINARY).raise_for_status().content


def small_job(folder: Path) -> None:
    rows, centres = blobs(100, 10, 3)
    with Server(folder) as server:
        org = server.new_org()
        published = org.client.publish(Knowledge(centres), "blobs")
        body = {"data": rows.tolist(), "knowledge_id": published.id, "algorithm": "tii-kt-cm"}

        def ours() -> None:
            path = org.http.post("/jobs", json=body).headers["Location"]
            org.http.get(f"{path}/result", headers=WAIT).raise_for_status()

        first, queue = seconds(ours), Queue("stock", connection=server.redis)
        url = server.part("api").environ()["CENTROSHARE_REDIS_URL"]
        command = [Path(sys.executable).with_name("rq"), "worker", "--url", url, "stock"]

        def no_op() -> None:
            assert queue.enqueue("os.getpid").latest_result(timeout=30)

        with Process(command, folder / "rq.log"):
            no_op()
            # In turns, with a pause in which each worker finishes its bookkeeping and forks.
            times = [[_after_a_pause(action) for action in (ours, no_op)] for _ in range(60)]
    own, stock = map(median, zip(*times, strict=True))
    show(
        "submit to result, 100x10",
        ms=1e3 * own,
        times_a_no_op=own / stock,
        first_job_ms=1e3 * first,
    )


def _after_a_pause(action: Callable[[], None]) -> float:
    time.sleep(0.2)
    return seconds(action)


def large_job(folder: Path) -> None:
    rows, centres = blobs(1_000_000, 16, 8)
    knowledge, file, port = Knowledge(centres, scale=rows.std(axis=0)), npy(rows), free_port()
    fit = typical(lambda: centroshare.TIIKTCM(knowledge).fit(rows))
    with Server(folder) as server:
        org = server.new_org()
        form = {"knowledge_id": org.client.publish(knowledge, "blobs").id, "algorithm": "tii-kt-cm"}
        size = len(run_file(org, file, **form))
        outside = typical(lambda: run_file(org, file, **form), 5) - fit
    command = [sys.executable, "-m", "uvicorn", "benchmarks.speed.bare_route:app", "--port", port]
    with (
        Process(command, folder / "bare.log", environment(PYTHONPATH=ROOT), folder) as bare,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http,
    ):
        bare.await_output("running on")
        moving = typical(
            lambda: (http.post("/", content=io.BytesIO(file)), http.get(f"/?bytes={size}")), 5
        )
    show("submit to result, 1000000x16", fit_s=fit, outside_s=outside, times_bare=outside / moving)
