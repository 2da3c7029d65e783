"""Files in an S3-compatible bucket. The endpoint and credentials come from AWS_* variables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

import obstore
from obstore.exceptions import BaseError
from obstore.store import S3Store

from centroshare_storage.files.backend import CHUNK_BYTES, Write


class Bucket:
    def __init__(self, url: str) -> None:
        with _as_os_errors():
            self._store = S3Store.from_url(
                url,
                # Callers answer 503 or try again themselves; long retries would hide an outage.
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
                client_options={
                    "allow_http": True,  # Only ciphertext travels.
                    "read_timeout": timedelta(seconds=30),
                    "timeout": timedelta(hours=1),  # A download goes at its reader's pace.
                },
            )

    @contextmanager
    def create(self, name: str) -> Iterator[Write]:
        with _as_os_errors():
            writer = obstore.open_writer(self._store, name, max_concurrency=2)
            yield writer.write
            writer.close()

    def chunks(self, name: str) -> Iterator[bytes]:
        with _as_os_errors():
            for chunk in self._store.get(name).stream(CHUNK_BYTES):
                yield bytes(chunk)

    def delete(self, names: Sequence[str]) -> None:
        with _as_os_errors():
            self._store.delete(names)

    def list(self) -> Iterator[tuple[str, datetime]]:
        with _as_os_errors():
            for batch in self._store.list():
                yield from ((found["path"], found["last_modified"]) for found in batch)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(str(error).partition("\n")[0]) from None
