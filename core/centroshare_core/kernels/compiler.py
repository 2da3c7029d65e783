"""Numba, and the folder that keeps what it compiled. Only a kernel's first call imports this."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.misc.appdirs import user_cache_dir

from centroshare_core.kernels import SOURCE_DIGEST

log = logging.getLogger("centroshare.compiler")


def compile_lazily(function: Callable[..., Any]) -> Any:
    """Without Numba's own threads: GNU OpenMP aborts in a forked work horse."""
    # Reordering lets sums use vector instructions. The order is fixed at compile time.
    options = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
    dispatcher = numba.njit(function, nogil=True, **options)
    dispatcher._cache = PackageCache(function)
    return dispatcher


class PackageLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """One folder for each version of the whole package.

    A compiled kernel holds a copy of all that it calls, but Numba watches only its own file.
    """

    def get_cache_path(self) -> str:
        root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("centroshare", appauthor=False)
        return str(Path(root, f"kernels-{SOURCE_DIGEST}"))

    def get_source_stamp(self) -> str:
        return SOURCE_DIGEST

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Any:
        return cls(function, file)  # Numba's own refuses a folder that cannot be written.


class PackageCache(caching.FunctionCache):  # type: ignore[misc]
    """A folder that cannot be read or written only costs time."""

    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = [PackageLocator]

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            if (compiled := super().load_overload(signature, context)) is not None:
                return compiled
        _announce()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


@cache
def _announce() -> None:
    log.info("Compiling for this machine. It takes up to a minute, and is kept for next time.")
