"""A file object over a stream of chunks that can only be started again from the beginning."""

import io
from collections.abc import Callable, Iterator
from typing import Any


class RewindingReader(io.RawIOBase):
    """Reading after a seek back costs a fresh start. That suits a header, not random access."""

    def __init__(self, start: Callable[[], Iterator[bytes]], size: int) -> None:
        self._start, self._size, self._position = start, size, 0
        self._chunks, self._chunk, self._chunk_start = start(), memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        bases = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = bases[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position < self._chunk_start:
            self._chunks, self._chunk, self._chunk_start = self._start(), memoryview(b""), 0
        while self._position >= self._chunk_start + len(self._chunk):
            following = next(self._chunks, None)
            if following is None:
                return 0
            self._chunk_start += len(self._chunk)
            self._chunk = memoryview(following)
        target = memoryview(buffer).cast("B")
        piece = self._chunk[self._position - self._chunk_start :][: len(target)]
        target[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
