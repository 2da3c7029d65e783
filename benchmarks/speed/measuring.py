"""Timing, and the lines that the benchmarks print."""

import time
import tracemalloc
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs

from centroshare_core.utils.typing import Floats


def seconds(action: Callable[[], Any]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def typical(action: Callable[[], Any], repeats: int = 3) -> float:
    """The median, after a run to warm up."""
    action()
    return median(seconds(action) for _ in range(repeats))


def per_iteration(fit: Callable[[int], Any], iterations: int, repeats: int = 3) -> float:
    """From the difference between a long fit and a short one, so that set-up cancels."""
    fit(2)
    long, short = (
        [seconds(lambda n=n: fit(n)) for _ in range(repeats)] for n in (2 + iterations, 2)
    )
    return (median(long) - median(short)) / iterations


def peak_bytes(action: Callable[[], Any]) -> int:
    """Beyond the input. Both NumPy and Numba report their arrays to tracemalloc."""
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def blobs(n_rows: int, width: int, count: int, spread: float = 4.0) -> tuple[Floats, Floats]:
    """Overlapping groups, and centres a little off theirs."""
    rows, _, centres = make_blobs(
        n_rows, width, centers=count, cluster_std=spread, random_state=0, return_centers=True
    )
    return rows, centres + np.random.default_rng(0).normal(0, 0.5, centres.shape)


def show(what: str, **figures: float) -> None:
    print(
        f"{what}: " + ", ".join(f"{name} {value:,.3g}" for name, value in figures.items()),
        flush=True,
    )
