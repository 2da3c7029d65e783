"""Extract from a Parquet folder by streaming, and on one and two Dask workers.

    python -m benchmarks.distributed_extraction

The first run kills a worker while the means are being taken. The folder is synthetic, takes 6.4 GB
in a temporary place, and is removed afterwards.
"""

import argparse
import os
import signal
import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

from benchmarks.large_extraction import N_FEATURES, SHARES, in_own_process, peak_megabytes
from centroshare_core.source import extract
from centroshare_core.source.extraction import READ

FILE_ROWS = 500_000


class Run(NamedTuple):
    hash: str
    sizes: list[int]
    seconds: float
    caller_megabytes: float
    """The scheduler runs in the caller's process."""
    worker_megabytes: float = 0


def write_folder(folder: Path, n_rows: int) -> None:
    rng, names = np.random.default_rng(0), [f"x{column}" for column in range(N_FEATURES)]
    for group, size in enumerate((SHARES * n_rows).round().astype(int)):
        centre = rng.normal(scale=2, size=(N_FEATURES, 1))
        for start in range(0, size, FILE_ROWS):
            columns = centre + rng.normal(size=(N_FEATURES, min(FILE_ROWS, size - start)))
            path = folder / f"{group}-{start:012}.parquet"
            pq.write_table(pa.table(list(columns), names), path, use_dictionary=False)


def timed(folder: Path, **options: object) -> Run:
    started = time.perf_counter()
    extraction = extract(folder, len(SHARES), random_state=0, **options)
    sizes = [profile.size for profile in extraction.profiles]
    return Run(extraction.knowledge.hash, sizes, time.perf_counter() - started, peak_megabytes())


def on_workers(folder: Path, n_workers: int, kill: bool) -> Run:
    where = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **where) as cluster,
        Client(cluster) as client,
    ):
        sampled, peaks = threading.Event(), []

        def kill_a_worker() -> None:
            """Once a third of the second pass is done, so that finished sums are lost too."""
            sampled.wait()
            while _finished(cluster):  # The parts of the sample, until Dask lets them go.
                time.sleep(0.1)
            third = len(list(folder.iterdir())) / 3
            while _finished(cluster) < third:
                time.sleep(0.1)
            address, pid = next(iter(client.run(os.getpid).items()))
            peaks.append(client.run(peak_megabytes, workers=[address])[address])
            os.kill(pid, signal.SIGKILL)

        if kill:
            threading.Thread(target=kill_a_worker, daemon=True).start()
        run = timed(
            folder,
            scheduler=cluster.scheduler_address,
            progress=lambda done: done >= READ and sampled.set(),
        )
        if kill and not peaks:
            raise RuntimeError("The extraction ended before a worker was killed.")
        return run._replace(worker_megabytes=max(*peaks, *client.run(peak_megabytes).values(), 0))


def _finished(cluster: LocalCluster) -> int:
    tasks = list(cluster.scheduler.tasks.values())
    return sum(task.state == "memory" and str(task.key).startswith("_call") for task in tasks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000_000)
    n_rows = parser.parse_args().rows
    print(f"| {n_rows:,}×{N_FEATURES} | Time | Caller | Largest worker | Knowledge | Sizes |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_folder(folder, n_rows)
        ways = {
            "Two workers, one killed": partial(on_workers, folder, 2, kill=True),
            "Streamed": partial(in_own_process, timed, folder),
            "Two workers": partial(on_workers, folder, 2, kill=False),
            "One worker": partial(on_workers, folder, 1, kill=False),
        }
        outcomes = set()
        for way, measure in ways.items():
            run = measure()
            outcomes.add((run.hash, *run.sizes))
            print(
                f"| {way} | {run.seconds:.0f} s | {run.caller_megabytes:,.0f} MB "
                f"| {run.worker_megabytes:,.0f} MB | {run.hash} | {run.sizes} |",
                flush=True,
            )
    if len(outcomes) > 1:
        raise SystemExit("The runs gave different results.")


if __name__ == "__main__":
    main()
