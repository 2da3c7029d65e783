"""How a deployment bears large tables: growth, the largest promised table, and other callers."""

import asyncio
import io
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import product
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil

from benchmarks.speed.measuring import blobs, seconds, show
from benchmarks.speed.service import npy, run_file
from centroshare import Knowledge
from tests import samples
from tests.deployments import Org, Server

ALGORITHMS = ("auto", "tii-kt-cm")
POLLERS, POLLS_EACH = 50, 16
# The SDK with a progress bar asks once a second.
PAUSES = (1.0, 0.25)


def growth(folder: Path) -> None:
    rows, centres = blobs(5_000_000, 20, 8)
    with Server(folder) as server:
        org = server.new_org()
        source = org.client.publish(Knowledge(centres, scale=rows[:9999].std(axis=0)), "blobs").id
        parquet = io.BytesIO()
        pd.DataFrame(rows).to_parquet(parquet)
        files = [npy(rows[:100_000]), npy(rows[:1_000_000]), npy(rows), parquet.getvalue()]
        run_file(org, files[1], knowledge_id=source)
        for name in ALGORITHMS:
            form = {"knowledge_id": source, "algorithm": name}
            small, large = (
                sorted(_cost(server, org, f, **form) for _ in range(3))[1] for f in files[:2]
            )
            show(
                f"{name}, 1000000x20 over 100000x20",
                time=large[0] / small[0],
                memory=large[1] / small[1],
            )
            for kind, file in zip(("npy", "Parquet"), files[2:], strict=True):
                time_taken, memory = _cost(server, org, file, **form)
                show(f"{name}, 5000000x20 as {kind}", seconds=time_taken, horse_gb=memory / 1e9)


def _cost(server: Server, org: Org, file: bytes, **form: str) -> tuple[float, int]:
    """Seconds from submission to result, and the work horse's peak memory."""
    worker, peak, done = server.part("worker"), 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.02):
            with suppress(psutil.NoSuchProcess):
                peak = max([peak, *(horse.memory_info().rss for horse in worker.children())])

    threading.Thread(target=watch).start()
    try:
        return seconds(lambda: run_file(org, file, **form)), peak
    finally:
        done.set()


def pollers(folder: Path) -> None:
    """No worker runs, so that the figures are the API's and not the fit's."""
    rows = blobs(1_250_000, 20, 8)[0]
    text = pd.DataFrame(rows[:520_000]).add_prefix("x").to_csv(index=False).encode()
    with Server(folder, workers=0) as server, ProcessPoolExecutor(1) as elsewhere:
        org = server.new_org()
        url = f"{server.url}/jobs/{samples.submit(org)}"
        for (kind, file), pause in product((("npy", npy(rows)), ("CSV", text)), PAUSES):
            polling = elsewhere.submit(_poll, url, org.key, pause)
            while not polling.done():
                org.http.post(
                    "/jobs", files={"file": io.BytesIO(file)}, data={"n_clusters": "8"}
                ).raise_for_status()
            p50, p99 = 1e3 * np.percentile(polling.result(), [50, 99])
            uploads = f"{len(file) / 1e6:.0f} MB uploads of {kind}"
            show(f"{POLLERS} pollers, {pause} s apart, during {uploads}", p50_ms=p50, p99_ms=p99)


def _poll(url: str, key: str, pause: float) -> list[float]:
    times: list[float] = []

    async def poller(number: int) -> None:
        options = {
            "headers": {"Authorization": f"Bearer {key}"},
            "trust_env": False,
            "verify": False,
        }
        async with httpx.AsyncClient(**options) as http:
            await asyncio.sleep(1 + pause * number / POLLERS)
            for _ in range(POLLS_EACH):
                started = time.perf_counter()
                (await http.get(url)).raise_for_status()
                times.append(time.perf_counter() - started)
                await asyncio.sleep(pause)

    async def everyone() -> None:
        await asyncio.gather(*map(poller, range(POLLERS)))

    asyncio.run(everyone())
    return times
