"""Cluster together without sharing records."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from centroshare.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Each name loads only its own module: the client needs no pandas, and a job no scikit-learn.
    if name == "__all__":
        return __dir__()
    if name not in _modules():
        raise AttributeError(f"module 'centroshare' has no attribute {name!r}")
    return getattr(import_module(_modules()[name]), name)


def __dir__() -> list[str]:
    return list(_modules())


@cache
def _modules() -> dict[str, str]:
    import ast
    from pathlib import Path

    lines = ast.parse(Path(__file__).with_name("public.py").read_bytes()).body
    imports = [line for line in lines if isinstance(line, ast.ImportFrom)]
    return {alias.name: str(line.module) for line in imports for alias in line.names}
