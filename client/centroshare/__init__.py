"""Cluster together without sharing records."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from centroshare.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Loaded on first use: scikit-learn and Numba would make `centroshare --help` take seconds.
    import centroshare.public

    public = {key: value for key, value in vars(centroshare.public).items() if key[0] != "_"}
    if name == "__all__" or name in public:
        return public.get(name, list(public))
    raise AttributeError(f"module 'centroshare' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
