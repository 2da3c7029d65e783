"""Extract from a large Parquet file that is sorted by group, and compare with an in-memory fit.

    python -m benchmarks.large_extraction

The file is synthetic, takes 2.6 GB in a temporary folder, and is removed afterwards. The
in-memory fit is scikit-learn's k-means on every row, which needs about 6 GB.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from rich.console import Console
from rich.progress import Progress
from sklearn.cluster import KMeans

from centroshare_core.kernels.sweep import nearest
from centroshare_core.source import extract
from centroshare_core.utils.typing import Floats

N_FEATURES = 16
SHARES = np.array([30, 25, 15, 12, 8, 5, 4, 1]) / 100
ROW_GROUP = 1_000_000
STARTING_ROWS = 100_000


class Measurement(NamedTuple):
    centroids: Floats
    seconds: float
    peak_megabytes: float


def write_file(path: Path, n_rows: int) -> None:
    rng, names = np.random.default_rng(0), [f"x{column}" for column in range(N_FEATURES)]
    schema = pa.schema([(name, pa.float64()) for name in names])
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for size in (SHARES * n_rows).round().astype(int):
            centre = rng.normal(scale=2, size=(N_FEATURES, 1))
            for start in range(0, size, ROW_GROUP):
                columns = centre + rng.normal(size=(N_FEATURES, min(ROW_GROUP, size - start)))
                writer.write_table(pa.table(list(columns), schema=schema))


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 * (1 if sys.platform == "darwin" else 1024)


def fit_streaming(path: Path) -> Measurement:
    started = time.perf_counter()
    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task("Extracting", total=1)
        extraction = extract(
            path,
            len(SHARES),
            random_state=0,
            progress=lambda done: bar.update(task, completed=done),
        )
    return Measurement(
        extraction.knowledge.centroids, time.perf_counter() - started, peak_megabytes()
    )


def fit_in_memory(path: Path, rival: Floats) -> tuple[Measurement, float]:
    """Also the loss of `rival` over this fit's own, in units of each column's std."""
    started, file = time.perf_counter(), pq.ParquetFile(path, pre_buffer=False)
    rows, done = np.empty((file.metadata.num_rows, N_FEATURES)), 0
    for batch in file.iter_batches():
        rows[done : done + len(batch)] = np.column_stack(batch.columns)
        done += len(batch)
    unit = rows.std(axis=0)
    rows /= unit
    sample = np.random.default_rng(0).choice(rows, STARTING_ROWS)
    start = KMeans(len(SHARES), n_init=10, random_state=0).fit(sample).cluster_centers_
    centres = KMeans(len(SHARES), init=start, copy_x=False).fit(rows).cluster_centers_
    fit = Measurement(centres * unit, time.perf_counter() - started, peak_megabytes())
    return fit, float(nearest(rows, rival / unit)[1].sum() / nearest(rows, centres)[1].sum())


def in_own_process(work: Callable[..., Any], *arguments: Any) -> Any:
    """So that each step's peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    n_rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        in_own_process(write_file, path, n_rows)
        streamed = in_own_process(fit_streaming, path)
        whole, ratio = in_own_process(fit_in_memory, path, streamed.centroids)
    print(f"| {n_rows:,}×{N_FEATURES} | Peak memory | Time | Relative loss |\n|---|---|---|---|")
    for name, fit, loss in (("`extract`", streamed, ratio), ("k-means in memory", whole, 1.0)):
        print(f"| {name} | {fit.peak_megabytes:,.0f} MB | {fit.seconds:.0f} s | {loss:.6f} |")


if __name__ == "__main__":
    main()
