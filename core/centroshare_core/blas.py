"""Keep matrix products from depending on the number of threads."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock, _limit, _users = threading.Lock(), ExitStack(), 0


@cache
def _controller() -> Any:
    return ThreadpoolController()  # Finding the libraries takes milliseconds.


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS adds in an order that its thread count sets. Also works as a decorator."""
    global _users
    # The limit is the whole process's, so only the last to leave may lift it.
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
