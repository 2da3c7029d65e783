"""Compile kernels, and spread them over threads without letting the threads change a result."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, TypeVar, cast

from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_BLOCKS = 32
# Handing a block to a thread costs about as much as this many multiplications.
LEAST_BLOCK_WORK = 1 << 19


class Kernel:
    """Compiled at its first call, so that work which needs no kernel never loads Numba."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)

    @cached_property
    def _compiled(self) -> Any:
        from centroshare_core.kernels.compiler import compile_lazily

        return compile_lazily(self.function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled._numba_type_


def kernel(function: Function) -> Function:
    return cast(Function, Kernel(function))


def thread_count() -> int:
    if asked := os.environ.get("CENTROSHARE_THREADS"):
        return int(asked)
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix="centroshare")


if sys.platform != "win32":  # A pool's threads do not survive a fork.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_blocks(
    work: Callable[[slice], Result], count: int, cost: int, least: int = 1, most: int | None = None
) -> list[Result]:
    """Run `work` on consecutive blocks of `count` items, each `cost` multiplications.

    The blocks depend on the problem alone and the results come back in order, so sums over them
    are the same at any thread count.
    """
    size = max(-(-count // MOST_BLOCKS), LEAST_BLOCK_WORK // cost, least)
    size = min(size, most or size)
    blocks = [slice(start, start + size) for start in range(0, count, size)]
    if len(blocks) < 2 or (threads := min(thread_count(), len(blocks))) < 2:
        return [work(block) for block in blocks]
    # The threads help themselves, this one too: a future for each block would cost more.
    waiting, results = iter(range(len(blocks))), {}

    def drain() -> None:
        for number in waiting:
            results[number] = work(blocks[number])

    helpers = [_pool(thread_count() - 1).submit(drain) for _ in range(threads - 1)]
    drain()
    for helper in helpers:
        # One that has not begun may be waiting for this very thread, if calls are nested.
        if not helper.cancel():
            helper.result()
    return [results[number] for number in range(len(blocks))]


def map_items(work: Callable[[Item], Result], items: Sequence[Item], cost: int) -> list[Result]:
    """`work` on each item, such as a table's columns, in `map_blocks`' threads."""
    each = map_blocks(lambda block: [*map(work, items[block])], len(items), max(cost, 1))
    return [result for results in each for result in results]


_lock, _users = threading.Lock(), 0
_usual_threads: list[int] = []


@cache
def _blas_libraries() -> Any:
    """Finding them takes milliseconds, and their controller's `limit` as long as a row's label."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS adds in an order that its thread count sets. Also works as a decorator."""
    global _users
    # The limit is the whole process's, so only the last to leave may lift it.
    with _lock:
        if not _users:
            _usual_threads[:] = [library.num_threads for library in _blas_libraries()]
            for library in _blas_libraries():
                library.set_num_threads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                for library, threads in zip(_blas_libraries(), _usual_threads, strict=True):
                    library.set_num_threads(threads)
