"""Files in a directory, which several hosts may share."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from centroshare_storage.files.backend import CHUNK_BYTES, Write

# One huge sync at the end would hold up Redis's own syncs on the same disk.
SYNC_EVERY_BYTES = 16 << 20
PARTIAL = ".partial."


class Directory:
    def __init__(self, path: Path) -> None:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = path

    @contextmanager
    def create(self, name: str) -> Iterator[Write]:
        draft = self._draft(name)
        with draft.open("wb") as file:

            def sync() -> None:
                file.flush()
                os.fsync(file.fileno())

            def write(data: bytes) -> None:
                file.write(data)
                if file.tell() % SYNC_EVERY_BYTES < len(data):  # It has just passed a multiple.
                    sync()

            yield write
            sync()
        draft.replace(self.path / name)
        folder = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def chunks(self, name: str) -> Iterator[bytes]:
        self._check_mounted()
        with (self.path / name).open("rb", buffering=0) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def delete(self, names: Sequence[str]) -> None:
        self._check_mounted()
        for name in names:
            self._draft(name).unlink(missing_ok=True)
            (self.path / name).unlink(missing_ok=True)

    def list(self) -> Iterator[tuple[str, datetime]]:
        for path in self.path.iterdir():
            with suppress(FileNotFoundError):
                yield path.name, datetime.fromtimestamp(path.stat().st_mtime, UTC)

    def _draft(self, name: str) -> Path:
        stem, _, suffix = name.partition(".")
        return self.path / (stem + PARTIAL + suffix)

    def _check_mounted(self) -> None:
        """An unmounted share is an outage. Its files are neither lost nor deleted."""
        if not self.path.is_dir():
            raise NotADirectoryError(self.path)
