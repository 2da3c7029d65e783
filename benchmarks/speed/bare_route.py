"""The least that a job asks of a server: take bytes and give some back, encrypted and synced."""

import os
from collections.abc import Iterator
from pathlib import Path

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

KEY, CHUNK_BYTES = os.urandom(32), 1 << 20


async def upload(request: Request) -> Response:
    encryptor = Cobblestone256Encryptor(KEY, b"")
    with Path("rows").open("wb") as file:
        async for chunk in request.stream():
            file.write(encryptor.update(chunk))
        file.write(encryptor.finalize())
        os.fsync(file.fileno())
    return Response()


def download(request: Request) -> Response:
    """Reads the rows back and stores a result of the size asked for, as a worker must."""
    for _ in _decrypted("rows"):
        pass
    encryptor = Cobblestone256Encryptor(KEY, b"")
    with Path("result").open("wb") as file:
        for _ in range(int(request.query_params["bytes"]) // CHUNK_BYTES):
            file.write(encryptor.update(bytes(CHUNK_BYTES)))
        file.write(encryptor.finalize())
        os.fsync(file.fileno())
    return StreamingResponse(_decrypted("result"))


def _decrypted(name: str) -> Iterator[bytes]:
    decryptor = Cobblestone256Decryptor(KEY, b"")
    with Path(name).open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield decryptor.update(chunk)
    yield decryptor.finalize()


app = Starlette(routes=[Route("/", upload, methods=["POST"]), Route("/", download)])
