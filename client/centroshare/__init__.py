"""Cluster together without sharing records."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from centroshare.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Loaded on first use: scikit-learn and Numba would make `centroshare --help` take seconds.
    import centroshare.public

    if name == "__all__" or name in centroshare.public.__all__:
        return getattr(centroshare.public, name)
    raise AttributeError(f"module 'centroshare' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
