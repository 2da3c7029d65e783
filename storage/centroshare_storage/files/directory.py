"""Files in a directory, which several hosts may share."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from centroshare_storage.files.backend import CHUNK_BYTES, Sink

# One huge sync at the end would hold up Redis's own syncs on the same disk.
SYNC_EVERY_BYTES = 16 << 20


class Directory:
    def __init__(self, path: Path) -> None:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = path

    @contextmanager
    def create(self, name: str) -> Iterator[Sink]:
        with (self.path / name).open("wb") as file:
            sink = _SyncingSink(file)
            yield sink
            sink.sync()
        folder = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def chunks(self, name: str) -> Iterator[bytes]:
        if not self.path.is_dir():  # A share that is not mounted has lost no file.
            raise NotADirectoryError(self.path)
        with (self.path / name).open("rb", buffering=0) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def list(self) -> Iterator[tuple[str, datetime]]:
        for path in self.path.iterdir():
            with suppress(FileNotFoundError):
                yield path.name, datetime.fromtimestamp(path.stat().st_mtime, UTC)


class _SyncingSink:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._unsynced = file, 0

    def write(self, data: bytes) -> None:
        self._unsynced += self._file.write(data)
        if self._unsynced >= SYNC_EVERY_BYTES:
            self.sync()

    def sync(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())
        self._unsynced = 0
