"""What the file store needs from the place that holds its bytes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol

CHUNK_BYTES = 1 << 20
Write = Callable[[bytes], object]


class Backend(Protocol):
    """Faults surface as OSError; a missing file as FileNotFoundError."""

    def create(self, name: str) -> AbstractContextManager[Write]:
        """The file appears, whole and durable, once the context is left without an error."""

    def chunks(self, name: str) -> Iterator[bytes]: ...

    def delete(self, names: Sequence[str]) -> None:
        """Names that do not exist are passed over."""

    def list(self) -> Iterator[tuple[str, datetime]]:
        """Each file with the time of its last change."""
